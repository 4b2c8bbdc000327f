#include "base/scratch.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pwd.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"

static gboolean is_in_memory(const char *folder)
{
    struct statfs system;
    return statfs(folder, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

static gboolean is_writable_disk(const char *folder)
{
    return access(folder, W_OK | X_OK) == 0 && !is_in_memory(folder);
}

/* GLib would print a warning for a user without a name, as in a container. */
const char *user_cache_folder(void)
{
    return g_getenv("XDG_CACHE_HOME") || g_getenv("HOME") || getpwuid(getuid())
               ? g_get_user_cache_dir()
               : "/.cache";
}

const char *scratch_folder(void)
{
    if (!is_in_memory(g_get_tmp_dir()))
        return g_get_tmp_dir();
    if (is_writable_disk("/var/tmp"))
        return "/var/tmp";
    return is_writable_disk(user_cache_folder()) ? user_cache_folder() : g_get_tmp_dir();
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
