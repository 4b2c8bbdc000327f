/* What ran, and what it printed. */
#include "base/containers/arrays.h"
#include "model/names.h"
#include "model/processes/lives.h"
#include "model/processes/processes.h"
#include "server/routes.h"

enum {
    /* Of a longer stream, half of this is sent from each end. */
    MAX_STREAM_BYTES = 1 << 20,
};

static json_t *json_of_key(gint64 global_id)
{
    return global_id ? json_of_owned_text(group_key(group_of_id(global_id))) : json_null();
}

GString *route_processes(Request *request)
{
    Report *report = request->report;
    g_auto(Groups) lives = groups_init(sizeof(ThreadLife), NULL);
    foreach(const ThreadLife, life, report_thread_lives(report))
    {
        gint64 process = global_id_process(life->thread);
        ThreadLife *whole = groups_get(&lives, KEY_OF(process));
        *whole = whole->thread ? (ThreadLife){process, MIN(whole->start, life->start),
                                              MAX(whole->end, life->end)}
                               : (ThreadLife){process, life->start, life->end};
    }
    GString *list = g_string_new("[");
    foreach(const ThreadLife, life, lives.records)
    {
        gint64 id = life->thread;
        if (global_id_pid(id))
            json_write_item(list,
                            json_pack("{so so si so so sI sI sI}", "key", json_of_key(id), "parent",
                                      json_of_key(report_parent_process(report, id)), "pid",
                                      report_pid(report, id), "label",
                                      json_of_text(report_process_label(report, id)), "command",
                                      json_of_text(report_process_command(report, id)), "start",
                                      (json_int_t)life->start, "end", (json_int_t)life->end,
                                      "peakRss", (json_int_t)report_process_peak_rss(report, id)));
    }
    return g_string_append_c(list, ']');
}

static json_int_t count_lines(const char *from, const char *to)
{
    json_int_t count = 0;
    for (; from < to; from++)
        count += *from == '\n';
    return count;
}

/* An error comes last, so a stream loses its middle and never its end. */
json_t *route_output(Request *request)
{
    Report *report = request->report;
    json_t *streams = json_array();
    g_autoptr(Scan) scan = scan_new(report, "ProcessStreams", "globalPid, filenameId, contentId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        const char *text = report_string(report, row[2].integer) ?: "", *end = text + strlen(text);
        gboolean is_long = end - text > MAX_STREAM_BYTES;
        const char *cut = is_long ? text + MAX_STREAM_BYTES / 2 : end;
        const char *rest = is_long ? end - MAX_STREAM_BYTES / 2 : end;
        if (*text)
            json_array_append_new(
                streams,
                json_pack("{si so so sI so}", "pid", report_pid(report, row[0].integer), "name",
                          json_of_text(report_name(report, row[1].integer)), "start",
                          json_of_owned_text(g_strndup(text, cut - text)), "linesLeftOut",
                          count_lines(cut, rest), "end", json_of_text(rest)));
    }
    return streams;
}
