#include "record/stacks/python_code.h"

#include "base/source_text.h"
#include "record/stacks/python_scopes.h"

enum {
    FIRST_WITH_QUALIFIED_NAMES = 11,
};

typedef struct {
    Module *module;
    GMutex lock; /* guards the next two */
    gboolean was_read;
    PythonScopes *scopes;
} SourceFile;

struct PythonCode {
    char *name;
    SourceFile *file;
    LineTable lines;
    GHashTable *by_offset; /* only borrows the sites */
    GHashTable *by_line;
};

typedef struct {
    CodeSite site; /* whose offset is the line */
    PythonCode *code;
} PythonSite;

struct PythonCodes {
    GHashTable *files; /* by path */
    GHashTable *codes; /* a set */
};

static void free_file(gpointer data)
{
    SourceFile *file = data;
    module_unref(file->module);
    g_clear_pointer(&file->scopes, python_scopes_free);
    g_mutex_clear(&file->lock);
    g_free(file);
}

static void free_code(gpointer data)
{
    PythonCode *code = data;
    g_hash_table_unref(code->by_offset);
    g_hash_table_unref(code->by_line);
    g_free((void *)code->lines.bytes);
    g_free(code->name);
    g_free(code);
}

static guint hash_code(gconstpointer data)
{
    const PythonCode *code = data;
    guint hash = g_str_hash(code->name) ^ g_direct_hash(code->file) ^ (guint)code->lines.first_line;
    for (size_t i = 0; i < code->lines.size; i++)
        hash = hash * 33 + code->lines.bytes[i];
    return hash;
}

static gboolean codes_are_equal(gconstpointer left, gconstpointer right)
{
    const PythonCode *a = left, *b = right;
    return a->file == b->file && g_str_equal(a->name, b->name) &&
           a->lines.minor == b->lines.minor && a->lines.first_line == b->lines.first_line &&
           a->lines.size == b->lines.size &&
           (!a->lines.size || memcmp(a->lines.bytes, b->lines.bytes, a->lines.size) == 0);
}

PythonCodes *python_codes_new(void)
{
    PythonCodes codes = {g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_file),
                         g_hash_table_new_full(hash_code, codes_are_equal, free_code, NULL)};
    return g_memdup2(&codes, sizeof codes);
}

void python_codes_free(PythonCodes *codes)
{
    g_hash_table_unref(codes->codes);
    g_hash_table_unref(codes->files);
    g_free(codes);
}

static SourceFile *file_at(PythonCodes *codes, const char *path)
{
    SourceFile *file = g_hash_table_lookup(codes->files, path);
    if (!file) {
        file = g_new0(SourceFile, 1);
        file->module = module_new_python(path);
        g_mutex_init(&file->lock);
        g_hash_table_insert(codes->files, file->module->path, file);
    }
    return file;
}

PythonCode *python_codes_add(PythonCodes *codes, const char *name, const char *file,
                             LineTable lines)
{
    PythonCode wanted = {(char *)name, file_at(codes, file), lines};
    PythonCode *code = g_hash_table_lookup(codes->codes, &wanted);
    if (code)
        return code;
    code = g_memdup2(&wanted, sizeof wanted);
    code->name = g_strdup(name);
    code->lines.bytes = g_memdup2(lines.bytes, lines.size);
    code->by_offset = g_hash_table_new(NULL, NULL);
    code->by_line = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_hash_table_add(codes->codes, code);
    return code;
}

CodeSite *python_code_site(PythonCode *code, gint32 offset)
{
    PythonSite *site = g_hash_table_lookup(code->by_offset, GINT_TO_POINTER(offset));
    if (site)
        return &site->site;
    guint32 line = line_table_find(&code->lines, offset);
    site = g_hash_table_lookup(code->by_line, GUINT_TO_POINTER(line));
    if (!site) {
        site = g_new0(PythonSite, 1);
        site->site.offset = line;
        site->site.module = code->file->module;
        site->code = code;
        g_hash_table_insert(code->by_line, GUINT_TO_POINTER(line), site);
    }
    g_hash_table_insert(code->by_offset, GINT_TO_POINTER(offset), site);
    return &site->site;
}

CodeSite *python_codes_label(PythonCodes *codes, const char *text)
{
    return python_code_site(python_codes_add(codes, text, "[python]", (LineTable){0}), -1);
}

static char *qualified_name(const PythonCode *code)
{
    SourceFile *file = code->file;
    if (code->lines.minor >= FIRST_WITH_QUALIFIED_NAMES || file->module->path[0] != '/')
        return g_strdup(code->name);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    (void)locker;
    if (!file->was_read) {
        g_autoptr(SourceText) text = source_text_read(file->module->path, NULL);
        file->scopes = python_scopes_new(text ? text->bytes : "");
        file->was_read = TRUE;
    }
    return python_scopes_qualify(file->scopes, code->name, code->lines.first_line);
}

gboolean python_sites_share_code(const CodeSite *left, const CodeSite *right)
{
    return ((const PythonSite *)left)->code == ((const PythonSite *)right)->code;
}

SiteName python_site_name(const CodeSite *site)
{
    return (SiteName){qualified_name(((const PythonSite *)site)->code), site->offset};
}
