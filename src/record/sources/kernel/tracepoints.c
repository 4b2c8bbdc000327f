#include "record/sources/kernel/tracepoints.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "record/sources/events/tracefs.h"
#include "record/sources/kernel/late_close.h"
#include "record/sources/kernel/perf_call.h"
#include "record/sources/kernel/perf_follow.h"
#include "record/sources/kernel/perf_rings.h"
#include "record/sources/kernel/tracepoint_type.h"

#define FIRST_PID_NAMESPACE 0xeffffffcu

enum {
    PARANOIA_FOR_RAW_DATA = -1,
    UNSEEN_THREAD = -1,
    /* For the rest of the recording: its files, and the processes that join it. */
    SPARE_DESCRIPTORS = 256,
};

typedef enum {
    REACH_PROGRAM,  /* what happens in its threads */
    REACH_INVOLVED, /* also what other threads and interrupts do to them */
    REACH_MACHINE,  /* a device's work, which ends in whatever thread it interrupts */
    REACH_NONE,     /* opened only to learn thread ids */
} Reach;

typedef struct {
    char *name;
    TracepointType *type;
    Reach reach;
} Tracepoint;

typedef struct {
    Recording *recording;
    const Target *target;
    PerfEvents *rings;
    Array *fds;
    GHashTable *by_id;
    /* In a pid namespace: from the kernel's ids, which records hold, to the namespace's. */
    GHashTable *local_ids;
    GString *json;
    gint64 time; /* of the record being taken */
    guint64 lost;
} Tracepoints;

static Reach reach_of(const char *name)
{
    static const char *const devices[] = {"block:", "nvme:", "scsi:", "irq:", "power:"};
    /* block_touch_buffer and block_dirty_buffer are about memory, not about a device. */
    if (g_str_has_suffix(name, "_buffer"))
        return REACH_PROGRAM;
    for (size_t i = 0; i < G_N_ELEMENTS(devices); i++) {
        if (g_str_has_prefix(name, devices[i]))
            return REACH_MACHINE;
    }
    return g_str_has_prefix(name, "sched:") ? REACH_INVOLVED : REACH_PROGRAM;
}

static gint64 type_id_of(const Tracepoint *tracepoint)
{
    return tracepoint_row_id(tracepoint_type_id(tracepoint->type));
}

static void free_tracepoint(gpointer data)
{
    Tracepoint *tracepoint = data;
    g_free(tracepoint->name);
    tracepoint_type_free(tracepoint->type);
    g_free(tracepoint);
}

static struct perf_event_attr attributes_for(guint64 id, Reach reach)
{
    gboolean follows_program = reach == REACH_PROGRAM;
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_TRACEPOINT,
        .config = id,
        .sample_period = 1,
        /* With the period, one that counts nanoseconds still gives one record. */
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_RAW,
        .disabled = follows_program,
        .enable_on_exec = follows_program,
        .inherit = follows_program,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC_RAW,
    };
}

static gboolean attach_to_threads(Tracepoints *tracepoints,
                                  const struct perf_event_attr *attributes, GError **error)
{
    const Array *running = tracepoints->target->running;
    for (guint i = 0; i < running->len; i++) {
        guint32 tid = array_index(running, SystemId, i).tid;
        if (!perf_follow_thread(tracepoints->rings, *attributes, tid, tracepoints->fds) &&
            errno != ESRCH)
            return perf_explain(errno, PARANOIA_FOR_RAW_DATA, error);
    }
    return TRUE;
}

static gboolean attach(Tracepoints *tracepoints, guint16 id, Reach reach, GError **error)
{
    struct perf_event_attr attributes = attributes_for(id, reach);
    if (!tracepoints->recording->is_switched_on) {
        attributes.disabled = 1;
        attributes.enable_on_exec = 0;
    }
    attributes.read_format = tracepoints->rings->attributes.read_format;
    const Array *rings = tracepoints->rings->rings;
    /* Each CPU needs one more for this tracepoint, and has two for its rings. */
    if (tracepoints->fds->len + 3 * rings->len + SPARE_DESCRIPTORS > (guint)getdtablesize())
        return perf_explain(EMFILE, PARANOIA_FOR_RAW_DATA, error);
    if (attributes.inherit && tracepoints->target->running)
        return attach_to_threads(tracepoints, &attributes, error);
    for (guint i = 0; i < rings->len; i++) {
        const PerfRing *ring = &array_index(rings, PerfRing, i);
        int fd = perf_call(&attributes, attributes.inherit ? tracepoints->target->pid : -1,
                           ring->cpu, -1);
        if (fd < 0 && errno == ENODEV)
            continue; /* the CPU is offline */
        if (fd >= 0)
            array_add(tracepoints->fds, fd);
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
            return perf_explain(errno, PARANOIA_FOR_RAW_DATA, error);
    }
    return TRUE;
}

static gboolean add(Tracepoints *tracepoints, const char *root, const char *name, Reach reach,
                    GError **error)
{
    g_autofree char *format = tracefs_read_format(root, name, error);
    TracepointType *type = format ? tracepoint_type_new(name, format, error) : NULL;
    if (!type)
        return FALSE;
    guint id = tracepoint_type_id(type);
    gboolean is_known = g_hash_table_contains(tracepoints->by_id, GUINT_TO_POINTER(id));
    if (is_known || !attach(tracepoints, id, reach, error)) {
        tracepoint_type_free(type);
        return is_known;
    }
    Tracepoint *tracepoint = g_new(Tracepoint, 1);
    *tracepoint = (Tracepoint){g_strdup(name), type, reach};
    g_hash_table_insert(tracepoints->by_id, GUINT_TO_POINTER(id), tracepoint);
    Rows *rows = tracepoints->recording->rows;
    if (reach != REACH_NONE)
        ROWS_ADD(rows, GENERIC_EVENT_TYPES, .typeId = row_int(type_id_of(tracepoint)),
                 .sourceId = row_int(TRACEPOINT_SOURCE_ID), .nameId = rows_string(rows, name),
                 .data = row_text(tracepoint_type_description(type)));
    return TRUE;
}

static void add_all(Tracepoints *tracepoints, const char *root, const GPtrArray *names)
{
    g_autoptr(GError) refusal = NULL;
    const char *first_refused = NULL;
    guint refused = 0;
    gboolean needs_ids = FALSE;
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        if (add(tracepoints, root, name, reach_of(name), refusal ? NULL : &refusal))
            needs_ids |= reach_of(name) == REACH_INVOLVED;
        else if (!refused++)
            first_refused = name;
    }
    /* A thread's two ids are seen together only while it runs, as when it leaves a CPU. */
    if (needs_ids && tracepoints->local_ids)
        add(tracepoints, root, "sched:sched_switch", REACH_NONE, NULL);
    g_autofree char *others = refused > 1 ? g_strdup_printf(" and %u more", refused - 1) : NULL;
    if (refused)
        recording_note(tracepoints->recording, SEVERITY_WARNING, "--ftrace cannot record %s%s: %s",
                       first_refused, others ?: "", refusal->message);
}

static GPtrArray *expand(const char *root, GStrv patterns, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (; *patterns; patterns++) {
        guint before = names->len;
        g_ptr_array_extend_and_steal(names, tracefs_list(root, *patterns));
        if (names->len == before) {
            (void)fail_usage(error,
                             "--ftrace: this kernel has no tracepoint '%s'; "
                             "\"weft events '*/*'\" lists those that it has",
                             *patterns);
            return NULL;
        }
    }
    return g_steal_pointer(&names);
}

static gboolean is_in_pid_namespace(void)
{
    struct stat facts;
    return stat("/proc/self/ns/pid", &facts) == 0 && facts.st_ino != FIRST_PID_NAMESPACE;
}

static void *create(Recording *recording, Target *target G_GNUC_UNUSED,
                    GError **error G_GNUC_UNUSED)
{
    if (!recording->options->tracepoints)
        return NULL;
    Tracepoints *tracepoints = g_new(Tracepoints, 1);
    *tracepoints = (Tracepoints){
        .recording = recording,
        .fds = array_new(sizeof(int)),
        .by_id = g_hash_table_new_full(NULL, NULL, NULL, free_tracepoint),
        .local_ids = is_in_pid_namespace() ? g_hash_table_new(NULL, NULL) : NULL,
        .json = g_string_new(NULL),
    };
    return tracepoints;
}

/* A pattern that names nothing is an error. Where tracing is not allowed, a note says what to do.
 */
static gboolean open_tracepoints(void *source, const Target *target, GError **error)
{
    Tracepoints *tracepoints = source;
    Recording *recording = tracepoints->recording;
    g_autoptr(GError) refusal = NULL;
    g_autofree char *root = tracefs_find(&refusal);
    g_autoptr(GPtrArray) names = root ? expand(root, recording->options->tracepoints, error) : NULL;
    tracepoints->target = target;
    tracepoints->rings =
        names
            ? perf_events_open(
                  target->pid,
                  &(PerfRequest){.only_rings = TRUE, .attaches = target->running != NULL}, &refusal)
            : NULL;
    if (refusal)
        recording_note(recording, SEVERITY_WARNING, "--ftrace records nothing, because %s",
                       refusal->message);
    if (tracepoints->rings)
        add_all(tracepoints, root, names);
    if (!g_hash_table_size(tracepoints->by_id))
        return FALSE;
    ROWS_ADD(recording->rows, GENERIC_EVENT_SOURCES, .sourceId = row_int(TRACEPOINT_SOURCE_ID),
             .nameId = rows_string(recording->rows, TRACEPOINT_SOURCE_NAME),
             .data = row_text("{\"Name\":\"" TRACEPOINT_SOURCE_NAME
                              "\",\"TimeSource\":\"ClockMonotonicRaw\"}"));
    return TRUE;
}

static void free_tracepoints(void *source)
{
    Tracepoints *tracepoints = source;
    for (guint i = 0; i < tracepoints->fds->len; i++)
        ioctl(array_index(tracepoints->fds, int, i), PERF_EVENT_IOC_DISABLE, 0);
    close_late(tracepoints->fds);
    perf_events_free(tracepoints->rings);
    array_unref(tracepoints->fds);
    g_hash_table_unref(tracepoints->by_id);
    g_clear_pointer(&tracepoints->local_ids, g_hash_table_unref);
    g_string_free(tracepoints->json, TRUE);
    g_free(tracepoints);
}

static void add_fds(void *source, Array *fds)
{
    perf_add_fds(((Tracepoints *)source)->rings, fds);
}

static int busy_cpu(void *source)
{
    return perf_busy_cpu(((Tracepoints *)source)->rings);
}

/* One of the program's threads, or zeros. `tid` becomes the id that weft sees. */
static TaskId thread_of(const Tracepoints *tracepoints, gint32 *tid)
{
    if (tracepoints->local_ids && *tid > 0)
        *tid = GPOINTER_TO_INT(g_hash_table_lookup(tracepoints->local_ids, GINT_TO_POINTER(*tid)))
                   ?: UNSEEN_THREAD;
    return *tid > 0 ? tasks_find_thread(tracepoints->recording->tasks, *tid, tracepoints->time)
                    : (TaskId){0};
}

static gboolean is_ours(void *tracepoints, gint32 *tid)
{
    return thread_of(tracepoints, tid).pid != 0;
}

static void take_sample(Tracepoints *tracepoints, PerfRecord *record)
{
    Recording *recording = tracepoints->recording;
    struct {
        guint64 ip;
        gint32 pid, tid;
        guint64 time, period;
    } sample;
    cursor_read(&record->body, &sample, sizeof sample);
    guint32 size = cursor_u32(&record->body);
    Cursor raw = cursor_split(&record->body, size);
    TracepointHeader header;
    cursor_read(&(Cursor){raw.at, raw.end}, &header, sizeof header);
    /* The id is 0 outside the namespace, and -1 once the thread has given it up. */
    if (tracepoints->local_ids && sample.tid >= 0)
        g_hash_table_insert(tracepoints->local_ids, GINT_TO_POINTER(header.pid),
                            GINT_TO_POINTER(sample.tid));

    const Tracepoint *tracepoint =
        g_hash_table_lookup(tracepoints->by_id, GUINT_TO_POINTER(header.type));
    gint64 time = (gint64)record->time - recording->clock.start_ns;
    if (!tracepoint || tracepoint->reach == REACH_NONE || !window_at(&recording->window, time))
        return;
    ThreadJudge judge = {is_ours, tracepoints};
    gint32 tid = header.pid;
    tracepoints->time = time;
    TaskId id = g_str_equal(tracepoint_context(&header), "task") ? thread_of(tracepoints, &tid)
                                                                 : (TaskId){0};
    if (tracepoint->reach == REACH_INVOLVED && !id.pid &&
        !tracepoint_names_ours(tracepoint->type, raw, judge))
        return;
    tracepoint_append_json(g_string_truncate(tracepoints->json, 0), tracepoint->type, raw,
                           record->ring->cpu, judge);
    ROWS_ADD(recording->rows, GENERIC_EVENTS, .rawTimestamp = row_int(record->time),
             .timestamp = row_time(time), .typeId = row_int(type_id_of(tracepoint)),
             .globalTid = row_int(global_tid(id.pid, id.tid)),
             .data = row_text(tracepoints->json->str));
}

static void take_record(PerfRecord *record, void *data)
{
    Tracepoints *tracepoints = data;
    if (record->header.type == PERF_RECORD_SAMPLE) {
        take_sample(tracepoints, record);
    } else if (record->header.type == PERF_RECORD_LOST) {
        cursor_u64(&record->body);
        tracepoints->lost += cursor_u64(&record->body);
    }
}

static void drain(void *source, gint64 now)
{
    Tracepoints *tracepoints = source;
    perf_take_records(tracepoints->rings, now + tracepoints->recording->clock.start_ns, take_record,
                      tracepoints);
}

static void finish(void *source)
{
    const Tracepoints *tracepoints = source;
    guint64 lost = 0;
    for (guint i = 0; i < tracepoints->fds->len; i++)
        lost += perf_lost_records(array_index(tracepoints->fds, int, i));
    lost = MAX(lost, tracepoints->lost);
    if (lost)
        recording_note(tracepoints->recording, SEVERITY_WARNING,
                       "%" G_GUINT64_FORMAT " tracepoint events were lost, because they came "
                       "faster than weft could store them; give --ftrace fewer",
                       lost);
}

static void switch_on(void *source, gboolean on)
{
    const Array *fds = ((Tracepoints *)source)->fds;
    for (guint i = 0; i < fds->len; i++)
        ioctl(array_index(fds, int, i), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

const SourceType tracepoints_source = {
    .create = create,
    .open = open_tracepoints,
    .add_fds = add_fds,
    .busy_cpu = busy_cpu,
    .switch_on = switch_on,
    .drain = drain,
    .finish = finish,
    .free = free_tracepoints,
};

guint tracepoints_try(GError **error)
{
    g_autofree char *root = tracefs_find(error);
    guint64 id = 0;
    if (!root || !tracefs_read_id(root, "sched:sched_switch", &id, error))
        return 0;
    struct perf_event_attr attributes = attributes_for(id, REACH_PROGRAM);
    int fd = perf_call(&attributes, 0, -1, -1);
    if (fd < 0)
        return perf_explain(errno, PARANOIA_FOR_RAW_DATA, error);
    g_autoptr(Array) fds = array_new(sizeof(int));
    close_late(array_add(fds, fd));
    g_autoptr(GPtrArray) names = tracefs_list(root, "*/*");
    return names->len;
}
