#include "export/stacks/flame_diff.h"

#include <math.h>

#include "base/error.h"
#include "export/stacks/flame_svg.h"
#include "model/profiles/stack_tally.h"

/* Widths are whole numbers, so the whole is given this many parts. */
#define WIDTH_PARTS 1e12
/* No colour is full unless the change is this much of the whole, or noise would look alarming. */
#define FULL_COLOUR_SHARE 0.05
#define LEAST_VISITED_SHARE 1e-4

/* Summed over the runs, until flame_diff_write averages them. */
typedef struct {
    double self[SIDE_COUNT], total[SIDE_COUNT];
} Amounts;

struct FlameDiff {
    FunctionNames *names;
    Array *nodes;
    KeySet children;
    Array *amounts; /* by FlameNode.number */
    GStringChunk *texts;
    guint runs[SIDE_COUNT];
    const char *unit;
    double full_colour;
};

FlameDiff *flame_diff_new(FunctionNames *names)
{
    FlameDiff *flame = g_new(FlameDiff, 1);
    *flame = (FlameDiff){names, flame_new_root(), .amounts = array_new(sizeof(Amounts)),
                         .texts = g_string_chunk_new(4096)};
    return flame;
}

void flame_diff_free(FlameDiff *flame)
{
    if (!flame)
        return;
    array_unref(flame->nodes);
    key_set_clear(&flame->children);
    array_unref(flame->amounts);
    g_string_chunk_free(flame->texts);
    g_free(flame);
}

static const char *intern(FlameDiff *flame, const char *text)
{
    return text ? g_string_chunk_insert_const(flame->texts, text) : NULL;
}

/* Under the names that the comparison matches by, in texts that outlive the report. */
static Frame matched_frame(FlameDiff *flame, const Report *report, const Frame *frame)
{
    const char *module = frame_module_name(frame);
    const char *function = code_place(report, frame, BY_FUNCTION).function;
    return (Frame){intern(flame, frame->is_marker
                                     ? frame->function
                                     : function_names_get(flame->names, function, module)),
                   intern(flame, module)};
}

/* Threads get no frames: their ids, and often their names, differ from run to run. */
static void add_stacks(FlameDiff *flame, Side side, const Profile *profile, double period)
{
    const Stacks *stacks = profile->stacks;
    g_autofree Frame *matched = g_new0(Frame, stacks->frame_count);
    const Frame stackless = {intern(flame, NO_STACK_NAME), ""};
    for (guint i = 0; i < profile->sums->len; i++) {
        const WeightedStack *sum = &array_index(profile->sums, WeightedStack, i);
        const Stack *stack = &stacks->stacks[sum->stack];
        guint32 node =
            stack->depth ? 0 : flame_enter(flame->nodes, &flame->children, 0, &stackless, 0);
        for (guint32 depth = stack->depth; depth--;) {
            guint32 position = stack->frames[depth];
            if (!matched[position].function)
                matched[position] =
                    matched_frame(flame, profile->report, &stacks->frames[position]);
            node = flame_enter(flame->nodes, &flame->children, node, &matched[position], 0);
        }
        ((Amounts *)array_slot(flame->amounts, node))->self[side] +=
            profile->is_flat ? (double)sum->second_weight : (double)sum->weight * period;
    }
}

gboolean flame_diff_add(FlameDiff *flame, Side side, Report *report, TimeWindow window,
                        ProfileKind kind, GError **error)
{
    g_autoptr(Profile) profile =
        choose_profile(&(ExportRequest){report, window, kind, .hides_inlined = TRUE}, error);
    if (!profile) {
        g_prefix_error(error, "no flame graph: ");
        return FALSE;
    }
    SampleWorth worth = kind == PROFILE_OF_CPU        ? sample_worth_of(report)
                        : profile->unit == UNIT_BYTES ? (SampleWorth){"MB", 1e-6}
                                                      : (SampleWorth){NULL, 1};
    const char *unit = intern(flame, profile->is_flat ? profile->event.name : worth.unit);
    if (flame->runs[SIDE_OLD] + flame->runs[SIDE_NEW] && unit != flame->unit)
        return fail_with(error, "no flame graph: %s measures %s, and another report %s",
                         report_path(report), unit ?: "CPU time", flame->unit ?: "CPU time");
    flame->unit = unit;
    flame->runs[side]++;
    add_stacks(flame, side, profile, worth.period);
    return TRUE;
}

static Amounts *amounts_of(const FlameDiff *flame, guint32 number)
{
    return &array_index(flame->amounts, Amounts, number);
}

static double change_of(const double *sides)
{
    return sides[SIDE_NEW] - sides[SIDE_OLD];
}

/* A frame's own width is the larger of its two, so that what has gone is seen too. */
static void weigh(FlameDiff *flame)
{
    array_slot(flame->amounts, flame->nodes->len - 1);
    double whole = 0;
    for (guint32 i = 0; i < flame->nodes->len; i++) {
        double *self = amounts_of(flame, i)->self;
        for (Side side = 0; side < SIDE_COUNT; side++)
            self[side] /= flame->runs[side];
        whole += MAX(self[SIDE_OLD], self[SIDE_NEW]);
        flame->full_colour = MAX(flame->full_colour, fabs(change_of(self)));
    }
    flame->full_colour = MAX(flame->full_colour, FULL_COLOUR_SHARE * whole);
    for (guint32 i = flame->nodes->len; i--;) {
        FlameNode *node = &array_index(flame->nodes, FlameNode, i);
        Amounts *amounts = amounts_of(flame, i);
        double width = MAX(amounts->self[SIDE_OLD], amounts->self[SIDE_NEW]);
        node->self = width > 0 ? (gint64)ceil(width / whole * WIDTH_PARTS) : 0;
        node->total += node->self;
        for (Side side = 0; side < SIDE_COUNT; side++) {
            amounts->total[side] += amounts->self[side];
            amounts_of(flame, node->parent)->total[side] += i ? amounts->total[side] : 0;
        }
        array_index(flame->nodes, FlameNode, node->parent).total += i ? node->total : 0;
    }
}

/* Such as "100.0 to 130.0 ms (+30.0%)". */
static char *change_text(const FlameDiff *flame, const double *sides)
{
    double scale = flame->unit ? 1 : 1e6;
    g_autofree char *relative =
        sides[SIDE_OLD] > 0 ? g_strdup_printf("%+.1f%%", 100 * change_of(sides) / sides[SIDE_OLD])
                            : g_strdup(sides[SIDE_NEW] > 0 ? "new" : "none");
    return g_strdup_printf("%.1f to %.1f %s (%s)", sides[SIDE_OLD] / scale, sides[SIDE_NEW] / scale,
                           flame->unit ?: "ms", relative);
}

static void write_amount(Sink *sink, const FlameNode *node, double percent G_GNUC_UNUSED,
                         const void *flame)
{
    const Amounts *amounts = amounts_of(flame, node->number);
    g_autofree char *self = change_text(flame, amounts->self);
    g_autofree char *total = change_text(flame, amounts->total);
    sink_text(sink, "Self: ");
    write_xml_text(sink, self);
    sink_text(sink, "\nTotal: ");
    write_xml_text(sink, total);
}

static void write_colour(Sink *sink, const FlameNode *node, const void *data)
{
    const FlameDiff *flame = data;
    double change = change_of(amounts_of(flame, node->number)->self);
    double strength = change != 0 ? fabs(change) / flame->full_colour : 0;
    sink_printf(sink, "hsl(%d,%.0f%%,%.0f%%)", change > 0 ? 5 : 212, 90 * MIN(3 * strength, 1),
                90 - 26 * strength);
}

void flame_diff_visit(FlameDiff *flame, void (*visit)(const FlameChange *change, void *data),
                      void *data)
{
    weigh(flame);
    flame_lay_out(flame->nodes);
    for (guint i = 0; i < flame->nodes->len; i++) {
        const FlameNode *node = &array_index(flame->nodes, FlameNode, i);
        if ((double)node->total < WIDTH_PARTS * LEAST_VISITED_SHARE)
            continue;
        const Amounts *amounts = amounts_of(flame, node->number);
        g_autofree char *self = change_text(flame, amounts->self),
                        *total = change_text(flame, amounts->total);
        visit(&(FlameChange){&node->frame, node->depth, node->total,
                             change_of(amounts->self) / flame->full_colour, self, total},
              data);
    }
}

void flame_diff_write(FlameDiff *flame, const char *old_name, const char *new_name, Sink *sink)
{
    weigh(flame);
    flame_lay_out(flame->nodes);
    g_autofree char *change = change_text(flame, amounts_of(flame, 0)->total);
    g_autofree char *heading = g_strdup_printf("From %s to %s: %s", old_name, new_name, change);
    const char *legend = "Red frames took more themselves, blue ones less. Widths are the larger "
                         "of old and new.";
    flame_svg_write(sink, flame->nodes,
                    &(FlameLook){heading, legend, write_amount, write_colour, flame});
}
