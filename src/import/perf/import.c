/*
 * perf.data holds the kernel's records, as a recording's rings do. They go through the recorder's
 * tasks and stack table into a journal in memory, and from there through its builder.
 */
#include <stdint.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>

#include "base/error.h"
#include "base/mask.h"
#include "base/progress.h"
#include "base/threads.h"
#include "import/perf/samples.h"
#include "import/perf/skipped.h"
#include "import/perf/stacks.h"
#include "import/perf/threads.h"
#include "model/lacks/unrecorded.h"
#include "record/build/builder.h"
#include "record/stacks/mapping_rows.h"
#include "report/write/start_time.h"

/* A record from later than this after the first is taken for damage. */
#define LONGEST_RECORDING (SECOND * 3600 * 24 * 366)

enum {
    RECORDS_BETWEEN_BUILDS = 1 << 12,
    SYMBOL_IS_REMOVED = 1,
};

typedef struct {
    Import *import;
    const PerfHeader *header;
    Binaries *binaries;
    RecordedKernel *kernel;
    Journal *journal;
    Rows *rows;
    Window window;
    PerfThreads threads;
    LineFinder *lines;
    StackTable *stack_table;
    SampleStacks *stacks;
    SampleWriter *samples;
    TracepointWriter *tracepoints;
    BuildImport build;
    Builder *builder;

    guint64 first_time;         /* on perf's clock; 0 until a record has had one */
    Groups counts;              /* the last guint64 that was read of each counter */
    GHashTable *generated_code; /* the pids that have any */
    Skipped skipped;
    guint64 sample_count;
    gboolean has_stacks, has_wakes;
} Importer;

static gboolean take_mapping(Importer *importer, const PerfDataRecord *record)
{
    Cursor in = record->body;
    guint16 misc = record->header.misc;
    guint32 pid = cursor_u32(&in);
    cursor_u32(&in);
    Mapping place = {.start = cursor_u64(&in)};
    place.end = place.start + cursor_u64(&in);
    place.offset = cursor_u64(&in);
    union {
        struct {
            guint32 major, minor;
            guint64 inode, generation;
        };
        struct {
            guint8 id_size, reserved[3], id[20];
        };
    } stored = {0};
    gboolean is_detailed = record->header.type == PERF_RECORD_MMAP2;
    if (is_detailed) {
        cursor_read(&in, &stored, sizeof stored);
        cursor_take(&in, 2 * sizeof(guint32)); /* protection and flags */
    }
    g_autofree char *id = is_detailed && misc & PERF_RECORD_MISC_MMAP_BUILD_ID
                              ? hexadecimal(stored.id, MIN(stored.id_size, sizeof stored.id))
                              : NULL;
    RecordedFile file = {cursor_string(&in), id && *id ? id : NULL};
    if (!id)
        file = (RecordedFile){file.path, perf_header_build_id(importer->header, file.path),
                              makedev(stored.major, stored.minor), stored.inode, stored.generation};
    file.id_is_late = !id && file.build_id;
    int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (in.failed || misc & PERF_RECORD_MISC_MMAP_DATA || mode > PERF_RECORD_MISC_USER)
        return !in.failed;
    if (mode == PERF_RECORD_MISC_KERNEL) {
        recorded_kernel_map(importer->kernel, place, &file);
        return TRUE;
    }
    /* A 32-bit process has another vDSO than the one that perf describes. */
    gboolean is_other_vdso = g_str_equal(file.path, "[vdso]") && place.start <= G_MAXUINT32;
    file.is_of_this_host = perf_header_is_of_this_host(importer->header);
    place.module = is_other_vdso ? NULL : binaries_get(importer->binaries, &file);
    if (!place.module && g_hash_table_add(importer->generated_code, GUINT_TO_POINTER(pid))) {
        g_autofree char *names = g_strdup_printf("/tmp/perf-%u.map", pid);
        import_depends_on(importer->import, names);
    }
    tasks_map_module(importer->threads.tasks, perf_threads_notice(&importer->threads, pid, pid).pid,
                     &place);
    return TRUE;
}

static gboolean take_kernel_symbol(Importer *importer, Cursor in)
{
    Mapping place = {.start = cursor_u64(&in)};
    place.end = place.start + cursor_u32(&in);
    cursor_u16(&in);
    guint16 flags = cursor_u16(&in);
    const char *name = cursor_string(&in);
    if (!in.failed && !(flags & SYMBOL_IS_REMOVED))
        recorded_kernel_add_symbol(importer->kernel, place, name);
    return !in.failed;
}

/* Each event of the group gets a sample for what it has counted since its last. */
static void add_counts(Importer *importer, const RecordOrigin *origin, Cursor counts,
                       JournalSample place)
{
    gint64 thread = origin->event->attributes.inherit ? place.thread : 0;
    for (guint64 count, id; record_next_count(origin->event, &counts, &count, &id);) {
        const PerfCounter *counter = perf_header_counter(importer->header, id);
        if (!counter)
            continue;
        guint64 *last = groups_get(&importer->counts, KEY_OF((gint64)id, thread));
        if (count > *last)
            sample_writer_add(importer->samples, counter->event, place, count - *last);
        *last = count;
    }
}

static void add_tracepoint(Importer *importer, const RecordOrigin *origin, Cursor raw,
                           JournalSample place)
{
    TracepointHit hit = tracepoint_writer_add(importer->tracepoints, origin, raw,
                                              GLOBAL_ID_THIS_HOST | place.thread, place.time);
    importer->skipped.undescribed_tracepoints += !hit.name;
    if (!hit.name)
        return;
    importer->has_wakes |= g_str_equal(hit.name, "sched:sched_waking");
    perf_threads_take_tracepoint(&importer->threads, origin, hit);
}

static gboolean take_sample(Importer *importer, const PerfDataRecord *record, gint64 time)
{
    const RecordOrigin *origin = &record->origin;
    PerfSample sample;
    if (!origin->event || !record_decode_sample(origin->event, record->body, &sample))
        return FALSE;
    const struct perf_event_attr *attributes = &origin->event->attributes;
    TaskId id = perf_threads_notice(&importer->threads, origin->pid, origin->tid);
    AddressSpace *space = tasks_space(importer->threads.tasks, id.pid, time);
    mapping_rows_add(importer->rows, id.pid, space);
    JournalSample place = {journal_thread(id.pid, id.tid), time, MAX(origin->cpu, -1), .weight = 1,
                           sample_stacks_id(importer->stacks, record, &sample, space)};
    importer->sample_count++;
    importer->has_stacks |= event_has_stacks(origin->event);
    if (cursor_left(&sample.counts) && attributes->read_format & PERF_FORMAT_ID)
        add_counts(importer, origin, sample.counts, place);
    else
        sample_writer_add(importer->samples, origin->event, place, sample.period);
    if (attributes->type == PERF_TYPE_TRACEPOINT && cursor_left(&sample.raw) && origin->time)
        add_tracepoint(importer, origin, sample.raw, place);
    return TRUE;
}

/* FALSE if it is damaged. */
static gboolean take_record(Importer *importer, const PerfDataRecord *record)
{
    PerfThreads *threads = &importer->threads;
    guint64 stamp = record->origin.time == G_MAXUINT64 ? 0 : record->origin.time;
    importer->first_time = importer->first_time ?: stamp;
    guint64 time = stamp > importer->first_time ? stamp - importer->first_time : 0;
    if (time > LONGEST_RECORDING)
        return FALSE;
    threads->time = MAX(threads->time, (gint64)time);
    threads->is_listing = !stamp && record->header.type != PERF_RECORD_SAMPLE &&
                          record->origin.event &&
                          record->origin.event->attributes.sample_type & PERF_SAMPLE_TIME;
    switch (record->header.type) {
    case PERF_RECORD_SAMPLE:
        return take_sample(importer, record, (gint64)time);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return take_mapping(importer, record);
    case PERF_RECORD_COMM:
        return perf_threads_take_name(threads, record);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return perf_threads_take_fork_or_exit(threads, record);
    case PERF_RECORD_KSYMBOL:
        return take_kernel_symbol(importer, record->body);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        perf_threads_take_switch(threads, record);
        if (threads->covers_some_cpus || !stamp)
            skipped_add(&importer->skipped, record);
        return TRUE;
    case RECORD_BUILD_ID: {
        const char *path = build_id_record_path(record->body);
        binaries_learn_build_id(importer->binaries, path,
                                perf_header_build_id(importer->header, path));
        return TRUE;
    }
    default:
        skipped_add(&importer->skipped, record);
        return TRUE;
    }
}

/* FALSE once the report cannot be written. */
static gboolean build(Importer *importer)
{
    gboolean goes_on = TRUE;
    Cursor records = journal_take(importer->journal);
    for (JournalRecord record; goes_on && journal_record_take(&records, &record);)
        goes_on = builder_add(importer->builder, &record);
    return goes_on;
}

static char *name_kernel_address(void *kernel, guint64 address)
{
    return recorded_kernel_name(kernel, address);
}

static void start(Importer *importer)
{
    static const WindowOptions whole_run = {0};
    ReportWriter *writer = importer->import->writer;
    const PerfHeader *header = importer->header;
    Journal *journal = importer->journal = journal_new(-1);
    importer->kernel = recorded_kernel_new(importer->import, header, importer->binaries);
    importer->rows = rows_new(journal);
    window_init(&importer->window, &whole_run, 0);
    window_advance(&importer->window, 0);
    JOURNAL_ADD(journal, WindowOpen, 0);
    importer->threads = perf_threads_init(journal, &importer->window, header);
    importer->lines = line_finder_new(journal, FALSE);
    importer->stack_table = stack_table_new(journal, importer->lines);
    importer->stacks = sample_stacks_new(importer->stack_table, importer->kernel, header);
    importer->samples = sample_writer_new(writer, journal, header);
    importer->tracepoints = tracepoint_writer_new(writer, header);
    importer->build = (BuildImport){writer, name_kernel_address, importer->kernel};
    importer->builder = builder_new_for_import(&importer->build);
    importer->counts = groups_init(sizeof(guint64), NULL);
    importer->generated_code = g_hash_table_new(NULL, NULL);
}

static void clear(Importer *importer)
{
    g_hash_table_unref(importer->generated_code);
    groups_clear(&importer->counts);
    builder_free(importer->builder);
    tracepoint_writer_free(importer->tracepoints);
    sample_writer_free(importer->samples);
    sample_stacks_free(importer->stacks);
    stack_table_free(importer->stack_table);
    perf_threads_clear(&importer->threads);
    window_deinit(&importer->window);
    rows_free(importer->rows);
    journal_free(importer->journal);
    recorded_kernel_free(importer->kernel);
    binaries_free(importer->binaries);
}

static void write_facts(const Importer *importer)
{
    const PerfHeader *header = importer->header;
    Import *import = importer->import;
    journal_setting(importer->journal, COMMAND_LINES_KEY, "masked");
    if (header->host_name)
        journal_setting(importer->journal, "WEFT_HOST_NAME", header->host_name);
    if (header->command) {
        g_auto(GStrv) words = mask_arguments((const char *const *)header->command);
        g_autofree char *command = g_strjoinv(" ", words);
        journal_setting(importer->journal, "WEFT_PERF_COMMAND", command);
    }
    import->duration = importer->threads.time;
    if (header->epoch_ns && importer->first_time)
        write_start_time(import->writer,
                         header->epoch_ns - header->clock_ns +
                             (gint64)(importer->first_time % (G_MAXINT64 / 4)),
                         (Value){0});
    unrecorded_store(
        import->writer,
        UNRECORDED_OS_CALLS | (importer->first_time ? 0 : UNRECORDED_TIMES) |
            (importer->threads.has_switches ? 0 : UNRECORDED_SWITCHES) |
            (importer->has_wakes ? 0 : UNRECORDED_WAKES) |
            (importer->has_stacks || !importer->sample_count ? 0 : UNRECORDED_CALLERS));
}

static void note_gaps(const Importer *importer, const char *damage)
{
    Import *import = importer->import;
    guint64 foreign = sample_stacks_foreign_count(importer->stacks);
    if (damage)
        import_note(import, SEVERITY_WARNING, "this report is partial: in its perf.data, %s",
                    damage);
    else if (importer->header->damaged_parts)
        import_note(import, SEVERITY_WARNING,
                    "%u parts of the file's header are damaged or cut off, so build ids or the "
                    "names of events may be missing",
                    importer->header->damaged_parts);
    if (foreign)
        import_note(import, SEVERITY_WARNING,
                    "the callers in %ju copies of stacks were left out: weft unwinds only 64-bit "
                    "programs of the processor that it runs on",
                    (uintmax_t)foreign);
    if (!importer->sample_count)
        import_note(import, SEVERITY_WARNING, "the file has no samples");
    skipped_note(&importer->skipped, import);
}

static void finish(Importer *importer, const char *damage)
{
    Import *import = importer->import;
    guint64 without_lines = line_finder_finish(importer->lines);
    if (without_lines)
        import_note(import, SEVERITY_WARNING,
                    "%ju addresses have no source lines: a debug or source file did not answer",
                    (uintmax_t)without_lines);
    perf_threads_finish(&importer->threads);
    rows_flush(importer->rows);
    JOURNAL_ADD(importer->journal, Start, .pid = importer->threads.launched_pid,
                .sample_period_ns = sample_writer_finish(importer->samples));
    JOURNAL_ADD(importer->journal, End, importer->threads.time);
    write_facts(importer);
    note_gaps(importer, damage);
    build(importer);
    builder_finish(importer->builder, import->notes, NULL);
    binaries_note_missing(importer->binaries);
}

static void take_all(Importer *importer, PerfReader *reader, const Source *source)
{
    g_autoptr(Progress) progress = progress_new("Importing");
    guint64 count = 0;
    for (const PerfDataRecord *record; (record = perf_reader_next(reader));) {
        if (!take_record(importer, record))
            skipped_add_damaged(&importer->skipped, record);
        if (++count % RECORDS_BETWEEN_BUILDS)
            continue;
        if (!build(importer))
            return;
        if (source->size && !source->unpacker)
            progress_update(progress, record->offset, source->size);
    }
}

/* Each mapped file stays open, and a whole machine maps thousands. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static gboolean read_perf_data(Import *import, GError **error)
{
    allow_many_files();
    g_autoptr(Source) source = import_open(import, 0, error);
    g_autoptr(PerfReader) reader = source ? perf_reader_new(source, error) : NULL;
    if (!reader)
        return FALSE;
    Importer importer = {import, perf_reader_header(reader)};
    importer.binaries = binaries_new(import, source, error);
    if (!importer.binaries)
        return FALSE;
    start(&importer);
    take_all(&importer, reader, source);
    const char *damage = perf_reader_damage(reader);
    finish(&importer, damage);
    gboolean is_empty = !importer.sample_count && !importer.threads.has_switches;
    gboolean is_of_stat = importer.skipped.by_type[RECORD_STAT] > 0;
    clear(&importer);
    if (is_empty && damage)
        return fail_with(error, "%s has no whole sample: %s", source->name, damage);
    if (is_empty && is_of_stat)
        return fail_with(error,
                         "%s has only the counts of 'perf stat record'; weft reads what "
                         "'perf record' writes",
                         source->name);
    return TRUE;
}

const ImportFormat perf_data_import = {
    .name = "perf.data",
    .description = "a perf.data",
    .takes = IMPORT_TAKES_SYMBOLS | IMPORT_TAKES_REMAPS | IMPORT_TAKES_ONE_INPUT,
    .recognises = perf_data_recognises,
    .read = read_perf_data,
};
