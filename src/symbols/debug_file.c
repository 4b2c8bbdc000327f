#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/containers/array.h"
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

/* `root` is "" for our own. */
static void add_places(GPtrArray *places, const char *root, const char *path, const char *id,
                       const char *link)
{
    g_autofree char *by_id = id ? debug_file_path_by_id(id) : NULL;
    g_autofree char *folder = g_path_get_dirname(path);
    if (id)
        g_ptr_array_add(places, g_strconcat(root, by_id, NULL));
    if (!link)
        return;
    g_ptr_array_add(places, g_build_filename(root, folder, ".debug", link, NULL));
    g_ptr_array_add(places, g_build_filename(root, DEBUG_ROOT, folder, link, NULL));
    g_ptr_array_add(places, g_build_filename(root, folder, link, NULL));
}

int debug_file_open(Elf *elf, const char *path)
{
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *id = elf_build_id(elf);
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);
    int root_length = 0;
    G_GNUC_UNUSED int ignored = sscanf(path, "/proc/%*[0-9]/root%n", &root_length);
    g_autofree char *root = g_strndup(path, root_length);
    add_places(places, "", path + root_length, id, link);
    if (root_length)
        add_places(places, root, path + root_length, id, link);
    if (id)
        g_ptr_array_add(places, perf_cache_path(id, "debug"));
    int fd = -1;
    for (guint i = 0; i < places->len && fd < 0; i++)
        fd = open_matching(places->pdata[i], id, checksum);
    return fd;
}
