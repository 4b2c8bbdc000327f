#include "export/stacks/chosen_profile.h"

#include "base/error.h"
#include "model/names.h"
#include "model/profiles/hexagon_paths.h"
#include "model/stacks/sample_types.h"

static void note_flat_choice(const ExportRequest *request, const Profile *profile)
{
    if (profile->has_other_events && !request->event)
        export_note(request, "these are the samples of %s; --event picks another",
                    profile->event.name);
    if (profile->has_several_periods)
        export_note(request,
                    "the samples of %s have several periods, so their numbers do not compare; "
                    "pprof's second value does",
                    profile->event.name);
}

/* Cycles, samples and buckets do not add up, so a merged report gives only one kind. */
static Profile *choose_cpu_profile(const ExportRequest *request, ProfileQuery query, GError **error)
{
    Report *report = request->report;
    if (report_has_chosen_sample_type(report))
        return profile_of_samples(report, query);
    gboolean has_buckets = report_has_rows(report, "WEFT_FLAT_BUCKETS"),
             has_cycles = report_has_call_paths(report),
             has_samples = report_samples(report)->len > 0;
    g_autoptr(Profile) profile = NULL;
    if (has_buckets && (request->event || !(has_cycles || has_samples))) {
        if (!export_check_timeless(request, error))
            return NULL;
        profile = profile_of_flat_event(report, query, request->event);
        note_flat_choice(request, profile);
    } else {
        profile = (has_cycles ? profile_of_cycles : profile_of_samples)(report, query);
        if (has_cycles && has_samples)
            export_note(request, "these are the Hexagon log's cycles; for the CPU samples, export "
                                 "the recording that it was merged with");
        if (has_buckets)
            export_note(
                request,
                "the imported flat profiles are left out; --event picks one of their events");
    }
    if (!request->event || g_strcmp0(request->event, profile->event.name) == 0)
        return g_steal_pointer(&profile);
    (void)fail_usage(error, "%s has no samples of '%s'%s", report_path(report), request->event,
                     has_buckets ? "; 'weft stats -r flat_sum:module' lists the events" : "");
    return NULL;
}

Profile *choose_profile(const ExportRequest *request, GError **error)
{
    ProfileQuery query = {request->window, !request->hides_inlined, .by_thread = TRUE};
    g_autoptr(Profile) profile = request->stacks == PROFILE_OF_CPU
                                     ? choose_cpu_profile(request, query, error)
                                     : profile_of_kind(request->report, query, request->stacks);
    if (!profile || !report_check(request->report, error))
        return NULL;
    if (profile->sums->len)
        return g_steal_pointer(&profile);
    export_lacks(request,
                 profile->unit == UNIT_CYCLES ? "cycles" : profile_kind_contents(request->stacks),
                 error);
    return NULL;
}

FrameLister frame_lister_init(const Profile *profile)
{
    return (FrameLister){profile, g_new0(const char *, profile->stacks->frame_count),
                         array_new(sizeof(Frame))};
}

void frame_lister_clear(FrameLister *lister)
{
    g_free(lister->labels);
    array_unref(lister->frames);
}

const Array *list_frames(FrameLister *lister, const WeightedStack *sum)
{
    const Profile *profile = lister->profile;
    const Stack *stack = &profile->stacks->stacks[sum->stack];
    Frame *frame = (Frame *)array_set_size(lister->frames, MAX(stack->depth, 1))->data;
    if (stack->depth == 0)
        *frame = (Frame){report_intern(profile->report, NO_STACK_NAME), "", .is_marker = TRUE};
    for (guint32 depth = stack->depth; depth--; frame++) {
        const char **label = &lister->labels[stack->frames[depth]];
        *frame = *stacks_frame(profile->stacks, sum->stack, depth);
        frame->function = *label = *label ?: frame_label(profile->report, frame);
    }
    return lister->frames;
}

const char *profile_root_label(const Profile *profile, const WeightedStack *sum)
{
    Report *report = profile->report;
    if (profile->is_flat)
        return report_intern(report,
                             profile->stacks->stacks[sum->stack].depth
                                 ? frame_module_name(stacks_frame(profile->stacks, sum->stack, 0))
                                 : "[unknown]");
    gint64 thread = sum->thread;
    if (!thread && report_sample_types(report)->len)
        return report_intern(report, "[all threads]");
    const char *name = report_thread_name(report, thread) ?: report_process_name(report, thread);
    return name ?: report_intern_printf(report, "thread %u", report_tid(report, thread));
}
