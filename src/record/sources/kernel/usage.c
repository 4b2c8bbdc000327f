#include "record/sources/kernel/usage.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/containers/arrays.h"
#include "base/containers/sorting.h"
#include "record/core/procfs.h"
#include "record/sources/kernel/cgroups.h"

#define SHORTEST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE SECOND
/* Most processes of a build are gone by then, and the probes have told their peaks. */
#define FIRST_READING (40 * MILLISECOND)
#define PAUSE_WHILE_RUNNING (100 * MILLISECOND)
/* A reading is repeated this often, for a recording that keeps only its end. */
#define REPEAT_INTERVAL (10 * SECOND)
/* From a kill to the end of its victim, with a nanosecond more for each byte to be freed. */
#define TIME_TO_DIE (2 * SECOND)

enum {
    READINGS_IN_A_LIFE = 16, /* the pause between two is at most this part of the process's age */
    READINGS_IF_IDLE = 6,    /* enough for its peak to count as known, and to see it swapped out */
    KIB = 1024,
    /* The OOM killer takes the largest, so a process far smaller than another was not it. */
    VICTIMS_LEAST_PART = 4,
};

typedef enum {
    MINOR_FAULTS,
    MAJOR_FAULTS,
    READ_BYTES,
    WRITTEN_BYTES,
    STORAGE_READ_BYTES,
    STORAGE_WRITTEN_BYTES,
    COUNT_KINDS,
} CountKind;

static const struct {
    const char *io_key;
    gint64 notable; /* less than this in all is held back, so that it makes no lane */
} kinds[COUNT_KINDS] = {
    [MINOR_FAULTS] = {NULL, 1024},
    [MAJOR_FAULTS] = {NULL, 16},
    [READ_BYTES] = {"rchar:", 64 << 10},
    [WRITTEN_BYTES] = {"wchar:", 64 << 10},
    [STORAGE_READ_BYTES] = {"read_bytes:", 256 << 10},
    [STORAGE_WRITTEN_BYTES] = {"write_bytes:", 256 << 10},
};

typedef struct {
    gint64 total; /* at the last reading, or -1 if it is not known */
    gint64 unwritten;
    gboolean is_notable;
} Count;

typedef struct {
    guint32 pid, system_pid;
    guint32 scan; /* the last that found it alive */
    gint64 program_start, next_reading;
    gint64 read_at;    /* 0 before the first reading, which only has the peak if it comes early */
    gint64 since;      /* nothing that is yet to be counted happened before this */
    gint64 written_at; /* 0 if it has no row */
    gboolean has_run;  /* since the last reading */
    gboolean was_busy; /* its last row counted something */

    gint64 resident, swapped;
    gboolean has_swapped;
    Count counts[COUNT_KINDS];
    gint64 childrens_faults;
    gboolean io_is_of_thread;

    gint64 end; /* 0 while it lives */
    gboolean has_exited;

    Cgroup *cgroup;
    gint64 cgroup_read_at;
} Process;

typedef struct {
    Recording *recording;
    Cgroups *cgroups;
    GHashTable *processes; /* by recorded pid */
    guint32 scan;
    gint64 next_scan;
    gint64 own_birth; /* in the ticks of /proc */
} Usage;

static void *create(Recording *recording, Target *target G_GNUC_UNUSED,
                    GError **error G_GNUC_UNUSED)
{
    return g_memdup2(&(Usage){recording, cgroups_new(recording),
                              g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              .own_birth = procfs_stat(getpid(), STAT_START_TIME, 0)},
                     sizeof(Usage));
}

static void free_usage(void *source)
{
    Usage *usage = source;
    g_hash_table_unref(usage->processes);
    cgroups_free(usage->cgroups);
    g_free(usage);
}

static Process *process_of(Usage *usage, guint32 system_pid, gint64 now)
{
    Tasks *tasks = usage->recording->tasks;
    guint32 pid = tasks_id(tasks, (SystemId){system_pid, system_pid}, now).pid;
    gboolean has_probes;
    gint64 start = tasks_program_start(tasks, pid, &has_probes);
    Process *process = g_hash_table_lookup(usage->processes, GUINT_TO_POINTER(pid));
    if (!process) {
        process = g_memdup2(&(Process){pid, system_pid, .program_start = -1, .since = start},
                            sizeof *process);
        g_hash_table_insert(usage->processes, GUINT_TO_POINTER(pid), process);
    }
    if (process->program_start != start)
        process->next_reading = has_probes ? start + FIRST_READING : now;
    process->program_start = start;
    return process;
}

static void find_cgroup(Usage *usage, Process *process, gint64 now)
{
    Cgroup *cgroup = cgroups_join(usage->cgroups, process->pid, process->system_pid, now);
    if (!cgroup)
        return;
    cgroups_leave(usage->cgroups, process->cgroup, now);
    process->cgroup = cgroup;
    process->cgroup_read_at = now;
}

static void count(Count *count, gint64 total, gboolean is_comparable)
{
    gboolean is_known = is_comparable && count->total >= 0 && total >= count->total;
    count->unwritten = is_known ? MAX(count->unwritten, 0) + (total - count->total) : -1;
    count->total = total;
}

/*
 * The kernel adds a child's I/O to its parent's when that waits for it. A thread's own file is free
 * of that; for a process with several, what was counted around such a wait is not known.
 */
static void read_io(Process *process, const char *stat, gboolean is_comparable)
{
    gint64 childrens_faults = procfs_stat_field(stat, STAT_CHILDRENS_MINOR_FAULTS, 0);
    gboolean of_thread = childrens_faults && procfs_stat_field(stat, STAT_THREADS, 1) == 1;
    g_autofree char *of_its_thread =
        of_thread ? g_strdup_printf("task/%u/io", process->system_pid) : NULL;
    g_autofree char *io = procfs_read(process->system_pid, of_its_thread ?: "io");
    is_comparable &=
        of_thread ? process->io_is_of_thread || !process->childrens_faults
                  : !process->io_is_of_thread && childrens_faults == process->childrens_faults;
    gint64 read_before = process->counts[READ_BYTES].total;
    for (CountKind kind = READ_BYTES; kind < COUNT_KINDS; kind++)
        count(&process->counts[kind], procfs_value(io, kinds[kind].io_key, -1), is_comparable);
    process->childrens_faults = childrens_faults;
    process->io_is_of_thread = of_thread;

    /* It may have waited for a child between our two reads. */
    if (of_thread || process->counts[READ_BYTES].total == read_before ||
        procfs_stat(process->system_pid, STAT_CHILDRENS_MINOR_FAULTS, 0) == childrens_faults)
        return;
    for (CountKind kind = READ_BYTES; kind < COUNT_KINDS; kind++)
        count(&process->counts[kind], -1, FALSE);
}

static void read_counts(const Usage *usage, Process *process, const Stretch *stretch)
{
    g_autofree char *stat = procfs_read(process->system_pid, "stat");
    /* The counts of a process that is older than the recording do not start at 0. */
    gboolean is_comparable =
        stretch && process->since >= stretch->open &&
        (process->read_at || procfs_stat_field(stat, STAT_START_TIME, 0) >= usage->own_birth);
    count(&process->counts[MINOR_FAULTS], procfs_stat_field(stat, STAT_MINOR_FAULTS, -1),
          is_comparable);
    count(&process->counts[MAJOR_FAULTS], procfs_stat_field(stat, STAT_MAJOR_FAULTS, -1),
          is_comparable);
    read_io(process, stat, is_comparable);
}

/* The row's counts are what was not yet written. */
static void write_row(Recording *recording, Process *process, gint64 since, gint64 time)
{
    RowValue counts[COUNT_KINDS] = {0};
    process->was_busy = FALSE;
    for (CountKind kind = 0; kind < COUNT_KINDS; kind++) {
        Count *count = &process->counts[kind];
        count->is_notable |= count->unwritten >= kinds[kind].notable;
        if (!count->is_notable || count->unwritten < 0)
            continue;
        counts[kind] = row_int(count->unwritten);
        process->was_busy |= count->unwritten > 0;
        count->unwritten = 0;
    }
    ROWS_ADD(recording->rows, WEFT_PROCESS_USAGE, row_time(time), row_int(global_pid(process->pid)),
             row_int(process->resident), row_int_if(process->has_swapped, process->swapped),
             row_time(since), counts[MINOR_FAULTS], counts[MAJOR_FAULTS], counts[READ_BYTES],
             counts[WRITTEN_BYTES], counts[STORAGE_READ_BYTES], counts[STORAGE_WRITTEN_BYTES],
             cgroup_row_owner(process->cgroup));
    process->written_at = time;
}

static gboolean has_new_counts(const Process *process)
{
    for (CountKind kind = 0; kind < COUNT_KINDS; kind++) {
        const Count *count = &process->counts[kind];
        if (count->unwritten >= (count->is_notable ? 1 : kinds[kind].notable))
            return TRUE;
    }
    return FALSE;
}

static void read_process(Usage *usage, Process *process, gint64 now)
{
    Recording *recording = usage->recording;
    gint64 age = now - process->program_start;
    process->next_reading =
        now + age / (process->has_run || process->was_busy ? READINGS_IN_A_LIFE : READINGS_IF_IDLE);
    g_autofree char *status = procfs_read(process->system_pid, "status");
    gint64 peak = procfs_value(status, "VmHWM:", -1);
    /* One that is ending has no memory any more. */
    if (peak < 0 && !strstr(status ?: "", "\nVmRSS:"))
        return;
    if (peak >= 0)
        JOURNAL_ADD(recording->journal, PeakRss, process->pid, now, peak, FALSE);
    if (age < FIRST_READING && !process->read_at)
        return;
    if (now - process->cgroup_read_at >= MIN(age / 2, REPEAT_INTERVAL))
        find_cgroup(usage, process, now);

    gint64 resident = procfs_value(status, "VmRSS:", 0) * KIB,
           swapped = procfs_value(status, "VmSwap:", 0) * KIB;
    gboolean has_changed = resident != process->resident || swapped != process->swapped;
    process->resident = resident;
    process->swapped = swapped;
    process->has_swapped |= swapped > 0;
    const Stretch *stretch = window_stretch_during(&recording->window, process->since, now);
    if (stretch && now > stretch->close && !recording->is_ending)
        stretch = NULL;
    gboolean is_stale = stretch && (process->written_at < stretch->open || !process->written_at ||
                                    now - process->written_at > REPEAT_INTERVAL);
    if (process->has_run || has_changed || is_stale || process->was_busy)
        read_counts(usage, process, stretch);
    if (stretch && (has_changed || is_stale || process->was_busy || has_new_counts(process)))
        write_row(recording, process, MAX(process->since, stretch->open), MIN(now, stretch->close));
    process->read_at = process->since = now;
    process->has_run = FALSE;
}

static void watch(Usage *usage, Process *process, gint64 now)
{
    process->scan = usage->scan;
    process->end = 0;
    process->has_run |= tasks_take_has_run(usage->recording->tasks, process->pid);
    /* What it does after a long sleep must not be spread over that sleep. */
    if (process->read_at && !process->has_run && !process->was_busy)
        process->since = MAX(process->since, now - PAUSE_WHILE_RUNNING);
    if (now >= process->next_reading || usage->recording->is_ending ||
        (process->read_at && (process->has_run || process->was_busy) &&
         now >= process->read_at + PAUSE_WHILE_RUNNING))
        read_process(usage, process, now);
}

static gboolean is_among_the_largest(const Usage *usage, const Process *process)
{
    GHashTableIter all;
    gpointer value;
    for (g_hash_table_iter_init(&all, usage->processes);
         g_hash_table_iter_next(&all, NULL, &value);) {
        const Process *other = value;
        if (other->cgroup == process->cgroup &&
            other->resident / VICTIMS_LEAST_PART > process->resident)
            return FALSE;
    }
    return process->resident > 0;
}

static void tell_oom_kill(Recording *recording, const Process *process, gint64 time,
                          gboolean is_inferred)
{
    gint64 limit = cgroup_memory_limit(process->cgroup);
    const Stretch *stretch = window_stretch_during(&recording->window, time - TIME_TO_DIE, time);
    if (stretch)
        ROWS_ADD(recording->rows, WEFT_OOM_KILLS, row_time(MIN(time, stretch->close)),
                 row_int(global_pid(process->pid)),
                 row_int_if(process->resident > 0, process->resident), row_int_if(limit > 0, limit),
                 row_int(is_inferred));
    g_autofree char *size = g_strdup_printf(", whose cgroup may use %.0f MB", (double)limit / 1e6);
    recording_note(recording, SEVERITY_WARNING, "the OOM killer %s process %u%s",
                   is_inferred ? "seems to have ended" : "ended", process->system_pid,
                   limit ? size : "");
}

/* How a child of ours has ended. Its si_pid is 0 while it has not, and -1 for any other process. */
static siginfo_t ending_of_child(const Process *process)
{
    siginfo_t ending = {0};
    if (waitid(P_PID, process->system_pid, &ending, WEXITED | WNOHANG | WNOWAIT) != 0)
        ending.si_pid = -1;
    return ending;
}

static void check_for_oom_kill(Usage *usage, const Process *process, gint64 end, gint64 now)
{
    siginfo_t ending = ending_of_child(process);
    gboolean is_known = ending.si_pid > 0;
    if (is_known
            ? ending.si_code != CLD_KILLED || ending.si_status != SIGKILL
            : !process->resident || process->has_exited || !is_among_the_largest(usage, process))
        return;
    gboolean may_have_moved = is_known && process->cgroup_read_at <= process->program_start;
    OomKill kill = cgroups_claim_oom_kill(usage->cgroups, process->cgroup, may_have_moved,
                                          end - TIME_TO_DIE - process->resident, now);
    if (kill != OOM_KILL_NONE)
        tell_oom_kill(usage->recording, process, end, !is_known || kill != OOM_KILL_IN_CGROUP);
}

static void note_end(const Usage *usage, Process *process, gint64 now)
{
    Tasks *tasks = usage->recording->tasks;
    process->end = process->end
                       ?: MAX(tasks_end_time(tasks, (TaskId){process->pid, process->pid}, now),
                              process->read_at);
    process->has_exited |= tasks_has_exited(tasks, process->pid);
}

static void end_process(Usage *usage, Process *process, gint64 now)
{
    Recording *recording = usage->recording;
    note_end(usage, process, now);
    gint64 end = process->end;
    check_for_oom_kill(usage, process, end, now);
    const Stretch *stretch = window_stretch_during(&recording->window, process->since, end);
    if (process->written_at && stretch && (end <= stretch->close || recording->is_ending)) {
        end = MIN(end, stretch->close);
        process->resident = process->swapped = 0;
        /* Until it is waited for, a child of ours still has its last counts. */
        if (ending_of_child(process).si_pid > 0 && end > process->since) {
            read_counts(usage, process, stretch);
            write_row(recording, process, MAX(process->since, stretch->open), end);
        }
        for (CountKind kind = 0; kind < COUNT_KINDS; kind++)
            process->counts[kind].unwritten = 0;
        write_row(recording, process, end, end);
    }
    cgroups_leave(usage->cgroups, process->cgroup, now);
    g_hash_table_remove(usage->processes, GUINT_TO_POINTER(process->pid));
}

static int compare_sizes(const void *left, const void *right)
{
    return COMPARE((*(Process *const *)right)->resident, (*(Process *const *)left)->resident);
}

/* The largest first, which has the best claim to an OOM kill. */
static void end_missing_processes(Usage *usage, gint64 now)
{
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    GHashTableIter all;
    gpointer process;
    for (g_hash_table_iter_init(&all, usage->processes);
         g_hash_table_iter_next(&all, NULL, &process);) {
        guint32 scans_missed = usage->scan - ((Process *)process)->scan;
        if (!scans_missed || !ending_of_child(process).si_pid)
            continue;
        /* The probes' word of its exit may come a pass later. */
        note_end(usage, process, now);
        if (scans_missed > 1 || usage->recording->is_ending)
            g_ptr_array_add(ended, process);
    }
    g_ptr_array_sort(ended, compare_sizes);
    for (guint i = 0; i < ended->len; i++)
        end_process(usage, ended->pdata[i], now);
}

static void scan_processes(Usage *usage, gint64 now)
{
    Recording *recording = usage->recording;
    gint64 cpu_time = thread_cpu_time();
    usage->scan++;
    g_autoptr(Array) living = tasks_living_pids(recording->tasks);
    foreach(const guint32, system_pid, living)
        watch(usage, process_of(usage, *system_pid, now), now);
    end_missing_processes(usage, now);
    cgroups_read(usage->cgroups, now);
    usage->next_scan = now + thread_pause_after(cpu_time, SHORTEST_PAUSE, LONGEST_PAUSE);
}

static gboolean start(void *source, Target *target, GError **error G_GNUC_UNUSED)
{
    Usage *usage = source;
    gint64 now = clock_now(&usage->recording->clock);
    Process *process = process_of(usage, target->pid, now);
    process->since = now;
    find_cgroup(usage, process, now);
    cgroups_read(usage->cgroups, now);
    return TRUE;
}

static void inspect(void *source, gint64 blocked_since G_GNUC_UNUSED, gint64 now)
{
    Usage *usage = source;
    if (now >= usage->next_scan || usage->recording->is_ending)
        scan_processes(usage, now);
}

/* An idle process has no reading due for a long time. */
static void window_opens(void *source)
{
    GHashTableIter all;
    gpointer process;
    for (g_hash_table_iter_init(&all, ((Usage *)source)->processes);
         g_hash_table_iter_next(&all, NULL, &process);)
        ((Process *)process)->has_run = TRUE;
}

/* A process that has not been read yet is not listed, and one that has been judged is no longer. */
static void process_ended(void *source, pid_t system_pid)
{
    Usage *usage = source;
    gint64 now = clock_now(&usage->recording->clock);
    guint32 pid = tasks_id(usage->recording->tasks, (SystemId){system_pid, system_pid}, now).pid;
    if (g_hash_table_contains(usage->processes, GUINT_TO_POINTER(pid)))
        end_process(usage, process_of(usage, system_pid, now), now);
}

const SourceType usage_source = {
    .create = create,
    .start = start,
    .window_opens = window_opens,
    .inspect = inspect,
    .process_ended = process_ended,
    .free = free_usage,
};
