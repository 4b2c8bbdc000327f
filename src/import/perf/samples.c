#include "import/perf/samples.h"

#include <stdint.h>

#include "base/threads.h"
#include "base/value.h"

#define MODIFIERS "ukhpPGHSDIWebRX"

typedef struct {
    gint64 id;
    char *name; /* with modifiers, such as "cycles:u" */
    const PerfEvent *event;
    guint64 count, total;
    gint64 period; /* while all have had the same; else 0 */
} SampleType;

struct SampleWriter {
    ReportWriter *writer;
    Journal *journal;
    const PerfHeader *header;
    GPtrArray *types;
    GHashTable *by_name;
    GPtrArray *by_event;
    SampleType *main; /* NULL if none suits */
};

static void free_type(gpointer type)
{
    g_free(((SampleType *)type)->name);
    g_free(type);
}

SampleWriter *sample_writer_new(ReportWriter *writer, Journal *journal, const PerfHeader *header)
{
    SampleWriter samples = {writer,
                            journal,
                            header,
                            g_ptr_array_new_with_free_func(free_type),
                            g_hash_table_new(g_str_hash, g_str_equal),
                            g_ptr_array_new()};
    return g_memdup2(&samples, sizeof samples);
}

void sample_writer_free(SampleWriter *samples)
{
    g_ptr_array_unref(samples->by_event);
    g_hash_table_unref(samples->by_name);
    g_ptr_array_unref(samples->types);
    g_free(samples);
}

/* A hybrid processor has an event for each kind of core, which make one profile together. */
static char *name_for_all_cores(const PerfHeader *header, const PerfEvent *event)
{
    g_autofree char *name = perf_event_name(header, event);
    g_auto(GStrv) parts = g_strsplit(name, "/", 3);
    if (g_strv_length(parts) < 3 ||
        !g_strv_contains((const char *[]){"cpu_core", "cpu_atom", "cpu_lowpower", NULL}, parts[0]))
        return g_steal_pointer(&name);
    return g_strconcat(parts[1], *parts[2] ? ":" : "", parts[2], NULL);
}

static size_t length_without_modifiers(const SampleType *type)
{
    const char *colon = strrchr(type->name, ':');
    gboolean has_some = colon && colon > type->name && !colon[1 + strspn(colon + 1, MODIFIERS)] &&
                        type->event->attributes.type != PERF_TYPE_TRACEPOINT;
    return has_some ? (size_t)(colon - type->name) : strlen(type->name);
}

static gboolean is_software(const struct perf_event_attr *attributes, guint64 config)
{
    return attributes->type == PERF_TYPE_SOFTWARE && attributes->config == config;
}

static gboolean is_clock(const struct perf_event_attr *attributes)
{
    return is_software(attributes, PERF_COUNT_SW_CPU_CLOCK) ||
           is_software(attributes, PERF_COUNT_SW_TASK_CLOCK);
}

/* The kernel adjusts their period so that they come at that rate while a thread runs. */
static gboolean is_cycles_by_rate(const SampleType *type)
{
    const struct perf_event_attr *attributes = &type->event->attributes;
    g_autofree char *name = g_strndup(type->name, length_without_modifiers(type));
    return attributes->freq &&
           ((attributes->type == PERF_TYPE_HARDWARE &&
             (guint32)attributes->config == PERF_COUNT_HW_CPU_CYCLES) ||
            g_strv_contains((const char *[]){"cycles", "cpu-cycles", "ref-cycles", NULL}, name));
}

/* 0 if it cannot stand on the timeline. */
static int rank_for_timeline(const SampleType *type)
{
    const struct perf_event_attr *attributes = &type->event->attributes;
    const guint64 needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    if (attributes->type == PERF_TYPE_TRACEPOINT || is_software(attributes, PERF_COUNT_SW_DUMMY) ||
        is_software(attributes, PERF_COUNT_SW_BPF_OUTPUT) ||
        (attributes->sample_type & needed) != needed || !attributes->sample_period)
        return 0;
    return is_clock(attributes) || is_cycles_by_rate(type) ? 2 : 1;
}

/* A pipe describes all events before the first sample, unless it is damaged. */
static void add_types(SampleWriter *samples)
{
    gboolean chooses_main = !samples->types->len;
    for (guint i = samples->by_event->len; i < samples->header->events->len; i++) {
        const PerfEvent *event = samples->header->events->pdata[i];
        g_autofree char *name = name_for_all_cores(samples->header, event);
        SampleType *type = g_hash_table_lookup(samples->by_name, name);
        if (!type) {
            type = g_new(SampleType, 1);
            *type = (SampleType){samples->types->len + 1, g_steal_pointer(&name), event};
            g_ptr_array_add(samples->types, type);
            g_hash_table_insert(samples->by_name, type->name, type);
        }
        g_ptr_array_add(samples->by_event, type);
        if (chooses_main &&
            rank_for_timeline(type) > (samples->main ? rank_for_timeline(samples->main) : 0))
            samples->main = type;
    }
}

static gboolean has_fixed_period(const struct perf_event_attr *attributes)
{
    return !(attributes->sample_type & PERF_SAMPLE_READ) &&
           (!attributes->freq || is_clock(attributes));
}

void sample_writer_add(SampleWriter *samples, const PerfEvent *event, JournalSample place,
                       guint64 period)
{
    if (event->number >= samples->by_event->len)
        add_types(samples);
    SampleType *type = samples->by_event->pdata[event->number];
    gint64 value = (gint64)MIN(period, G_MAXINT64);
    type->period = !type->count || type->period == value ? value : 0;
    type->count++;
    type->total += value;
    if (type == samples->main) {
        journal_add(samples->journal, JOURNAL_Sample, &place, sizeof place, NULL, 0);
        if (has_fixed_period(&type->event->attributes))
            return;
    }
    guint64 fields = event->attributes.sample_type;
    REPORT_ADD(samples->writer, WEFT_SAMPLE_VALUES, .typeId = value_int(type->id),
               .stackId = value_int(place.stack), .value = value_int(value),
               .samples = value_int(1),
               .globalTid = value_int_if((fields & PERF_SAMPLE_TID) != 0,
                                         GLOBAL_ID_THIS_HOST | place.thread),
               .sampledAt = value_int_if((fields & PERF_SAMPLE_TIME) != 0, place.time));
}

/* Modifiers stay only where they tell two events apart. */
static GPtrArray *shown_names(const SampleWriter *samples)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < samples->types->len; i++) {
        const SampleType *type = samples->types->pdata[i];
        char *name = g_strndup(type->name, length_without_modifiers(type));
        g_ptr_array_add(names, name);
        g_hash_table_insert(uses, g_strdup(name),
                            GINT_TO_POINTER(g_hash_table_contains(uses, name)));
    }
    for (guint i = 0; i < names->len; i++) {
        if (g_hash_table_lookup(uses, names->pdata[i])) {
            g_free(names->pdata[i]);
            names->pdata[i] = g_strdup(((const SampleType *)samples->types->pdata[i])->name);
        }
    }
    return names;
}

static gint64 describe_main(const SampleWriter *samples, const char *name)
{
    const SampleType *main = samples->main;
    const struct perf_event_attr *attributes = &main->event->attributes;
    gint64 mean = (gint64)CLAMP(main->total / main->count, 1, G_MAXINT64);
    if (attributes->freq && (is_clock(attributes) || is_cycles_by_rate(main)))
        return SECOND / (gint64)MIN(attributes->sample_freq, SECOND);
    if (is_clock(attributes))
        return mean;
    g_autofree char *period = g_strdup_printf("%jd", (intmax_t)mean);
    journal_setting(samples->journal, "WEFT_SAMPLE_EVENT", name);
    journal_setting(samples->journal, "WEFT_SAMPLE_EVENT_PERIOD", period);
    return 0;
}

gint64 sample_writer_finish(SampleWriter *samples)
{
    g_autoptr(GPtrArray) names = shown_names(samples);
    const SampleType *main = samples->main && samples->main->count ? samples->main : NULL;
    const SampleType *shown = main;
    for (guint i = 0; i < samples->types->len; i++) {
        const SampleType *type = samples->types->pdata[i];
        if (!type->count)
            continue;
        shown = shown ?: type;
        REPORT_ADD(samples->writer, WEFT_SAMPLE_TYPES, .id = value_int(type->id),
                   .name = value_text(names->pdata[i]),
                   .unit = value_text(is_clock(&type->event->attributes) ? "nanoseconds" : "count"),
                   .period = value_int_if(type->period != 0, type->period),
                   .isDefault = value_int(type == shown));
    }
    return main ? describe_main(samples, names->pdata[main->id - 1]) : 0;
}
