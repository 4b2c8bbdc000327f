#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/print/event_catalog.h"
#include "cli/print/output.h"
#include "record/sources/events/counter_list.h"

typedef struct {
    char *encode;
    GStrv schedule;
    gboolean lists_pmus;
    gboolean with_details;
    OutputOptions output;
} Options;

static const Flag flags[] = {
    {"encode", 0, FLAG_TEXT, OPTION(encode), "EVENT", "Print what the PMU is programmed with"},
    {"schedule", 0, FLAG_REPEATED, OPTION(schedule), "LIST",
     "Show which events of a --counters list must take turns"},
    {"pmus", 0, FLAG_SWITCH, OPTION(lists_pmus), NULL, "List PMUs, not events"},
    {"verbose", 'v', FLAG_SWITCH, OPTION(with_details), NULL,
     "Give the umasks and modifiers of every event"},
    {"format", 'f', FLAG_CHOICE, OPTION(output.format), TABLE_FORMAT_NAMES,
     "How to print (column)"},
    {0},
};

static gboolean print_encoding(const char *text, GError **error)
{
    if (event_set_called(text))
        return fail_usage(error, "%s is a set; 'weft events --schedule %s' encodes its events",
                          text, text);
    g_autoptr(EventSpec) event = event_parse(text, error);
    if (!event)
        return FALSE;
    const struct perf_event_attr *attributes = &event->attributes;
    printf("config=0x%llx config1=0x%llx", attributes->config, attributes->config1);
    if (attributes->config2)
        printf(" config2=0x%llx", attributes->config2);
    putchar('\n');
    return TRUE;
}

static Table *schedule_table(GStrv lists, GError **error)
{
    static const TableColumn columns[] = {
        {"Turn", COLUMN_ID},
        {"Boxes", COLUMN_COUNT},
        {"Config", COLUMN_ADDRESS},
        {"Config1", COLUMN_ADDRESS},
        {"Event"},
        {0},
    };
    g_autoptr(CounterList) list = counter_list_parse((const char *const *)lists, error);
    if (!list)
        return NULL;
    Table *table = table_new(columns);
    for (guint turn = 0; turn < list->schedule.turn_count; turn++) {
        for (guint i = 0; i < list->events->len; i++) {
            const EventSpec *event = list->events->pdata[i];
            if (array_index(list->schedule.turns, guint, i) == turn)
                TABLE_ADD(table, value_int_if(event->is_cha, turn + 1),
                          value_int_if(event->is_cha || event->boxes->len, event->boxes->len),
                          value_int(event->attributes.config), value_int(event->attributes.config1),
                          value_text(event->name));
        }
    }
    g_autofree char *turn_taking = schedule_explain(&list->schedule);
    if (turn_taking)
        table_set_note(table, "T%s.", turn_taking + 1);
    return table;
}

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    GStrv operands = call->operands;
    const char *pattern = operands[0];
    if ((pattern && operands[1]) ||
        !!options->encode + !!options->schedule + (pattern || options->lists_pmus) > 1)
        return fail_usage(error, "events takes one pattern, or --encode, or --schedule");
    if (pattern && strlen(pattern) > MAX_EVENT_TEXT)
        return fail_usage(error, "a pattern takes at most %d characters", MAX_EVENT_TEXT);
    if (options->encode)
        return print_encoding(options->encode, error);
    g_autoptr(Output) output = output_new(&options->output, FALSE, error);
    if (!output)
        return FALSE;
    CatalogQuery query = {pattern, options->with_details, output_is_for_reading(output)};
    g_autoptr(Table) table = options->schedule     ? schedule_table(options->schedule, error)
                             : options->lists_pmus ? catalog_of_pmus(pattern)
                                                   : catalog_of_events(&query);
    if (table && pattern && !table->row_count)
        return fail_with(error,
                         "nothing is called '%s'; 'weft status' says if tracepoints can be "
                         "listed%s%s",
                         pattern, table->note ? ". " : "", table->note ?: "");
    return table && output_table(output, &(OutputHeading){"weft", "events"}, table, error);
}

const Command events_command = {
    .name = "events",
    .operands = "[PATTERN]",
    .summary = "List, describe and encode the events that can be counted or sampled",
    .example = "weft events --encode skx_unc_cha0::UNC_C_TOR_INSERTS:IA_MISS:OPC0_DRD:loc",
    .flags = flags,
    COMMAND_OPTIONS(Options, .output = OUTPUT_OPTIONS_INIT),
    .run = run,
};
