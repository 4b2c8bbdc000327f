/* launcher WAY PROGRAM [ROOT]: runs PROGRAM in one of libc's ways, or by a system call of its own.
 */
#include <spawn.h>
#include <sys/syscall.h>

#include "support.h"

#ifdef __x86_64__
#include "../../src/arch/x86_64/instructions.h"
#else
#include "arch/arch.h"
#endif

static int spawned(__typeof__(posix_spawn) *start, char **argv)
{
    pid_t child = 0;
    CHECK(start(&child, argv[0], NULL, NULL, argv, environ) == 0);
    return exit_status_of(child);
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    char *path = argv[2], *words[] = {path, NULL};
    if (argc > 3)
        CHECK(chroot(argv[3]) == 0 && chdir("/") == 0);
#define WAY(name, call) \
    if (strcmp(argv[1], #name) == 0) \
    return (int)(call)
    WAY(execve, execve(path, words, environ));
    WAY(execvp, execvp(path, words));
    WAY(execl, execl(path, path, NULL));
    WAY(execveat, execveat(AT_FDCWD, path, words, environ, 0));
    WAY(fexecve, fexecve(open(path, O_RDONLY), words, environ));
    WAY(syscall, syscall(SYS_execve, path, words, environ));
    WAY(posix_spawn, spawned(posix_spawn, words));
    WAY(posix_spawnp, spawned(posix_spawnp, words));
    WAY(system, system(path) >> 8);
    WAY(popen, pclose(popen(path, "w")) >> 8);
    WAY(raw, arch_syscall(SYS_execve, (long)path, (long)words, (long)environ, 0, 0, 0));
    CHECK(!"a known way");
}
