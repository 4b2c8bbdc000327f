/* Requests to the viewer. Each byte of the input picks a parameter, and text up to a 0 its value.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/cursor.h"
#include "report/enums.h"
#include "report/write/writer.h"
#include "server/access.h"
#include "server/api.h"

static const char *const routes[] = {"tracks",   "event",  "search",    "details",  "links",
                                     "calltree", "report", "histogram", "arrows",   "findpath",
                                     "path",     "wait",   "slowest",   "pathstep", "processes",
                                     "output",   "source", "diff"};

/* Each starts out valid, so that one changed value reaches the code behind it. */
static const char *const parameters[][2] = {
    {"lane", "0"},        {"track", "0"},  {"index", "0"},        {"start", "0"},
    {"step", "8"},        {"cells", "50"}, {"tracks", "0.0,2.0"}, {"match", "a"},
    {"from", ""},         {"to", ""},      {"scope", ""},         {"direction", ""},
    {"name", "nvtx_sum"}, {"row", "0"},    {"stack", "0"},        {"time", "9"},
    {"by", ""},           {"label", "a"},  {"depth", ""},         {"stacks", ""},
    {"interpreter", ""},  {"file", ""},
};

static Api *open_api(void)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp("weft-fuzz-XXXXXX", &path, NULL));
    g_autoptr(ReportWriter) writer = report_writer_new(path, NULL);
    for (int i = 0; i < 300; i++) {
        Value start = value_int(i * 3), end = value_int(i * 3 + i % 7),
              thread = value_int(global_tid(1, 2));
        REPORT_ADD(writer, NVTX_EVENTS, start, end, value_int(NVTX_EVENT_PUSH_POP),
                   .text = value_text("a"), .globalTid = thread);
        REPORT_ADD(writer, COMPOSITE_EVENTS, .start = start, .globalTid = thread,
                   .cpuCycles = value_int(1));
    }
    Report *report = report_writer_finish(writer, NULL) ? report_open(path, NULL) : NULL;
    if (!report)
        abort();
    Api *api = api_new(report, (Answers){0});
    timeline_wait(api->timeline);
    unlink(path);
    return api;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Api *api;
    api = api ?: open_api();

    g_autoptr(GHashTable) query = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
        g_hash_table_insert(query, (char *)parameters[i][0], (char *)parameters[i][1]);
    Cursor input = cursor_over(data, size);
    const char *route = routes[cursor_u8(&input) % G_N_ELEMENTS(routes)];
    while (cursor_left(&input)) {
        const char *name = parameters[cursor_u8(&input) % G_N_ELEMENTS(parameters)][0];
        const char *value = cursor_string(&input);
        g_hash_table_insert(query, (char *)name, (char *)value);
        if (access_host_is_loopback(value) && strpbrk(value, "/@ "))
            abort();
    }
    g_string_free(api_answer(api, route, query).body, TRUE);
    return 0;
}
