#include "record/sources/probes/session.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.h"
#include "record/core/procfs.h"
#include "record/core/recording.h"
#include "record/sources/probes/spares.h"

enum {
    ACCEPT_RETRY_US = 10000,
    GREETING_PATIENCE_MS = 500,
};

struct Session {
    char *name;
    guint64 key;
    struct sockaddr_un address;
    socklen_t address_size;
    int listener;
    int pages_fd;
    int doorbell_fd;
    SessionConfig *config;
    SessionControl *control;
    guint32 ring_limit;
    gboolean reads_proc;
    Clock *clock;
    GAsyncQueue *arrivals; /* through the socket */
    Spares *spares;
    GPtrArray *waiting; /* arrivals that are for the next pass */
    GThread *acceptor;
    GThread *doorman;
    _Atomic gboolean stopping;
};

/* The limit on file size holds for memory files too. */
static guint32 rings_allowed(void)
{
    struct rlimit limit = {RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    guint32 count = MAX_RINGS;
    while (count && ring_offset(count) > limit.rlim_cur)
        count--;
    return count;
}

static gboolean listen_on_new_name(Session *session)
{
    guint64 random[2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return FALSE;
    session->key = random[1];
    session->address.sun_family = AF_UNIX;
    char *name = session->address.sun_path + 1;
    session->address_size =
        offsetof(struct sockaddr_un, sun_path) + 1 +
        g_snprintf(name, sizeof session->address.sun_path - 1, "%u-%d-%d-weft-%016lx", geteuid(),
                   getpid(), session->pages_fd, random[0]);
    session->name = g_strdup_printf("%s/%lu", name, session->key);
    session->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return session->listener >= 0 &&
           bind(session->listener, (struct sockaddr *)&session->address, session->address_size) ==
               0 &&
           listen(session->listener, SOMAXCONN) == 0;
}

static void hold_life_lock(pthread_mutex_t *lock)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(lock, &attributes);
    pthread_mutex_lock(lock);
}

Session *session_new(GError **error)
{
    g_autoptr(Session) session = g_new0(Session, 1);
    session->listener = session->pages_fd = -1;
    session->arrivals = g_async_queue_new_full((GDestroyNotify)arrival_free);
    session->waiting = g_ptr_array_new_with_free_func((GDestroyNotify)arrival_free);
    session->ring_limit = rings_allowed();
    session->doorbell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!session->ring_limit) {
        (void)fail_with(error,
                        "the limit on file size leaves no room for a ring; raise 'ulimit -f'");
        return NULL;
    }
    session->config =
        shared_file_new("weft-session", SESSION_BYTES, SESSION_PEERS_OFFSET, &session->pages_fd);
    if (!session->config || session->doorbell_fd < 0 || !listen_on_new_name(session)) {
        set_errno_error(error, "cannot set up memory and a socket for the probes");
        return NULL;
    }
    session->control = (SessionControl *)((char *)session->config + SESSION_CONTROL_OFFSET);
    hold_life_lock(&session->control->recorder_life);
    session->config->ring_limit = session->ring_limit;
    session->config->key = session->key;
    return g_steal_pointer(&session);
}

static void wake_doorman(Session *session)
{
    session->control->doorbell = 1;
    syscall(SYS_futex, &session->control->doorbell, FUTEX_WAKE, 1);
}

/* Under gVisor, only a connection ends a wait for one. */
static void wake_acceptor(Session *session)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0) {
        (void)!connect(fd, (struct sockaddr *)&session->address, session->address_size);
        close(fd);
    }
    shutdown(session->listener, SHUT_RDWR);
}

/* The shared pages stay mapped: the kernel's list of robust locks points into them. */
void session_free(Session *session)
{
    if (!session)
        return;
    session->stopping = TRUE;
    if (session->acceptor) {
        session->control->closed = 1;
        wake_acceptor(session);
        wake_doorman(session);
        g_thread_join(session->acceptor);
    }
    if (session->doorman)
        g_thread_join(session->doorman);
    const int fds[] = {session->listener, session->pages_fd, session->doorbell_fd};
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
        if (fds[i] >= 0)
            close(fds[i]);
    }
    g_async_queue_unref(session->arrivals);
    g_ptr_array_unref(session->waiting);
    spares_free(session->spares);
    g_free(session->name);
    g_free(session);
}

const char *session_name(const Session *session)
{
    return session->name;
}

SessionControl *session_control(Session *session)
{
    return session->control;
}

SessionConfig *session_config(Session *session)
{
    return session->config;
}

static void send_files(int socket, int pages_fd, int arena_fd)
{
    const int fds[] = {pages_fd, arena_fd};
    ReplyControl control = {.header = {CMSG_LEN(sizeof fds), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), fds, sizeof fds);
    char version = WIRE_VERSION;
    struct iovec data = {&version, 1};
    struct msghdr reply = {.msg_iov = &data,
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = sizeof control};
    sendmsg(socket, &reply, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/*
 * Returns 0 for a stranger. Another user gets in only with the key, as a part of the program that
 * has changed its user. So does everyone under gVisor, which answers with our own ids.
 */
static pid_t identify(const Session *session, int socket)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return 0;
    gboolean is_known = peer.pid != getpid();
    if (is_known && peer.uid == geteuid())
        return peer.pid;
    Greeting greeting;
    poll(&(struct pollfd){socket, POLLIN}, 1, GREETING_PATIENCE_MS);
    if (recv(socket, &greeting, sizeof greeting, MSG_DONTWAIT) != sizeof greeting ||
        greeting.key != session->key)
        return 0;
    return is_known ? peer.pid : (pid_t)greeting.pid;
}

static void admit(Session *session, int socket)
{
    pid_t pid = session->stopping ? 0 : identify(session, socket);
    if (pid <= 0)
        return;

    int arena_fd = -1;
    Arrival *arrival = arrival_new(session->ring_limit, &arena_fd);
    if (!arrival)
        return;
    arrival->arena->outer_pid = arrival->pid = pid;
    /* Now, while it waits for us: it may be gone a moment later. */
    if (session->reads_proc) {
        arrival->name = procfs_read(pid, "comm");
        arrival->birth = procfs_stat(pid, STAT_START_TIME, 0);
        arrival->maps = procfs_read(pid, "maps");
    }
    arrival->time = clock_now(session->clock);
    g_async_queue_push(session->arrivals, arrival);
    send_files(socket, session->pages_fd, arena_fd);
    close(arena_fd);
}

/* A thread of its own, so that a new process never waits for a drain. */
static gpointer accept_processes(gpointer data)
{
    Session *session = data;
    while (!session->stopping) {
        int socket = accept4(session->listener, NULL, NULL, SOCK_CLOEXEC);
        if (socket >= 0) {
            admit(session, socket);
            close(socket);
        } else if (!session->stopping) {
            g_usleep(ACCEPT_RETRY_US);
        }
    }
    return NULL;
}

/* Probes keep no descriptor, so they ring by futex, which poll cannot wait for. */
static gpointer pass_on_doorbell(gpointer data)
{
    Session *session = data;
    const struct timespec patience = {.tv_sec = 1};
    while (!session->stopping) {
        syscall(SYS_futex, &session->control->doorbell, FUTEX_WAIT, 0, &patience);
        if (atomic_exchange(&session->control->doorbell, 0))
            eventfd_write(session->doorbell_fd, 1);
    }
    return NULL;
}

gboolean session_start(Session *session, Clock *clock, GError **error)
{
    session->clock = clock;
    session->reads_proc = session->config->report_threads;
    if (!session->reads_proc && shared_file_lock(session->pages_fd))
        session->spares = spares_new(session->config, session->control);
    return (session->acceptor = thread_new("accept", accept_processes, session, error)) &&
           (session->doorman = thread_new("doorbell", pass_on_doorbell, session, error));
}

int session_doorbell_fd(const Session *session)
{
    return session->doorbell_fd;
}

void session_answer(Session *session)
{
    eventfd_t rings;
    eventfd_read(session->doorbell_fd, &rings);
}

static gint compare_times(gconstpointer a, gconstpointer b)
{
    gint64 first = (*(Arrival *const *)a)->time, second = (*(Arrival *const *)b)->time;
    return (first > second) - (first < second);
}

/*
 * A process joins again when it runs another program, perhaps in the other way. Only for one that
 * joined before we began to look is it sure that its earlier arrival has been found too.
 */
GPtrArray *session_take_arrivals(Session *session)
{
    GPtrArray *waiting = session->waiting, *taken = g_ptr_array_new();
    gint64 start = clock_now(session->clock);
    for (Arrival *arrival; (arrival = g_async_queue_try_pop(session->arrivals));)
        g_ptr_array_add(waiting, arrival);
    if (session->spares)
        spares_collect(session->spares, session->clock, waiting);
    g_ptr_array_sort(waiting, compare_times);
    while (waiting->len && ((Arrival *)waiting->pdata[0])->time <= start)
        g_ptr_array_add(taken, g_ptr_array_steal_index(waiting, 0));
    if (session->spares)
        spares_restock(session->spares, taken->len);
    return taken;
}
