#include "analysis/diff/function_names.h"

#include "analysis/stats/common.h"
#include "model/profiles/stack_tally.h"

typedef struct {
    double samples[SIDE_COUNT], unnamed[SIDE_COUNT];
    gboolean is_seen[SIDE_COUNT];
    const char *build_id; /* "" unless it is the same in all runs */
} Module;

struct FunctionNames {
    GHashTable *modules; /* by stem */
    Module program;      /* all that are no library and run on one side only */
    GString *stem, *name;
    gboolean lost_any;
};

static gboolean is_address(const char *function)
{
    return g_str_has_prefix(function, "0x") &&
           !function[2 + strspn(function + 2, "0123456789abcdefABCDEF")];
}

static gboolean is_unnamed(const char *function)
{
    return is_address(function) || g_str_equal(function, UNRESOLVED_NAME);
}

/* A library's name without its version. */
static const char *stem_of(FunctionNames *names, const char *module)
{
    const char *version = strstr(module, ".so.");
    gssize length = version ? version + strlen(".so") - module : -1;
    return g_string_append_len(g_string_truncate(names->stem, 0), module, length)->str;
}

static void note_reading(FunctionNames *names, const DiffRun *run, Side side,
                         const Reading *reading)
{
    const char *file = reading->detail ?: "", *stem = stem_of(names, file);
    const char *id = g_hash_table_lookup(run->build_ids, file) ?: "";
    Module *module = g_hash_table_lookup(names->modules, stem);
    if (!module) {
        module = g_memdup2(&(Module){.build_id = id}, sizeof *module);
        g_hash_table_insert(names->modules, g_strdup(stem), module);
    }
    module->build_id = g_str_equal(module->build_id, id) ? id : "";
    module->is_seen[side] = TRUE;
    module->samples[side] += reading->count;
    module->unnamed[side] += is_unnamed(reading->name) ? reading->count : 0;
}

static gboolean is_renamed_program(const char *stem, const Module *module)
{
    return module->is_seen[SIDE_OLD] != module->is_seen[SIDE_NEW] && *stem && *stem != '[' &&
           !g_str_has_suffix(stem, ".so");
}

/* The two builds of a program often go by different names. */
static void pool_programs(FunctionNames *names)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, names->modules);
    for (void *stem, *value; g_hash_table_iter_next(&each, &stem, &value);) {
        const Module *module = value;
        for (Side side = 0; side < SIDE_COUNT && is_renamed_program(stem, module); side++) {
            names->program.is_seen[side] |= module->is_seen[side];
            names->program.samples[side] += module->samples[side];
            names->program.unnamed[side] += module->unnamed[side];
        }
    }
}

FunctionNames *function_names_new(GPtrArray *const runs[SIDE_COUNT])
{
    FunctionNames *names = g_new(FunctionNames, 1);
    *names = (FunctionNames){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                             {.build_id = ""},
                             g_string_new(NULL),
                             g_string_new(NULL)};
    for (Side side = 0; side < SIDE_COUNT; side++) {
        for (guint i = 0; i < runs[side]->len; i++) {
            const DiffRun *run = runs[side]->pdata[i];
            foreach(const Sheet, sheet, run->sheets)
            {
                for (guint j = 0; sheet->source->is_code && j < sheet->readings->len; j++)
                    note_reading(names, run, side, &array_index(sheet->readings, Reading, j));
            }
        }
    }
    pool_programs(names);
    return names;
}

void function_names_free(FunctionNames *names)
{
    if (!names)
        return;
    g_hash_table_unref(names->modules);
    g_string_free(names->stem, TRUE);
    g_string_free(names->name, TRUE);
    g_free(names);
}

static gboolean is_stripped_only_in(const Module *module, Side side)
{
    return module->unnamed[side] > module->samples[side] / 2 &&
           module->unnamed[!side] < module->samples[!side] / 10;
}

/* Clones are numbered anew in each build, and Rust's hashes change with the compiler. */
static void cut_compiler_suffix(GString *name)
{
    static const char *const marks[] = {" [clone ", ".constprop.", ".isra.",  ".part.",
                                        ".llvm.",   ".lto_priv.",  ".__uniq."};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        const char *mark = strstr(name->str, marks[i]);
        if (mark && mark > name->str && (i == 0 || g_ascii_isdigit(mark[strlen(marks[i])])))
            g_string_truncate(name, mark - name->str);
    }
    if (g_str_has_suffix(name->str, ".cold"))
        g_string_truncate(name, name->len - strlen(".cold"));
    const char *hash = g_strrstr(name->str, "::h");
    if (hash && strlen(hash + 3) == 16 && strspn(hash + 3, "0123456789abcdef") == 16)
        g_string_truncate(name, hash - name->str);
}

const char *function_names_get(FunctionNames *names, const char *function, const char *file)
{
    static const Module unknown = {.build_id = ""};
    const char *stem = stem_of(names, file ?: "");
    const Module *module = g_hash_table_lookup(names->modules, stem) ?: &unknown;
    if (is_renamed_program(stem, module) && names->program.is_seen[SIDE_OLD] &&
        names->program.is_seen[SIDE_NEW]) {
        module = &names->program;
        stem = "program";
    }
    gboolean is_whole =
        is_stripped_only_in(module, SIDE_OLD) || is_stripped_only_in(module, SIDE_NEW);
    if (!is_whole && !is_unnamed(function)) {
        cut_compiler_suffix(g_string_assign(names->name, function));
    } else if (!is_whole && is_address(function) && *module->build_id) {
        g_string_printf(names->name, "%s in %s", function, stem);
    } else {
        g_string_printf(names->name, *stem == '[' ? "%s" : "[%s]", *stem ? stem : "unknown");
        names->lost_any |= is_whole || is_address(function);
    }
    return names->name->str;
}

gboolean function_names_lost_any(const FunctionNames *names)
{
    return names->lost_any;
}
