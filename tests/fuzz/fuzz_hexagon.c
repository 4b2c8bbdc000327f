/*
 * The input is imported as a Hexagon log. Since few inputs get past the parser, its bytes also
 * choose a run of well-formed events, which may make no sense together.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <zlib.h>

#include "import/hexagon/event.h"
#include "import/import.h"
#include "model/profiles/hexagon_paths.h"

/* The example, as seen from the tests folder of a build. */
#define SYMBOLS "../../examples/hexagon/fir.elf"

enum {
    RUN_BYTES = 4096,
};

/* The paths' own cycles were counted while importing, and must follow from the spans as well. */
static void check_cycles(const char *path)
{
    g_autoptr(Report) report = report_open(path, NULL);
    gint64 end = report_duration(report);
    g_autofree PathWeight *whole = call_paths_weigh(report, ALL_TIME);
    g_autofree PathWeight *early = call_paths_weigh(report, (TimeWindow){0, end / 2});
    g_autofree PathWeight *late = call_paths_weigh(report, (TimeWindow){end / 2, end});
    for (guint i = 0; end > 1 && i < report_call_paths(report)->len; i++) {
        if (whole[i].self_cycles != early[i].self_cycles + late[i].self_cycles)
            abort();
    }
}

static gboolean import(const void *log, size_t size, gboolean has_symbols)
{
    int fd = memfd_create("log", 0);
    g_autofree char *input = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *output = g_strdup_printf("%s/weft-fuzz-%d.sqlite", g_get_tmp_dir(), getpid());
    ImportRequest request = {(const char *[]){input, NULL}};
    const char *symbols[] = {SYMBOLS, NULL};
    request.symbols = has_symbols && g_file_test(SYMBOLS, G_FILE_TEST_EXISTS) ? symbols : NULL;
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    gboolean is_imported =
        write(fd, log, size) == (ssize_t)size && import_report(&request, output, TRUE, notes, NULL);
    if (is_imported)
        check_cycles(output);
    unlink(output);
    close(fd);
    return is_imported;
}

static void append_event(GString *log, Cursor *choices, gint64 *cycle)
{
    static const EventTag likely[] = {TAG_CALL, TAG_COF,  TAG_COF,  TAG_INTT,
                                      TAG_RTE,  TAG_SWTS, TAG_SWTD, TAG_HTSC};
    guint8 kind = cursor_u8(choices), timing = cursor_u8(choices);
    const EventType *type = &hexagon_event_types[kind < TAG_KNOWN_COUNT ? kind : likely[kind % 8]];
    *cycle += timing / 4;
    g_string_append_printf(log, "%s,CY=%jd,TH=%d", type->tag, (intmax_t)*cycle, timing % 4);
    for (const EventField *field = type->fields; field->name; field++) {
        guint value = cursor_u8(choices);
        g_string_append_printf(log, ",%s=", field->name);
        if (field->choices)
            g_string_append(log, field->choices[value % g_strv_length((char **)field->choices)]);
        else if (field->kind == FIELD_DECIMAL || strstr("ASID SWT", field->name))
            g_string_append_printf(log, "%u", value % 3);
        else
            g_string_append_printf(log, "0x%x", 0x10080 + 4 * value);
    }
    g_string_append_c(log, '\n');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) log = g_string_new(size % 2 ? "SP,CY=0,TH=0,SP=0\n" : "");
    g_string_append_len(log, (const char *)data, (gssize)size);
    import(log->str, log->len, FALSE);

    g_string_truncate(log, 0);
    gint64 cycle = 0;
    /* An import takes a while to set up, so it gets many events. */
    guint8 bytes[RUN_BYTES];
    g_autoptr(GRand) chance = g_rand_new_with_seed(crc32(0, data, size));
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = i < size ? data[i] : g_rand_int(chance);
    for (Cursor choices = cursor_over(bytes, sizeof bytes); cursor_left(&choices);)
        append_event(log, &choices, &cycle);
    if (!import(log->str, log->len, bytes[RUN_BYTES - 1] % 2))
        abort();
    return 0;
}
