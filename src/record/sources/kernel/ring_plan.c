#include "record/sources/kernel/ring_plan.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "record/sources/kernel/perf_call.h"
#include "symbols/elf_image.h"
#include "wire/ring.h"

enum {
    ALL_RINGS_BYTES = 64 << 20,
    USUAL_RING = 8 << 20,
    COMFORTABLE_RING = 1 << 20,
    SMALLEST_RING = 32 << 10,
    OTHER_CPU_RING = 128 << 10,
    SMALLEST_OTHER_CPU_RING = 8 << 10,
    FEWEST_SAMPLES_IN_A_RING = 8,
    WAKEUPS_IN_A_RING = 8,
    /* The rings of all ranks take no more than one such part of each. */
    PARTS_OF_MEMORY = 16,
    PARTS_OF_IO_URING_LIMIT = 4,
};

static guint ranks_on_this_host(void)
{
    static const char *const variables[] = {
        "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
        "MV2_COMM_WORLD_LOCAL_SIZE",  "PALS_LOCAL_SIZE",
        "LOCAL_WORLD_SIZE",           "SLURM_STEP_TASKS_PER_NODE"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        /* Slurm writes "128(x3),64", with the largest first. */
        guint64 count = g_ascii_strtoull(g_getenv(variables[i]) ?: "", NULL, 10);
        if (count)
            return MIN(count, G_MAXUINT16);
    }
    return 1;
}

static gboolean has_symbol_text(Elf *elf, const char *section, const char *name)
{
    const Elf_Data *names = elf_getdata(elf_section(elf, section), NULL);
    return names && names->d_buf && memmem(names->d_buf, names->d_size, name, strlen(name));
}

static gboolean uses_liburing(const char *program)
{
    g_autofree char *path = g_find_program_in_path(program);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return FALSE;
    Elf *elf = elf_open_fd(fd);
    gboolean uses = has_symbol_text(elf, ".dynstr", "io_uring_queue_init") ||
                    has_symbol_text(elf, ".strtab", "io_uring_queue_init");
    elf_end(elf);
    close(fd);
    return uses;
}

static guint64 lock_limit_of(pid_t pid)
{
    struct rlimit limit = {RLIM_INFINITY};
    prlimit(pid, RLIMIT_MEMLOCK, NULL, &limit);
    return geteuid() == 0 || limit.rlim_cur == RLIM_INFINITY ? NO_LOCK_LIMIT : limit.rlim_cur;
}

RingLimits ring_limits_here(pid_t pid, const char *program)
{
    guint online = sysconf(_SC_NPROCESSORS_ONLN), page = getpagesize();
    cpu_set_t cpus;
    guint own = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (guint)CPU_COUNT(&cpus) : online;
    guint64 allowed_pages = kernel_setting("perf_event_mlock_kb", 0) * 1024 / page;
    guint64 programs_limit = lock_limit_of(pid);
    gboolean shares = program && programs_limit != NO_LOCK_LIMIT && uses_liburing(program);
    struct rlimit space = {RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &space);
    return (RingLimits){
        .own_cpus = own,
        .other_cpus = MAX(online, own) - own,
        .ranks = ranks_on_this_host(),
        .page_bytes = page,
        .memory_bytes = MIN((guint64)sysconf(_SC_PHYS_PAGES) * page, space.rlim_cur),
        .allowance = allowed_pages * page * online,
        .lock_limit =
            kernel_setting("perf_event_paranoid", 0) < 0 ? NO_LOCK_LIMIT : lock_limit_of(0),
        .io_uring_limit = shares ? programs_limit : NO_LOCK_LIMIT,
    };
}

guint64 ring_budget(const RingLimits *limits)
{
    guint64 budget = limits->memory_bytes / PARTS_OF_MEMORY / limits->ranks;
    /* The allowance goes to whoever comes first, so a rank may find none of it left. */
    if (limits->lock_limit != NO_LOCK_LIMIT)
        budget = MIN(budget, limits->ranks == 1
                                 ? limits->allowance + limits->lock_limit
                                 : MAX(limits->allowance / limits->ranks, limits->lock_limit));
    guint64 spare = limits->io_uring_limit / PARTS_OF_IO_URING_LIMIT;
    return limits->allowance > spare ? MIN(budget, spare / limits->ranks) : budget;
}

static guint64 bytes_of(const RingLimits *limits, guint count, size_t ring)
{
    return count * (ring + limits->page_bytes);
}

guint64 ring_plan_bytes(const RingLimits *limits, const RingPlan *plan)
{
    return bytes_of(limits, limits->own_cpus, plan->own) +
           bytes_of(limits, limits->other_cpus, plan->other);
}

gboolean ring_plan(const RingLimits *limits, guint64 budget, gboolean fills_fast, RingPlan *plan)
{
    *plan = (RingPlan){fills_fast ? 2 * USUAL_RING : USUAL_RING, OTHER_CPU_RING};
    while (plan->own > COMFORTABLE_RING && plan->own * limits->own_cpus > ALL_RINGS_BYTES)
        plan->own /= 2;
    while (ring_plan_bytes(limits, plan) > budget) {
        gboolean own_can_shrink = plan->own > MAX(SMALLEST_RING, limits->page_bytes);
        gboolean others_can_shrink =
            limits->other_cpus && plan->other > MAX(SMALLEST_OTHER_CPU_RING, limits->page_bytes);
        gboolean others_go_first = plan->own <= COMFORTABLE_RING ||
                                   bytes_of(limits, limits->other_cpus, plan->other) > budget / 2;
        if (others_can_shrink && others_go_first)
            plan->other /= 2;
        else if (own_can_shrink)
            plan->own /= 2;
        else
            return FALSE;
    }
    return TRUE;
}

guint32 ring_stack_bytes(size_t ring)
{
    return MIN(MAX_STACK_BYTES, ring / FEWEST_SAMPLES_IN_A_RING);
}

/* A wake-up costs as much as ten samples, but most of a usual ring must be left by then. */
guint32 ring_watermark(size_t ring)
{
    return ring > USUAL_RING ? ring - USUAL_RING : ring / WAKEUPS_IN_A_RING;
}

gboolean ring_is_comfortable(size_t ring)
{
    return ring >= COMFORTABLE_RING;
}
