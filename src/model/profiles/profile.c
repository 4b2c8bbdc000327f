#include "model/profiles/profile.h"

#include "base/containers/arrays.h"
#include "model/events/events.h"
#include "model/profiles/flat_profiles.h"
#include "model/profiles/hexagon_paths.h"
#include "model/profiles/sample_values.h"

enum {
    NAMED_FRAME = -1, /* in place of a StacksKind */
};

const char *weight_unit_name(WeightUnit unit)
{
    static const char *const names[] = {[UNIT_SAMPLES] = "sample",
                                        [UNIT_CYCLES] = "cycle",
                                        [UNIT_NANOSECONDS] = "nanosecond",
                                        [UNIT_BYTES] = "byte",
                                        [UNIT_COUNT] = "count"};
    return names[unit];
}

char *profile_weight_text(const Profile *profile, gint64 weight)
{
    if (profile->unit == UNIT_NANOSECONDS)
        return g_strdup_printf("%.3f ms", (double)weight / 1e6);
    if (profile->unit == UNIT_BYTES && weight >= 1000)
        return g_strdup_printf("%.3f MB", (double)weight / 1e6);
    if (profile->unit == UNIT_COUNT)
        return g_strdup_printf("%jd %s", (intmax_t)weight, profile->names.weight);
    return g_strdup_printf("%jd %s%s", (intmax_t)weight, weight_unit_name(profile->unit),
                           weight == 1 ? "" : "s");
}

Profile *profile_new(Report *report, ProfileQuery query, WeightUnit unit, const Stacks *stacks)
{
    Profile *profile = g_new(Profile, 1);
    *profile = (Profile){report,
                         query,
                         unit,
                         .stacks = stacks,
                         array_new(sizeof(WeightedStack)),
                         .own_stacks = stacks_builder_init()};
    return profile;
}

/* Inlined, since passing the struct through memory would take as long as the rest. */
G_ALWAYS_INLINE inline void profile_add(Profile *profile, WeightedStack more)
{
    const ProfileQuery *query = &profile->query;
    if (more.weight <= 0 || !window_has_event(query->window, more.thread, more.time, more.time) ||
        (query->wants && !query->wants(more.thread, query->data)))
        return;
    guint32 number = query->by_thread
                         ? key_set_add(&profile->sum_keys, KEY_OF(more.thread, more.stack))
                         : more.stack;
    if (G_UNLIKELY(number >= profile->sums->len))
        array_set_size(profile->sums, number + 1);
    WeightedStack *sum = &array_index(profile->sums, WeightedStack, number);
    *sum = (WeightedStack){query->by_thread ? more.thread : 0, more.time, more.stack,
                           saturating_add(sum->weight, more.weight),
                           saturating_add(sum->second_weight, more.second_weight)};
}

Profile *profile_finish(Profile *profile)
{
    guint kept = 0;
    foreach(const WeightedStack, sum, profile->sums)
    {
        if (sum->weight)
            array_index(profile->sums, WeightedStack, kept++) = *sum;
    }
    array_set_size(profile->sums, kept);
    profile->stacks = profile->stacks ?: stacks_builder_finish(&profile->own_stacks);
    key_set_clear(&profile->sum_keys);
    key_set_clear(&profile->frame_keys);
    key_set_clear(&profile->site_keys);
    return profile;
}

void profile_free(Profile *profile)
{
    if (!profile)
        return;
    array_unref(profile->sums);
    stacks_builder_clear(&profile->own_stacks);
    g_free(profile);
}

static const Stacks *recorded_stacks(Report *report, const ProfileQuery *query, StacksKind kind)
{
    if (query->with_interpreter)
        return stacks_unfolded(report_stacks(report, kind));
    return (query->with_inlined ? report_stacks_with_inlined : report_stacks)(report, kind);
}

static void push_frame(Profile *profile, gint64 source, gint64 identity, const Frame *frame)
{
    StacksBuilder *own = &profile->own_stacks;
    guint32 position = key_set_add(&profile->frame_keys, KEY_OF(source, identity));
    array_append(own->frames, frame, position == own->frames->len);
    stacks_builder_push(own, position);
}

static void push_name(Profile *profile, const char *name)
{
    Frame frame = {name, report_intern(profile->report, ""), .is_marker = *name == '['};
    push_frame(profile, NAMED_FRAME, (gintptr)name, &frame);
}

static guint32 make_stack(Profile *profile, StackSite site)
{
    const Stacks *source = recorded_stacks(profile->report, &profile->query, site.source);
    const Stack *stack = &source->stacks[site.stack];
    if (site.marker)
        push_name(profile, site.marker);
    if (site.call && (!stack->depth || source->frames[stack->frames[0]].function != site.call))
        push_name(profile, site.call);
    guint32 first = site.skips_allocator ? stacks_allocator_depth(source, site.stack) : 0;
    for (guint32 i = first; i < stack->depth; i++)
        push_frame(profile, site.source, stack->frames[i], &source->frames[stack->frames[i]]);
    if (!stack->depth)
        push_name(profile, report_intern(profile->report, NO_STACK_NAME));
    return stacks_builder_end_stack(&profile->own_stacks);
}

G_ALWAYS_INLINE inline guint32 profile_stack_of(Profile *profile, StackSite site)
{
    guint32 number =
        1 + key_set_add(&profile->site_keys, KEY_OF((gint64)site.source << 32 | site.stack,
                                                    (gintptr)site.call, (gintptr)site.marker));
    return G_LIKELY(number < profile->own_stacks.stacks->len) ? number : make_stack(profile, site);
}

static gint64 saturating_product(guint64 samples, guint64 period)
{
    gint64 product;
    return __builtin_mul_overflow(samples, period, &product) ? G_MAXINT64 : product;
}

Profile *profile_of_samples(Report *report, ProfileQuery query)
{
    const SampleType *type = report_weighed_sample_type(report);
    if (type)
        return profile_of_sample_type(report, query, type);
    Profile *profile = profile_new(report, query, UNIT_SAMPLES,
                                   recorded_stacks(report, &query, STACKS_OF_SAMPLES));
    profile->event = sampled_event_of(report);
    profile->period = sample_period_of(report);
    gint64 period = profile->event.name ? profile->event.period : profile->period;
    const Array *samples = report_samples(report);
    for (guint i = first_at_time(samples, query.window.start); i < samples->len; i++) {
        const Sample *sample = &array_index(samples, Sample, i);
        if (sample->time > query.window.end)
            break;
        profile_add(profile,
                    (WeightedStack){sample->thread, sample->time, sample->stack, sample->weight,
                                    saturating_product(sample->weight, period)});
    }
    return profile_finish(profile);
}

Profile *profile_of_cycles(Report *report, ProfileQuery query)
{
    Profile *profile = profile_new(report, query, UNIT_CYCLES, call_paths_stacks(report));
    const Array *paths = report_call_paths(report);
    g_autofree PathWeight *weights = call_paths_weigh(report, query.window);
    for (guint i = 0; i < paths->len; i++)
        profile_add(profile,
                    (WeightedStack){array_index(paths, CallPath, i).thread, query.window.start,
                                    call_path_stack(profile->stacks, i), weights[i].self_cycles});
    return profile_finish(profile);
}

static void add_flat_event(Profile *profile, const FlatEvent *event, const char *wanted)
{
    gint64 period = saturating_product(1, event->period);
    if (!profile->event.name && (!wanted || g_str_equal(event->name, wanted)))
        profile->event = (SampledEvent){event->name, period};
    if (event->name != profile->event.name) {
        profile->has_other_events = TRUE;
        return;
    }
    profile->has_several_periods |= period != profile->event.period;
    foreach(const FlatBucket, bucket, event->buckets)
    {
        profile_add(profile,
                    (WeightedStack){0, profile->query.window.start, bucket->stack, bucket->samples,
                                    saturating_product(bucket->samples, period)});
    }
}

Profile *profile_of_flat_event(Report *report, ProfileQuery query, const char *event)
{
    Profile *profile = profile_new(report, query, UNIT_SAMPLES,
                                   recorded_stacks(report, &query, STACKS_OF_SAMPLES));
    profile->is_flat = TRUE;
    const GPtrArray *files = report_flat_profiles(report);
    for (guint i = 0; i < files->len; i++) {
        foreach(const FlatModule, module, ((const FlatProfile *)files->pdata[i])->modules)
        {
            foreach(const FlatEvent, each, module->events)
            {
                if (each->buckets->len)
                    add_flat_event(profile, each, event);
            }
        }
    }
    return profile_finish(profile);
}

Profile *profile_of_os_calls(Report *report, ProfileQuery query)
{
    Profile *profile = profile_new(report, query, UNIT_NANOSECONDS, NULL);
    const Stacks *stacks = report_stacks(report, STACKS_OF_OS_CALLS);
    g_autoptr(Array) stack_of_name = array_new(sizeof(guint32));
    g_autoptr(EventScan) scan =
        event_scan_new(report, timed_table("OSRT_API"), query.window,
                       WITH_THREAD | WITH_FUNCTION | WITH_CALLCHAIN, "nestingLevel");
    for (const TimedEvent *call; (call = event_scan_next(scan));) {
        gint64 time = window_overlap(query.window, call->start, call->end);
        /* The time of a nested call is in the outer one already. */
        if (!time || call->columns[0].integer)
            continue;
        /* Most calls are too short to have a stack, and then their name says all. */
        guint32 recorded = call->callchain > 0 ? stacks_find(stacks, call->callchain) : 0;
        if (call->name_number >= stack_of_name->len)
            array_set_size(stack_of_name, call->name_number + 1);
        guint32 *stack =
            recorded ? &(guint32){0} : &array_index(stack_of_name, guint32, call->name_number);
        *stack =
            *stack
                ?: profile_stack_of(profile, (StackSite){STACKS_OF_OS_CALLS, recorded, call->name});
        profile_add(profile,
                    (WeightedStack){call->thread, window_first_moment(query.window, call->start),
                                    *stack, time, 1});
    }
    return profile_finish(profile);
}
