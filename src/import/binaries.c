#include "import/binaries.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include "import/path_remap.h"
#include "model/lacks/lacks.h"
#include "symbols/debug_file.h"

#define DELETED_MARK " (deleted)"
#define VDSO_PATH "[vdso]"

enum {
    RECORDED_ID_DIGITS = 40,
    FILES_NAMED = 3,
};

typedef struct {
    Module *module;
    gboolean has_own_id; /* its mapping's record had one */
} Binary;

struct Binaries {
    Import *import;
    gint64 created, modified; /* of the profile, in nanoseconds since 1970; else G_MAXINT64 */
    GPtrArray *given;         /* the Modules of --symbols */
    GHashTable *by_identity, *last_by_path;
};

static void free_binary(gpointer binary)
{
    module_unref(((Binary *)binary)->module);
    g_free(binary);
}

static gint64 nanoseconds(gint64 seconds, gint64 more)
{
    return CLAMP(seconds, 0, G_MAXINT64 / 2000000000) * 1000000000 + more;
}

Binaries *binaries_new(Import *import, const Source *source, GError **error)
{
    Binaries *binaries = g_new(Binaries, 1);
    *binaries = (Binaries){import,
                           G_MAXINT64,
                           G_MAXINT64,
                           g_ptr_array_new_with_free_func((GDestroyNotify)module_unref),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_binary),
                           g_hash_table_new(g_str_hash, g_str_equal)};
    struct statx status;
    if (source->size && statx(source->fd, "", AT_EMPTY_PATH, STATX_ALL, &status) == 0) {
        binaries->modified = nanoseconds(status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec);
        if (status.stx_mask & STATX_BTIME && !source->unpacker)
            binaries->created = nanoseconds(status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
    }
    for (const char *const *path = import->request->symbols; path && *path; path++) {
        g_autofree char *whole = g_canonicalize_filename(*path, NULL);
        Module *module = module_open(whole, error);
        if (!module) {
            binaries_free(binaries);
            return NULL;
        }
        g_ptr_array_add(binaries->given, module);
    }
    return binaries;
}

void binaries_free(Binaries *binaries)
{
    if (!binaries)
        return;
    g_ptr_array_unref(binaries->given);
    g_hash_table_unref(binaries->last_by_path);
    g_hash_table_unref(binaries->by_identity);
    g_free(binaries);
}

gboolean build_id_matches(const char *recorded, const char *actual)
{
    size_t digits = actual ? MIN(strlen(actual), RECORDED_ID_DIGITS) : 0;
    return digits && strncmp(recorded, actual, digits) == 0 &&
           !recorded[digits + strspn(recorded + digits, "0")];
}

static Module *open_at(const Binaries *binaries, const char *place)
{
    import_depends_on(binaries->import, place);
    return module_open(place, NULL);
}

static Module *find_by_id(const Binaries *binaries, const char *path, const char *id)
{
    if (strlen(id) < 2)
        return NULL;
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < binaries->given->len; i++) {
        const Module *given = binaries->given->pdata[i];
        if (build_id_matches(id, given->build_id))
            g_ptr_array_add(places, g_strdup(given->path));
    }
    if (*path == '/')
        g_ptr_array_add(places, path_remap(binaries->import->request->remaps, path));
    g_ptr_array_add(places, perf_cache_path(id, g_str_equal(path, VDSO_PATH) ? "vdso" : "elf"));
    g_ptr_array_add(places, perf_cache_path(id, NULL));
    g_ptr_array_add(places, g_strdup_printf("/usr/lib/.build-id/%.2s/%s", id, id + 2));
    /* A debug file only adds names to a binary, but the kernel needs nothing else. */
    g_autofree char *debug_file = debug_file_path_by_id(id);
    import_depends_on(binaries->import, debug_file);
    if (g_str_equal(path, KERNEL_MODULE_PATH))
        g_ptr_array_add(places, g_steal_pointer(&debug_file));
    for (guint i = 0; i < places->len; i++) {
        g_autoptr(Module) module = open_at(binaries, places->pdata[i]);
        if (module && build_id_matches(id, module->build_id))
            return g_steal_pointer(&module);
    }
    return NULL;
}

static gint64 modified_at(const Module *module)
{
    return nanoseconds(module->when_opened.st_mtim.tv_sec, module->when_opened.st_mtim.tv_nsec);
}

/* A file that is deleted and written again often gets the same number, with a new generation. */
static gboolean has_other_inode(const Module *module, const RecordedFile *file)
{
    long generation = 0;
    return (file->inode && file->inode != module->when_opened.st_ino) ||
           (file->generation && ioctl(module->fd, FS_IOC_GETVERSION, &generation) == 0 &&
            (guint32)generation != (guint32)file->generation);
}

/* A file that the user points to is taken on their word. */
static Module *find_without_id(const Binaries *binaries, const RecordedFile *file, const char *path)
{
    if (*path != '/')
        return NULL;
    for (guint i = 0; i < binaries->given->len; i++) {
        const Module *given = binaries->given->pdata[i];
        if (g_str_equal(strrchr(given->path, '/'), strrchr(path, '/')))
            return open_at(binaries, given->path);
    }
    g_autofree char *place = path_remap(binaries->import->request->remaps, path);
    g_autoptr(Module) module = open_at(binaries, place);
    if (module && g_str_equal(place, path) &&
        (has_other_inode(module, file) || modified_at(module) > binaries->modified))
        return NULL;
    return g_steal_pointer(&module);
}

/* perf reads the ids when it ends, so a file that was replaced by then has its successor's. */
static gboolean was_replaced_meanwhile(const Binaries *binaries, const RecordedFile *file,
                                       const char *path)
{
    g_autoptr(Module) module = *path == '/' ? module_open(path, NULL) : NULL;
    return module && module->when_opened.st_dev == file->device &&
           modified_at(module) > binaries->created && modified_at(module) < binaries->modified &&
           has_other_inode(module, file);
}

static Module *find_own_vdso(const RecordedFile *file)
{
    g_autoptr(Module) own = module_new_file(VDSO_PATH, elf_open_own_vdso(), -1);
    gboolean is_same =
        file->build_id ? build_id_matches(file->build_id, own->build_id) : file->is_of_this_host;
    return is_same ? g_steal_pointer(&own) : NULL;
}

/* `module` keeps the recorded path, wherever its file is found. */
static void give_file(const Binaries *binaries, Module *module, const RecordedFile *file)
{
    const char *id = file->build_id;
    g_autoptr(Module) found = g_str_equal(module->path, VDSO_PATH) ? find_own_vdso(file) : NULL;
    if (!found)
        found = id ? find_by_id(binaries, module->path, id)
                   : find_without_id(binaries, file, module->path);
    if (!found) {
        found = module_new_file(module->path, NULL, -1);
        found->build_id = g_strdup(id);
    }
    module_swap_file(module, found);
}

static char *without_mark(const char *path)
{
    gboolean has_mark = g_str_has_suffix(path, DELETED_MARK);
    return g_strndup(path, strlen(path) - (has_mark ? strlen(DELETED_MARK) : 0));
}

static gboolean is_anonymous(const char *path)
{
    return !g_str_equal(path, VDSO_PATH) &&
           (*path != '/' || g_str_has_prefix(path, "//anon") ||
            g_str_has_prefix(path, "/dev/zero") || g_str_has_prefix(path, "/anon_hugepage") ||
            g_str_has_prefix(path, "/memfd:"));
}

Module *binaries_get(Binaries *binaries, const RecordedFile *file)
{
    if (is_anonymous(file->path))
        return NULL;
    g_autofree char *identity =
        g_strdup_printf("%s %jx %jx %jx %s", file->build_id ?: "", (uintmax_t)file->device,
                        (uintmax_t)file->inode, (uintmax_t)file->generation, file->path);
    Binary *binary = g_hash_table_lookup(binaries->by_identity, identity);
    if (binary)
        return binary->module;

    g_autofree char *path = without_mark(file->path);
    binary = g_new(Binary, 1);
    *binary = (Binary){module_new_file(path, NULL, -1), file->build_id && !file->id_is_late};
    g_hash_table_insert(binaries->by_identity, g_steal_pointer(&identity), binary);
    g_hash_table_insert(binaries->last_by_path, binary->module->path, binary);
    if (!file->id_is_late || !file->is_of_this_host ||
        !was_replaced_meanwhile(binaries, file, path))
        give_file(binaries, binary->module, file);
    return binary->module;
}

void binaries_learn_build_id(Binaries *binaries, const char *path, const char *id)
{
    const Binary *binary = g_hash_table_lookup(binaries->last_by_path, path);
    if (id && binary && !binary->has_own_id && !binary->module->loaded &&
        !build_id_matches(id, binary->module->build_id))
        give_file(binaries, binary->module, &(RecordedFile){path, id});
}

Module *binaries_find_kernel(Binaries *binaries, const char *build_id)
{
    return find_by_id(binaries, KERNEL_MODULE_PATH, build_id);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void note_missing(const Binaries *binaries, gboolean has_id, const char *reason)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    GHashTableIter all;
    gpointer binary;
    for (g_hash_table_iter_init(&all, binaries->by_identity);
         g_hash_table_iter_next(&all, NULL, &binary);) {
        const Module *module = ((Binary *)binary)->module;
        if (module->loaded && !module->image && has_id == (module->build_id != NULL))
            g_ptr_array_add(paths, module->path);
    }
    if (!paths->len)
        return;
    g_ptr_array_sort(paths, compare_paths);
    g_autofree char *more =
        paths->len > FILES_NAMED ? g_strdup_printf(" and %u more", paths->len - FILES_NAMED) : NULL;
    g_ptr_array_set_size(paths, MIN(paths->len, FILES_NAMED));
    g_autofree char *list = g_strjoinv(", ", (char **)paths->pdata);
    import_note(binaries->import, SEVERITY_WARNING, NAMES_MISSING_PREFIX " for %s%s: %s", list,
                more ?: "", reason);
}

void binaries_note_missing(const Binaries *binaries)
{
    note_missing(
        binaries, TRUE,
        "no file here has the recorded build id; give a copy with 'weft import --symbols', "
        "or unpack the result of 'perf archive' in ~/.debug");
    note_missing(binaries, FALSE,
                 "what is at that path now may not be what ran, and the profile has no build id to "
                 "tell by; vouch for a copy with 'weft import --symbols'");
}
