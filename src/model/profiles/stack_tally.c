#include "model/profiles/stack_tally.h"

#include "base/containers/arrays.h"

/* A row for each instruction would bury the profile. */
static const char *function_of(const Report *report, const Frame *frame, PlaceKind kind)
{
    return frame_is_function(report, frame) || kind & BY_ADDRESS ? frame->function
                                                                 : UNRESOLVED_NAME;
}

CodePlace code_place(const Report *report, const Frame *frame, PlaceKind kind)
{
    gboolean by_function = kind & BY_FUNCTION || (kind & BY_LINE && !frame->file);
    return (CodePlace){kind & BY_MODULE ? frame->module : NULL,
                       by_function ? function_of(report, frame, kind) : NULL,
                       kind & BY_FILE ? frame->file : NULL,
                       kind & BY_LINE && frame->file ? frame->line : 0};
}

int code_place_compare(const CodePlace *a, const CodePlace *b)
{
    int order = g_strcmp0(a->function, b->function) ?: g_strcmp0(a->file, b->file);
    order = order ?: COMPARE(a->line, b->line);
    return order ?: g_strcmp0(a->module, b->module);
}

typedef struct {
    PlaceWeight tally;
    const WeightedStack *last_sum; /* that `total` has counted */
    guint64 heaviest_stack;
} Count;

static int compare_tallies(const void *left, const void *right)
{
    const PlaceWeight *a = left, *b = right;
    int order = COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total);
    return order ?: code_place_compare(&a->place, &b->place);
}

static guint32 *number_places(const Report *report, const Stacks *stacks, PlaceKind kind,
                              Array *counts)
{
    g_auto(KeySet) places = {0};
    guint32 *place_of_frame = g_new(guint32, stacks->frame_count);
    for (guint32 i = 0; i < stacks->frame_count; i++) {
        CodePlace place = code_place(report, &stacks->frames[i], kind);
        place_of_frame[i] = key_set_add(&places, KEY_OF(CODE_PLACE_KEY(place)));
        ((Count *)array_slot(counts, place_of_frame[i]))->tally.place = place;
    }
    return place_of_frame;
}

Tallies tally_stacks(const Profile *profile, PlaceKind kind)
{
    const Report *report = profile->report;
    const Stacks *stacks = profile->stacks;
    Tallies result = {array_new(sizeof(PlaceWeight))};
    g_autoptr(Array) counts = array_new(sizeof(Count));
    g_autofree guint32 *place_of_frame = number_places(report, stacks, kind, counts);
    guint64 second_without_stack = 0;
    foreach(const WeightedStack, sum, profile->sums)
    {
        const Stack *stack = &stacks->stacks[sum->stack];
        guint64 weight = sum->weight;
        gboolean is_innermost = TRUE, is_cut = FALSE;
        for (guint32 depth = 0; depth < stack->depth; depth++) {
            const Frame *frame = &stacks->frames[stack->frames[depth]];
            if (frame->is_marker) {
                is_cut = TRUE;
                continue;
            }
            Count *count = &array_index(counts, Count, place_of_frame[stack->frames[depth]]);
            count->tally.self += is_innermost ? weight : 0;
            count->tally.total += count->last_sum != sum ? weight : 0;
            count->tally.second_self += is_innermost ? sum->second_weight : 0;
            count->tally.second_total += count->last_sum != sum ? sum->second_weight : 0;
            count->last_sum = sum;
            if (weight > count->heaviest_stack) {
                count->heaviest_stack = weight;
                count->tally.function = function_of(report, frame, kind);
            }
            is_innermost = FALSE;
        }
        result.all += weight;
        result.without_stack += is_innermost ? weight : 0;
        second_without_stack += is_innermost ? sum->second_weight : 0;
        result.cut_short += is_cut ? weight : 0;
    }

    for (guint i = 0; i < counts->len; i++) {
        if (array_index(counts, Count, i).tally.total)
            array_add(result.tallies, array_index(counts, Count, i).tally);
    }
    const char *none = NO_STACK_NAME;
    PlaceWeight stackless = {{none, none}, result.without_stack, result.without_stack,
                             none,         second_without_stack, second_without_stack};
    array_append(result.tallies, &stackless, result.without_stack > 0);
    sort_array(result.tallies, compare_tallies);
    return result;
}

void tallies_clear(Tallies *tallies)
{
    g_clear_pointer(&tallies->tallies, array_unref);
}

const char *no_source_lines_advice(const Report *report)
{
    if (report_table_name(report, "WEFT_SAMPLE_TYPES"))
        return "The profile has no source lines, and no binary here gave any.";
    return report_is_from_weft(report)
               ? "No source lines were stored. Build the program with -g, and record it again."
               : "Nsight Systems exports hold no source lines.";
}
