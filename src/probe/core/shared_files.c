/* The two ways in which a process gets the session and an arena: see wire/session.h. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "probe/core/core.h"

enum {
    JOIN_TIMEOUT_SECONDS = 2,
    /* The first that is ready is taken, so by this one the spares are running out. */
    SPARE_THAT_RINGS = MAX_SPARE_ARENAS * 3 / 4,
};

#define SESSION_NAME (session_entry + sizeof SESSION_VARIABLE)

/* What the session's variable says. */
typedef struct {
    uint64_t uid, pid, session_fd, key;
    size_t name_length;
} Recorder;

static const char *past(const char *text, char separator)
{
    while (*text && *text++ != separator)
        ;
    return text;
}

static Recorder named_recorder(void)
{
    const char *pid = past(SESSION_NAME, '-'), *key = past(SESSION_NAME, '/');
    return (Recorder){text_number(SESSION_NAME), text_number(pid), text_number(past(pid, '-')),
                      text_number(key), key - 1 - SESSION_NAME};
}

static void *map_part(long fd, size_t offset, size_t size, int protection)
{
    if (!memory_reserve(size))
        return NULL;
    return memory_adopt(system_call(SYS_mmap, 0, size, protection, MAP_SHARED, fd, offset), size);
}

static bool map_session(const Recorder *recorder, long fd)
{
    if (session)
        return true;
    SessionConfig *config = map_part(fd, SESSION_CONFIG_OFFSET, WIRE_PAGE, PROT_READ);
    if (config && config->key == recorder->key) {
        /* The rings come first. */
        bool with_peers =
            config->follows_peers && mapping_allowance >= LEAST_MAPPED_BYTES + 2 * PEER_TABLE_BYTES;
        size_t size = (with_peers ? SESSION_BYTES : SESSION_PEERS_OFFSET) - SESSION_CONTROL_OFFSET;
        SessionControl *control =
            map_part(fd, SESSION_CONTROL_OFFSET, size, PROT_READ | PROT_WRITE);
        if (control) {
            weft_config = config;
            weft_off_since = &weft_config->off_since;
            weft_waiters = control->waiters;
            weft_capture_edges = &control->edge_count;
            weft_peers = with_peers ? (PeerTables *)((char *)control + WIRE_PAGE) : NULL;
            session = control;
            return true;
        }
    }
    weft_unmap_memory(config, WIRE_PAGE);
    return false;
}

/* Through /proc */

static bool is_recorders_memory(const Recorder *recorder, long fd, const char *path)
{
    struct stat file;
    return system_call(SYS_newfstatat, fd, path, &file, AT_EMPTY_PATH) == 0 &&
           file.st_mode == (S_IFREG | S_IRUSR | S_IWUSR) && !file.st_nlink &&
           file.st_uid == recorder->uid;
}

/* Its number may have passed to another process, whose files must not even be opened. */
static long open_recorders_file(const Recorder *recorder, uint64_t its_fd)
{
    char path[64];
    char *end = text_append_number(text_append(path, "/proc/"), recorder->pid);
    text_append_number(text_append(end, "/fd/"), its_fd);
    if (!is_recorders_memory(recorder, AT_FDCWD, path))
        return -1;
    long fd = system_call(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct flock lock = recorders_lock();
    if (fd < 0 ||
        (is_recorders_memory(recorder, fd, "") && system_call(SYS_fcntl, fd, F_GETLK, &lock) == 0 &&
         lock.l_type == F_WRLCK && (uint64_t)lock.l_pid == recorder->pid))
        return fd;
    system_call(SYS_close, fd);
    return -1;
}

/* Its index, or -1. */
static int reserve_spare(void)
{
    uint64_t ready = session->ready_spares;
    while (ready &&
           !atomic_compare_exchange_weak(&session->ready_spares, &ready, ready & (ready - 1)))
        ;
    return ready ? __builtin_ctzll(ready) : -1;
}

static ArenaHeader *take_spare(const Recorder *recorder, uint32_t pid)
{
    long fd = session ? -1 : open_recorders_file(recorder, recorder->session_fd);
    if (fd >= 0) {
        map_session(recorder, fd);
        system_call(SYS_close, fd);
    }
    int index = session && recorder_is_there() ? reserve_spare() : -1;
    if (index < 0)
        return NULL;
    fd = open_recorders_file(recorder, weft_config->spare_fds[index]);
    ArenaHeader *spare = fd >= 0 ? rings_map_arena((int)fd) : NULL;
    if (fd >= 0)
        system_call(SYS_close, fd);
    if (!spare) {
        session->ready_spares |= 1ULL << index;
        return NULL;
    }
    /* A program may have written over the bits. */
    if (!atomic_compare_exchange_strong(&spare->outer_pid, &(uint32_t){0}, pid))
        return NULL;
    spare->taken_at = probe_ticks();
    if (index == SPARE_THAT_RINGS)
        ring_doorbell();
    return spare;
}

/* Through the socket */

/* Once the recorder is gone anyone may take its name, and stacks must not go to a stranger. */
static bool peer_is_recorder(const Recorder *recorder, long socket)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    return system_call(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == recorder->uid || peer.uid == (uid_t)system_call(SYS_geteuid));
}

static ArenaHeader *receive_files(const Recorder *recorder, long socket)
{
    char version = 0;
    ReplyControl control = {0};
    struct iovec data = {&version, 1};
    struct msghdr reply = {.msg_iov = &data,
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = sizeof control};
    if (system_call(SYS_recvmsg, socket, &reply, MSG_CMSG_CLOEXEC) != 1 || !reply.msg_controllen)
        return NULL;
    const int *fds = (const int *)CMSG_DATA(&control.header);
    size_t count = (control.header.cmsg_len - sizeof control.header) / sizeof(int);
    ArenaHeader *own = version == WIRE_VERSION && count == 2 && map_session(recorder, fds[0])
                           ? rings_map_arena(fds[1])
                           : NULL;
    for (size_t i = 0; i < count; i++)
        system_call(SYS_close, fds[i]);
    return own;
}

static ArenaHeader *ask_recorder(const Recorder *recorder, uint32_t pid)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    long socket = recorder->name_length < sizeof address.sun_path
                      ? system_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC)
                      : -1;
    if (socket < 0)
        return NULL;
    arch_copy(address.sun_path + 1, SESSION_NAME, recorder->name_length);
    struct timeval timeout = {.tv_sec = JOIN_TIMEOUT_SECONDS};
    system_call(SYS_setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    system_call(SYS_setsockopt, socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    size_t address_size = offsetof(struct sockaddr_un, sun_path) + 1 + recorder->name_length;
    ArenaHeader *own = NULL;
    if (system_call(SYS_connect, socket, &address, address_size) == 0 &&
        peer_is_recorder(recorder, socket)) {
        /* The recorder may have answered and hung up already. */
        Greeting greeting = {pid, recorder->key};
        system_call(SYS_sendto, socket, &greeting, sizeof greeting, MSG_NOSIGNAL);
        own = receive_files(recorder, socket);
    }
    system_call(SYS_close, socket);
    return own;
}

bool map_shared_files(uint32_t pid)
{
    Recorder recorder = named_recorder();
    /* Under the program's own filters, the fewer kinds of system call the better. */
    ArenaHeader *own = filters_count_if_harmless() == 0 ? take_spare(&recorder, pid) : NULL;
    own = own ?: ask_recorder(&recorder, pid);
    arena = own ?: arena;
    return own != NULL;
}
