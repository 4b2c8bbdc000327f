#include "base/scratch.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"

static gboolean is_in_memory(const char *folder)
{
    struct statfs system;
    return statfs(folder, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

const char *scratch_folder(void)
{
    const char *others[] = {"/var/tmp", g_get_user_cache_dir()};
    for (size_t i = 0; is_in_memory(g_get_tmp_dir()) && i < G_N_ELEMENTS(others); i++) {
        if (access(others[i], W_OK | X_OK) == 0 && !is_in_memory(others[i]))
            return others[i];
    }
    return g_get_tmp_dir();
}

int scratch_file_open(GError **error)
{
    const char *folder = scratch_folder();
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        return fd;
    g_autofree char *path = g_build_filename(folder, "weft-XXXXXX", NULL);
    fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        unlink(path);
    else
        set_errno_error(error, "cannot make a temporary file in %s (TMPDIR)", folder);
    return fd;
}
