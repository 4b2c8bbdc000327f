#include "cli/print/heaviest_text.h"

#include "base/containers/arrays.h"
#include "cli/print/prose.h"
#include "cli/print/why_words.h"
#include "model/profiles/stack_tally.h"
#include "model/stacks/sample_types.h"

enum {
    FUNCTIONS_SHOWN = 6,
    LEAST_PERCENT = 1,
};

static gboolean is_in(const Profile *profile, const Frame *frame, const PlaceWeight *function)
{
    CodePlace place = code_place(profile->report, frame, BY_MODULE | BY_FUNCTION);
    return place.function == function->place.function && place.module == function->place.module;
}

/* The program's own function through which most of that weight came, if that is another. */
static const char *usual_caller(const Profile *profile, const PlaceWeight *function)
{
    g_auto(Groups) weights = groups_init(sizeof(guint64), NULL);
    foreach(const WeightedStack, sum, profile->sums)
    {
        const Stack *stack = &profile->stacks->stacks[sum->stack];
        if (!stack->depth ||
            !is_in(profile, stacks_frame(profile->stacks, sum->stack, 0), function))
            continue;
        for (guint32 depth = 1; depth < stack->depth; depth++) {
            const Frame *frame = stacks_frame(profile->stacks, sum->stack, depth);
            if (frame->is_marker || frame->is_unresolved || frame_is_system(frame) ||
                g_str_has_prefix(frame->function, "runtime.") || is_in(profile, frame, function))
                continue;
            guint64 *weight = groups_get(&weights, KEY_OF((gintptr)frame->function));
            if ((*weight += sum->weight) > function->self / 2)
                return frame->function;
            break;
        }
    }
    return NULL;
}

static char *amount_of(const Profile *profile, guint64 weight)
{
    gint64 amount = (gint64)MIN(weight, G_MAXINT64);
    GString *text = g_string_new(NULL);
    if (profile->unit == UNIT_NANOSECONDS)
        prose_add_time(text, amount);
    else if (profile->period && !profile->event.name)
        prose_add_time(text, MIN(amount, G_MAXINT64 / profile->period) * profile->period);
    else if (profile->unit == UNIT_BYTES)
        g_string_printf(text, "%.3f MB", (double)amount / 1e6);
    else
        add_words(text, "%n", amount);
    return g_string_free(text, FALSE);
}

static const char *subject_of(const Profile *profile)
{
    const SampleType *type = report_weighed_sample_type(profile->report);
    if (type)
        return sample_type_is_cpu_time(type) ? "CPU time" : type->name;
    return profile->event.name
               ? report_intern_printf(profile->report, "samples of %s", profile->event.name)
               : "CPU time";
}

gboolean print_heaviest_functions(Report *report, TimeWindow window, const char *lead)
{
    g_autoptr(Profile) profile = profile_of_samples(report, (ProfileQuery){window});
    g_auto(Tallies) functions = tally_stacks(profile, BY_MODULE | BY_FUNCTION);
    if (!functions.all)
        return FALSE;
    g_autofree char *all = amount_of(profile, functions.all);
    g_autoptr(GString) text = g_string_new(lead);
    add_words(text, "The functions with the most %s, of %s over all threads:", subject_of(profile),
              all);
    print_heading(text->str);
    for (guint i = 0; i < MIN(functions.tallies->len, FUNCTIONS_SHOWN); i++) {
        const PlaceWeight *function = &array_index(functions.tallies, PlaceWeight, i);
        double percent = 100 * (double)function->self / (double)functions.all;
        if (i && percent < LEAST_PERCENT)
            break;
        g_autofree char *amount = amount_of(profile, function->self);
        g_autofree char *numbers = g_strdup_printf("%5.0f%% %9s ", percent, amount);
        add_words(g_string_truncate(text, 0), "%s", function->function);
        if (g_str_equal(function->function, UNRESOLVED_NAME) ||
            g_str_has_prefix(function->function, "0x"))
            add_words(text, " in %s",
                      frame_module_name(&(Frame){.module = function->place.module}));
        const char *caller = usual_caller(profile, function);
        if (caller)
            add_words(text, ", mostly under %s", caller);
        print_paragraph(numbers, text->str);
    }
    const char *others = sample_type_names(report, report_shown_sample_type(report));
    g_string_assign(text, "For all of them: weft stats -r cpu_func_sum,cpu_tree");
    if (*others)
        g_string_append_printf(text, "; its --event picks another of: %s", others);
    print_paragraph(" ", text->str);
    return TRUE;
}
