/* Unusual ways to start processes, and to treat descriptors. */
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "filter.h"
#include "support.h"

/* The tests count these, and look at which process made them. */
FRAME static void leave_trace(void)
{
    usleep(2000);
}

static int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void close_all(void)
{
    printf("%d open\n", open_descriptors());
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    CHECK(close_range(3, ~0U, 0) == 0);
    int file = open("own file", O_CREAT | O_RDWR | O_TRUNC, 0600);
    for (int fd = 4; fd < 64; fd++)
        dup2(file, fd);
    pid_t child = fork();
    leave_trace();
    if (child == 0)
        _exit(open_descriptors());
    struct stat status;
    printf("%d, %d in the child\n", file, exit_status_of(child));
    CHECK(fstat(file, &status) == 0 && status.st_size == 0);
}

static void no_descriptors(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
    pid_t child = fork();
    leave_trace();
    if (child == 0)
        _exit(5);
    printf("%d\n", exit_status_of(child));
}

static void sandboxed_fork(void)
{
    filter_call(SYS_socket, SECCOMP_RET_KILL_PROCESS);
    pid_t child = fork();
    leave_trace();
    if (child == 0)
        _exit(5);
    printf("%d\n", exit_status_of(child));
}

static void exec_in_form(int form, char *path, char **environment)
{
    char *argv[] = {path, "leave_trace", NULL};
    environ = environment;
    /* clang-format off */
    switch (form) {
    case 0: execve(path, argv, environment); break;
    case 1: execv(path, argv); break;
    case 2: execvp(path, argv); break;
    case 3: execvpe(path, argv, environment); break;
    case 4: execl(path, path, argv[1], NULL); break;
    case 5: execlp(path, path, argv[1], NULL); break;
    case 6: execle(path, path, argv[1], NULL, environment); break;
    case 7: execveat(AT_FDCWD, path, argv, environment, 0); break;
    default: fexecve(open(path, O_RDONLY), argv, environment ? environment : argv + 2);
    }
    /* clang-format on */
    _exit(1);
}

/* 13 ways, with 3 environments each. */
static void launches(void)
{
    char *path = program_invocation_name, *argv[] = {path, "leave_trace", NULL}, command[4200];
    char *empty[] = {NULL}, *other_preload[] = {"LD_PRELOAD=libm.so.6", NULL};
    char **environments[] = {NULL, empty, other_preload};
    snprintf(command, sizeof command, "'%s' leave_trace", path);
    for (int i = 0; i < 3; i++) {
        pid_t child;
        for (int form = 0; form < 9; form++) {
            if ((child = fork()) == 0)
                exec_in_form(form, path, environments[i]);
            CHECK(exit_status_of(child) == 0);
        }
        CHECK(!posix_spawn(&child, path, NULL, NULL, argv, environments[i]) &&
              !exit_status_of(child));
        CHECK(!posix_spawnp(&child, path, NULL, NULL, argv, environments[i]) &&
              !exit_status_of(child));
        environ = environments[i];
        CHECK(system(command) == 0 && pclose(popen(command, "r")) == 0);
    }
}

static int child_body(void *path)
{
    usleep(1000);
    execl(path, path, "leave_trace", NULL);
    _exit(3);
}

static int status_by_vfork(char *path)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0)
        child_body(path); // NOLINT(clang-analyzer-unix.Vfork)
    return exit_status_of(child);
}

static int status_by_raw_fork(char *path)
{
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        child_body(path);
    return exit_status_of(child);
}

/* 5 ways, each with an exec that works and one that fails. The parent calls only nanosleep. */
static void clones(void)
{
    static _Alignas(16) char stack[256 << 10];
    char *paths[] = {program_invocation_name, "/no/such/program"};
    const int flags[] = {0, CLONE_VM | CLONE_VFORK, CLONE_VM};
    for (int i = 0; i < 2; i++) {
        printf("%d %d", status_by_vfork(paths[i]), status_by_raw_fork(paths[i]));
        for (int j = 0; j < 3; j++) {
            pid_t child = clone(child_body, stack + sizeof stack, flags[j] | SIGCHLD, paths[i]);
            nap(1);
            printf(" %d", exit_status_of(child));
        }
        putchar('\n');
    }
}

static void *fork_often(void *unused)
{
    for (int i = 0; i < 25; i++) {
        pid_t child = fork();
        if (child == 0) {
            leave_trace();
            _exit(0);
        }
        CHECK(exit_status_of(child) == 0);
    }
    return unused;
}

static void forks_in_threads(void)
{
    run_threads(4, fork_often, NULL);
}

static void *exec_self(void *unused)
{
    execl(program_invocation_name, program_invocation_name, "leave_trace", NULL);
    return unused;
}

static void exec_in_thread(void)
{
    pthread_join(spawn(exec_self, NULL), NULL);
}

static void daemonize(void)
{
    CHECK(daemon(1, 0) == 0);
    nap(number(0));
    leave_trace();
}

/* A helper that ends when init has become its parent, as it does at once. */
static void orphan(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0 && fork() == 0) {
        while (getppid() != 1)
            usleep(1000);
    }
    if (child == 0)
        _exit(0);
    char byte;
    CHECK(exit_status_of(child) == 0 && close(ends[1]) == 0 && read(ends[0], &byte, 1) == 0);
}

static void *trace_in_thread(void *unused)
{
    leave_trace();
    nap(60);
    leave_trace();
    return unused;
}

static void threads(void)
{
    run_threads(2, trace_in_thread, NULL);
}

/* Its stacks overfill a ring, so the recorder has seen the thread by the time that it writes. */
FRAME static void *write_and_end(void *fd)
{
    volatile char deep[40 << 10];
    for (int i = 0; i < 100; i++)
        deep[i] = (char)usleep(100);
    CHECK(write(*(int *)fd, "", 1) == 1);
    return NULL;
}

static void woken_by_other_process(void)
{
    int ends[2];
    volatile char *is_reading =
        mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (!child) {
        while (!*is_reading)
            sched_yield();
        run_threads(1, write_and_end, &ends[1]);
        _exit(0);
    }
    *is_reading = 1;
    CHECK(read(ends[0], &(char){0}, 1) == 1 && exit_status_of(child) == 0);
}

MAIN(MODE(woken_by_other_process) MODE(leave_trace) MODE(close_all) MODE(no_descriptors)
         MODE(sandboxed_fork) MODE(launches) MODE(clones) MODE(forks_in_threads)
             MODE(exec_in_thread) MODE(daemonize) MODE(orphan) MODE(threads))
