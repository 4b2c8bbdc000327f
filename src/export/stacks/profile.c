#include "export/stacks/profile.h"

#include "analysis/stats/common.h"
#include "base/error.h"
#include "model/names.h"
#include "model/profiles/flat_profiles.h"
#include "model/profiles/hexagon_paths.h"
#include "model/stacks/sampling.h"
#include "model/stacks/stacks.h"

static void add(Profile *profile, KeySet *keys, ProfilePath more)
{
    ProfilePath *path = array_slot(
        profile->paths, key_set_add(keys, KEY_OF(more.thread, more.stack, (gintptr)more.call)));
    more.count = saturating_add(more.count, path->count);
    more.cost = saturating_add(more.cost, path->cost);
    *path = more;
}

static gint64 cost_of(guint64 samples, guint64 period)
{
    gint64 cost;
    return __builtin_mul_overflow(samples, period, &cost) ? G_MAXINT64 : cost;
}

static void add_samples(Profile *profile, TimeWindow window)
{
    profile->event = sampled_event_of(profile->report);
    profile->period = sample_period_of(profile->report);
    gint64 period = profile->event.name ? profile->event.period : profile->period;
    g_auto(KeySet) keys = {0};
    const GArray *samples = report_samples(profile->report);
    for (guint i = 0; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);
        if (window_touches(window, sample->time, sample->time))
            add(profile, &keys,
                (ProfilePath){sample->thread, sample->stack, NULL, sample->weight,
                              cost_of(sample->weight, period)});
    }
}

/* Each FlatEvent that has buckets, of every module of every imported file. */
static GPtrArray *list_flat_events(Report *report)
{
    GPtrArray *events = g_ptr_array_new();
    const GPtrArray *files = report_flat_profiles(report);
    for (guint i = 0; i < files->len; i++) {
        foreach(const FlatModule, module, ((const FlatProfile *)files->pdata[i])->modules)
        {
            foreach(FlatEvent, event, module->events)
            {
                if (event->buckets->len)
                    g_ptr_array_add(events, event);
            }
        }
    }
    return events;
}

static void add_buckets(Profile *profile, const GPtrArray *events, const ExportRequest *request)
{
    profile->origin = PROFILE_OF_FLAT_FILES;
    const char *wanted = request->event ?: ((const FlatEvent *)events->pdata[0])->name;
    gboolean has_others = FALSE, has_one_period = TRUE;
    g_auto(KeySet) keys = {0};
    for (guint i = 0; i < events->len; i++) {
        const FlatEvent *event = events->pdata[i];
        if (!g_str_equal(event->name, wanted)) {
            has_others = TRUE;
            continue;
        }
        gint64 period = cost_of(1, event->period);
        if (!profile->event.name)
            profile->event = (SampledEvent){event->name, period};
        has_one_period &= period == profile->event.period;
        foreach(const FlatBucket, bucket, event->buckets)
        {
            if (bucket->samples)
                add(profile, &keys,
                    (ProfilePath){0, bucket->stack, NULL, bucket->samples,
                                  cost_of(bucket->samples, period)});
        }
    }
    if (has_others && !request->event)
        export_note(request, "these are the samples of %s; --event picks another", wanted);
    if (!has_one_period)
        export_note(request,
                    "the samples of %s have several periods, so their numbers do not compare; "
                    "pprof's second value does",
                    wanted);
}

static void add_cycles(Profile *profile, TimeWindow window)
{
    Report *report = profile->report;
    profile->origin = PROFILE_OF_HEXAGON_LOG;
    profile->stacks = call_paths_stacks(report);
    g_auto(KeySet) keys = {0};
    g_autoptr(GArray) all = call_paths_stack_cycles(report, window);
    for (guint i = 0; i < all->len; i++) {
        const StackCycles *each = &g_array_index(all, StackCycles, i);
        add(profile, &keys, (ProfilePath){each->thread, each->stack, NULL, each->cycles});
    }
}

static const Stacks *recorded_stacks(const ExportRequest *request, StacksKind kind)
{
    return (request->hides_inlined ? report_stacks : report_stacks_with_inlined)(request->report,
                                                                                 kind);
}

static void add_os_calls(Profile *profile, const ExportRequest *request)
{
    enum {
        START,
        END,
        THREAD,
        NAME,
        CALLCHAIN,
        NESTING
    };
    Report *report = profile->report;
    profile->stacks = recorded_stacks(request, STACKS_OF_OS_CALLS);
    g_auto(KeySet) keys = {0};
    g_autoptr(Scan) scan =
        scan_new(report, "OSRT_API", "start, end, globalTid, nameId, callchainId, nestingLevel");
    for (const ScanValue *row; (row = scan_next(scan));) {
        gint64 time = window_overlap(request->window, row[START].integer, row[END].integer);
        /* The time of a nested call is in the outer one already. */
        if (time > 0 && row[NESTING].integer == 0)
            add(profile, &keys,
                (ProfilePath){row[THREAD].integer,
                              stacks_find(profile->stacks, row[CALLCHAIN].integer),
                              report_name(report, row[NAME].integer), 1, time});
    }
}

static void add_elapsed_time(Profile *profile, const ExportRequest *request)
{
    profile->timed =
        timed_stacks_new(profile->report, request->window,
                         (request->hides_inlined ? 0 : TIMED_WITH_INLINED) |
                             (profile->kind == EXPORT_WALL_STACKS ? TIMED_ON_CPU_TOO : 0));
    profile->stacks = &profile->timed->stacks;
    for (guint i = 0; i < profile->timed->times->len; i++) {
        const StackTime *each = &g_array_index(profile->timed->times, StackTime, i);
        ProfilePath path = {each->thread, each->stack, NULL, each->count, each->time};
        g_array_append_val(profile->paths, path);
    }
}

/* Cycles, samples and buckets do not add up, so a merged report gives only one kind. */
static gboolean add_cpu_stacks(Profile *profile, const ExportRequest *request, GError **error)
{
    Report *report = profile->report;
    profile->stacks = recorded_stacks(request, STACKS_OF_SAMPLES);
    g_autoptr(GPtrArray) flat_events = list_flat_events(report);
    gboolean has_cycles = report_has_call_paths(report),
             has_samples = report_samples(report)->len > 0;
    if (flat_events->len && (request->event || !(has_cycles || has_samples))) {
        if (!export_check_timeless(request, error))
            return FALSE;
        add_buckets(profile, flat_events, request);
    } else {
        (has_cycles ? add_cycles : add_samples)(profile, request->window);
        if (has_cycles && has_samples)
            export_note(request, "these are the Hexagon log's cycles; for the CPU samples, export "
                                 "the recording that it was merged with");
        if (flat_events->len)
            export_note(
                request,
                "the imported flat profiles are left out; --event picks one of their events");
    }
    return !request->event || g_strcmp0(request->event, profile->event.name) == 0 ||
           fail_usage(error, "%s has no samples of '%s'%s", report_path(report), request->event,
                      flat_events->len ? "; 'weft stats -r flat_sum:module' lists the events" : "");
}

Profile *profile_new(const ExportRequest *request, GError **error)
{
    Report *report = request->report;
    g_autoptr(Profile) profile = g_new(Profile, 1);
    *profile =
        (Profile){report, request->stacks, .paths = g_array_new(FALSE, FALSE, sizeof(ProfilePath)),
                  .frames = g_array_new(FALSE, FALSE, sizeof(Frame))};
    if (profile->kind > EXPORT_OS_STACKS)
        add_elapsed_time(profile, request);
    else if (profile->kind == EXPORT_OS_STACKS)
        add_os_calls(profile, request);
    else if (!add_cpu_stacks(profile, request, error))
        return NULL;
    if (!report_check(report, error))
        return NULL;
    if (profile->paths->len == 0) {
        static const char *const contents[] = {[EXPORT_CPU_STACKS] = "CPU samples",
                                               [EXPORT_OS_STACKS] = "OS calls",
                                               [EXPORT_OFF_CPU_STACKS] = "time off the CPU",
                                               [EXPORT_WALL_STACKS] = "threads with times"};
        export_lacks(request,
                     profile->origin == PROFILE_OF_HEXAGON_LOG ? "cycles" : contents[profile->kind],
                     error);
        return NULL;
    }
    profile->labels = g_new0(const char *, profile->stacks->frame_count);
    return g_steal_pointer(&profile);
}

void profile_free(Profile *profile)
{
    if (!profile)
        return;
    g_array_unref(profile->paths);
    g_array_unref(profile->frames);
    timed_stacks_free(profile->timed);
    g_free(profile->labels);
    g_free(profile);
}

static Frame labelled_frame(Profile *profile, guint32 position)
{
    Frame frame = profile->stacks->frames[position];
    if (!profile->labels[position])
        profile->labels[position] = frame_label(profile->report, &frame);
    frame.function = profile->labels[position];
    return frame;
}

const GArray *profile_frames(Profile *profile, const ProfilePath *path)
{
    GArray *frames = g_array_set_size(profile->frames, 0);
    const Stack *stack = &profile->stacks->stacks[path->stack];
    Frame frame = {.module = ""};
    if (stack->depth == 0) {
        frame = (Frame){report_intern(profile->report, "[no stack]"), "", .is_marker = TRUE};
        g_array_append_val(frames, frame);
    }
    for (guint32 depth = stack->depth; depth--;) {
        frame = labelled_frame(profile, stack->frames[depth]);
        g_array_append_val(frames, frame);
    }
    if (path->call && path->call != frame.function)
        g_array_append_vals(frames, &(Frame){path->call, ""}, 1);
    return frames;
}

const char *profile_root_label(const Profile *profile, const ProfilePath *path)
{
    Report *report = profile->report;
    if (profile->origin == PROFILE_OF_FLAT_FILES)
        return report_intern(report,
                             profile->stacks->stacks[path->stack].depth
                                 ? frame_module_name(stacks_frame(profile->stacks, path->stack, 0))
                                 : "[unknown]");
    gint64 thread = path->thread;
    const char *name = report_thread_name(report, thread) ?: report_process_name(report, thread);
    return name ?: report_intern_printf(report, "thread %u", global_id_tid(thread));
}
