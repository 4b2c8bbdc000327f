#include "record/outside/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/error.h"
#include "record/core/procfs.h"

enum {
    YAMA_FORBIDS_ALL = 3,
};

#define ADD_CAPABILITY "weft lacks CAP_SYS_PTRACE, which 'docker run --cap-add SYS_PTRACE' gives"

static char *user_name(uid_t user)
{
    const struct passwd *entry = getpwuid(user);
    return entry ? g_strdup(entry->pw_name) : g_strdup_printf("%u", user);
}

char *rights_obstacle(const AccessFacts *facts)
{
    const char *fix = facts->we_are_root ? ADD_CAPABILITY : "run weft with sudo";
    if (facts->yama_scope >= YAMA_FORBIDS_ALL)
        return g_strdup("Yama forbids it, with kernel.yama.ptrace_scope at 3, which only a restart "
                        "can lower; have weft launch the program");
    if (facts->we_may_trace && facts->is_in_other_user_namespace)
        return g_strdup("it is outside weft's user namespace; run weft on the host");
    if (!facts->we_may_trace && facts->is_other_user) {
        g_autofree char *name = user_name(facts->user);
        return g_strdup_printf("it belongs to another user, %s; %s", name,
                               facts->we_are_root ? ADD_CAPABILITY
                                                  : "run weft as that user, or with sudo");
    }
    const char *cause = facts->we_may_trace             ? NULL
                        : facts->is_other_group         ? "it runs with another group"
                        : facts->is_undumpable          ? "it has changed its user, or made itself "
                                                          "undumpable"
                        : facts->has_other_capabilities ? "it has capabilities that weft has not"
                                                        : NULL;
    if (cause)
        return g_strdup_printf("%s; %s", cause, fix);
    if (facts->yama_scope && !facts->we_may_trace)
        return g_strdup_printf("Yama forbids it, with kernel.yama.ptrace_scope at %d; %s; 'sudo "
                               "sysctl kernel.yama.ptrace_scope=0' allows it too",
                               (int)facts->yama_scope, fix);
    return g_strdup("a security module such as AppArmor or SELinux denies it; the kernel's audit "
                    "log names the rule");
}

/* The first of the real, effective and saved ids that is not `own`, or else `own`. */
static guint32 other_id(const char *status, const char *key, guint32 own)
{
    const char *line = status ? strstr(status, key) : NULL;
    char *at = line ? (char *)line + strlen(key) : NULL;
    for (int i = 0; at && i < 3; i++) {
        guint32 id = (guint32)g_ascii_strtoull(at, &at, 10);
        if (id != own)
            return id;
    }
    return own;
}

static guint64 capabilities(const char *status, const char *key)
{
    const char *line = status ? strstr(status, key) : NULL;
    return line ? g_ascii_strtoull(line + strlen(key), NULL, 16) : 0;
}

static gboolean can_open(guint32 pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && close(fd) == 0;
}

static AccessFacts gather_facts(guint32 pid)
{
    g_autofree char *status = procfs_read(pid, "status"), *own = procfs_read(getpid(), "status");
    g_autofree char *users = procfs_read(pid, "uid_map");
    g_autofree char *own_users = procfs_read(getpid(), "uid_map");
    g_autofree char *path = g_strdup_printf("/proc/%u/status", pid), *yama = NULL;
    guint64 ours = capabilities(own, "\nCapEff:");
    struct stat file;
    /* Yama leaves the list of mappings readable. */
    if (can_open(pid, "maps"))
        g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &yama, NULL, NULL);
    AccessFacts facts = {
        .user = other_id(status, "\nUid:", getuid()),
        .is_other_group = other_id(status, "\nGid:", getgid()) != getgid(),
        .we_are_root = geteuid() == 0,
        .we_may_trace = (gboolean)(ours >> CAP_SYS_PTRACE & 1),
        /* The files of such a process are root's. */
        .is_undumpable = stat(path, &file) == 0 && file.st_uid != getuid(),
        .has_other_capabilities = (capabilities(status, "\nCapPrm:") & ~ours) != 0,
        .is_in_other_user_namespace = g_strcmp0(users, own_users) != 0,
        .yama_scope = yama ? g_ascii_strtoll(yama, NULL, 10) : 0,
    };
    facts.is_other_user = facts.user != getuid();
    return facts;
}

gboolean rights_explain(guint32 pid, GError **error)
{
    AccessFacts facts = gather_facts(pid);
    g_autofree char *obstacle = rights_obstacle(&facts);
    return fail_with(error, "%s", obstacle);
}

/* Rights are checked before the address is. */
static gboolean may_copy_from(guint32 tid)
{
    struct iovec local = {&(char){0}, 1}, remote = {NULL, 1};
    return process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0) >= 0 || errno == EFAULT ||
           errno == ESRCH;
}

gboolean rights_may_read(guint32 pid, GError **error)
{
    if (!may_copy_from(getpid()))
        return prctl(PR_GET_SECCOMP) > 0
                   ? fail_with(error,
                               "a seccomp filter denies process_vm_readv, as some containers "
                               "do; 'docker run --cap-add SYS_PTRACE' allows it")
                   : fail_with(error, "this kernel has no process_vm_readv");
    if (!can_open(getpid(), "syscall"))
        return fail_with(error, "this kernel has no /proc/PID/syscall, as under gVisor");
    guint32 tid = procfs_living_thread(pid);
    if (!may_copy_from(tid))
        return rights_explain(tid, error);
    return can_open(tid, "syscall") || errno != EACCES ||
           fail_with(error, "its files in /proc are another user's; run weft with sudo, or give it "
                            "CAP_DAC_READ_SEARCH besides CAP_SYS_PTRACE");
}
