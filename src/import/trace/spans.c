/* What any trace may hold: spans and instants as NVTX rows, counters as lanes, flows as arrows. */
#include <math.h>

#include "import/trace/conversion.h"

typedef struct {
    Row_NVTX_EVENTS row;
    char *arguments;
    gint64 order;
} OpenSpan;

typedef struct {
    gint64 process, time;
    Name *lane;
    const char *unit;
    double value;
} Level;

typedef struct {
    gint64 thread, time; /* of its last step */
} Flow;

static void open_span_clear(void *span)
{
    g_free(((OpenSpan *)span)->arguments);
}

void spans_init(Conversion *conversion)
{
    conversion->open_spans = g_hash_table_new_full(
        g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, (GDestroyNotify)array_unref);
    conversion->flows =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
    conversion->counters = groups_init(sizeof(Level), NULL);
}

static Value category_of(Conversion *conversion, Name *category, gint64 thread, gint64 domain)
{
    if (!category->length)
        return (Value){0};
    category->number = category->number ?: ++conversion->category_count;
    guint32 count = conversion->categories.count;
    if (key_set_add(&conversion->categories,
                    KEY_OF(global_id_pid(thread), domain, category->number)) == count) {
        g_autofree char *text = g_utf8_make_valid(category->text, (gssize)category->length);
        REPORT_ADD(conversion->writer, NVTX_EVENTS, value_int(0),
                   .eventType = value_int(NVTX_EVENT_CATEGORY),
                   .category = value_int(category->number), .text = value_text(text),
                   .globalTid = value_int(thread), .domainId = value_int(domain));
    }
    return value_int(category->number);
}

static Row_NVTX_EVENTS row_of(Conversion *conversion, const Event *event, TraceThread *thread,
                              NvtxEventType type, gint64 domain)
{
    gint64 id = conversion_use_thread(conversion, thread);
    return (Row_NVTX_EVENTS){.start = value_int(event->time),
                             .eventType = value_int(type),
                             .category = category_of(conversion, event->category, id, domain),
                             .globalTid = value_int(id),
                             .textId = conversion_string(conversion, event->name),
                             .domainId = value_int(domain),
                             .jsonText = value_text(event->arguments_text)};
}

void spans_add_range(Conversion *conversion, const Event *event, TraceThread *thread, gint64 domain)
{
    Row_NVTX_EVENTS row = row_of(conversion, event, thread, NVTX_EVENT_PUSH_POP, domain);
    row.end = value_int_if(event->has_duration, event->time + event->duration);
    report_writer_add(conversion->writer, TABLE_NVTX_EVENTS, &row);
}

/* What pairs a beginning with its end: the thread, or for an async span its id and name. */
static GBytes *span_key(const Event *event, gint64 thread, gboolean is_async)
{
    /* Processes number their spans alike, so only an id that is said to be global is. */
    const gint64 key[] = {is_async ? global_id_pid(thread) * !event->has_global_id : thread,
                          event->id, (gintptr)event->category, (gintptr)event->name};
    return g_bytes_new(key, is_async ? sizeof key : sizeof *key);
}

static void begin_span(Conversion *conversion, const Event *event, TraceThread *thread,
                       gboolean is_async)
{
    OpenSpan span = {
        row_of(conversion, event, thread, is_async ? NVTX_EVENT_START_END : NVTX_EVENT_PUSH_POP, 0),
        g_strdup(event->arguments_text), ++conversion->range_count};
    span.row.jsonText = value_text(span.arguments);
    span.row.rangeId = value_int_if(is_async, span.order);
    g_autoptr(GBytes) key = span_key(event, thread->global_tid, is_async);
    Array *open = g_hash_table_lookup(conversion->open_spans, key);
    if (!open) {
        open = array_new(sizeof span);
        array_set_clear_func(open, open_span_clear);
        g_hash_table_insert(conversion->open_spans, g_steal_pointer(&key), open);
    }
    array_add(open, span);
}

static void end_span(Conversion *conversion, const Event *event, TraceThread *thread,
                     gboolean is_async)
{
    gint64 id = conversion_use_thread(conversion, thread);
    g_autoptr(GBytes) key = span_key(event, id, is_async);
    Array *open = g_hash_table_lookup(conversion->open_spans, key);
    if (!open) {
        conversion_skip(conversion, "ends of spans whose beginning it lacks");
        return;
    }
    OpenSpan *span = &array_index(open, OpenSpan, open->len - 1);
    /* Both ends may have arguments. */
    g_autofree char *both = span->arguments && event->arguments_text
                                ? g_strdup_printf("%.*s,%s", (int)strlen(span->arguments) - 1,
                                                  span->arguments, event->arguments_text + 1)
                                : NULL;
    span->row.jsonText = value_text(both ?: span->arguments ?: event->arguments_text);
    span->row.end = value_int(event->time);
    span->row.endGlobalTid = value_int_if(id != span->row.globalTid.integer, id);
    report_writer_add(conversion->writer, TABLE_NVTX_EVENTS, &span->row);
    if (!array_set_size(open, open->len - 1)->len)
        g_hash_table_remove(conversion->open_spans, key);
}

static void write_level(Conversion *conversion, const Level *level, gint64 end)
{
    Value lane = conversion_string(conversion, level->lane);
    REPORT_ADD(conversion->writer, WEFT_COUNTER_METRICS, value_int(level->time), value_int(end),
               value_int(level->process), lane, lane, .value = value_real(level->value),
               .unitId = value_int(report_writer_string(conversion->writer, level->unit)),
               .weight = value_real((double)(end - level->time)), .runningShare = value_real(1));
}

void spans_add_level(Conversion *conversion, gint64 process, const char *lane, const char *unit,
                     gint64 time, double value)
{
    Name *name = names_get(conversion->names, lane, strlen(lane));
    Level *level = groups_get(&conversion->counters, KEY_OF(process, (gintptr)name));
    if (level->lane)
        write_level(conversion, level, time);
    *level = (Level){process, time, name, unit, value};
}

static void add_counter(Conversion *conversion, const Event *event, const TraceThread *thread)
{
    json_t *all = json_loads(event->arguments_text ?: "", JSON_DECODE_INT_AS_REAL, NULL), *value;
    const char *series;
    if (!all)
        conversion_skip(conversion, "counters without a value");
    json_object_foreach(all, series, value)
    {
        char *rest = "";
        double number = json_is_number(value)
                            ? json_number_value(value)
                            : g_ascii_strtod(json_string_value(value) ?: "none", &rest);
        g_autofree char *lane = json_object_size(all) == 1 && g_str_equal(series, "value")
                                    ? g_strdup(event->name->text)
                                    : g_strconcat(event->name->text, " ", series, NULL);
        if (*rest || !isfinite(number))
            conversion_skip(conversion, "counters without a value");
        else
            spans_add_level(conversion, conversion_use_process(conversion, thread), lane, "",
                            event->time, number);
    }
    json_decref(all);
}

static void add_flow_step(Conversion *conversion, const Event *event, TraceThread *thread)
{
    gint64 id = conversion_use_thread(conversion, thread);
    const gint64 words[] = {event->id, (gintptr)event->category, (gintptr)event->name};
    g_autoptr(GBytes) key = g_bytes_new(words, sizeof words);
    const Flow *last = event->phase == 's' ? NULL : g_hash_table_lookup(conversion->flows, key);
    if (last)
        REPORT_ADD(conversion->writer, WEFT_FLOWS, value_int(last->time), value_int(last->thread),
                   value_int(event->time), value_int(id),
                   conversion_string(conversion, event->name));
    else if (event->phase != 's')
        conversion_skip(conversion, "steps of flows whose beginning it lacks");
    if (event->phase == 'f')
        g_hash_table_remove(conversion->flows, key);
    else
        g_hash_table_insert(conversion->flows, g_steal_pointer(&key),
                            g_memdup2(&(Flow){id, event->time}, sizeof(Flow)));
}

static const char *unread_phase(char phase)
{
    return phase == 'P'           ? "samples (phase P)"
           : strchr("NOD", phase) ? "snapshots of objects (phases N, O and D)"
           : strchr("vV", phase)  ? "memory dumps (phase v)"
                                  : "events of an unknown phase";
}

void spans_add(Conversion *conversion, const Event *event, TraceThread *thread)
{
    char phase = event->phase;
    if (phase == 'X') {
        spans_add_range(conversion, event, thread, 0);
    } else if (strchr("BbS", phase)) {
        begin_span(conversion, event, thread, phase != 'B');
    } else if (strchr("EeF", phase)) {
        end_span(conversion, event, thread, phase != 'E');
    } else if (strchr("iInRTp", phase)) {
        Row_NVTX_EVENTS row = row_of(conversion, event, thread, NVTX_EVENT_MARK, 0);
        report_writer_add(conversion->writer, TABLE_NVTX_EVENTS, &row);
    } else if (phase == 'C') {
        add_counter(conversion, event, thread);
    } else if (strchr("stf", phase)) {
        add_flow_step(conversion, event, thread);
    } else {
        conversion_skip(conversion, unread_phase(phase));
    }
}

static int compare_open_spans(const void *left, const void *right)
{
    const OpenSpan *a = *(OpenSpan *const *)left, *b = *(OpenSpan *const *)right;
    return COMPARE(a->order, b->order);
}

void spans_finish(Conversion *conversion)
{
    g_autoptr(GPtrArray) unended = g_ptr_array_new();
    GHashTableIter all;
    g_hash_table_iter_init(&all, conversion->open_spans);
    for (Array *open; g_hash_table_iter_next(&all, NULL, (void **)&open);)
        foreach(OpenSpan, span, open) g_ptr_array_add(unended, span);
    g_ptr_array_sort(unended, compare_open_spans);
    for (guint i = 0; i < unended->len; i++)
        report_writer_add(conversion->writer, TABLE_NVTX_EVENTS, unended->pdata[i]);
    foreach(const Level, level, conversion->counters.records)
        write_level(conversion, level, conversion->end);

    g_hash_table_unref(conversion->open_spans);
    g_hash_table_unref(conversion->flows);
    groups_clear(&conversion->counters);
    key_set_clear(&conversion->categories);
}
