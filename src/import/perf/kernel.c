#include "import/perf/kernel.h"

#include <elf.h>
#include <stdio.h>

#include "base/cache/cache.h"
#include "model/lacks/lacks.h"
#include "record/core/procfs.h"
#include "symbols/debug_file.h"
#include "symbols/kernel_symbols.h"

#define OWN_SYMBOLS "/proc/kallsyms"

enum {
    SMALLEST_PAGE = 4096,
};

typedef struct {
    guint64 start, end;
    const char *name;
} LateSymbol;

struct RecordedKernel {
    Import *import;
    const PerfHeader *header;
    Binaries *binaries;
    Module *core;
    AddressSpace *modules;
    Array *late_symbols;
    GStringChunk *texts;
    const char *build_id, *reference;
    guint64 reference_address;

    /* These are found when a name is first asked for. */
    gboolean was_looked_for;
    const char *list; /* in the format of kallsyms */
    KernelSymbols *symbols;
    Module *vmlinux;
    guint64 shift;             /* from the recorded addresses to theirs */
    GHashTable *module_starts; /* in `list`, by names such as "[xfs]" */
};

static Module *new_module(const char *name)
{
    Module *module = module_new_kernel();
    g_free(module->path);
    module->path = g_strdup(name);
    return module;
}

RecordedKernel *recorded_kernel_new(Import *import, const PerfHeader *header, Binaries *binaries)
{
    RecordedKernel kernel = {import,
                             header,
                             binaries,
                             module_new_kernel(),
                             address_space_new(0, NULL),
                             array_new(sizeof(LateSymbol)),
                             g_string_chunk_new(1 << 12)};
    return g_memdup2(&kernel, sizeof kernel);
}

void recorded_kernel_free(RecordedKernel *kernel)
{
    module_unref(kernel->core);
    address_space_unref(kernel->modules);
    array_unref(kernel->late_symbols);
    g_string_chunk_free(kernel->texts);
    kernel_symbols_free(kernel->symbols);
    module_unref(kernel->vmlinux);
    g_clear_pointer(&kernel->module_starts, g_hash_table_unref);
    g_free(kernel);
}

/* Of /lib/modules/6.1/kernel/arch/x86/kvm/kvm-amd.ko.xz, "[kvm_amd]". */
static char *module_name(const char *path)
{
    const char *file = strrchr(path, '/');
    return file ? g_strdelimit(g_strdup_printf("[%.*s]", (int)strcspn(file + 1, "."), file + 1),
                               "-", '_')
                : g_strdup(path);
}

void recorded_kernel_map(RecordedKernel *kernel, Mapping place, const RecordedFile *file)
{
    if (g_str_has_prefix(file->path, KERNEL_MODULE_PATH)) {
        kernel->reference =
            g_string_chunk_insert(kernel->texts, file->path + strlen(KERNEL_MODULE_PATH));
        kernel->reference_address = place.offset;
        if (file->build_id)
            kernel->build_id = g_string_chunk_insert(kernel->texts, file->build_id);
        return;
    }
    g_autofree char *name = module_name(file->path);
    g_autoptr(Module) module = new_module(name);
    address_space_map(&kernel->modules, &(Mapping){place.start, place.end, place.start, module});
}

void recorded_kernel_add_symbol(RecordedKernel *kernel, Mapping place, const char *name)
{
    LateSymbol symbol = {place.start, place.end, g_string_chunk_insert_const(kernel->texts, name)};
    array_add(kernel->late_symbols, symbol);
}

CodeSite *recorded_kernel_site(RecordedKernel *kernel, Unwinder *unwinder, guint64 address)
{
    return unwinder_site(unwinder, kernel->modules, address)
               ?: unwinder_module_site(unwinder, kernel->core, address);
}

static char *own_build_id(void)
{
    g_autofree char *notes = NULL;
    gsize size = 0;
    g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL);
    Elf64_Nhdr note;
    for (Cursor in = cursor_over(notes, size); cursor_read(&in, &note, sizeof note);) {
        Cursor owner = cursor_split(&in, (note.n_namesz + 3ULL) & ~3ULL);
        const guint8 *id = cursor_take(&in, (note.n_descsz + 3ULL) & ~3ULL);
        if (id && note.n_type == NT_GNU_BUILD_ID && g_str_equal(cursor_string(&owner), "GNU"))
            return hexadecimal(id, note.n_descsz);
    }
    return NULL;
}

/* Splits "ADDRESS TYPE NAME\t[MODULE]". The module is "" for the kernel's own. */
typedef struct {
    guint64 address;
    char type, name[256], module[64];
} ListedSymbol;

static gboolean read_symbol(FILE *list, ListedSymbol *symbol)
{
    char line[1024], *rest;
    if (!list || !fgets(line, sizeof line, list))
        return FALSE;
    *symbol = (ListedSymbol){g_ascii_strtoull(line, &rest, 16)};
    sscanf(rest, " %c %255s %63s", &symbol->type, symbol->name, symbol->module);
    return TRUE;
}

/* 0 if the list lacks it, or hides its addresses. */
static guint64 address_in_list(const char *path, const char *name)
{
    FILE *list = fopen(path, "re");
    ListedSymbol symbol = {0};
    gboolean is_found = FALSE;
    while (!is_found && read_symbol(list, &symbol))
        is_found = g_str_equal(symbol.name, name);
    if (list)
        fclose(list);
    return is_found ? symbol.address : 0;
}

/* Each boot puts the kernel somewhere else. `may_move` is whether it is known to be the same. */
static gboolean use_list(RecordedKernel *kernel, const char *path, gboolean may_move)
{
    guint64 address = address_in_list(path, kernel->reference);
    if (!address || (!may_move && address != kernel->reference_address))
        return FALSE;
    gboolean is_own = g_str_equal(path, OWN_SYMBOLS);
    g_autofree char *cache = is_own ? cache_of_kernel_symbols() : NULL;
    kernel->shift = address - kernel->reference_address;
    kernel->list = g_string_chunk_insert(kernel->texts, path);
    kernel->symbols = kernel_symbols_new(path, cache, is_own ? procfs_boot_id() : 0);
    return TRUE;
}

static gboolean find_names(RecordedKernel *kernel)
{
    if (!kernel->reference_address)
        return FALSE;
    const char *id = kernel->build_id ?: perf_header_build_id(kernel->header, KERNEL_MODULE_PATH);
    if (!id)
        return (!kernel->header->release || perf_header_is_of_this_host(kernel->header)) &&
               use_list(kernel, OWN_SYMBOLS, FALSE);
    g_autofree char *own_id = own_build_id();
    if (build_id_matches(id, own_id) && use_list(kernel, OWN_SYMBOLS, TRUE))
        return TRUE;
    g_autofree char *cached = perf_cache_path(id, "kallsyms");
    import_depends_on(kernel->import, cached);
    if (use_list(kernel, cached, TRUE))
        return TRUE;
    kernel->vmlinux = binaries_find_kernel(kernel->binaries, id);
    if (!kernel->vmlinux || !kernel->vmlinux->code->len ||
        !g_str_equal(kernel->reference, "_text")) {
        g_clear_pointer(&kernel->vmlinux, module_unref);
        return FALSE;
    }
    kernel->shift =
        array_index(kernel->vmlinux->code, CodeSegment, 0).address - kernel->reference_address;
    return TRUE;
}

static GHashTable *read_module_starts(const char *path)
{
    GHashTable *starts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FILE *list = fopen(path, "re");
    for (ListedSymbol symbol; read_symbol(list, &symbol);) {
        guint64 lowest = (guintptr)g_hash_table_lookup(starts, symbol.module);
        if (g_ascii_tolower(symbol.type) == 't' && (!lowest || symbol.address < lowest))
            g_hash_table_insert(starts, g_strdup(symbol.module),
                                (gpointer)(guintptr)symbol.address);
    }
    if (list)
        fclose(list);
    return starts;
}

/* Modules move by themselves, so the list names one only if it has it in the same place. */
static gboolean list_has_module(RecordedKernel *kernel, const Mapping *mapping)
{
    if (!kernel->list || kernel->shift)
        return FALSE;
    kernel->module_starts = kernel->module_starts ?: read_module_starts(kernel->list);
    guint64 start = (guintptr)g_hash_table_lookup(kernel->module_starts, mapping->module->path);
    return start - mapping->start < SMALLEST_PAGE;
}

char *recorded_kernel_name(RecordedKernel *kernel, guint64 address)
{
    for (guint i = kernel->late_symbols->len; i--;) {
        const LateSymbol *symbol = &array_index(kernel->late_symbols, LateSymbol, i);
        if (address >= symbol->start && address < symbol->end)
            return g_strdup(symbol->name);
    }
    if (!kernel->was_looked_for && !find_names(kernel))
        import_note(kernel->import, SEVERITY_WARNING, NAMES_MISSING_PREFIX " for the kernel: %s",
                    kernel->reference_address
                        ? "its symbols are not here or not readable; unpack the result of 'perf "
                          "archive' in ~/.debug, or give its vmlinux with 'weft import --symbols'"
                        : "perf was not allowed to see its addresses");
    kernel->was_looked_for = TRUE;
    const Mapping *mapping = address_space_find(kernel->modules, address);
    if (mapping && !list_has_module(kernel, mapping))
        return NULL;
    return kernel->symbols   ? kernel_symbols_name(kernel->symbols, address + kernel->shift)
           : kernel->vmlinux ? module_name_at(kernel->vmlinux, address + kernel->shift).name
                             : NULL;
}
