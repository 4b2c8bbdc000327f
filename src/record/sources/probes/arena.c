#include "record/sources/probes/arena.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/core/commands.h"
#include "record/core/procfs.h"
#include "wire/process_facts.h"

/* Without perf events, a library that is loaded has no names until the mappings are read again. */
#define LONGEST_MAPS_PAUSE (100 * MILLISECOND)

Arena *arena_new(Recording *recording, const ApiRun *apis, Arrival *arrival, gboolean leaf_only)
{
    Arena *arena = g_new0(Arena, 1);
    arena->recording = recording;
    arena->arrival = arrival;
    arena->apis.run = apis;
    arena->leaf_only = leaf_only;
    arena->readers = array_new(sizeof(RingReader));
    arena->mapped_rings = 1;
    return arena;
}

#define FOR_EACH_READER(reader, arena) \
    for (RingReader *reader = (RingReader *)arena->readers->data; \
         reader && reader < (RingReader *)arena->readers->data + arena->readers->len; reader++)

static RingHeader *ring_of(const Arena *arena, const RingReader *reader)
{
    return (RingHeader *)((char *)arena->arrival->arena + ring_offset(reader->index));
}

void arena_free(Arena *arena)
{
    gint64 now = clock_now(&arena->recording->clock);
    FOR_EACH_READER (reader, arena) {
        ring_reader_end_thread(reader, ring_of(arena, reader), now);
        decoder_deinit(&reader->decoder);
    }
    apis_end_process(&arena->apis, arena->recording, arena->pid,
                     arena->is_gone && arena->last_thread_end ? arena->last_thread_end : now);
    array_unref(arena->readers);
    munmap(g_steal_pointer(&arena->arrival->arena), ring_offset(arena->mapped_rings));
    arrival_free(arena->arrival);
    g_free(arena);
}

/* A ring counts only once it has an owner, so a scribbled count cannot make us touch them all. */
static void find_new_rings(Arena *arena)
{
    Arrival *arrival = arena->arrival;
    guint32 count = MIN(arrival->arena->ring_count, arrival->ring_limit);
    if (count > arena->mapped_rings) {
        void *start = mremap(arrival->arena, ring_offset(arena->mapped_rings), ring_offset(count),
                             MREMAP_MAYMOVE);
        if (start == MAP_FAILED)
            return;
        arrival->arena = start;
        arena->mapped_rings = count;
    }
    while (arena->readers->len < count) {
        RingReader reader = {.index = arena->readers->len};
        if (!ring_of(arena, &reader)->owner)
            break;
        array_add(arena->readers, reader);
    }
}

static void note_self_sampling(Arena *arena, const RingReader *reader, const SelfSampling *told)
{
    Clock *clock = &arena->recording->clock;
    guint64 until_ticks = told->until, since_ticks = told->since;
    gint64 since = 0, until = G_MAXINT64;
    if (!since_ticks)
        return;
    clock_advance(clock);
    if (clock_convert(clock, since_ticks, &since) &&
        (!until_ticks || clock_convert(clock, until_ticks, &until)))
        self_sampled_note(arena->recording->self_sampled, reader->decoder.system_id.tid, since,
                          until, told->covers_kernel != 0);
}

void arena_mark(Arena *arena)
{
    arena->is_gone |= arena->arrival->arena->has_left != 0;
    find_new_rings(arena);
    FOR_EACH_READER (reader, arena) {
        RingHeader *ring = ring_of(arena, reader);
        if (!reader->owner && (reader->owner = ring->owner)) {
            guint32 pid = arena->arrival->pid, own_pid = arena->arrival->arena->own_pid;
            SystemId id = {pid, apis_meet_thread(&arena->apis, pid, own_pid, reader->owner)};
            reader->decoder = (Decoder){arena->recording, {0}, id, arena->leaf_only, &arena->apis};
        }
        if (!reader->owner)
            continue;
        ring_reader_mark(reader, ring);
        reader->decoder.python_runtime = &arena->arrival->arena->python;
        reader->decoder.python_thread = ring->python;
        note_self_sampling(arena, reader, &ring->self_sampling);
    }
}

static void introduce(Arena *arena)
{
    Tasks *tasks = arena->recording->tasks;
    Arrival *arrival = arena->arrival;
    if (arrival->name) {
        arena->pid = tasks_process_joins(tasks, arrival->pid, arrival->birth, arrival->time);
        tasks_exec(tasks, arena->pid, arrival->name, arrival->time);
        procfs_add_mappings(tasks, arena->pid, arrival->pid, arrival->maps);
        g_clear_pointer(&arrival->maps, g_free);
    } else {
        arena->pid = tasks_id(tasks, (SystemId){arrival->pid, arrival->pid}, arrival->time).pid;
    }
    tasks_mark_joined(tasks, arena->pid, arrival->time);
}

static void read_start(Arena *arena, const ProcessFacts *facts)
{
    Recording *recording = arena->recording;
    const Arrival *arrival = arena->arrival;
    /* In a pid namespace, the number that it has for its parent is not ours. */
    guint32 parent = arrival->arena->own_pid == arrival->pid ? facts->parent : 0;
    if (!recording->kernel_reports_tasks)
        JOURNAL_ADD(recording->journal, Parent, arena->pid,
                    tasks_id(recording->tasks, (SystemId){parent, parent}, arrival->time).pid,
                    arrival->time, facts->is_fork);
    gint64 start = 0, end = 0;
    if (clock_convert(&recording->clock, facts->join_start, &start) &&
        clock_convert_end(&recording->clock, facts->join_end, start, &end))
        overhead_add(recording, journal_thread(arena->pid, arena->pid), "Joining the recording",
                     start, end);
    size_t size = *(const volatile guint32 *)&facts->command_size;
    commands_add(recording, (JournalCommand){arena->pid, arrival->time, COMMAND_OF_EXEC},
                 facts->command, MIN(size, sizeof facts->command), facts->is_cut);
    size = *(const volatile guint32 *)&facts->variables_size;
    commands_add_rank(recording, arena->pid, facts->variables, MIN(size, sizeof facts->variables));
}

static void read_facts(Arena *arena, gint64 now)
{
    const ProcessFacts *facts = process_facts_in(arena->arrival->arena);
    if (!arena->has_told_start && facts->has_begun) {
        arena->has_told_start = TRUE;
        read_start(arena, facts);
    }
    if (!arena->has_told_end && facts->has_ended) {
        arena->has_told_end = TRUE;
        Recording *recording = arena->recording;
        gint64 end = tasks_end_time(recording->tasks, (TaskId){arena->pid, arena->pid}, now);
        tasks_mark_exited(recording->tasks, arena->pid);
        g_autofree char *title = g_strndup(facts->title, sizeof facts->title);
        commands_add_title(recording, arena->pid, end, title);
        if (facts->peak_rss_kib)
            JOURNAL_ADD(recording->journal, PeakRss, arena->pid, end, (gint64)facts->peak_rss_kib,
                        TRUE);
    }
}

static void refresh_mappings(Arena *arena, gint64 now)
{
    if (!arena->arrival->name || arena->is_gone || now < arena->next_maps_time)
        return;
    gint64 start = thread_cpu_time();
    procfs_refresh_mappings(arena->recording->tasks, arena->arrival->pid);
    arena->next_maps_time = now + thread_pause_after(start, 1, LONGEST_MAPS_PAUSE);
}

static void retire(Arena *arena, RingReader *reader, gint64 now)
{
    RingHeader *ring = ring_of(arena, reader);
    gint64 end = tasks_end_time(arena->recording->tasks, reader->decoder.id, now);
    if (reader->decoder.nvtx)
        nvtx_stream_end(reader->decoder.nvtx, end);
    blocked_call_watch(&reader->blocked, &reader->decoder, &ring->call, end, end);
    blocked_call_abandon(&reader->blocked, &reader->decoder, end);
    ring_reader_end_thread(reader, ring, end);
    arena->last_thread_end = MAX(arena->last_thread_end, end);
    ring_reader_release(reader, ring);
    arena->arrival->arena->free_ring_count++;
}

static void drain_ring(Arena *arena, RingReader *reader, gint64 now)
{
    if (reader->head != reader->position)
        refresh_mappings(arena, now);
    ring_reader_drain(reader, ring_of(arena, reader));
    journal_flush_if_large(arena->recording->journal);
}

void arena_drain(Arena *arena, gint64 now)
{
    if (!arena->pid)
        introduce(arena);
    read_facts(arena, now);
    /* New threads come first, since the others' records may name them. */
    FOR_EACH_READER (reader, arena) {
        if (reader->owner && !reader->decoder.id.pid) {
            ring_reader_identify(reader, ring_of(arena, reader), arena->pid, now);
            drain_ring(arena, reader, now);
        }
    }
    FOR_EACH_READER (reader, arena) {
        if (!reader->owner)
            continue;
        drain_ring(arena, reader, now);
        if (reader->owner_is_gone || arena->is_gone)
            retire(arena, reader, now);
    }
    apis_end_pass(&arena->apis, arena->recording, arena->pid, now);
    guint64 dropped = arena->arrival->arena->dropped_events;
    if (dropped > arena->dropped_events)
        journal_loss(arena->recording->journal, LOSS_PROBE_EVENTS, dropped - arena->dropped_events);
    arena->dropped_events = dropped;
}

/* No thread says goodbye: it may make traced calls after the last destructor that could. */
void arena_inspect(Arena *arena, gint64 blocked_since, gint64 now)
{
    pid_t pid = (pid_t)arena->arrival->pid;
    Tasks *tasks = arena->recording->tasks;
    arena->is_gone |= (kill(pid, 0) != 0 && errno == ESRCH) ||
                      tasks_id(tasks, (SystemId){pid, pid}, now).pid != arena->pid;
    FOR_EACH_READER (reader, arena) {
        if (!reader->owner)
            continue;
        RingHeader *ring = ring_of(arena, reader);
        blocked_call_watch(&reader->blocked, &reader->decoder, &ring->call, blocked_since, now);
        guint32 tid = reader->decoder.system_id.tid;
        reader->owner_is_gone =
            (syscall(SYS_tgkill, pid, tid, 0) && errno == ESRCH) ||
            tasks_thread_id(tasks, arena->pid, tid, now).tid != reader->decoder.id.tid;
        if (reader->decoder.nvtx && !reader->owner_is_gone && ring->head == reader->position)
            nvtx_stream_catch_up(reader->decoder.nvtx, now);
    }
}
