#include "record/program/program.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "record/kernel/procfs.h"

enum {
    STATUS_SIGNALLED = 128,
};

static G_NORETURN void be_child(const Launch *launch, int control)
{
    char go;
    if (read(control, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    for (int i = 0; launch->output_fds && i < 2; i++)
        dup2(launch->output_fds[i], STDOUT_FILENO + i);
    sigprocmask(SIG_SETMASK, launch->signal_mask, NULL);
    /* So that a PATH given with --env-var is the one searched. */
    environ = launch->environment;
    execvp(launch->command[0], launch->command);
    int cause = errno;
    G_GNUC_UNUSED ssize_t ignored = write(control, &cause, sizeof cause);
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

gboolean program_prepare(Program *program, const Launch *launch, GError **error)
{
    *program = (Program){launch->command[0], .control = -1, .status = EXIT_FAILURE};
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0 ||
        (program->pid = fork()) < 0)
        return fail_errno(error, "cannot start %s", program->name);
    close(pair[program->pid != 0]);
    if (program->pid == 0)
        be_child(launch, pair[1]);
    program->control = pair[0];

    /* If our parent ignored it, the kernel would reap the program and its status be lost. */
    signal(SIGCHLD, SIG_DFL);
    /* Orphans come to us, so that we know when the last of the program's processes has ended. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return TRUE;
}

gboolean program_release(Program *program, GError **error)
{
    int cause = 0;
    gboolean failed = write(program->control, "", 1) == 1 &&
                      read(program->control, &cause, sizeof cause) == sizeof cause;
    close(program->control);
    program->control = -1;
    if (!failed)
        return TRUE;
    program_reap(program, program->pid);
    errno = cause;
    if (cause == ENOENT && !strchr(program->name, '/'))
        return fail_with(error, "cannot run %s: there is no such program in PATH", program->name);
    return fail_errno(error, "cannot run %s", program->name);
}

void program_deinit(Program *program)
{
    if (program->pid <= 0 || program->control < 0)
        return;
    close(program->control);
    waitpid(program->pid, NULL, 0);
}

pid_t program_ended_child(void)
{
    siginfo_t info = {0};
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 ? info.si_pid : -1;
}

void program_reap(Program *program, pid_t child)
{
    int status = 0;
    if (waitpid(child, &status, 0) != program->pid)
        return;
    program->exited = TRUE;
    program->status =
        WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

void program_signal_all(int number, const pid_t *spared, size_t spared_count)
{
    g_autoptr(GArray) pids = procfs_our_descendants();
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = (pid_t)g_array_index(pids, guint32, i);
        gboolean is_spared = FALSE;
        for (size_t j = 0; j < spared_count; j++)
            is_spared |= spared[j] == pid;
        if (!is_spared)
            kill(pid, number);
    }
}
