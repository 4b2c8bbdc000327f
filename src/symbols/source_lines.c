#include "symbols/source_lines.h"

#include <dwarf.h>
#include <sys/stat.h>

#include "base/containers/sorting.h"
#include "symbols/dwarf_file.h"
#include "symbols/dwarf_names.h"
#include "symbols/mapped_files.h"

enum {
    /* Of scopes within scopes. Real code stays far below; a damaged file may not. */
    MAX_NESTING = 256,
};

/* Code that belongs to a unit, a function or an inlined call. */
typedef struct {
    guint64 start, end;
    guint64 reach; /* the greatest end of this range and those before it */
    guint32 owner;
} Range;

typedef struct Scope Scope;

/* What lies directly within a scope is listed when an address first falls into it. */
struct Scope {
    Dwarf_Die entry;
    Array *inner;  /* Scope */
    Array *ranges; /* of the inner scopes, by start */
    gboolean is_described;
    const char *name; /* this and the rest: of an inlined call */
    const char *call_file;
    guint32 call_line;
};

struct SourceLines {
    DwarfFile *file;
    gboolean is_damaged;
    gint64 build_time;
    Scope whole; /* holds the units */
    GStringChunk *strings;
    GHashTable *known; /* paths by libdw's string, and names by their function's entry */
    Array *chain;      /* SourcePlace */
};

static void clear_scope(gpointer data)
{
    Scope *scope = data;
    g_clear_pointer(&scope->inner, array_unref);
    g_clear_pointer(&scope->ranges, array_unref);
}

static void begin_listing(Scope *scope)
{
    scope->inner = array_new(sizeof(Scope));
    array_set_clear_func(scope->inner, clear_scope);
    scope->ranges = array_new(sizeof(Range));
}

static void add_range(const SourceLines *lines, Scope *outer, Range range)
{
    if (range.start < range.end && dwarf_file_has_code_at(lines->file, range.start))
        array_add(outer->ranges, range);
}

static void add_ranges(const SourceLines *lines, Scope *outer, Dwarf_Die *entry, guint32 owner)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
        add_range(lines, outer, (Range){start, end, .owner = owner});
}

static void add_if_code(const SourceLines *lines, Scope *outer, Dwarf_Die *entry)
{
    guint before = outer->ranges->len;
    add_ranges(lines, outer, entry, outer->inner->len);
    if (outer->ranges->len > before)
        array_append(outer->inner, &(Scope){.entry = *entry}, 1);
}

static int compare_ranges(const void *left, const void *right)
{
    const Range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start) ?: (int)(b->owner - a->owner);
}

static void end_listing(Scope *scope)
{
    sort_array(scope->ranges, compare_ranges);
    guint64 reach = 0;
    for (guint i = 0; i < scope->ranges->len; i++) {
        Range *range = &array_index(scope->ranges, Range, i);
        range->reach = reach = MAX(reach, range->end);
    }
}

/* Of scopes that claim the same code, the first: a linker keeps the first copy of a template. */
static Scope *find_inner(const Scope *scope, guint64 address)
{
    const Range *ranges = (const Range *)scope->ranges->data;
    guint after = 0;
    for (guint end = scope->ranges->len; after < end;) {
        guint middle = after + (end - after) / 2;
        if (ranges[middle].start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    for (; after > 0 && ranges[after - 1].reach > address; after--) {
        if (ranges[after - 1].end > address)
            return &array_index(scope->inner, Scope, ranges[after - 1].owner);
    }
    return NULL;
}

static gboolean holds_code_of_others(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
           tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static gboolean is_class(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* A function may be defined inside another, as lambdas and the bodies of OpenMP regions are. */
static void list_functions(const SourceLines *lines, Scope *unit, Dwarf_Die *parent, int depth)
{
    Dwarf_Die entry;
    if (depth > MAX_NESTING || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        gboolean is_function =
            tag == DW_TAG_subprogram && !dwarf_hasattr(&entry, DW_AT_declaration);
        if (is_function)
            add_if_code(lines, unit, &entry);
        if (is_function || is_class(tag) || holds_code_of_others(tag))
            list_functions(lines, unit, &entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static void list_inlined_calls(const SourceLines *lines, Scope *caller, Dwarf_Die *parent,
                               int depth)
{
    Dwarf_Die entry;
    if (depth > MAX_NESTING || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_inlined_subroutine)
            add_if_code(lines, caller, &entry);
        else if (holds_code_of_others(tag))
            list_inlined_calls(lines, caller, &entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

/* Removes from `units`, which maps offsets to positions, those that .debug_aranges covers. */
static void add_indexed_ranges(SourceLines *lines, GHashTable *units)
{
    Dwarf_Aranges *index;
    size_t count;
    if (dwarf_getaranges(dwarf_file_dwarf(lines->file), &index, &count) != 0)
        return;
    g_autoptr(GPtrArray) covered = g_ptr_array_new();
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off offset;
        gpointer unit;
        if (dwarf_getarangeinfo(dwarf_onearange(index, i), &start, &size, &offset) != 0 ||
            !g_hash_table_lookup_extended(units, GSIZE_TO_POINTER(offset), NULL, &unit))
            continue;
        add_range(lines, &lines->whole,
                  (Range){start, start + size, .owner = GPOINTER_TO_UINT(unit)});
        g_ptr_array_add(covered, GSIZE_TO_POINTER(offset));
    }
    for (guint i = 0; i < covered->len; i++)
        g_hash_table_remove(units, covered->pdata[i]);
}

/* Asking a unit for its ranges is slow, but clang leaves its units out of the index. */
static void list_units(SourceLines *lines)
{
    Scope *whole = &lines->whole;
    begin_listing(whole);
    g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL);
    Dwarf *dwarf = dwarf_file_dwarf(lines->file);
    Dwarf_Die entry;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(dwarf, unit, &unit, NULL, &type, &entry, NULL) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        g_hash_table_insert(units, GSIZE_TO_POINTER(dwarf_dieoffset(&entry)),
                            GUINT_TO_POINTER(whole->inner->len));
        array_append(whole->inner, &(Scope){.entry = entry}, 1);
    }
    add_indexed_ranges(lines, units);
    for (guint i = 0; i < whole->inner->len; i++) {
        Dwarf_Die *unit = &array_index(whole->inner, Scope, i).entry;
        if (g_hash_table_contains(units, GSIZE_TO_POINTER(dwarf_dieoffset(unit))))
            add_ranges(lines, whole, unit, i);
    }
    end_listing(whole);
}

static Scope *find_function(const SourceLines *lines, Scope *unit, guint64 address)
{
    if (!unit->inner) {
        /* With -gsplit-dwarf the functions are in a .dwo file, which libdw checks by its id. */
        Dwarf_Die split = {0};
        dwarf_cu_info(unit->entry.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
        begin_listing(unit);
        list_functions(lines, unit, split.addr ? &split : &unit->entry, 0);
        end_listing(unit);
    }
    return find_inner(unit, address);
}

static Scope *find_inlined_call(const SourceLines *lines, Scope *caller, guint64 address)
{
    if (!caller->inner) {
        begin_listing(caller);
        list_inlined_calls(lines, caller, &caller->entry, 0);
        end_listing(caller);
    }
    return find_inner(caller, address);
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name, Dwarf_Word otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number : otherwise;
}

/* Without "." and "folder/..", so that a header has one name however it was included. */
static char *tidy_path(const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (GStrv part = parts; *part; part++) {
        if (strcmp(*part, "..") == 0 && kept->len && strcmp(kept->pdata[kept->len - 1], "..") != 0)
            g_ptr_array_remove_index(kept, kept->len - 1);
        else if (**part && strcmp(*part, ".") != 0)
            g_ptr_array_add(kept, *part);
    }
    g_ptr_array_add(kept, NULL);
    g_autofree char *joined = g_strjoinv("/", (GStrv)kept->pdata);
    return g_strconcat(path[0] == '/' ? "/" : "", joined, NULL);
}

static const char *path_of(SourceLines *lines, Scope *unit, const char *name)
{
    const char *path = name ? g_hash_table_lookup(lines->known, name) : NULL;
    if (path || !name)
        return path;
    /* libdw has put the folder in front of some names already, even if it is relative. */
    const char *folder = dwarf_entry_text(&unit->entry, DW_AT_comp_dir);
    gboolean is_whole = name[0] == '/' || !folder ||
                        (g_str_has_prefix(name, folder) && name[strlen(folder)] == '/');
    g_autofree char *whole = is_whole ? g_strdup(name) : g_build_filename(folder, name, NULL);
    g_autofree char *tidy = tidy_path(whole);
    path = g_string_chunk_insert_const(lines->strings, tidy);
    g_hash_table_insert(lines->known, (char *)name, (char *)path);
    return path;
}

/* One function is inlined in many places, and naming it takes a demangling or a search. */
static const char *name_of(SourceLines *lines, Scope *unit, Scope *call)
{
    Dwarf_Attribute link;
    Dwarf_Die origin = call->entry;
    dwarf_formref_die(dwarf_attr(&call->entry, DW_AT_abstract_origin, &link), &origin);
    const char *name = g_hash_table_lookup(lines->known, origin.addr);
    if (!name) {
        g_autofree char *fresh = dwarf_function_name(&call->entry, &unit->entry);
        name = g_string_chunk_insert_const(lines->strings, fresh);
        g_hash_table_insert(lines->known, origin.addr, (char *)name);
    }
    return name;
}

static void describe_call(SourceLines *lines, Scope *unit, Scope *call)
{
    call->is_described = TRUE;
    call->name = name_of(lines, unit, call);

    Dwarf_Files *files;
    size_t file = number_of(&call->entry, DW_AT_call_file, G_MAXSIZE);
    if (dwarf_getsrcfiles(&unit->entry, &files, NULL) == 0)
        call->call_file = path_of(lines, unit, dwarf_filesrc(files, file, NULL, NULL));
    call->call_line = (guint32)number_of(&call->entry, DW_AT_call_line, 0);
}

static void fill_chain(SourceLines *lines, guint64 address)
{
    Scope *unit = find_inner(&lines->whole, address);
    Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->entry, address) : NULL;
    int line = 0;
    if (!row || dwarf_lineno(row, &line) != 0)
        return;
    const char *inlined = NULL;
    Scope *scope = find_function(lines, unit, address);
    while (scope && lines->chain->len + 1 < MAX_INLINE_DEPTH &&
           (scope = find_inlined_call(lines, scope, address))) {
        if (!scope->is_described)
            describe_call(lines, unit, scope);
        array_insert(lines->chain, 0, &(SourcePlace){inlined, scope->call_file, scope->call_line},
                     1);
        inlined = scope->name;
    }
    const char *file = path_of(lines, unit, dwarf_linesrc(row, NULL, NULL));
    array_insert(lines->chain, 0, &(SourcePlace){inlined, file, MAX(line, 0)}, 1);
}

SourceLines *source_lines_new(int fd, const char *path)
{
    g_autoptr(SourceLines) lines = g_new0(SourceLines, 1);
    lines->strings = g_string_chunk_new(1 << 14);
    lines->known = g_hash_table_new(NULL, NULL);
    lines->chain = array_new(sizeof(SourcePlace));
    struct stat status;
    lines->build_time = fstat(fd, &status) == 0 ? status.st_mtime : 0;

    mapped_files_begin();
    lines->file = dwarf_file_open(fd, path);
    if (lines->file)
        list_units(lines);
    return mapped_files_end() && lines->file ? g_steal_pointer(&lines) : NULL;
}

void source_lines_free(SourceLines *lines)
{
    if (!lines)
        return;
    clear_scope(&lines->whole);
    dwarf_file_free(lines->file);
    g_string_chunk_free(lines->strings);
    g_hash_table_unref(lines->known);
    array_unref(lines->chain);
    g_free(lines);
}

InlineChain source_lines_find(SourceLines *lines, guint64 address)
{
    array_set_size(lines->chain, 0);
    if (lines->is_damaged || dwarf_file_was_overwritten(lines->file))
        return (InlineChain){0};
    mapped_files_begin();
    fill_chain(lines, address);
    lines->is_damaged = !mapped_files_end() || dwarf_file_was_overwritten(lines->file);
    return (InlineChain){(const SourcePlace *)lines->chain->data,
                         lines->is_damaged ? 0 : lines->chain->len};
}

gint64 source_lines_build_time(const SourceLines *lines)
{
    return lines->build_time;
}
