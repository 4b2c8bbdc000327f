/* Keeps weft's mappings from counting against the program's limits, or the memory it locks. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "probe/core/core.h"

/* A limit as the program asked for it, and as it was set: higher by what weft had mapped. */
typedef struct {
    int resource;
    struct rlimit asked, set;
} Credit;

static Credit credits[] = {{RLIMIT_AS}, {RLIMIT_DATA}};

static Credit *credit_for(pid_t pid, int resource)
{
    Credit *credit = &credits[resource == RLIMIT_DATA];
    bool is_own = !pid || (resource == credit->resource && pid == system_call(SYS_getpid));
    return session && resource == credit->resource && is_own ? credit : NULL;
}

static void hide_credit(const Credit *credit, struct rlimit *limit)
{
    if (limit->rlim_cur == credit->set.rlim_cur)
        limit->rlim_cur = credit->asked.rlim_cur;
    if (limit->rlim_max == credit->set.rlim_max)
        limit->rlim_max = credit->asked.rlim_max;
}

static rlim_t raised(rlim_t limit, rlim_t by, rlim_t ceiling)
{
    return limit > ceiling ? limit : ceiling - limit < by ? ceiling : limit + by;
}

/* What weft has mapped, and what it may still map under the new limit, are added to that limit. */
static struct rlimit with_credit(int resource, struct rlimit asked)
{
    struct rlimit now = {0};
    if (system_call(SYS_prlimit64, 0, resource, NULL, &now) != 0 || asked.rlim_cur > asked.rlim_max)
        return asked;
    uint64_t share = asked.rlim_cur / MEMORY_LIMIT_PARTS;
    share = share > mapped_bytes ? share : mapped_bytes;
    if (asked.rlim_cur != RLIM_INFINITY && share < mapping_allowance)
        mapping_allowance = share;
    rlim_t most = raised(asked.rlim_max, share, now.rlim_max);
    return (struct rlimit){raised(asked.rlim_cur, share, most), most};
}

INTERPOSE(int, prlimit, (pid_t pid, int resource, const struct rlimit *asked, struct rlimit *old))
{
    Credit *credit = credit_for(pid, resource), next = {resource};
    /* A child of vfork is about to exec, and what it noted here would be its parent's. */
    bool is_credited = credit && asked && !writers_are_borrowed() &&
                       read_own_memory(&next.asked, asked, sizeof *asked) == sizeof *asked;
    if (is_credited)
        next.set = with_credit(resource, next.asked);
    int result = NEXT(prlimit)(pid, resource, is_credited ? &next.set : asked, old);
    if (result == 0 && credit && old)
        hide_credit(credit, old);
    if (result == 0 && is_credited)
        *credit = next;
    return result;
}

/* glibc makes the same system call for all of these. */
INTERPOSE(int, prlimit64, (pid_t pid, int resource, const struct rlimit *asked, struct rlimit *old))
{
    return interposed_prlimit(pid, resource, asked, old);
}

#define INTERPOSE_LIMIT(name, asked, old) \
    INTERPOSE(int, name, (int resource, struct rlimit *limit)) \
    { \
        return credit_for(0, resource) \
                   ? interposed_prlimit(0, resource, asked, old) \
                   : ((int (*)(int, void *))NEXT_ADDRESS(name))(resource, limit); \
    }
INTERPOSE_LIMIT(setrlimit, limit, NULL)
INTERPOSE_LIMIT(setrlimit64, limit, NULL)
INTERPOSE_LIMIT(getrlimit, NULL, limit)
INTERPOSE_LIMIT(getrlimit64, NULL, limit)

void limits_drop_credit(void)
{
    for (Credit *credit = credits; credit < credits + 2; credit++) {
        struct rlimit limit = {0};
        if (!credit->set.rlim_max || system_call(SYS_prlimit64, 0, credit->resource, NULL, &limit))
            continue;
        hide_credit(credit, &limit);
        system_call(SYS_prlimit64, 0, credit->resource, &limit, NULL);
    }
}

typedef struct {
    uintptr_t start, end;
    bool is_wefts;
} Mapping;

static uintptr_t take_address(const char **text)
{
    uintptr_t address = 0;
    for (; **text >= '0'; ++*text)
        address = address * 16 + (uintptr_t)(**text >= 'a' ? **text - 'a' + 10 : **text - '0');
    ++*text;
    return address;
}

static Mapping mapping_in(const char *line)
{
    Mapping mapping = {take_address(&line)};
    mapping.end = take_address(&line);
    mapping.is_wefts = text_contains(line, "/memfd:weft-") || text_contains(line, "/libweft-") ||
                       signal_stacks_hold(mapping.start);
    return mapping;
}

/* Unlocks weft's mappings, and locks the others with `flags` unless they are -1. Adds those up. */
static uint64_t lock_programs_mappings(long flags)
{
    extern char __bss_start[] __attribute__((visibility("hidden")));
    extern char _end[] __attribute__((visibility("hidden")));
    long fd = system_call(SYS_openat, AT_FDCWD, "/proc/self/maps", O_CLOEXEC);
    char text[512], line[512] = {0};
    uint64_t total = 0;
    for (long size, length = 0; (size = system_call(SYS_read, fd, text, sizeof text)) > 0;) {
        for (long i = 0; i < size; i++) {
            line[length] = text[i] == '\n' ? '\0' : text[i];
            length += length < (long)sizeof line - 1;
            if (text[i] != '\n')
                continue;
            length = 0;
            Mapping mapping = mapping_in(line);
            size_t bytes = mapping.end - mapping.start;
            if (mapping.is_wefts)
                system_call(SYS_munlock, mapping.start, bytes);
            else if (flags >= 0)
                system_call(SYS_mlock2, mapping.start, bytes, flags);
            bool has_tables = mapping.start < (uintptr_t)_end && mapping.end >= (uintptr_t)_end;
            if (has_tables)
                system_call(SYS_munlock, __bss_start, _end - __bss_start);
            total += mapping.is_wefts ? 0 : bytes - (has_tables ? _end - __bss_start : 0);
        }
    }
    system_call(SYS_close, fd);
    return total;
}

/* The kernel refuses MCL_CURRENT if all mappings together pass the limit, weft's among them. */
int core_mlockall(int flags)
{
    int errno_before = errno;
    int result = NEXT(mlockall)(flags);
    uint64_t needed = session && flags & MCL_CURRENT ? lock_programs_mappings(-1) : 0;
    struct rlimit limit = {0};
    if (result != 0 && errno == ENOMEM && needed &&
        system_call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit) == 0 &&
        needed <= limit.rlim_cur) {
        errno = errno_before;
        lock_programs_mappings(flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
        result = flags & MCL_FUTURE ? NEXT(mlockall)(flags & ~MCL_CURRENT) : 0;
    }
    if (result == 0)
        locks_future_mappings = flags & MCL_FUTURE;
    return result;
}

long limits_by_system_call(long number, long a, long b, long c, long d)
{
    if (number == SYS_mlockall)
        return core_mlockall((int)a);
    if (number == SYS_prlimit64)
        return interposed_prlimit((pid_t)a, (int)b, (void *)c, (void *)d);
    return (number == SYS_setrlimit ? interposed_setrlimit : interposed_getrlimit)((int)a,
                                                                                   (void *)b);
}
