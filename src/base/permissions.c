#include "base/permissions.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"

enum {
    MAX_ACL_BYTES = 1024,
    OWNER_BITS = S_IRUSR | S_IWUSR,
    ALL_READ = S_IRGRP | S_IROTH,
};

typedef struct {
    gboolean is_set;
    mode_t mode;
    gid_t group;
    size_t acl_size;
    char acl[MAX_ACL_BYTES];
} Limit;

static GMutex lock;
static Limit inputs_limit;

static void narrow(Limit *limit, const Limit *other)
{
    if (!limit->is_set)
        *limit = *other;
    gboolean names_same_people = limit->group == other->group &&
                                 limit->acl_size == other->acl_size &&
                                 memcmp(limit->acl, other->acl, other->acl_size) == 0;
    limit->mode &= names_same_people ? other->mode : OWNER_BITS;
}

static void narrow_to_file(Limit *limit, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    Limit file = {TRUE, status.st_mode | OWNER_BITS, status.st_gid};
    ssize_t size = getxattr(path, ACL_ATTRIBUTE, file.acl, sizeof file.acl);
    if (size < 0 && errno == ERANGE)
        file.mode = OWNER_BITS;
    file.acl_size = MAX(size, 0);
    if (file.acl_size || (file.mode & ALL_READ) != ALL_READ)
        narrow(limit, &file);
}

void permissions_note_input(const char *path)
{
    Limit file = {0};
    narrow_to_file(&file, path);
    g_mutex_lock(&lock);
    if (file.is_set)
        narrow(&inputs_limit, &file);
    g_mutex_unlock(&lock);
}

void permissions_keep_to_owner(void)
{
    g_mutex_lock(&lock);
    narrow(&inputs_limit, &(Limit){TRUE, OWNER_BITS});
    g_mutex_unlock(&lock);
}

/* The folder may have given the file an access list of its own. */
static gboolean name_same_people(int fd, const Limit *limit)
{
    if (fchown(fd, -1, limit->group) != 0)
        return FALSE;
    if (limit->acl_size)
        return fsetxattr(fd, ACL_ATTRIBUTE, limit->acl, limit->acl_size, 0) == 0;
    return fremovexattr(fd, ACL_ATTRIBUTE) == 0 || errno == ENODATA || errno == ENOTSUP;
}

void permissions_apply(int fd, mode_t usual, const char *replaced_path)
{
    g_mutex_lock(&lock);
    Limit limit = inputs_limit;
    g_mutex_unlock(&lock);
    narrow_to_file(&limit, replaced_path);
    mode_t mode = limit.is_set ? usual & limit.mode : usual;
    if (limit.is_set && !(mode & ALL_READ && name_same_people(fd, &limit)))
        mode &= OWNER_BITS;
    /* It fails where the file system has no modes, and nothing can be done about that. */
    fchmod(fd, mode);
}
