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

GArray *shares_condensed(Report *report, const GArray *parts)
{
    g_autoptr(GArray) renamed = g_array_copy((GArray *)parts);
    foreach(PathShare, part, renamed)
    {
        const char *name = name_without_address(report, part->name);
        part->is_of_file = name != part->name;
        part->name = part->kind == TIME_NO_CPU ? NULL : name;
    }
    return shares_merged(renamed);
}

GArray *shares_by_program(const Waits *waits, const GArray *parts)
{
    g_autoptr(GArray) programs = g_array_new(FALSE, FALSE, sizeof(PathShare));
    foreach(const PathShare, part, parts)
    {
        PathShare program = *part;
        program.kind = TIME_CPU;
        program.name = part->process ? waits_program_name(waits, part->process) : NULL;
        program.target = NULL;
        if (program.name)
            g_array_append_val(programs, program);
    }
    return shares_merged(programs);
}

static void condense_group(const Waits *waits, WaitGroup *group)
{
    Report *report = waits->report;
    group->waiter = name_without_address(report, group->waiter);
    group->place = name_without_address(report, group->place);
    group->cause = name_without_address(report, group->cause);
    group->meanwhile = name_without_address(report, group->meanwhile);
    if (group->kind == TIME_CHILD && group->cause_process)
        group->cause = waits_program_name(waits, group->cause_process);
    if (group->kind == TIME_NO_CPU && group->cause_process)
        group->cause = report_intern(report, OWN_THREADS);
    if (group->kind == TIME_NO_CPU || group->kind == TIME_GIL)
        group->waiter = group->place = group->meanwhile = NULL;
    else if (!group->cause_process || group->kind == TIME_MPI)
        group->call = group->longest->name;
    if (group->kind == TIME_GIL)
        group->cause = NULL;
}

GArray *groups_condensed(const Waits *waits, const GArray *parts)
{
    g_autoptr(GArray) renamed = g_array_copy((GArray *)parts);
    foreach(WaitGroup, part, renamed) condense_group(waits, part);
    return wait_groups_merged(renamed);
}
