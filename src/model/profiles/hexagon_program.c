#include "model/profiles/hexagon_program.h"

#include "base/containers/key_set.h"
#include "model/stacks/stacks.h"
#include "report/hexagon.h"

enum {
    HIGHEST_KHZ = 1000000000,
    NANOSECONDS_PER_MILLISECOND = 1000000,
};

typedef struct {
    gint64 khz;
    Array *functions;
    KeySet function_ids, site_ids;
    Array *positions; /* guint32, by number in `function_ids` */
    Array *sites;
} Program;

static gint64 read_clock(Report *report)
{
    const char *text = report_setting(report, HEXAGON_CLOCK_KEY);
    gint64 khz = text ? g_ascii_strtoll(text, NULL, 10) : HEXAGON_DEFAULT_KHZ;
    return CLAMP(khz, 1, HIGHEST_KHZ);
}

static void tell_namesakes_apart(Report *report, Array *functions)
{
    g_auto(KeySet) names = {0};
    g_autoptr(Array) uses = array_new(sizeof(guint));
    for (guint i = 0; i < functions->len; i++) {
        const char *name = array_index(functions, HexagonFunction, i).name;
        ++*(guint *)array_slot(uses, key_set_add(&names, KEY_OF((gintptr)name)));
    }
    for (guint i = 0; i < functions->len; i++) {
        HexagonFunction *function = &array_index(functions, HexagonFunction, i);
        guint32 number = key_set_find(&names, KEY_OF((gintptr)function->name));
        if (array_index(uses, guint, number) > 1 && *function->module)
            function->name =
                report_intern_printf(report, "%s in %s", function->name,
                                     frame_module_name(&(Frame){.module = function->module}));
    }
}

static guint32 add_function(Program *program, KeySet *distinct, HexagonFunction function)
{
    guint32 position =
        key_set_add(distinct, KEY_OF((gintptr)function.name, (gintptr)function.module));
    *(HexagonFunction *)array_slot(program->functions, position) = function;
    return position;
}

static void read_functions(Program *program, Report *report)
{
    g_auto(KeySet) distinct = {0};
    const char *no_module = report_intern(report, "");
    add_function(program, &distinct,
                 (HexagonFunction){report_intern(report, "[unknown]"), no_module});
    g_autoptr(Scan) scan =
        scan_new(report, "WEFT_HEXAGON_FUNCTIONS", "id, nameId, moduleId, isMarker");
    for (const ScanValue *row; (row = scan_next(scan));) {
        HexagonFunction function = {report_name(report, row[1].integer),
                                    scan_is_null(&row[2]) ? no_module
                                                          : report_name(report, row[2].integer),
                                    row[3].integer != 0};
        guint32 position = add_function(program, &distinct, function);
        *(guint32 *)array_slot(program->positions,
                               key_set_add(&program->function_ids, &row[0].integer, 1)) = position;
    }
    tell_namesakes_apart(report, program->functions);
}

static guint32 position_of(const Program *program, gint64 id)
{
    guint32 number = key_set_find(&program->function_ids, &id, 1);
    return number == KEY_ABSENT ? 0 : array_index(program->positions, guint32, number);
}

static void read_sites(Program *program, Report *report)
{
    g_autoptr(Scan) scan =
        scan_new(report, "WEFT_HEXAGON_SITES", "id, address, functionId, fileId, line");
    for (const ScanValue *row; (row = scan_next(scan));) {
        HexagonSite *site =
            array_slot(program->sites, key_set_add(&program->site_ids, &row[0].integer, 1));
        *site = (HexagonSite){row[1].integer, position_of(program, row[2].integer)};
        if (scan_is_null(&row[3]))
            continue;
        g_autofree char *file = g_path_get_basename(report_name(report, row[3].integer));
        site->line = row[4].integer
                         ? report_intern_printf(report, "%s:%jd", file, (intmax_t)row[4].integer)
                         : report_intern(report, file);
    }
}

static void *load_program(Report *report)
{
    Program *program = g_new0(Program, 1);
    program->khz = read_clock(report);
    program->functions = array_new(sizeof(HexagonFunction));
    program->positions = array_new(sizeof(guint32));
    program->sites = array_new(sizeof(HexagonSite));
    read_functions(program, report);
    read_sites(program, report);
    return program;
}

static void program_free(void *data)
{
    Program *program = data;
    array_unref(program->functions);
    array_unref(program->positions);
    array_unref(program->sites);
    key_set_clear(&program->function_ids);
    key_set_clear(&program->site_ids);
    g_free(program);
}

static const Program *program_of(Report *report)
{
    static const ReportCache cache = {load_program, program_free};
    return report_cached(report, &cache);
}

const Array *hexagon_functions(Report *report)
{
    return program_of(report)->functions;
}

guint32 hexagon_function_of(Report *report, gint64 function_id)
{
    return position_of(program_of(report), function_id);
}

const HexagonFunction *hexagon_function(Report *report, guint32 position)
{
    return &array_index(hexagon_functions(report), HexagonFunction, position);
}

HexagonSite hexagon_site(Report *report, gint64 site_id)
{
    const Program *program = program_of(report);
    guint32 number = key_set_find(&program->site_ids, &site_id, 1);
    return number == KEY_ABSENT ? (HexagonSite){0}
                                : array_index(program->sites, HexagonSite, number);
}

static gint64 clamped(__int128 value)
{
    return (gint64)CLAMP(value, (__int128)G_MININT64, (__int128)G_MAXINT64);
}

/* No cycle is negative, so how those round does not matter. */
static __int128 first_cycle_from(gint64 khz, __int128 time)
{
    return (time * khz + NANOSECONDS_PER_MILLISECOND - 1) / NANOSECONDS_PER_MILLISECOND;
}

TimeWindow hexagon_cycles_of(Report *report, TimeWindow window)
{
    gint64 khz = program_of(report)->khz;
    return (TimeWindow){clamped(first_cycle_from(khz, window.start)),
                        clamped(first_cycle_from(khz, (__int128)window.end + 1) - 1)};
}
