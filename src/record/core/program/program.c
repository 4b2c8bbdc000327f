#include "record/core/program/program.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/mask.h"

enum {
    STATUS_SIGNALLED = 128,
};

static G_NORETURN void be_child(const Launch *launch, int control)
{
    char with_probes;
    if (read(control, &with_probes, 1) != 1)
        _exit(EXIT_FAILURE);
    for (int i = 0; launch->output_fds && i < 2; i++)
        dup2(launch->output_fds[i], STDOUT_FILENO + i);
    sigprocmask(SIG_SETMASK, launch->signal_mask, NULL);
    /* So that a PATH given with --env-var is the one searched. */
    environ = with_probes ? launch->environment_with_probes : launch->environment;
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
    return TRUE;
}

gboolean program_release(Program *program, gboolean with_probes, GError **error)
{
    int cause = 0;
    gboolean failed = write(program->control, &(char){(char)with_probes}, 1) == 1 &&
                      read(program->control, &cause, sizeof cause) == sizeof cause;
    close(program->control);
    program->control = -1;
    if (!failed)
        return TRUE;
    program_reap(program, program->pid);
    /* A whole command in quotes, or NAME=value before it, is a common slip. */
    g_autofree char *name = mask_text(program->name);
    errno = cause;
    if (cause == ENOENT && !strchr(program->name, '/'))
        return fail_with(error, "cannot run %s: there is no such program in PATH", name);
    return fail_errno(error, "cannot run %s", name);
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
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 ? info.si_pid : 0;
}

void program_reap(Program *program, pid_t child)
{
    int status = 0;
    if (waitpid(child, &status, 0) != program->pid)
        return;
    program->exited = TRUE;
    program->killed_by = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    program->status =
        program->killed_by ? STATUS_SIGNALLED + program->killed_by : WEXITSTATUS(status);
}

static void suspend_with(const Program *program, int terminal, int stop_signal)
{
    pid_t group = getpgid(program->pid);
    gboolean took_terminal = group != getpgrp() && tcgetpgrp(terminal) == group;
    /* Otherwise SIGSTOP came from someone who will continue the program, and not us. */
    if (stop_signal == SIGSTOP && !took_terminal)
        return;
    raise(SIGTSTP);
    if (took_terminal && tcgetpgrp(terminal) == getpgrp())
        tcsetpgrp(terminal, group);
    kill(group == getpgrp() ? program->pid : -group, SIGCONT);
}

void program_follow_stop(const Program *program)
{
    siginfo_t info = {0};
    if (program->exited || waitid(P_PID, program->pid, &info, WSTOPPED | WNOHANG) || !info.si_pid)
        return;
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (terminal < 0)
        return;
    suspend_with(program, terminal, info.si_status);
    close(terminal);
}

GStrv environment_with(GStrv environment, char *const *variables)
{
    for (; variables && *variables; variables++) {
        g_auto(GStrv) parts = g_strsplit(*variables, "=", 2);
        environment = g_environ_setenv(environment, parts[0], parts[1], TRUE);
    }
    return environment;
}
