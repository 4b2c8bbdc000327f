#include "record/core/loop.h"

#include "record/core/early_starts.h"
#include "record/core/metadata.h"

/* If weft is killed, a blocked call is in the journal after at most the sum of the first three. */
#define INSPECTION_INTERVAL (20 * MILLISECOND)
#define BLOCKED_AFTER (50 * MILLISECOND)
#define FLUSH_INTERVAL (40 * MILLISECOND)
/* A capture range that repeats sooner than this does not wait for the sources each time. */
#define SWITCH_OFF_AFTER (30 * MILLISECOND)
#define INTERVAL_WHILE_OFF (100 * MILLISECOND)
#define SHORT_PASS (2 * MILLISECOND)
#define MEMORY_OF_THE_ENDED SECOND
#define WAIT_FOR_HELD_EVENTS (3 * SECOND)
#define WAIT_BEFORE_SNAPSHOT (250 * MILLISECOND)

enum {
    HELD_EVENTS_POLL_US = 2000,
};

typedef struct {
    const SourceType *type;
    void *state;
} Source;

/* Runs the statement that follows for each `source` that has that step. */
#define FOR_SOURCES_WITH(step, loop) \
    for (const Source *source = (const Source *)(loop)->sources->data, \
                      *last = source + (loop)->sources->len; \
         source < last; source++) \
        if (source->type->step)

static void free_source(gpointer data)
{
    Source *source = data;
    source->type->free(source->state);
}

gboolean loop_create_sources(Loop *loop, const SourceType *const *types, Target *target,
                             GError **error)
{
    loop->sources = array_sized_new(sizeof(Source), 1);
    array_set_clear_func(loop->sources, free_source);
    loop->recording.is_switched_on = !window_starts_switched_off(&loop->recording.options->window);
    for (; *types && !*error; types++) {
        Source source = {*types, (*types)->create(&loop->recording, target, error)};
        if (source.state)
            array_add(loop->sources, source);
    }
    return !*error;
}

static gboolean open_sources(Loop *loop, const Target *target, GError **error)
{
    for (guint i = 0; i < loop->sources->len && !*error;) {
        const Source *source = &array_index(loop->sources, Source, i);
        if (!source->type->open || source->type->open(source->state, target, error))
            i++;
        else
            array_remove(loop->sources, i, 1);
    }
    return !*error;
}

gboolean loop_start(Loop *loop, Target *target, GError **error)
{
    Recording *recording = &loop->recording;
    const GPtrArray *warnings = recording->options->warnings;
    for (guint i = 0; i < warnings->len; i++)
        recording_note(recording, SEVERITY_WARNING, "%s", (const char *)warnings->pdata[i]);
    if (!open_sources(loop, target, error))
        return FALSE;
    metadata_write(recording, target);
    if (!recording_start(recording, target->pid, target->command[0], error))
        return FALSE;
    placement_init(&loop->placement);
    FOR_SOURCES_WITH (start, loop) {
        if (!source->type->start(source->state, target, error))
            return FALSE;
    }
    return TRUE;
}

void loop_deinit(Loop *loop)
{
    g_clear_pointer(&loop->sources, array_unref);
    recording_deinit(&loop->recording);
}

void loop_add_fds(const Loop *loop, Array *fds)
{
    FOR_SOURCES_WITH (add_fds, loop)
        source->type->add_fds(source->state, fds);
}

gint64 loop_deadline(const Loop *loop)
{
    gint64 first = MIN(MIN(loop->next_inspection, loop->next_short_pass), loop->next_flush);
    if (!loop->recording.is_switched_on)
        first = MIN(MAX(first, loop->next_inspection + INTERVAL_WHILE_OFF),
                    window_needs_sources_from(&loop->recording.window));
    FOR_SOURCES_WITH (deadline, loop) {
        gint64 deadline = source->type->deadline(source->state);
        first = MIN(first, deadline);
    }
    return MIN(first, window_deadline(&loop->recording.window));
}

static void announce_window(Loop *loop)
{
    Recording *recording = &loop->recording;
    const Stretch *first = window_first_stretch(&recording->window);
    if (loop->window_announced || !first)
        return;
    FOR_SOURCES_WITH (window_opens, loop)
        source->type->window_opens(source->state);
    JOURNAL_ADD(recording->journal, WindowOpen, first->open);
    loop->window_announced = TRUE;
}

static gint64 drain(Loop *loop)
{
    Recording *recording = &loop->recording;
    FOR_SOURCES_WITH (mark, loop)
        source->type->mark(source->state);
    gint64 now = clock_advance(&recording->clock);
    FOR_SOURCES_WITH (move_window, loop)
        source->type->move_window(source->state);
    window_advance(&recording->window, now);
    announce_window(loop);
    FOR_SOURCES_WITH (drain, loop)
        source->type->drain(source->state, now);
    early_starts_end_pass(recording->early_starts, now);
    return now;
}

/* The probes come after the kernel's sources, so all is on when they let the program go on. */
static void switch_on(Loop *loop)
{
    Recording *recording = &loop->recording;
    if (!recording->is_switched_on) {
        FOR_SOURCES_WITH (switch_on, loop)
            source->type->switch_on(source->state, TRUE);
        recording->is_switched_on = TRUE;
        recording->window.sources_ready = clock_now(&recording->clock);
        loop->next_inspection = 0;
    }
    loop->sources_last_needed = clock_now(&recording->clock);
}

static void switch_off(Loop *loop)
{
    for (guint i = loop->sources->len; i--;) {
        const Source *source = &array_index(loop->sources, Source, i);
        if (source->type->switch_on)
            source->type->switch_on(source->state, FALSE);
        /* A capture range may have found them on a moment ago. */
        if (source->type->needs_switch_on && source->type->needs_switch_on(source->state)) {
            loop->recording.is_switched_on = FALSE;
            switch_on(loop);
            return;
        }
    }
    loop->recording.is_switched_on = FALSE;
}

static void follow_window(Loop *loop, gint64 now)
{
    const Window *window = &loop->recording.window;
    gboolean are_needed = window_needs_sources_from(window) <= now;
    FOR_SOURCES_WITH (needs_switch_on, loop)
        are_needed |= source->type->needs_switch_on(source->state);
    if (are_needed)
        switch_on(loop);
    else if (loop->recording.is_switched_on && now - loop->sources_last_needed > SWITCH_OFF_AFTER)
        switch_off(loop);
}

static void inspect(Loop *loop, gint64 blocked_since, gint64 now)
{
    gint64 start = thread_cpu_time();
    FOR_SOURCES_WITH (inspect, loop)
        source->type->inspect(source->state, blocked_since, now);
    loop->next_inspection =
        now + thread_pause_after(start, INSPECTION_INTERVAL, 5 * INSPECTION_INTERVAL);
}

/* The later sources are the nearer to the program, and know best. */
static void avoid_busy_cpu(Loop *loop)
{
    int busiest = -1;
    FOR_SOURCES_WITH (busy_cpu, loop) {
        int cpu = source->type->busy_cpu(source->state);
        busiest = cpu < 0 ? busiest : cpu;
    }
    placement_avoid(&loop->placement, busiest, clock_now(&loop->recording.clock));
}

static void flush_journal(Loop *loop, gint64 now)
{
    Recording *recording = &loop->recording;
    rows_flush(recording->rows);
    JOURNAL_ADD(recording->journal, Progress, now);
    journal_flush(recording->journal);
    loop->next_flush = now + FLUSH_INTERVAL;
}

/* A wake-up costs more than most chores, so a pass that happens anyway does those nearly due. */
static gboolean is_nearly_due(gint64 due, gint64 interval, gint64 now)
{
    return now >= due - interval / 4;
}

gint64 loop_pass(Loop *loop)
{
    Recording *recording = &loop->recording;
    avoid_busy_cpu(loop);
    gint64 now = drain(loop);
    follow_window(loop, now);
    if (is_nearly_due(loop->next_inspection, INSPECTION_INTERVAL, now) &&
        !recording->window.finished)
        inspect(loop, now - BLOCKED_AFTER, now);
    loop->next_short_pass =
        unwinding_end_pass(recording->unwinding) ? now + SHORT_PASS : G_MAXINT64;
    if (now >= loop->next_forgetting) {
        tasks_forget(recording->tasks, now - MEMORY_OF_THE_ENDED, recording->unsampled);
        loop->next_forgetting = now + MEMORY_OF_THE_ENDED / 4;
    }
    if (is_nearly_due(loop->next_flush, FLUSH_INTERVAL, now))
        flush_journal(loop, now);
    journal_flush_if_large(recording->journal);
    return now;
}

void loop_process_ended(Loop *loop, pid_t pid)
{
    FOR_SOURCES_WITH (process_ended, loop) {
        drain(loop);
        source->type->process_ended(source->state, pid);
    }
}

gboolean loop_expects_more(const Loop *loop)
{
    gboolean expects = FALSE;
    FOR_SOURCES_WITH (expects_more, loop)
        expects |= source->type->expects_more(source->state);
    return expects;
}

/* CUPTI keeps records in the program until it is asked for them. Returns the time afterwards. */
static gint64 drain_held_events(Loop *loop)
{
    gint64 now = drain(loop), deadline = now + WAIT_FOR_HELD_EVENTS;
    FOR_SOURCES_WITH (flush, loop) {
        while (source->type->flush(source->state) && now < deadline) {
            g_usleep(HELD_EVENTS_POLL_US);
            now = drain(loop);
        }
    }
    return now;
}

gint64 loop_open_window(Loop *loop)
{
    Window *window = &loop->recording.window;
    gint64 now = drain(loop);
    inspect(loop, now - BLOCKED_AFTER, now);
    switch_on(loop);
    window_open_by_hand(window, drain(loop));
    flush_journal(loop, drain(loop));
    return window_first_stretch(window)->open;
}

/* The passes go on meanwhile, so that no ring fills. Returns the time of the last. */
static gint64 wait_for_journal(Loop *loop, gint64 patience)
{
    Recording *recording = &loop->recording;
    recording->is_reporting = TRUE;
    recording->report_count++;
    gint64 now, deadline = clock_now(&recording->clock) + patience;
    gboolean is_held;
    do {
        is_held = FALSE;
        FOR_SOURCES_WITH (flush, loop)
            is_held |= source->type->flush(source->state);
        now = drain(loop);
        inspect(loop, now, now);
        unwinding_end_pass(recording->unwinding);
        g_usleep(HELD_EVENTS_POLL_US);
        is_held |= !unwinding_is_idle(recording->unwinding) ||
                   !line_finder_has_caught_up(recording->lines);
    } while (is_held && now < deadline);
    recording->is_reporting = FALSE;
    flush_journal(loop, now);
    return now;
}

static gint64 end_of_window(const Window *window, gint64 now)
{
    const Stretch *last = window_stretch_during(window, 0, G_MAXINT64);
    return last ? MIN(last->close, now) : now;
}

gint64 loop_catch_up(Loop *loop)
{
    return end_of_window(&loop->recording.window, wait_for_journal(loop, WAIT_BEFORE_SNAPSHOT));
}

gint64 loop_close_window(Loop *loop)
{
    Recording *recording = &loop->recording;
    window_close_by_hand(&recording->window, drain(loop));
    gint64 now = wait_for_journal(loop, WAIT_FOR_HELD_EVENTS);
    gint64 end = end_of_window(&recording->window, now);
    window_forget_stretches(&recording->window);
    tasks_clear_accounts(recording->tasks);
    loop->window_announced = FALSE;
    switch_off(loop);
    recording_begin_segment(recording, now);
    JOURNAL_ADD(recording->journal, End, end);
    journal_flush(recording->journal);
    return end;
}

static void note_gaps(Loop *loop)
{
    Recording *recording = &loop->recording;
    const WindowOptions *window = &recording->options->window;
    if (tasks_loaded_cuda(recording->tasks) && !options_trace(recording->options, "cuda"))
        recording_note(recording, SEVERITY_INFO,
                       "the program loaded the CUDA driver; --trace cuda records its use");
    if (loop->window_announced || recording->window.is_manual)
        return;
    if (window->capture_by_cuda_profiler)
        recording_note(recording, SEVERITY_WARNING,
                       "nothing was recorded: no call to cudaProfilerStart was seen");
    else if (window->capture_range)
        recording_note(recording, SEVERITY_WARNING,
                       "nothing was recorded: the NVTX range '%s' never began in the %s domain",
                       window->capture_range,
                       *window->capture_domain ? window->capture_domain : "default");
    else
        recording_note(recording, SEVERITY_WARNING,
                       "nothing was recorded: the program ended before --delay had passed");
}

gint64 loop_finish(Loop *loop)
{
    Recording *recording = &loop->recording;
    placement_restore(&loop->placement);
    recording->is_reporting = recording->is_ending = TRUE;
    window_finish(&recording->window, drain(loop));
    gint64 now = drain_held_events(loop);
    gint64 end = end_of_window(&recording->window, now);
    inspect(loop, end, now);
    tasks_forget(recording->tasks, G_MAXINT64, recording->unsampled);
    FOR_SOURCES_WITH (finish, loop)
        source->type->finish(source->state);
    note_gaps(loop);
    array_set_size(loop->sources, 0);
    recording_finish(recording, end);
    return end;
}
