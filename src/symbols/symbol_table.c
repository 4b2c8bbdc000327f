#include "symbols/symbol_table.h"

#include <fcntl.h>
#include <libiberty/demangle.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers/sorting.h"
#include "symbols/kernel_name.h"

enum {
    /* A symbol may lie inside another; this many are stepped over to find the outer one. */
    MAX_NESTED_SYMBOLS = 16,
    /* Hand-written assembly and the kernel give no sizes. Such a symbol reaches the next one. */
    UNSIZED_REACH = 1 << 16,
};

typedef struct {
    guint64 start;
    guint32 size; /* 0 if unknown */
    guint32 rank; /* the highest of those at one address gives the name */
    const char *name;
} Symbol;

struct SymbolTable {
    Array *symbols;
    GStringChunk *names;
    gboolean sorted;
};

SymbolTable *symbol_table_new(void)
{
    SymbolTable *table = g_new0(SymbolTable, 1);
    table->symbols = array_new(sizeof(Symbol));
    table->names = g_string_chunk_new(1 << 16);
    return table;
}

void symbol_table_free(SymbolTable *table)
{
    if (!table)
        return;
    array_unref(table->symbols);
    g_string_chunk_free(table->names);
    g_free(table);
}

static void add(SymbolTable *table, guint64 start, guint64 size, guint32 rank, const char *name)
{
    Symbol symbol = {start, MIN(size, G_MAXUINT32), rank, name};
    array_add(table->symbols, symbol);
    table->sorted = FALSE;
}

/* Of read, __read and __GI___libc_read, people know the first. */
static guint32 rank_alias(const GElf_Sym *symbol, const char *name)
{
    return (symbol->st_size != 0) << 24 | (255 - MIN(strspn(name, "_"), 255)) << 16 |
           (GELF_ST_BIND(symbol->st_info) != STB_LOCAL) << 8 | (255 - strnlen(name, 255));
}

static gboolean is_code(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    gboolean is_label = type == STT_NOTYPE && GELF_ST_BIND(symbol->st_info) == STB_GLOBAL;
    return type == STT_FUNC || type == STT_GNU_IFUNC || is_label;
}

static gboolean is_data(const GElf_Sym *symbol)
{
    return GELF_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size;
}

static void add_elf_section(SymbolTable *table, Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
                            gboolean (*is_wanted)(const GElf_Sym *symbol))
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (!is_wanted(&symbol) || symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS)
            continue;
        const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
        if (name && *name)
            add(table, symbol.st_value, symbol.st_size, rank_alias(&symbol, name), name);
    }
}

gboolean symbol_table_add_elf(SymbolTable *table, Elf *elf)
{
    size_t section_names = 0;
    elf_getshdrstrndx(elf, &section_names);
    gboolean full = FALSE;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        const char *name = elf_strptr(elf, section_names, header.sh_name);
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
            add_elf_section(table, elf, section, &header, is_code);
        else if (name && g_str_has_prefix(name, ".plt"))
            add(table, header.sh_addr, header.sh_size, 0, "[plt]");
        full |= header.sh_type == SHT_SYMTAB;
    }
    return full;
}

void symbol_table_add_elf_data(SymbolTable *table, Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            add_elf_section(table, elf, section, &header, is_data);
    }
}

static void add_lines(SymbolTable *table, FILE *file, void (*add_line)(SymbolTable *, char *))
{
    if (!file)
        return;
    /* stdio would read /proc 1 KiB at a time. */
    char buffer[16384], *line = NULL;
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0)
        add_line(table, g_strchomp(line));
    free(line);
    fclose(file);
}

/* "ADDRESS TYPE NAME", then perhaps a tab and a module. Addresses read 0 where they are secret. */
static void add_kallsyms_line(SymbolTable *table, char *line)
{
    const char *type = strchr(line, ' ');
    if (!type || strnlen(type, 4) < 4 || !strchr("tTwW", type[1]))
        return;
    /* Half of the lines may name the padding before a function, where nothing runs. */
    const char *name = type + 3;
    if (g_str_has_prefix(name, "__pfx_") || g_str_has_prefix(name, "__cfi_"))
        return;
    guint64 address = 0;
    for (const char *digit = line; digit < type; digit++)
        address = address << 4 | ((*digit & 0xf) + (*digit > '9' ? 9 : 0));
    if (address)
        add(table, address, 0, name[0] != '_',
            g_string_chunk_insert_len(table->names, name, (gssize)strcspn(name, "\t")));
}

void symbol_table_add_kallsyms(SymbolTable *table, const char *path)
{
    add_lines(table, fopen(path, "re"), add_kallsyms_line);
}

gboolean symbol_table_print_kallsyms(const SymbolTable *table, const char *last, GString *text)
{
    for (guint i = 0; i < table->symbols->len; i++) {
        const Symbol *symbol = &array_index(table->symbols, Symbol, i);
        g_string_append_printf(text, "%jx t %s\n", (uintmax_t)symbol->start, symbol->name);
        if (g_str_equal(symbol->name, last))
            return TRUE;
    }
    return FALSE;
}

static void add_perf_map_line(SymbolTable *table, char *line)
{
    if (g_str_has_prefix(line, "\xef\xbb\xbf"))
        line += 3;
    char *rest;
    guint64 start = g_ascii_strtoull(line, &rest, 16);
    guint64 size = g_ascii_strtoull(rest, &rest, 16);
    if (size && g_ascii_isspace(*rest))
        add(table, start, size, table->symbols->len,
            g_string_chunk_insert(table->names, g_strchug(rest)));
}

void symbol_table_add_perf_map(SymbolTable *table, const char *path)
{
    /* It lies in /tmp, where anyone may have put a link or a pipe. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        add_lines(table, fdopen(fd, "r"), add_perf_map_line);
    else if (fd >= 0)
        close(fd);
}

static int compare_symbols(const void *left, const void *right)
{
    const Symbol *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static const Symbol *find(SymbolTable *table, guint64 address)
{
    if (!table->sorted)
        sort_array(table->symbols, compare_symbols);
    table->sorted = TRUE;

    const Symbol *symbols = (const Symbol *)table->symbols->data;
    size_t after = 0;
    for (size_t end = table->symbols->len; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (symbols[middle].start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    for (size_t back = 1; back <= MIN(after, MAX_NESTED_SYMBOLS); back++) {
        const Symbol *symbol = &symbols[after - back];
        guint64 reach = symbol->size ? symbol->size : back == 1 ? UNSIZED_REACH : 0;
        if (address - symbol->start < reach)
            return symbol;
    }
    return NULL;
}

SymbolExtent symbol_table_find(SymbolTable *table, guint64 address)
{
    const Symbol *symbol = find(table, address);
    return symbol ? (SymbolExtent){symbol->name, symbol->start, symbol->size} : (SymbolExtent){0};
}

/* A compiler's copies and pieces of a function count as that function. */
static char *without_suffix(const char *name)
{
    static const char *const marks[] = {".constprop.", ".isra.", ".part.", ".lto_priv.", ".llvm."};
    size_t length = strlen(name);
    const char *found = strstr(name, "@GLIBC");
    if (found)
        length = strcspn(name, "@");
    else if (g_str_has_suffix(name, ".cold"))
        length -= strlen(".cold");
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if ((found = strstr(name, marks[i])) && g_ascii_isdigit(found[strlen(marks[i])]))
            length = MIN(length, (size_t)(found - name));
    }
    return g_strndup(name, length);
}

char *symbol_readable_name(const char *symbol)
{
    g_autofree char *name = without_suffix(symbol);
    /* The first refuses long names, which templates make on a CPU too. */
    return cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI) ?: kernel_full_name(name);
}

char *symbol_table_name(SymbolTable *table, guint64 address, guint64 function_start)
{
    const Symbol *symbol = find(table, address);
    if (!symbol || (!symbol->size && symbol->start < function_start))
        return NULL;
    return symbol_readable_name(symbol->name);
}
