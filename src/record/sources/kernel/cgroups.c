#include "record/sources/kernel/cgroups.h"

#include <unistd.h>

#include "base/containers/arrays.h"
#include "base/containers/sorting.h"
#include "record/core/procfs.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define MEMORY_INTERVAL (100 * MILLISECOND)
#define SLOW_INTERVAL SECOND
/* A row is repeated this often, for a recording that keeps only its end. */
#define REPEAT_INTERVAL (10 * SECOND)

typedef struct {
    const char *memory_limits[2], *memory_used, *oom_kills;
    const char *quota, *period, *throttled_time;
    gint64 throttled_unit;
} Files;

static const Files version_1 = {{"memory.limit_in_bytes"},
                                "memory.usage_in_bytes",
                                "memory.oom_control",
                                "cpu.cfs_quota_us",
                                "cpu.cfs_period_us",
                                "throttled_time ",
                                1};
static const Files version_2 = {{"memory.max", "memory.high"},
                                "memory.current",
                                "memory.events",
                                "cpu.max",
                                NULL,
                                "throttled_usec ",
                                1000};

typedef struct {
    gint64 periods, throttled_periods, throttled_time;
} Throttling;

/* A cgroup or one of its ancestors, whose limits bind it too. */
typedef struct {
    char *path;
    const Files *files;
    double quota; /* in CPUs, or 0 */
    Throttling throttling;
} Folder;

typedef struct {
    gint64 count; /* -1 if it cannot be read */
    gint64 unclaimed, seen_at;
} KillCounter;

struct Cgroup {
    char *membership; /* the text of /proc/PID/cgroup */
    guint members;
    gint64 owner;
    Array *folders; /* innermost first */
    const Folder *memory_folder, *kills_folder;
    gboolean has_quota;
    gint64 memory_limit, limit_hits;
    KillCounter kills;
    gint64 next_limits, next_memory;
    gint64 memory_written_at, used_written, limit_written;
    gint64 periods_since;
    gboolean was_throttled;
};

struct Cgroups {
    Recording *recording;
    GHashTable *by_membership;
    KillCounter machine_kills;
    gint64 next_machine_kills;
};

static char *read_file(const Folder *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

/* 0 for "max", and for a file that is not there. */
static gint64 read_number(const Folder *folder, const char *name)
{
    g_autofree char *text = name ? read_file(folder, name) : NULL;
    return MAX(procfs_value(text, "", 0), 0);
}

static void count_kills(KillCounter *counter, const char *text, gint64 now)
{
    gint64 count = procfs_value(text, "oom_kill ", -1);
    if (counter->count >= 0 && count > counter->count) {
        counter->unclaimed = count - counter->count +
                             (now - counter->seen_at < REPEAT_INTERVAL ? counter->unclaimed : 0);
        counter->seen_at = now;
    }
    counter->count = count;
}

static void count_machine_kills(Cgroups *cgroups, gint64 now)
{
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/vmstat", &text, NULL, NULL);
    count_kills(&cgroups->machine_kills, text, now);
    cgroups->next_machine_kills = now + SLOW_INTERVAL;
}

static void count_cgroup_kills(Cgroup *cgroup, gint64 now)
{
    const Folder *folder = cgroup->kills_folder;
    g_autofree char *text = folder ? read_file(folder, folder->files->oom_kills) : NULL;
    count_kills(&cgroup->kills, text, now);
}

static gint64 read_limit_hits(const Folder *folder)
{
    if (folder->files == &version_1)
        return read_number(folder, "memory.failcnt");
    g_autofree char *events = read_file(folder, "memory.events");
    return procfs_value(events, "max ", 0) + procfs_value(events, "high ", 0);
}

static double read_quota(const Folder *folder)
{
    g_autofree char *text = read_file(folder, folder->files->quota);
    char *rest = NULL;
    gint64 quota = g_ascii_strtoll(text ?: "", &rest, 10);
    gint64 period = quota <= 0              ? 0
                    : folder->files->period ? read_number(folder, folder->files->period)
                                            : g_ascii_strtoll(rest, NULL, 10);
    return period > 0 ? (double)quota / (double)period : 0;
}

static Throttling read_throttling(const Folder *folder)
{
    g_autofree char *text = read_file(folder, "cpu.stat");
    gint64 time = procfs_value(text, folder->files->throttled_time, 0);
    return (Throttling){MAX(procfs_value(text, "nr_periods ", 0), 0),
                        MAX(procfs_value(text, "nr_throttled ", 0), 0),
                        CLAMP(time, 0, G_MAXINT64 / folder->files->throttled_unit) *
                            folder->files->throttled_unit};
}

/* Limits may change while the program runs. One above the machine's memory is none. */
static void read_limits(Cgroup *cgroup, gint64 now)
{
    gint64 lowest = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    const Folder *binding = NULL;
    if (!cgroup->has_quota)
        cgroup->periods_since = now;
    cgroup->has_quota = FALSE;
    foreach(Folder, folder, cgroup->folders)
    {
        for (size_t i = 0; i < G_N_ELEMENTS(folder->files->memory_limits); i++) {
            gint64 limit = read_number(folder, folder->files->memory_limits[i]);
            if (limit && limit < lowest) {
                lowest = limit;
                binding = folder;
            }
        }
        double quota = read_quota(folder);
        if (quota > 0 && folder->quota <= 0)
            folder->throttling = read_throttling(folder);
        folder->quota = quota;
        cgroup->has_quota |= quota > 0;
    }
    if (binding && binding != cgroup->memory_folder)
        cgroup->limit_hits = read_limit_hits(binding);
    cgroup->memory_folder = binding;
    cgroup->memory_limit = binding ? lowest : 0;
    cgroup->next_limits = now + SLOW_INTERVAL;
}

static void clear_folder(void *folder)
{
    g_free(((Folder *)folder)->path);
}

/* In a container the mount may begin at its own cgroup, so that only the outermost exists. */
static void add_folders(Cgroup *cgroup, const char *mount, const char *inner, const Files *files)
{
    if (strstr(inner, "/.."))
        return;
    g_autofree char *path = g_strconcat(mount, g_str_equal(inner, "/") ? "" : inner, NULL);
    for (; strlen(path) >= strlen(mount); *strrchr(path, '/') = '\0') {
        if (g_file_test(path, G_FILE_TEST_IS_DIR))
            array_append(cgroup->folders, &(Folder){g_strdup(path), files}, 1);
    }
}

/* Each line is ID:CONTROLLERS:PATH, and that of v2 has no controllers. */
static void find_folders(Cgroup *cgroup)
{
    g_auto(GStrv) lines = g_strsplit(cgroup->membership, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) < 3)
            continue;
        g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1);
        if (!*controllers)
            add_folders(cgroup, CGROUP_ROOT, fields[2], &version_2);
        if (g_strv_contains((const char **)controllers, "memory"))
            add_folders(cgroup, CGROUP_ROOT "/memory", fields[2], &version_1);
        if (g_strv_contains((const char **)controllers, "cpu"))
            add_folders(cgroup, CGROUP_ROOT "/cpu", fields[2], &version_1);
    }
}

static Cgroup *cgroup_new(const char *membership, guint32 pid, gint64 now)
{
    Cgroup *cgroup = g_new(Cgroup, 1);
    *cgroup = (Cgroup){g_strdup(membership), .owner = global_pid(pid), array_new(sizeof(Folder)),
                       .kills = {-1}};
    array_set_clear_func(cgroup->folders, clear_folder);
    find_folders(cgroup);
    for (guint i = 0; i < cgroup->folders->len && cgroup->kills.count < 0; i++) {
        cgroup->kills_folder = &array_index(cgroup->folders, Folder, i);
        count_cgroup_kills(cgroup, now);
    }
    cgroup->kills_folder = cgroup->kills.count < 0 ? NULL : cgroup->kills_folder;
    read_limits(cgroup, now);
    return cgroup;
}

static void cgroup_free(void *data)
{
    Cgroup *cgroup = data;
    g_free(cgroup->membership);
    array_unref(cgroup->folders);
    g_free(cgroup);
}

static void write_memory(Recording *recording, Cgroup *cgroup, gint64 now, gboolean is_last)
{
    const Folder *folder = cgroup->memory_folder;
    gint64 used = read_number(folder, folder->files->memory_used), hits = read_limit_hits(folder);
    gint64 new_hits = MAX(hits - cgroup->limit_hits, 0);
    cgroup->limit_hits = hits;
    const Stretch *stretch =
        window_stretch_during(&recording->window, is_last ? now - MEMORY_INTERVAL : now, now);
    if (!stretch || (!new_hits && used == cgroup->used_written &&
                     cgroup->memory_limit == cgroup->limit_written &&
                     cgroup->memory_written_at >= MAX(stretch->open, now - REPEAT_INTERVAL)))
        return;
    ROWS_ADD(recording->rows, WEFT_CGROUP_MEMORY, row_time(MIN(now, stretch->close)),
             row_int(cgroup->owner), rows_string(recording->rows, folder->path), row_int(used),
             row_int(cgroup->memory_limit), row_int(new_hits));
    cgroup->memory_written_at = now;
    cgroup->used_written = used;
    cgroup->limit_written = cgroup->memory_limit;
}

/* The kernel counts as each period ends. Of nested quotas, the one that throttled most is told. */
static void write_throttling(Recording *recording, Cgroup *cgroup, gint64 now, gboolean is_last)
{
    const Folder *worst = NULL;
    Throttling most = {0};
    foreach(Folder, folder, cgroup->folders)
    {
        if (folder->quota <= 0)
            continue;
        Throttling all = read_throttling(folder), *before = &folder->throttling;
        Throttling added = {MAX(all.periods - before->periods, 0),
                            MAX(all.throttled_periods - before->throttled_periods, 0),
                            MAX(all.throttled_time - before->throttled_time, 0)};
        *before = all;
        if (!worst || (COMPARE(added.throttled_time, most.throttled_time)
                           ?: COMPARE(worst->quota, folder->quota)) > 0) {
            worst = folder;
            most = added;
        }
    }
    gint64 since = cgroup->periods_since;
    gboolean has_stopped = cgroup->was_throttled && (is_last || now - since > SLOW_INTERVAL);
    if (!worst || !(most.periods || most.throttled_time || has_stopped))
        return;
    const Stretch *stretch = window_stretch_during(&recording->window, since, now);
    if (stretch)
        ROWS_ADD(recording->rows, WEFT_CGROUP_CPU, row_time(MAX(since, stretch->open)),
                 row_time(MIN(now, stretch->close)), row_int(cgroup->owner),
                 rows_string(recording->rows, worst->path), row_real(worst->quota),
                 row_int(most.periods), row_int(most.throttled_periods),
                 row_int(most.throttled_time));
    cgroup->periods_since = now;
    cgroup->was_throttled = most.throttled_time > 0;
}

static void read_cgroup(Recording *recording, Cgroup *cgroup, gint64 now, gboolean is_last)
{
    if (now >= cgroup->next_limits && !is_last)
        read_limits(cgroup, now);
    if (cgroup->has_quota)
        write_throttling(recording, cgroup, now, is_last);
    if (now < cgroup->next_memory && !is_last)
        return;
    count_cgroup_kills(cgroup, now);
    if (cgroup->memory_folder)
        write_memory(recording, cgroup, now, is_last);
    cgroup->next_memory = now + MEMORY_INTERVAL;
}

Cgroups *cgroups_new(Recording *recording)
{
    return g_memdup2(&(Cgroups){recording,
                                g_hash_table_new_full(g_str_hash, g_str_equal, NULL, cgroup_free),
                                {-1}},
                     sizeof(Cgroups));
}

void cgroups_free(Cgroups *cgroups)
{
    g_hash_table_unref(cgroups->by_membership);
    g_free(cgroups);
}

Cgroup *cgroups_join(Cgroups *cgroups, guint32 pid, guint32 system_pid, gint64 now)
{
    g_autofree char *membership = procfs_read(system_pid, "cgroup");
    if (!membership)
        return NULL;
    Cgroup *cgroup = g_hash_table_lookup(cgroups->by_membership, membership);
    if (!cgroup) {
        cgroup = cgroup_new(membership, pid, now);
        g_hash_table_insert(cgroups->by_membership, cgroup->membership, cgroup);
    }
    cgroup->members++;
    return cgroup;
}

void cgroups_leave(Cgroups *cgroups, Cgroup *cgroup, gint64 now)
{
    if (!cgroup || --cgroup->members)
        return;
    read_cgroup(cgroups->recording, cgroup, now, TRUE);
    g_hash_table_remove(cgroups->by_membership, cgroup->membership);
}

void cgroups_read(Cgroups *cgroups, gint64 now)
{
    if (now >= cgroups->next_machine_kills)
        count_machine_kills(cgroups, now);
    GHashTableIter all;
    gpointer cgroup;
    for (g_hash_table_iter_init(&all, cgroups->by_membership);
         g_hash_table_iter_next(&all, NULL, &cgroup);)
        read_cgroup(cgroups->recording, cgroup, now, cgroups->recording->is_ending);
}

RowValue cgroup_row_owner(const Cgroup *cgroup)
{
    return cgroup && (cgroup->has_quota || cgroup->memory_folder) ? row_int(cgroup->owner)
                                                                  : (RowValue){0};
}

gint64 cgroup_memory_limit(const Cgroup *cgroup)
{
    return cgroup ? cgroup->memory_limit : 0;
}

static gboolean claim(KillCounter *counter, gint64 earliest)
{
    gboolean has_one = counter->unclaimed > 0 && counter->seen_at >= earliest;
    counter->unclaimed -= has_one;
    return has_one;
}

OomKill cgroups_claim_oom_kill(Cgroups *cgroups, Cgroup *cgroup, gboolean may_have_moved,
                               gint64 earliest, gint64 now)
{
    if (cgroup) {
        count_cgroup_kills(cgroup, now);
        if (claim(&cgroup->kills, earliest))
            return OOM_KILL_IN_CGROUP;
        if (cgroup->kills.count >= 0 && !may_have_moved)
            return OOM_KILL_NONE;
    }
    count_machine_kills(cgroups, now);
    return claim(&cgroups->machine_kills, earliest) ? OOM_KILL_ON_MACHINE : OOM_KILL_NONE;
}
