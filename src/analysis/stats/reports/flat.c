/* Imported hpcrun-flat profiles, added up by event and place. */
#include <math.h>

#include "analysis/stats/common.h"
#include "model/profiles/flat_profiles.h"
#include "model/profiles/stack_tally.h"

/* A product of a period and a count needs more than 64 bits. */
typedef unsigned __int128 Amount;

typedef struct {
    const char *name;
    guint profile_count; /* that list it */
    guint last_profile;  /* plus one, as in Sum */
} Event;

typedef struct {
    guint32 event;
    CodePlace place;
    guint64 samples;
    Amount value;

    /* Over the profiles that have samples here, but for the last, which is still growing. */
    guint profile_count;
    Amount least, most;
    double mean, squares;
    guint last_profile;
    Amount last_value;
} Sum;

typedef struct {
    Report *report;
    const Stacks *stacks;
    StatsVariant variants;
    PlaceKind kind;
    Groups events, sums;
} Adder;

/* Welford's update, for `count` profiles that each have `value`. */
static void count_profiles(Sum *sum, Amount value, guint count)
{
    if (!count)
        return;
    sum->least = sum->profile_count ? MIN(sum->least, value) : value;
    sum->most = MAX(sum->most, value);
    double difference = (double)value - sum->mean;
    sum->profile_count += count;
    sum->mean += difference * count / sum->profile_count;
    sum->squares += difference * ((double)value - sum->mean) * count;
}

static CodePlace place_of(const Adder *adder, const FlatBucket *bucket)
{
    if (!adder->stacks->stacks[bucket->stack].depth)
        return (CodePlace){UNRESOLVED_NAME, UNRESOLVED_NAME};
    const Frame *frame = stacks_frame(adder->stacks, bucket->stack, 0);
    CodePlace place = code_place(adder->report, frame, adder->kind);
    if (adder->variants & VARIANT_ADDRESS)
        place.function = report_intern_printf(adder->report, "0x%jx %s", (uintmax_t)bucket->offset,
                                              frame->function);
    return place;
}

static void add_event(Adder *adder, guint profile, const FlatEvent *flat)
{
    Event *event = groups_get(&adder->events, KEY_OF((gintptr)flat->name));
    *event = (Event){flat->name, event->profile_count + (event->last_profile != profile), profile};
    guint32 number = event - (Event *)adder->events.records->data;
    foreach(const FlatBucket, bucket, flat->buckets)
    {
        if (!bucket->samples)
            continue;
        CodePlace place = place_of(adder, bucket);
        Sum *sum = groups_get(&adder->sums, KEY_OF(number, CODE_PLACE_KEY(place)));
        if (sum->last_profile != profile) {
            count_profiles(sum, sum->last_value, sum->last_profile != 0);
            sum->last_value = 0;
        }
        sum->event = number;
        sum->place = place;
        sum->last_profile = profile;
        sum->samples += bucket->samples;
        sum->value += (Amount)bucket->samples * flat->period;
        sum->last_value += (Amount)bucket->samples * flat->period;
    }
}

static int compare_sums(const void *left, const void *right)
{
    const Sum *a = left, *b = right;
    int order = COMPARE(a->event, b->event) ?: COMPARE(b->value, a->value);
    order = order ?: COMPARE(b->samples, a->samples);
    return order ?: code_place_compare(&a->place, &b->place);
}

static Value cell_amount(Amount amount)
{
    return amount <= G_MAXINT64 ? value_int((gint64)amount) : value_real((double)amount);
}

static void add_row(Table *table, const Adder *adder, Sum *sum, gboolean has_spread)
{
    const Event *event = &array_index(adder->events.records, Event, sum->event);
    const CodePlace *place = &sum->place;
    const char *module = frame_module_name(&(Frame){.module = place->module});
    g_autofree char *line = place->line ? g_strdup_printf("%s:%u", place->file, place->line) : NULL;
    const char *name = line ?: place->file ?: place->function;
    TABLE_ADD(table, value_text(event->name), cell_amount(sum->samples), cell_amount(sum->value),
              value_text(name
                             ?: adder->kind == BY_MODULE ? place->module
                                                         : NO_SOURCE_NAME),
              value_text(module));
    if (!has_spread)
        return;
    count_profiles(sum, sum->last_value, 1);
    count_profiles(sum, 0, event->profile_count - sum->profile_count);
    double variance = sum->profile_count > 1 ? sum->squares / (sum->profile_count - 1) : 0;
    TABLE_ADD(table, value_real((double)sum->value / sum->profile_count),
              value_real(sqrt(MAX(variance, 0))), cell_amount(sum->least), cell_amount(sum->most));
}

/* Of several variants, the finest wins. */
static PlaceKind kind_of(StatsVariant variants)
{
    return BY_MODULE | (variants & VARIANT_ADDRESS  ? BY_FUNCTION
                        : variants & VARIANT_LINE   ? BY_FILE | BY_LINE
                        : variants & VARIANT_FILE   ? BY_FILE
                        : variants & VARIANT_MODULE ? 0
                                                    : BY_FUNCTION);
}

static Table *build(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Event", COLUMN_TEXT, HOLDS_UNIT},
        {"Samples", COLUMN_COUNT, HOLDS_COUNT, TOTAL_SUM},
        {"Value", COLUMN_COUNT, HOLDS_AMOUNT, TOTAL_SUM},
        {"Name", COLUMN_TEXT, HOLDS_NAME},
        {"Module", COLUMN_TEXT, HOLDS_MODULE},
        {0},
    };
    static const TableColumn spread[] = {
        {"Mean", COLUMN_COUNT, .total = TOTAL_EMPTY, .detail = 1},
        {"StdDev", COLUMN_COUNT, .total = TOTAL_EMPTY, .detail = 2},
        {"Min", COLUMN_COUNT, .total = TOTAL_EMPTY, .detail = 3},
        {"Max", COLUMN_COUNT, .total = TOTAL_EMPTY, .detail = 3},
        {0},
    };
    Report *report = query->report;
    const GPtrArray *profiles = report_flat_profiles(report);
    Table *table = table_new(columns);
    if (!profiles->len)
        return table;
    if (profiles->len > 1) {
        table_add_columns(table, spread);
        table_set_note(table, "Value is the sum over %u files; Mean to Max compare the files.",
                       profiles->len);
    }

    Adder adder = {report,
                   report_stacks(report, STACKS_OF_SAMPLES),
                   query->variants,
                   kind_of(query->variants),
                   groups_init(sizeof(Event), NULL),
                   groups_init(sizeof(Sum), NULL)};
    if (adder.kind & BY_FILE || query->variants & VARIANT_INLINE)
        adder.stacks = report_stacks_with_inlined(report, STACKS_OF_SAMPLES);
    for (guint i = 0; i < profiles->len; i++) {
        foreach(const FlatModule, module, ((const FlatProfile *)profiles->pdata[i])->modules)
        {
            foreach(const FlatEvent, event, module->events)
            {
                add_event(&adder, i + 1, event);
            }
        }
    }
    sort_array(adder.sums.records, compare_sums);
    foreach(Sum, sum, adder.sums.records)
    {
        add_row(table, &adder, sum, profiles->len > 1);
    }
    groups_clear(&adder.events);
    groups_clear(&adder.sums);
    return table;
}

const StatsReport flat_sum_report = {
    .name = "flat_sum",
    .title = "Flat Profile",
    .description = "Each event of imported hpcrun-flat files, by function, module, file or line",
    .variants = VARIANT_FUNCTION | VARIANT_MODULE | VARIANT_FILE | VARIANT_LINE | VARIANT_INLINE |
                VARIANT_ADDRESS,
    .needs = {"WEFT_FLAT_BUCKETS"},
    .build = build,
};
