#include "symbols/module_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include "symbols/elf_in_memory.h"

#define DELETED_MARK " (deleted)"

enum {
    /* Beyond this many, modules that no process uses are closed. */
    KEPT_MODULES = 256,
};

struct ModuleCache {
    GHashTable *by_identity;
    guint next_sweep;
    Module *vdso;
};

ModuleCache *module_cache_new(void)
{
    ModuleCache *cache = g_new0(ModuleCache, 1);
    cache->by_identity =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)module_unref);
    cache->next_sweep = KEPT_MODULES;
    cache->vdso = module_new_file("[vdso]", elf_open_own_vdso(), -1);
    return cache;
}

void module_cache_free(ModuleCache *cache)
{
    if (!cache)
        return;
    g_hash_table_unref(cache->by_identity);
    module_unref(cache->vdso);
    g_free(cache);
}

static Module *open_if_mapped(const char *place, const char *path, const MappedFile *mapped)
{
    struct stat status;
    if (stat(place, &status) != 0 || !S_ISREG(status.st_mode) ||
        (!mapped->build_id && status.st_ino != mapped->inode))
        return NULL;
    int fd = open(place, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    g_autoptr(Module) module = module_new_file(path, elf_open_fd(fd), fd);
    if (!module->elf || (mapped->build_id && g_strcmp0(mapped->build_id, module->build_id) != 0))
        return NULL;
    return g_steal_pointer(&module);
}

/* A file with no name, such as a memfd, may still be open in the process. */
static Module *open_through_descriptor(const char *path, const MappedFile *mapped)
{
    g_autofree char *folder = g_strdup_printf("/proc/%u/fd", mapped->pid);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
    Module *module = NULL;
    for (const char *name; !module && descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *place = g_build_filename(folder, name, NULL);
        g_autofree char *target = g_file_read_link(place, NULL);
        if (target && g_str_has_prefix(target, path))
            module = open_if_mapped(place, path, mapped);
    }
    return module;
}

static char *path_in_root(const char *path, const MappedFile *mapped)
{
    return g_strdup_printf("/proc/%u/root%s", mapped->pid, path);
}

static Module *open_from_memory(const char *path, const MappedFile *mapped)
{
    int fd = elf_copy_from_memory(mapped);
    g_autoptr(Module) module = fd < 0 ? NULL : module_new_file(path, elf_map_own_fd(fd), fd);
    gboolean is_it = module && module->elf &&
                     (!mapped->build_id || g_strcmp0(mapped->build_id, module->build_id) == 0);
    return is_it ? g_steal_pointer(&module) : NULL;
}

static Module *open_module(const char *path, const MappedFile *mapped)
{
    g_autofree char *in_its_root = path_in_root(path, mapped);
    g_autofree char *program = g_strdup_printf("/proc/%u/exe", mapped->pid);
    g_autofree char *by_address = g_strdup_printf("/proc/%u/map_files/%lx-%lx", mapped->pid,
                                                  mapped->start, mapped->start + mapped->size);
    /* An inode's number alone may be that of another file at that path, in another container. */
    gboolean goes_by_inode = !mapped->build_id;
    const char *places[] = {goes_by_inode ? in_its_root : path, goes_by_inode ? path : in_its_root,
                            program, by_address};
    Module *module = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(places) && !module; i++) {
        module = open_if_mapped(places[i], path, mapped);
        if (module && places[i] == in_its_root)
            module->place = g_strdup(in_its_root);
    }
    return module ?: open_through_descriptor(path, mapped) ?: open_from_memory(path, mapped);
}

static gboolean is_unused(gpointer identity G_GNUC_UNUSED, gpointer module,
                          gpointer data G_GNUC_UNUSED)
{
    return g_atomic_int_get(&((Module *)module)->references) == 1;
}

static void keep(ModuleCache *cache, char *identity, Module *module)
{
    if (g_hash_table_size(cache->by_identity) >= cache->next_sweep) {
        g_hash_table_foreach_remove(cache->by_identity, is_unused, NULL);
        cache->next_sweep = g_hash_table_size(cache->by_identity) + KEPT_MODULES;
    }
    g_hash_table_insert(cache->by_identity, identity, module_ref(module));
}

Module *module_cache_get(ModuleCache *cache, const MappedFile *mapped)
{
    /* A 32-bit process has a vDSO other than ours. */
    if (strcmp(mapped->path, "[vdso]") == 0 && mapped->start > G_MAXUINT32)
        return module_ref(cache->vdso);
    if (mapped->path[0] != '/' || g_str_has_prefix(mapped->path, "//anon") ||
        g_str_has_prefix(mapped->path, "/dev/zero") ||
        g_str_has_prefix(mapped->path, "/anon_hugepage"))
        return NULL;

    g_autofree char *path = g_strdup(mapped->path);
    if (g_str_has_suffix(path, DELETED_MARK))
        path[strlen(path) - strlen(DELETED_MARK)] = '\0';
    /* Inode numbers are used again, as when a program is rebuilt and run in a loop. */
    struct stat now = {0};
    g_autofree char *in_its_root = mapped->build_id ? NULL : path_in_root(path, mapped);
    if (!in_its_root || stat(in_its_root, &now) != 0)
        stat(path, &now);
    g_autofree char *identity =
        g_strdup_printf("%s %lx %lx.%lx %s", mapped->build_id ? mapped->build_id : "",
                        mapped->inode, now.st_mtim.tv_sec, now.st_mtim.tv_nsec, path);
    Module *module = g_hash_table_lookup(cache->by_identity, identity);
    if (module)
        return module_ref(module);

    module = open_module(path, mapped);
    if (module)
        keep(cache, g_steal_pointer(&identity), module);
    else if (!g_str_has_prefix(path, "/memfd:"))
        module = module_new_file(path, NULL, -1);
    return module;
}
