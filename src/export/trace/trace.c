#include "base/containers/arrays.h"
#include "export/trace/reading.h"

enum {
    RUN_BYTES = 8 << 20,
    /* Where each event has a text of its own, they are kept in order and not looked for again. */
    MAX_REMEMBERED_TEXTS = 1 << 18,
    /* Above every real pid and tid. */
    FIRST_MADE_UP_ID = 1 << 24,
};

static void read_events(Trace *trace)
{
    foreach(const TimedTable, table, report_timed_tables(trace->report))
    {
        if (table->shape == TIMED_PRESENT) /* which Nsight keeps in other tables */
            trace_read_presents(trace, table);
        else if (!timed_table_is_drawn(table, trace->report))
            continue;
        else if (table->shape == TIMED_SWITCH)
            trace_read_thread_states(trace, table);
        else if (table->shape == TIMED_SAMPLE)
            trace_read_samples(trace, table);
        else
            trace_read_table(trace, table);
    }
    trace_read_arrows(trace);
}

Trace *trace_load(const ExportRequest *request, GError **error)
{
    g_autoptr(Trace) trace = g_new(Trace, 1);
    *trace = (Trace){.report = request->report,
                     .window = request->window,
                     .events = sorter_new(RUN_BYTES),
                     .text_numbers = g_hash_table_new(g_str_hash, g_str_equal),
                     .texts = array_new(sizeof(const char *)),
                     .tracks = g_ptr_array_new_with_free_func(trace_track_free),
                     .next_made_up_id = FIRST_MADE_UP_ID,
                     .causes = array_new(sizeof(Cause))};
    read_events(trace);
    if (!report_check(trace->report, error) || !sorter_check(trace->events, error))
        return NULL;
    if (sorter_count(trace->events) == 0) {
        export_lacks(request, "events", error);
        return NULL;
    }
    return g_steal_pointer(&trace);
}

void trace_free(Trace *trace)
{
    if (!trace)
        return;
    sorter_free(trace->events);
    g_hash_table_unref(trace->text_numbers);
    array_unref(trace->texts);
    text_store_clear(&trace->text_store);
    g_ptr_array_unref(trace->tracks);
    key_set_clear(&trace->track_keys);
    key_set_clear(&trace->taken_ids);
    key_set_clear(&trace->cause_pages);
    array_unref(trace->causes);
    g_free(trace);
}

TraceText trace_intern(Trace *trace, const char *text)
{
    void *number;
    if (g_hash_table_lookup_extended(trace->text_numbers, text, NULL, &number))
        return GPOINTER_TO_UINT(number);
    if (g_hash_table_size(trace->text_numbers) == MAX_REMEMBERED_TEXTS)
        g_hash_table_remove_all(trace->text_numbers);
    const char *copy = text_store_add(&trace->text_store, text, strlen(text));
    g_hash_table_insert(trace->text_numbers, (char *)copy, GUINT_TO_POINTER(trace->texts->len));
    if (!g_utf8_validate(copy, -1, NULL)) {
        g_autofree char *valid = g_utf8_make_valid(text, -1);
        copy = text_store_add(&trace->text_store, valid, strlen(valid));
    }
    array_add(trace->texts, copy);
    return trace->texts->len - 1;
}

const char *trace_text(const Trace *trace, TraceText text)
{
    return array_index(trace->texts, const char *, text);
}
