#include "model/processes/usage.h"

#include "base/containers/arrays.h"
#include "base/containers/lists.h"
#include "model/processes/lives.h"
#include "model/window.h"

/* The rows of one table go by the process that they lie under. */
static void sort_lists(Lists *lists)
{
    foreach(Array *, list, lists->all) sort_by_time(*list);
}

static const Array *list_of(const Lists *lists, gint64 process)
{
    static const Array empty = {.element_size = sizeof(gint64)};
    return lists_find(lists, KEY_OF(process)) ?: &empty;
}

/* A file may hold anything. Millions of these can be added up. */
static gint64 amount(const ScanValue *value)
{
    return CLAMP(value->integer, 0, TIME_LIMIT >> 4);
}

typedef struct {
    Lists readings;
    Array *processes;
    Groups cgroups; /* gint64, by process: the cgroupPid of its last reading */
} Readings;

static void *load_readings(Report *report)
{
    Readings *all = g_new(Readings, 1);
    *all = (Readings){lists_init(sizeof(MemoryReading)), array_new(sizeof(gint64)),
                      groups_init(sizeof(gint64), NULL)};
    g_autoptr(Scan) scan = scan_new(report, "WEFT_PROCESS_USAGE",
                                    "start, globalPid, residentBytes, swappedBytes, cgroupPid");
    for (const ScanValue *row; (row = scan_next(scan));) {
        gint64 process = row[1].integer;
        if (!time_in_range(row[0].integer))
            continue;
        array_append(lists_get(&all->readings, KEY_OF(process)),
                     &(MemoryReading){row[0].integer, amount(&row[2]), amount(&row[3])}, 1);
        *(gint64 *)groups_get(&all->cgroups, KEY_OF(process)) = row[4].integer;
        if (all->processes->len < all->cgroups.keys.count)
            array_add(all->processes, process);
    }
    sort_lists(&all->readings);
    return all;
}

static void free_readings(void *data)
{
    Readings *all = data;
    lists_clear(&all->readings);
    array_unref(all->processes);
    groups_clear(&all->cgroups);
    g_free(all);
}

static const Readings *readings_of(Report *report)
{
    static const ReportCache cache = {load_readings, free_readings, .is_bulky = TRUE};
    return report_cached(report, &cache);
}

const Array *report_memory_readings(Report *report, gint64 global_id)
{
    return list_of(&readings_of(report)->readings, global_id_process(global_id));
}

const Array *report_processes_with_readings(Report *report)
{
    return readings_of(report)->processes;
}

/* A process that ended before its first reading is taken to be in its parent's. */
static gint64 cgroup_of(Report *report, gint64 global_id)
{
    const Groups *cgroups = &readings_of(report)->cgroups;
    gint64 process = global_id_process(global_id);
    for (gint64 next = process; next; next = report_parent_process(report, process)) {
        process = next;
        guint32 number = key_set_find(&cgroups->keys, KEY_OF(process));
        if (number != KEY_ABSENT)
            return array_index(cgroups->records, gint64, number);
    }
    return process;
}

typedef struct {
    Lists memory, quotas;
    gboolean has_throttling;
    Array *kills;
} Limits;

static void *load_limits(Report *report)
{
    Limits *all = g_new(Limits, 1);
    *all = (Limits){lists_init(sizeof(CgroupMemory)), lists_init(sizeof(CpuQuota)), FALSE,
                    array_new(sizeof(OomKill))};
    g_autoptr(Scan) memory = scan_new(report, "WEFT_CGROUP_MEMORY",
                                      "start, globalPid, usedBytes, limitBytes, limitHits");
    for (const ScanValue *row; (row = scan_next(memory));) {
        if (time_in_range(row[0].integer))
            array_append(
                lists_get(&all->memory, KEY_OF(row[1].integer)),
                &(CgroupMemory){row[0].integer, amount(&row[2]), amount(&row[3]), amount(&row[4])},
                1);
    }
    g_autoptr(Scan) cpu = scan_new(report, "WEFT_CGROUP_CPU",
                                   "start, end, globalPid, periods, throttledPeriods, "
                                   "throttledTime, quota");
    for (const ScanValue *row; (row = scan_next(cpu));) {
        CpuQuota quota = {row[0].integer,  row[1].integer,  amount(&row[3]),
                          amount(&row[4]), amount(&row[5]), scan_number(&row[6])};
        if (!time_in_range(quota.start) || !time_in_range(quota.end) || quota.end <= quota.start)
            continue;
        array_append(lists_get(&all->quotas, KEY_OF(row[2].integer)), &quota, 1);
        all->has_throttling |= quota.throttled_time > 0;
    }
    g_autoptr(Scan) kills =
        scan_new(report, "WEFT_OOM_KILLS", "start, globalPid, limitBytes, isInferred");
    for (const ScanValue *row; (row = scan_next(kills));) {
        OomKill kill = {row[0].integer, row[1].integer, amount(&row[2]), row[3].integer != 0};
        array_append(all->kills, &kill, time_in_range(kill.time));
    }
    sort_lists(&all->memory);
    sort_lists(&all->quotas);
    sort_by_time(all->kills);
    return all;
}

static void free_limits(void *data)
{
    Limits *all = data;
    lists_clear(&all->memory);
    lists_clear(&all->quotas);
    array_unref(all->kills);
    g_free(all);
}

static const Limits *limits_of(Report *report)
{
    static const ReportCache cache = {load_limits, free_limits};
    return report_cached(report, &cache);
}

static const Array *rows_of_cgroup(Report *report, const Lists *lists, gint64 global_id)
{
    return list_of(lists, lists->keys.count ? cgroup_of(report, global_id) : 0);
}

const Array *report_cgroup_memory(Report *report, gint64 global_id)
{
    return rows_of_cgroup(report, &limits_of(report)->memory, global_id);
}

const Array *report_cpu_quota(Report *report, gint64 global_id)
{
    return rows_of_cgroup(report, &limits_of(report)->quotas, global_id);
}

gboolean report_has_throttling(Report *report)
{
    return limits_of(report)->has_throttling;
}

const Array *report_oom_kills(Report *report)
{
    return limits_of(report)->kills;
}
