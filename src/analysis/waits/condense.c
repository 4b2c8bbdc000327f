#include "analysis/waits/condense.h"

#include "base/containers/arrays.h"
#include "model/names.h"

const char *name_without_address(Report *report, const char *name)
{
    const char *address = name ? strstr(name, "0x") : NULL;
    if (!address || (address != name && address[-1] != ' '))
        return name;
    const char *after = address + 2 + strspn(address + 2, "0123456789abcdef");
    return g_str_has_prefix(after, " in ")
               ? report_intern_printf(report, "%.*s%s", (int)(address - name), name, after + 4)
               : name;
}

static int compare_shares(const void *left, const void *right)
{
    return COMPARE(((const PathShare *)right)->time, ((const PathShare *)left)->time);
}

static GArray *sorted_records(Groups *groups, GCompareFunc compare)
{
    GArray *records = g_array_ref(groups->records);
    sort_array(records, compare);
    return records;
}

GArray *shares_condensed(Report *report, const GArray *shares)
{
    g_auto(Groups) merged = groups_init(sizeof(PathShare), NULL);
    foreach(const PathShare, share, shares)
    {
        const char *name =
            share->kind == TIME_NO_CPU ? NULL : name_without_address(report, share->name);
        PathShare *total = groups_get(&merged, KEY_OF(share->kind, (gintptr)name));
        *total = (PathShare){total->time + share->time, share->kind, name};
    }
    return sorted_records(&merged, compare_shares);
}

GArray *shares_by_program(const Waits *waits, const CriticalPath *path)
{
    g_auto(Groups) processes = groups_init(sizeof(gint64), NULL);
    for (guint32 i = 0; i < path->steps.count; i++) {
        PathStep step = critical_path_step(path, i);
        gint64 id = step.thread != NOBODY ? waits_thread(waits, step.thread)->id
                    : step.operation      ? step.operation->task->process
                                          : 0;
        if (id)
            *(gint64 *)groups_get(&processes, KEY_OF(global_id_process(id))) +=
                step.end - step.start;
    }
    g_auto(Groups) programs = groups_init(sizeof(PathShare), NULL);
    for (guint32 i = 0; i < processes.records->len; i++) {
        const char *name = waits_program_name(waits, *key_set_key(&processes.keys, i));
        PathShare *total = groups_get(&programs, KEY_OF((gintptr)name));
        total->name = name;
        total->time += g_array_index(processes.records, gint64, i);
    }
    return sorted_records(&programs, compare_shares);
}

static WaitGroup group_condensed(const Waits *waits, WaitGroup group)
{
    Report *report = waits->report;
    guint32 cause = group.longest->cause;
    group.waiter = name_without_address(report, group.waiter);
    group.cause = name_without_address(report, group.cause);
    group.meanwhile = name_without_address(report, group.meanwhile);
    if (group.kind == TIME_CHILD && cause != NOBODY)
        group.cause = waits_program_name(waits, waits_thread(waits, cause)->id);
    if (group.kind == TIME_NO_CPU && cause != NOBODY)
        group.cause = report_intern(report, OWN_THREADS);
    if (group.kind == TIME_NO_CPU || group.kind == TIME_GIL)
        group.waiter = group.meanwhile = NULL;
    if (group.kind == TIME_GIL)
        group.cause = NULL;
    return group;
}

GArray *groups_condensed(const Waits *waits, const GArray *groups)
{
    g_auto(Groups) merged = groups_init(sizeof(WaitGroup), NULL);
    foreach(const WaitGroup, each, groups)
    {
        WaitGroup group = group_condensed(waits, *each);
        WaitGroup *total = groups_get(
            &merged, KEY_OF(group.role, group.kind, (gintptr)group.waiter, (gintptr)group.cause,
                            group.role == WAIT_DEADLOCK ? group.thread : 0));
        if (!total->count) {
            *total = group;
            continue;
        }
        total->time = saturating_add(total->time, group.time);
        total->time_on_path = saturating_add(total->time_on_path, group.time_on_path);
        total->count += group.count;
    }
    return sorted_records(&merged, wait_groups_compare);
}
