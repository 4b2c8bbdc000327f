#include "record/sources/kernel/perf_drain.h"

#include "record/sources/kernel/perf_call.h"
#include "record/sources/kernel/spawners.h"

typedef struct {
    Recording *recording;
    const struct perf_event_attr *attributes;
    GHashTable *spawners;
    PerfProgress *progress;
    double kept_share; /* of the samples */
    PerfRing *ring;
    guint16 flags; /* the record's `misc` */
    gint64 time;
} Drain;

static SystemId take_system_id(Cursor *in)
{
    guint32 pid = cursor_u32(in);
    return (SystemId){pid, cursor_u32(in)};
}

static TaskId id_of(const Drain *drain, SystemId id)
{
    return tasks_id(drain->recording->tasks, id, drain->time);
}

static void take_callchain(Cursor *in, StackJob *job)
{
    static gint64 longest;
    if (!longest)
        longest = kernel_setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH);
    guint16 count = cursor_u64(in);
    const guint64 *entries = (const guint64 *)cursor_take(in, count * sizeof *entries);
    size_t ignored = 0, *length = &ignored;
    job->kernel_chain_length = 0;
    for (guint64 i = 0; entries && i < count; i++) {
        if (entries[i] == PERF_CONTEXT_KERNEL) {
            job->kernel_chain = &entries[i + 1];
            length = &job->kernel_chain_length;
        } else if (entries[i] == PERF_CONTEXT_USER) {
            job->input.chain = &entries[i + 1];
            length = &job->input.chain_length;
        } else if (entries[i] >= PERF_CONTEXT_MAX) {
            length = &ignored;
        } else {
            ++*length;
        }
    }
    job->input.chain_is_cut =
        (gint64)(job->kernel_chain_length + job->input.chain_length) >= longest;
    job->has_user_part = job->input.chain_length > 0;
    if (job->has_user_part)
        job->input.registers.values[REGISTER_IP] = job->input.chain[0];
}

gboolean perf_take_user_stack(Cursor *in, UnwindInput *input)
{
    guint64 abi = cursor_u64(in), sampled[REGISTER_COUNT];
    if (abi != PERF_SAMPLE_REGS_ABI_64 || !cursor_read(in, sampled, sizeof sampled))
        return FALSE;
    guint64 room = cursor_u64(in);
    const guint8 *bytes = cursor_take(in, room);
    guint64 used = room ? cursor_u64(in) : 0;
    Registers *registers = &input->registers;
    arch_registers_from_perf(sampled, registers->values);
    registers->known = ALL_REGISTERS;
    input->stack = (StackCopy){registers->values[REGISTER_SP], bytes, MIN(used, room)};
    return TRUE;
}

/* Multiples of the golden ratio spread the choice evenly, and in no period of its own. */
static gboolean is_surplus(Drain *drain)
{
    guint32 fraction = ++drain->progress->clock_samples * 0x9e3779b97f4a7c15ULL >> 32;
    return fraction >= drain->kept_share * 0x1p32;
}

static void on_sample(Drain *drain, Cursor *in)
{
    Recording *recording = drain->recording;
    guint64 ip = cursor_u64(in);
    SystemId system_id = take_system_id(in);
    TaskId id = id_of(drain, system_id);
    cursor_u64(in);
    if (drain->attributes->sample_type & PERF_SAMPLE_ID)
        cursor_u64(in);
    if (drain->attributes->sample_type & PERF_SAMPLE_PERIOD)
        cursor_u64(in);
    if (!window_at(&recording->window, drain->time) || is_surplus(drain))
        return;

    gboolean in_kernel = (drain->flags & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    StackJob job = {
        .kind = JOURNAL_Sample,
        .sample = {journal_thread(id.pid, id.tid), drain->time, drain->ring->cpu, .weight = 1},
        .space = tasks_space(recording->tasks, id.pid, drain->time),
        .system_tid = system_id.tid,
        .kernel_chain = &ip,
        .kernel_chain_length = in_kernel,
        .has_user_part = !in_kernel,
        .leaf_only = !(drain->attributes->sample_type & PERF_SAMPLE_CALLCHAIN),
        .input.registers.values[REGISTER_IP] = ip,
    };
    if (!job.leaf_only)
        take_callchain(in, &job);
    if (drain->attributes->sample_type & PERF_SAMPLE_STACK_USER)
        job.has_user_part |= perf_take_user_stack(in, &job.input);
    drain->progress->samples++;
    /* The kernel does not tell of code that mremap has moved. */
    drain->progress->mappings_in_doubt |= !in_kernel && !address_space_find(job.space, ip);
    if (self_sampled_replaces(recording->self_sampled, &job))
        return;
    if (recording->observer.sampled)
        recording->observer.sampled(recording->observer.data, id, system_id, &job);
    tasks_count_sample(recording->tasks, id, drain->time, drain->ring->cpu, 1);
    unwinding_add(recording->unwinding, &job);
}

static void on_mapping(Drain *drain, Cursor *in)
{
    SystemId id = take_system_id(in);
    MappedFile mapped = {.pid = id.pid};
    mapped.start = cursor_u64(in);
    mapped.size = cursor_u64(in);
    mapped.offset = cursor_u64(in);
    union {
        struct {
            guint64 device, inode, generation;
        };
        struct {
            guint8 id_size, reserved[3], id[20];
        };
    } file;
    cursor_read(in, &file, sizeof file);
    cursor_take(in, 2 * sizeof(guint32)); /* protection and flags */
    mapped.path = cursor_string(in);

    g_autofree char *build_id = NULL;
    if (drain->flags & PERF_RECORD_MISC_MMAP_BUILD_ID)
        mapped.build_id = build_id = hexadecimal(file.id, MIN(file.id_size, sizeof file.id));
    else
        mapped.inode = file.inode;
    tasks_map(drain->recording->tasks, id_of(drain, id).pid, &mapped);
}

/* The kernel reports no switch for the exec that starts the events, nor for an exit. */
static void on_switch(Drain *drain, SystemId system_id, gboolean is_in, ThreadState state)
{
    if (!drain->attributes->context_switch)
        return;
    TaskId id = id_of(drain, system_id);
    tasks_switch(drain->recording->tasks, id, drain->time, drain->ring->cpu, is_in, state);
    const KernelObserver *observer = &drain->recording->observer;
    if (observer->switched)
        observer->switched(observer->data, id, system_id, drain->time,
                           is_in ? THREAD_STATE_RUNNING : state);
}

static void on_name(Drain *drain, Cursor *in)
{
    SystemId system_id = take_system_id(in);
    TaskId id = id_of(drain, system_id);
    const char *name = cursor_string(in);
    if (drain->flags & PERF_RECORD_MISC_COMM_EXEC) {
        tasks_exec(drain->recording->tasks, id.pid, name, drain->time);
        on_switch(drain, system_id, TRUE, THREAD_STATE_RUNNING);
    } else {
        tasks_rename(drain->recording->tasks, id, name);
    }
}

static void on_end(Drain *drain, SystemId system_id)
{
    Tasks *tasks = drain->recording->tasks;
    TaskId id = id_of(drain, system_id);
    on_switch(drain, system_id, FALSE, THREAD_STATE_TERMINATED);
    tasks_end(tasks, id, drain->time);
    drain->progress->ended_threads++;
    g_hash_table_remove(drain->spawners, GUINT_TO_POINTER(system_id.tid));
    guint32 creator = 0;
    if (drain->attributes->sample_type & PERF_SAMPLE_IP &&
        tasks_ended_siblings(tasks, id, &creator) == SPAWNER_CHILDREN)
        spawners_add(drain->spawners, creator);
}

static void on_start_or_end(Drain *drain, Cursor *in, gboolean starts)
{
    struct {
        guint32 pid, parent_pid, tid, parent_tid;
    } ids;
    cursor_read(in, &ids, sizeof ids);
    SystemId id = {ids.pid, ids.tid}, parent = {ids.parent_pid, ids.parent_tid};
    if (starts)
        tasks_start(drain->recording->tasks, id, id_of(drain, parent), drain->time);
    else
        on_end(drain, id);
}

static void on_record(Drain *drain, guint32 type, Cursor *in)
{
    switch (type) {
    case PERF_RECORD_SAMPLE:
        on_sample(drain, in);
        break;
    case PERF_RECORD_SWITCH:
        on_switch(drain, take_system_id(in), !(drain->flags & PERF_RECORD_MISC_SWITCH_OUT),
                  drain->flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_STATE_RUNNING
                                                                     : THREAD_STATE_WAITING);
        break;
    case PERF_RECORD_MMAP2:
        on_mapping(drain, in);
        break;
    case PERF_RECORD_COMM:
        on_name(drain, in);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        on_start_or_end(drain, in, type == PERF_RECORD_FORK);
        break;
    case PERF_RECORD_LOST: {
        cursor_u64(in);
        guint64 count = cursor_u64(in);
        drain->ring->lost += count;
        drain->progress->mappings_in_doubt = TRUE;
        journal_loss(drain->recording->journal, LOSS_KERNEL_RECORDS, count);
        break;
    }
    case PERF_RECORD_LOST_SAMPLES: /* by the processor, of a precise event */
        journal_loss(drain->recording->journal, LOSS_KERNEL_RECORDS, cursor_u64(in));
        break;
    case PERF_RECORD_THROTTLE:
        journal_loss(drain->recording->journal, LOSS_THROTTLES, 1);
        break;
    default:
        break;
    }
}

static void take_record(PerfRecord *record, void *data)
{
    Drain *drain = data;
    drain->ring = record->ring;
    drain->flags = record->header.misc;
    drain->time = (gint64)record->time - drain->recording->clock.start_ns;
    tasks_advance(drain->recording->tasks, drain->time);
    on_record(drain, record->header.type, &record->body);
}

void perf_drain(PerfEvents *events, Recording *recording, gint64 now, PerfProgress *progress)
{
    Drain drain = {recording, &events->attributes, events->spawners, progress, .kept_share = 1};
    if (events->frequency)
        drain.kept_share = (double)(events->attributes.sample_period * events->frequency) / SECOND;
    /* A later record may depend on one that another CPU wrote after we looked at it. */
    perf_take_records(events, now + recording->clock.start_ns, take_record, &drain);
    tasks_advance(recording->tasks, now);
}

void perf_count_last_losses(PerfEvents *events, Recording *recording)
{
    for (guint i = 0; i < events->rings->len; i++) {
        const PerfRing *ring = &array_index(events->rings, PerfRing, i);
        guint64 lost = perf_lost_records(ring->fd);
        if (lost > ring->lost)
            journal_loss(recording->journal, LOSS_KERNEL_RECORDS, lost - ring->lost);
    }
}
