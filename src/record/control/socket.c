#include "record/control/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.h"

#define FOLDER_VARIABLE "WEFT_SESSIONS_DIR"
#define SUFFIX ".socket"
#define ANOTHER_FOLDER "; " FOLDER_VARIABLE " can name another folder"

enum {
    MAX_NAME_LENGTH = 64,
};

gboolean control_check_name(const char *name, GError **error)
{
    gboolean is_plain = *name && *name != '-' && strlen(name) <= MAX_NAME_LENGTH;
    for (const char *at = name; *at; at++)
        is_plain &= g_ascii_isgraph(*at) && *at != '/';
    return is_plain ||
           fail_usage(error,
                      "a session's name has up to %d letters, digits and signs, with no space or "
                      "slash, unlike '%s'",
                      MAX_NAME_LENGTH, name);
}

/* Not XDG_RUNTIME_DIR or TMPDIR: a service and its operator's shell seldom agree on those. */
static char *folder_path(void)
{
    const char *given = g_getenv(FOLDER_VARIABLE);
    return given && *given ? g_strdup(given) : g_strdup_printf("/tmp/weft-sessions-%u", geteuid());
}

static gboolean check_folder(int fd, const char *path, GError **error)
{
    struct stat status;
    if ((fd >= 0 ? fstat(fd, &status) : lstat(path, &status)) != 0)
        return fail_errno(error, "cannot use %s for sessions", path);
    if (status.st_uid != geteuid())
        return fail_with(
            error, "%s belongs to another user, so it cannot hold your sessions" ANOTHER_FOLDER,
            path);
    if (fd < 0)
        return fail_with(error,
                         "%s is a link or a file, or cannot be entered, so it cannot hold "
                         "sessions" ANOTHER_FOLDER,
                         path);
    return !(status.st_mode & (S_IRWXG | S_IRWXO)) ||
           fail_with(error,
                     "%s is open to other users, so it cannot hold sessions; run 'chmod 700 %s'",
                     path, path);
}

static int open_folder(const char *path, GError **error)
{
    if (mkdir(path, 0700) != 0 && errno != EEXIST) {
        set_errno_error(error, "cannot make %s for sessions", path);
        return -1;
    }
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (check_folder(fd, path, error))
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

/* Through the descriptor, so that it is the folder that was checked, however long its path. */
static struct sockaddr_un address_of(int folder_fd, const char *name)
{
    struct sockaddr_un address = {AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s" SUFFIX, folder_fd,
               name);
    return address;
}

static int connect_to(int folder_fd, const char *name, int flags)
{
    struct sockaddr_un address = address_of(folder_fd, name);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* Removes the socket of a dead one. The folder is locked, so none is between bind and listen. */
static gboolean is_alive(int folder_fd, const char *name)
{
    int fd = connect_to(folder_fd, name, SOCK_NONBLOCK);
    if (fd >= 0)
        close(fd);
    if (fd >= 0 || (errno != ECONNREFUSED && errno != ENOENT))
        return TRUE;
    unlink(address_of(folder_fd, name).sun_path);
    return FALSE;
}

static gboolean peer_is_this_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static gboolean listen_in(int folder_fd, int fd, const char *name, GError **error)
{
    struct sockaddr_un address = address_of(folder_fd, name);
    flock(folder_fd, LOCK_EX);
    gboolean listens = is_alive(folder_fd, name)
                           ? fail_with(error,
                                       "a session called '%s' is running already; choose another "
                                       "name, or end it with 'weft shutdown --session %s'",
                                       name, name)
                           : (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                              listen(fd, SOMAXCONN) == 0) ||
                                 fail_errno(error, "cannot make the socket of session '%s'", name);
    flock(folder_fd, LOCK_UN);
    return listens;
}

Listener *listener_new(const char *name, GError **error)
{
    g_autofree char *folder = folder_path();
    int folder_fd = open_folder(folder, error);
    if (folder_fd < 0)
        return NULL;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listen_in(folder_fd, fd, name, error))
        return g_memdup2(&(Listener){fd, folder_fd, g_steal_pointer(&folder), g_strdup(name)},
                         sizeof(Listener));
    close(folder_fd);
    if (fd >= 0)
        close(fd);
    return NULL;
}

int listener_accept(const Listener *listener)
{
    int fd;
    while ((fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0 &&
           !peer_is_this_user(fd))
        close(fd);
    return fd;
}

static void close_listener(Listener *listener)
{
    close(listener->fd);
    close(listener->folder_fd);
    g_free(listener->folder);
    g_free(listener->name);
    g_free(listener);
}

void listener_restore(Listener *listener)
{
    /* Tidiers go by these times. */
    if (utimensat(AT_FDCWD, address_of(listener->folder_fd, listener->name).sun_path, NULL, 0) == 0)
        return;
    Listener *again = listener_new(listener->name, NULL);
    if (!again)
        return;
    dup3(again->fd, listener->fd, O_CLOEXEC);
    dup3(again->folder_fd, listener->folder_fd, O_CLOEXEC);
    close_listener(again);
}

void listener_free(Listener *listener)
{
    if (!listener)
        return;
    /* By now the name may be another session's. */
    shutdown(listener->fd, SHUT_RDWR);
    flock(listener->folder_fd, LOCK_EX);
    is_alive(listener->folder_fd, listener->name);
    close_listener(listener);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

GStrv control_list(GError **error)
{
    g_autofree char *path = folder_path();
    int folder_fd = open_folder(path, error);
    if (folder_fd < 0)
        return NULL;
    flock(folder_fd, LOCK_EX);
    g_autoptr(GStrvBuilder) living = g_strv_builder_new();
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *entry; folder && (entry = g_dir_read_name(folder));) {
        struct stat status;
        if (!g_str_has_suffix(entry, SUFFIX) ||
            fstatat(folder_fd, entry, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISSOCK(status.st_mode))
            continue;
        g_autofree char *name = g_strndup(entry, strlen(entry) - strlen(SUFFIX));
        if (control_check_name(name, NULL) && is_alive(folder_fd, name))
            g_strv_builder_add(living, name);
    }
    close(folder_fd);
    GStrv names = g_strv_builder_end(living);
    qsort(names, g_strv_length(names), sizeof *names, compare_names);
    return names;
}

static gboolean exchange(int fd, const char *name, const Request *request, Reply *reply,
                         GError **error)
{
    if (!peer_is_this_user(fd))
        return fail_with(error, "session '%s' belongs to another user", name);
    ssize_t size = send(fd, request, sizeof *request, MSG_NOSIGNAL);
    if (size > 0)
        size = TEMP_FAILURE_RETRY(recv(fd, reply, sizeof *reply, 0));
    if (size < 0 && errno == EAGAIN)
        return fail_with(error, "session '%s' does not answer; its weft may be suspended", name);
    if (size <= 0)
        return fail_with(error, "session '%s' ended before it answered", name);
    if (size != sizeof *reply || reply->version != CONTROL_VERSION)
        return fail_with(error, "session '%s' is run by another version of weft; use that one",
                         name);
    reply->report_path[sizeof reply->report_path - 1] = reply->text[sizeof reply->text - 1] = '\0';
    return TRUE;
}

gboolean control_call(const char *name, Request *request, int patience_ms, Reply *reply,
                      GError **error)
{
    g_autofree char *path = folder_path();
    int folder_fd = open_folder(path, error);
    if (folder_fd < 0)
        return FALSE;
    int fd = connect_to(folder_fd, name, patience_ms ? SOCK_NONBLOCK : 0);
    gboolean is_answered = fd >= 0 || fail_errno(error, "cannot reach session '%s'", name);
    close(folder_fd);
    if (!is_answered)
        return FALSE;
    struct timeval patience = {patience_ms / 1000, patience_ms % 1000 * 1000L};
    fcntl(fd, F_SETFL, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    request->version = CONTROL_VERSION;
    is_answered = exchange(fd, name, request, reply, error);
    close(fd);
    return is_answered;
}
