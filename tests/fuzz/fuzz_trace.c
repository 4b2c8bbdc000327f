/* Any bytes must give events or a stated cause, and the arguments that are kept must be JSON. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "import/trace/parser.h"

static void take(Event *event, void *data G_GNUC_UNUSED)
{
    json_error_t failure;
    json_t *arguments = json_loads(event->arguments_text ?: "{}", JSON_ALLOW_NUL, &failure);
    if (!event->name || !event->category ||
        (!arguments && json_error_code(&failure) == json_error_premature_end_of_input))
        abort();
    json_decref(arguments);
}

static void check(const char *start, const guint8 *data, size_t size)
{
    int fd = memfd_create("trace", 0);
    if (write(fd, start, strlen(start)) < 0 || write(fd, data, size) < 0)
        abort();
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(Source) source = source_open(path, NULL);
    close(fd);
    if (!source)
        return;
    trace_recognises(source_head(source));
    g_autoptr(Names) names = names_new();
    g_auto(ParsedTrace) parsed = trace_parse(source, names, take, NULL);
    if (!parsed.damaged_count != !parsed.first_damage)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const starts[] = {
        "",
        "{\"deviceProperties\":[{\"id\":",
        "{\"traceEvents\":[{\"ph\":\"X\",\"ts\":",
        "[{\"ph\":\"b\",\"id2\":{\"global\":1},\"args\":{\"Ev Idx\":[1],\"grid\":[",
    };
    if (size)
        check(starts[*data % G_N_ELEMENTS(starts)], data + 1, size - 1);
    return 0;
}
