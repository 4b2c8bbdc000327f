#include "symbols/module.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"

static void free_site(gpointer data)
{
    CodeSite *site = data;
    unwind_rule_deinit(&site->rule);
    g_free(site);
}

/* As in python3, python3.13t and libpython3.11.so.1.0. */
static gboolean names_interpreter(const char *path)
{
    const char *name = strrchr(path, '/') ?: "";
    name += g_str_has_prefix(name, "/lib") ? strlen("/lib") : *name != '\0';
    if (!g_str_has_prefix(name, "python"))
        return FALSE;
    name += strlen("python");
    return !name[strspn(name, "0123456789.dtso")];
}

static Module *module_new(ModuleKind kind, const char *path, Elf *elf)
{
    static _Atomic guint64 last_serial;
    Module *module = g_new0(Module, 1);
    module->references = 1;
    module->kind = kind;
    module->serial = ++last_serial;
    module->path = g_strdup(path);
    module->is_libc = strstr(path, "/libc.so") || strstr(path, "/libc-");
    module->is_probe = strstr(path, "/libweft-") != NULL;
    module->is_interpreter = kind == MODULE_FILE && names_interpreter(path);
    module->code = code_segments_new(elf);
    module->fd = -1;
    module->sites = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_site, NULL);
    g_mutex_init(&module->lock);
    return module;
}

Module *module_new_file(const char *path, Elf *elf, int fd)
{
    Module *module = module_new(MODULE_FILE, path, elf);
    module->elf = elf;
    module->build_id = elf ? elf_build_id(elf) : NULL;
    GElf_Ehdr header;
    module->is_position_independent = gelf_getehdr(elf, &header) && header.e_type == ET_DYN;
    module->fd = fd;
    if (fd >= 0)
        fstat(fd, &module->when_opened);
    return module;
}

Module *module_open(const char *path, GError **error)
{
    struct stat status;
    gboolean is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    int fd = is_special ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && !is_special) {
        set_errno_error(error, "cannot read %s", path);
        return NULL;
    }
    g_autoptr(Module) module = module_new_file(path, fd >= 0 ? elf_open_fd(fd) : NULL, fd);
    if (module->elf)
        return g_steal_pointer(&module);
    (void)fail_with(error, "%s is not an ELF file", path);
    return NULL;
}

#define SWAP(a, b) \
    do { \
        __auto_type first = a; \
        (a) = b; \
        (b) = first; \
    } while (0)

void module_swap_file(Module *module, Module *other)
{
    SWAP(module->elf, other->elf);
    SWAP(module->fd, other->fd);
    SWAP(module->when_opened, other->when_opened);
    SWAP(module->build_id, other->build_id);
    SWAP(module->code, other->code);
    SWAP(module->is_position_independent, other->is_position_independent);
}

Module *module_new_kernel(void)
{
    return module_new(MODULE_KERNEL, KERNEL_MODULE_PATH, NULL);
}

Module *module_new_generated(guint32 pid)
{
    Module *module = module_new(MODULE_GENERATED, "[generated code]", NULL);
    module->pid = pid;
    return module;
}

Module *module_new_unknown(void)
{
    return module_new(MODULE_GENERATED, "[unknown]", NULL);
}

Module *module_new_python(const char *path)
{
    return module_new(MODULE_PYTHON, path, NULL);
}

Module *module_new_unseen(void)
{
    return module_new(MODULE_GENERATED, "[no stack]", NULL);
}

Module *module_ref(Module *module)
{
    g_atomic_int_inc(&module->references);
    return module;
}

void module_unref(Module *module)
{
    if (!module || !g_atomic_int_dec_and_test(&module->references))
        return;
    g_hash_table_unref(module->sites);
    source_lines_free(module->lines);
    array_unref(module->code);
    elf_image_free(module->image);
    elf_end(module->elf);
    if (module->fd >= 0)
        close(module->fd);
    g_mutex_clear(&module->lock);
    g_free(module->build_id);
    g_free(module->path);
    g_free(module->place);
    g_free(module);
}

static gboolean was_overwritten(const Module *module)
{
    return module->fd >= 0 && file_was_overwritten(module->fd, &module->when_opened);
}

static void load(Module *module)
{
    module->loaded = TRUE;
    if (module->elf && !was_overwritten(module))
        module->image = elf_image_new(g_steal_pointer(&module->elf), module->place ?: module->path);
}

CodeSite *module_site(Module *module, guint64 offset)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&module->lock);
    (void)locker;
    CodeSite *site = g_hash_table_lookup(module->sites, &offset);
    if (site)
        return site;
    if (!module->loaded)
        load(module);
    site = g_new0(CodeSite, 1);
    site->offset = offset;
    site->module = module;
    if (module->image)
        elf_image_rule(module->image, elf_image_address_of_offset(module->image, offset),
                       &site->rule);
    g_hash_table_add(module->sites, site);
    return site;
}

CodeSite *module_known_site(Module *module, guint64 offset)
{
    if (!g_mutex_trylock(&module->lock))
        return NULL;
    CodeSite *site = g_hash_table_lookup(module->sites, &offset);
    g_mutex_unlock(&module->lock);
    return site;
}

SiteName code_site_name(const CodeSite *site)
{
    Module *module = site->module;
    SiteName found = {.address = site->offset, .function_start = site->offset};
    g_mutex_lock(&module->lock);
    if (module->image) {
        found.address = elf_image_address_of_offset(module->image, site->offset);
        found.name = elf_image_name(module->image, found.address, &found.function_start);
    }
    g_mutex_unlock(&module->lock);
    return found;
}

SiteName module_name_at(Module *module, guint64 address)
{
    SiteName found = {.address = address, .function_start = address};
    g_mutex_lock(&module->lock);
    if (!module->loaded)
        load(module);
    if (module->image)
        found.name = elf_image_name(module->image, address, &found.function_start);
    g_mutex_unlock(&module->lock);
    return found;
}

SourceLines *module_source_lines(Module *module)
{
    if (!module->lines_tried && module->fd >= 0) {
        module->lines = source_lines_new(module->fd, module->place ?: module->path);
        if (was_overwritten(module))
            g_clear_pointer(&module->lines, source_lines_free);
    }
    module->lines_tried = TRUE;
    return module->lines;
}

void module_forget_source_lines(Module *module)
{
    module->lines_tried &= !module->lines;
    g_clear_pointer(&module->lines, source_lines_free);
}
