#include "record/sources/output/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "record/core/procfs.h"

enum {
    STORED_BYTES = 16 << 20,
    COPIES_IN_A_DRAIN = 256,
};

typedef struct {
    Recording *recording;
    int program_fds[2]; /* the program's standard output and error */
    int copies_fd;      /* -1 once the relay has ended */
    guint64 stored[2];
} Relay;

typedef struct {
    char stream;
    char bytes[32 << 10];
} Copy;

static gboolean write_all(int fd, const char *bytes, ssize_t size)
{
    while (size > 0) {
        ssize_t step = write(fd, bytes, size);
        if (step < 0 && (errno != EAGAIN || poll(&(struct pollfd){fd, POLLOUT}, 1, -1) < 0))
            return FALSE;
        bytes += MAX(step, 0);
        size -= MAX(step, 0);
    }
    return TRUE;
}

/* When the program or its reader closes a stream, the other learns of it as it would have. */
static G_NORETURN void be_relay(int output_pipe, int error_pipe, int copies_fd)
{
    struct pollfd pipes[2] = {{output_pipe, POLLIN}, {error_pipe, POLLIN}};
    close(STDIN_FILENO);
    /* Among them the journal, whose lock must not outlive weft. */
    procfs_close_other_fds((const int[]){output_pipe, error_pipe, copies_fd}, 3);
    while ((pipes[0].fd >= 0 || pipes[1].fd >= 0) && poll(pipes, 2, -1) >= 0) {
        for (int i = 0; i < 2; i++) {
            if (!pipes[i].revents)
                continue;
            Copy copy;
            copy.stream = (char)i;
            ssize_t size = read(pipes[i].fd, copy.bytes, sizeof copy.bytes);
            if (size > 0)
                send(copies_fd, &copy, 1 + size, MSG_NOSIGNAL);
            if (size <= 0 || !write_all(STDOUT_FILENO + i, copy.bytes, size)) {
                close(pipes[i].fd);
                close(STDOUT_FILENO + i);
                pipes[i].fd = -1;
            }
        }
    }
    _exit(0);
}

static void *create(Recording *recording, Target *target, GError **error)
{
    if (!recording->options->capture_output)
        return NULL;
    int output[2], errors[2], copies[2];
    pid_t pid = -1;
    if (pipe2(output, O_CLOEXEC) != 0 || pipe2(errors, O_CLOEXEC) != 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, copies) != 0 || (pid = fork()) < 0) {
        set_errno_error(error, "cannot capture the program's output");
        return NULL;
    }
    int end_to_close = pid == 0;
    close(output[end_to_close]);
    close(errors[end_to_close]);
    close(copies[end_to_close]);
    if (pid == 0)
        be_relay(output[0], errors[0], copies[0]);
    Relay *relay = g_new0(Relay, 1);
    *relay = (Relay){recording, {output[1], errors[1]}, copies[1]};
    target->output_fds = relay->program_fds;
    return relay;
}

static void close_once(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void close_program_fds(Relay *relay)
{
    close_once(&relay->program_fds[0]);
    close_once(&relay->program_fds[1]);
}

/* The program holds them by now. */
static gboolean open_relay(void *source, const Target *target G_GNUC_UNUSED,
                           GError **error G_GNUC_UNUSED)
{
    close_program_fds(source);
    return TRUE;
}

static void free_relay(void *source)
{
    Relay *relay = source;
    close_program_fds(relay);
    close_once(&relay->copies_fd);
    g_free(relay);
}

static void add_fds(void *source, Array *fds)
{
    source_add_fd(fds, ((Relay *)source)->copies_fd);
}

static gboolean expects_more(void *source)
{
    return ((Relay *)source)->copies_fd >= 0;
}

static void drain(void *source, gint64 now G_GNUC_UNUSED)
{
    Relay *relay = source;
    Recording *recording = relay->recording;
    static Copy copy;
    for (int i = 0; i < COPIES_IN_A_DRAIN && relay->copies_fd >= 0; i++) {
        ssize_t received = recv(relay->copies_fd, &copy, sizeof copy, MSG_DONTWAIT);
        if (received == 0)
            close_once(&relay->copies_fd);
        if (received <= 0)
            return;
        guint64 size = received - 1, *stored = &relay->stored[copy.stream != 0];
        guint64 kept = MIN(size, STORED_BYTES - *stored);
        if (kept)
            JOURNAL_ADD_BYTES(recording->journal, Output, copy.bytes, kept, copy.stream);
        journal_loss(recording->journal, LOSS_OUTPUT_BYTES, size - kept);
        *stored += kept;
    }
}

const SourceType relay_source = {
    .create = create,
    .open = open_relay,
    .add_fds = add_fds,
    .drain = drain,
    .expects_more = expects_more,
    .free = free_relay,
};
