#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "symbols/elf_image.h"

#define DEBUG_ROOT "/usr/lib/debug"

static gboolean has_checksum(int fd, GElf_Word wanted)
{
    guint8 block[1 << 16];
    uLong checksum = 0;
    for (ssize_t size; (size = read(fd, block, sizeof block)) > 0;)
        checksum = crc32(checksum, block, size);
    return checksum == wanted;
}

static int open_matching(const char *path, const char *build_id, GElf_Word checksum)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    Elf *elf = fd >= 0 ? elf_open_fd(fd) : NULL;
    g_autofree char *found_id = elf ? elf_build_id(elf) : NULL;
    gboolean matches =
        elf && (build_id ? g_strcmp0(build_id, found_id) == 0 : has_checksum(fd, checksum));
    elf_end(elf);
    if (!matches && fd >= 0)
        close(fd);
    return matches ? fd : -1;
}

char *debug_file_path_by_id(const char *id)
{
    return g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2);
}

char *perf_cache_path(const char *id, const char *name)
{
    const char *folder = g_getenv("PERF_BUILDID_DIR");
    return g_strdup_printf("%s%s/.build-id/%.2s/%s%s%s", folder ?: g_getenv("HOME") ?: "",
                           folder ? "" : "/.debug", id, id + 2, name ? "/" : "", name ?: "");
}

int debug_file_open(Elf *elf, const char *path)
{
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *id = elf_build_id(elf);
    if (id)
        g_ptr_array_add(places, debug_file_path_by_id(id));

    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);
    if (link) {
        g_autofree char *folder = g_path_get_dirname(path);
        g_ptr_array_add(places, g_build_filename(folder, ".debug", link, NULL));
        g_ptr_array_add(places, g_build_filename(DEBUG_ROOT, folder, link, NULL));
        g_ptr_array_add(places, g_build_filename(folder, link, NULL));
    }
    if (id)
        g_ptr_array_add(places, perf_cache_path(id, "debug"));
    int fd = -1;
    for (guint i = 0; i < places->len && fd < 0; i++)
        fd = open_matching(places->pdata[i], id, checksum);
    return fd;
}
