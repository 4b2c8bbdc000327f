/*
 * Ctrl-C, `timeout` and job schedulers signal the whole group, and a second copy from weft would
 * cut the program's clean-up short. A signal does not say whom else it went to, so a witness
 * process stands in the group: what reached the witness reached the program.
 */
#include "record/core/program/signals.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "record/core/procfs.h"

enum {
    /* A sender may go through the group one by one. */
    WITNESS_PATIENCE_NS = 50000000,
};

/* `pkill -f weft` must not reach the witness while it misses the program. */
static void disown_name(void)
{
    prctl(PR_SET_NAME, "signal-witness");
    for (char *word = program_invocation_name; word < environ[0]; word++)
        *word = '\0';
}

static G_NORETURN void be_witness(int socket)
{
    if (environ[0] && environ[0] - program_invocation_name < (1 << 22))
        disown_name();
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    procfs_close_inherited_fds();
    for (char number; read(socket, &number, 1) == 1;) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, number);
        char seen = sigtimedwait(&asked, NULL, &(struct timespec){0, WITNESS_PATIENCE_NS}) > 0;
        if (write(socket, &seen, 1) != 1)
            break;
    }
    _exit(0);
}

gboolean signals_init(Signals *signals, GError **error)
{
    static const int watched[] = {SIGCHLD, SIGINT,    SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2,
                                  SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGIO,   SIGPWR};
    *signals = (Signals){.fd = -1, .witness_socket = -1};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        sigaddset(&set, watched[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&set, number);
    sigset_t blocked = set;
    /* Blocked, not ignored, so that the program inherits nothing. Writes then just fail. */
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &signals->original_mask);
    signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals->fd >= 0 || fail_errno(error, "cannot start");
}

gboolean signals_add_witness(Signals *signals, GError **error)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return fail_errno(error, "cannot start");
    signals->witness_socket = pair[0];
    /* With no exit signal it is hidden from the waits that count the program's processes. */
    signals->witness = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (signals->witness == 0) {
        close(pair[0]);
        close(signals->fd);
        be_witness(pair[1]);
    }
    close(pair[1]);
    return signals->witness > 0 || fail_errno(error, "cannot start");
}

void signals_deinit(Signals *signals)
{
    if (signals->witness > 0) {
        kill(signals->witness, SIGKILL);
        waitpid(signals->witness, NULL, __WCLONE);
    }
    if (signals->witness_socket >= 0)
        close(signals->witness_socket);
    if (signals->fd >= 0)
        close(signals->fd);
    /* What came too late for the program must not end weft now. */
    sigset_t pending;
    sigpending(&pending);
    while (sigtimedwait(&pending, NULL, &(struct timespec){0}) > 0)
        ;
    sigprocmask(SIG_SETMASK, &signals->original_mask, NULL);
}

int signals_next(Signals *signals, gboolean *reached_program)
{
    struct signalfd_siginfo info;
    if (read(signals->fd, &info, sizeof info) != sizeof info)
        return 0;
    char number = (char)info.ssi_signo, seen = FALSE;
    *reached_program = number != SIGCHLD && signals->witness > 0 &&
                       write(signals->witness_socket, &number, 1) == 1 &&
                       read(signals->witness_socket, &seen, 1) == 1 && seen;
    return number;
}

gboolean signals_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}
