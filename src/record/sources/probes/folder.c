#include "record/sources/probes/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

enum {
    /* A child that has changed its user must still get through. */
    LINKS_MODE = 0755,
    LINK_NAME_LENGTH = 16,
};

/* Lists are split at the first two, and the loader expands $ORIGIN, $LIB and $PLATFORM. */
static gboolean fits_a_list(const char *path)
{
    return !strpbrk(path, " :$");
}

/* Whether only we and root can rename what we keep in `folder`, or any folder above it. */
static gboolean is_out_of_others_reach(const char *folder)
{
    /* In a user namespace, root's files have another owner. */
    struct stat top, status;
    if (lstat("/", &top) != 0 || lstat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return FALSE;
    gboolean is_trusted = status.st_uid == geteuid() || status.st_uid == top.st_uid;
    gboolean is_open = status.st_mode & (S_IWGRP | S_IWOTH) && !(status.st_mode & S_ISVTX);
    g_autofree char *parent = g_path_get_dirname(folder);
    return is_trusted && !is_open && (g_str_equal(folder, "/") || is_out_of_others_reach(parent));
}

static gboolean is_ours_alone(const char *folder)
{
    struct stat status;
    return lstat(folder, &status) == 0 && status.st_uid == geteuid() &&
           status.st_mode == (S_IFDIR | LINKS_MODE);
}

/* Its name ends at random, so that nobody can take it first. */
static char *folder_for_links(const char *place)
{
    g_autofree char *prefix = g_strdup_printf("weft-%u-", geteuid());
    g_autoptr(GDir) listing = g_dir_open(place, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(place, name, NULL);
        if (g_str_has_prefix(name, prefix) && fits_a_list(name) && is_ours_alone(path))
            return g_steal_pointer(&path);
    }
    g_autofree char *path = g_strdup_printf("%s/%sXXXXXX", place, prefix);
    if (!g_mkdtemp(path))
        return NULL;
    /* Some file systems have owners and modes of their own choosing. */
    if (chmod(path, LINKS_MODE) == 0 && is_ours_alone(path))
        return g_steal_pointer(&path);
    rmdir(path);
    return NULL;
}

static char *link_in(const char *given_place, const char *target)
{
    g_autofree char *place = given_place ? realpath(given_place, NULL) : NULL;
    if (!place || !fits_a_list(place) || !is_out_of_others_reach(place))
        return NULL;
    g_autofree char *folder = folder_for_links(place);
    if (!folder)
        return NULL;
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, target, -1);
    g_autofree char *link = g_strdup_printf("%s/%.*s", folder, LINK_NAME_LENGTH, name);
    if (symlink(target, link) != 0 && errno != EEXIST)
        return NULL;
    /* What cleans /tmp goes by age. */
    utimensat(AT_FDCWD, link, NULL, AT_SYMLINK_NOFOLLOW);
    g_autofree char *found = g_file_read_link(link, NULL);
    return g_strcmp0(found, target) == 0 ? g_steal_pointer(&link) : NULL;
}

/* GLib's function for this prints warnings for a user with no home, as in many containers. */
static char *cache_folder(void)
{
    const char *named = g_getenv("XDG_CACHE_HOME"), *home = g_getenv("HOME");
    if (!(named && *named) && !(home && *home))
        return NULL;
    char *folder = named && *named ? g_strdup(named) : g_build_filename(home, ".cache", NULL);
    mkdir(folder, 0700);
    return folder;
}

/*
 * Places that are not cleaned, and where no other user may write, come first. Root's children are
 * the ones that change user, after which they could not enter root's own folders.
 */
static char *link_to(const char *target, GError **error)
{
    gboolean is_root = geteuid() == 0;
    g_autofree char *own = is_root ? g_strdup("/run") : cache_folder();
    const char *const places[] = {own, is_root ? NULL : g_getenv("XDG_RUNTIME_DIR"),
                                  g_get_tmp_dir(), "/tmp"};
    char *link = NULL;
    for (size_t i = 0; !link && i < G_N_ELEMENTS(places); i++)
        link = link_in(places[i], target);
    if (!link)
        g_set_error(error, WEFT_ERROR, WEFT_ERROR_FAILED,
                    "LD_PRELOAD cannot name %s, as it has a space, a colon or a dollar sign, and "
                    "there is no safe place for a link to it; set TMPDIR to a folder of your own",
                    target);
    return link;
}

char *probes_folder(GError **error)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    if (!program)
        return NULL;
    g_autofree char *folder = g_canonicalize_filename("../../lib/weft", program);
    g_autofree char *core = g_build_filename(folder, "libweft-core.so", NULL);
    if (access(core, R_OK) != 0) {
        set_errno_error(error, "cannot find the probe %s", core);
        return NULL;
    }
    return fits_a_list(folder) ? g_steal_pointer(&folder) : link_to(folder, error);
}
