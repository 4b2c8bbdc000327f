#include "analysis/waits/condense.h"

#include "base/containers/arrays.h"
#include "model/names.h"

/* A program goes by the name that it was run under: sh, though its file is dash. */
static const char *name_without_address(Report *report, const char *name, gint64 process)
{
    const char *address = name ? strstr(name, "0x") : NULL;
    if (!address || (address != name && address[-1] != ' '))
        return name;
    const char *after = address + 2 + strspn(address + 2, "0123456789abcdef");
    if (!g_str_has_prefix(after, " in "))
        return name;
    const char *file = after + strlen(" in "), *rest = strstr(file, " from ") ?: strchr(file, 0);
    const char *program = process && !g_strstr_len(file, rest - file, ".so")
                              ? report_process_name(report, process)
                              : NULL;
    return report_intern_printf(report, "%.*s%s%s", (int)(address - name), name, program ?: "",
                                program ? rest : file);
}

/* A quota is one cause, wherever it strikes. This is the function that it mostly struck, if any. */
static const char *mostly_throttled(const Array *parts)
{
    g_auto(Groups) times = groups_init(sizeof(gint64), NULL);
    gint64 all = 0, most = 0;
    const char *name = NULL;
    foreach(const PathShare, part, parts)
    {
        if (part->kind != TIME_THROTTLED)
            continue;
        gint64 *time = groups_get(&times, KEY_OF((gintptr)part->name));
        *time += part->time;
        all += part->time;
        name = *time > most ? part->name : name;
        most = MAX(most, *time);
    }
    return most > all / 2 && g_strcmp0(name, THROTTLED_NAME) != 0 ? name : NULL;
}

Array *shares_condensed(Report *report, const Array *parts)
{
    g_autoptr(Array) renamed = array_copy((Array *)parts);
    const char *throttled = mostly_throttled(parts);
    foreach(PathShare, part, renamed)
    {
        part->name = part->kind == TIME_THROTTLED ? throttled : part->name;
        const char *name = name_without_address(report, part->name, part->process);
        part->is_of_file = name != part->name;
        part->name = part->kind == TIME_NO_CPU ? NULL : name;
        /* The default domain has no name. */
        if (part->is_range && name && *name == ':')
            part->name = report_intern(report, name + 1);
    }
    return shares_merged(renamed);
}

Array *shares_by_program(const Waits *waits, const Array *parts)
{
    g_autoptr(Array) programs = array_new(sizeof(PathShare));
    foreach(const PathShare, part, parts)
    {
        PathShare program = *part;
        program.kind = TIME_CPU;
        program.name = part->process ? waits_program_name(waits, part->process) : NULL;
        program.target = NULL;
        if (program.name)
            array_add(programs, program);
    }
    return shares_merged(programs);
}

static void condense_group(const Waits *waits, WaitGroup *group)
{
    Report *report = waits->report;
    gint64 own = waits_thread(waits, group->thread)->id;
    group->waiter = name_without_address(report, group->waiter, own);
    group->place = name_without_address(report, group->place, own);
    group->cause = name_without_address(report, group->cause, group->cause_process);
    group->meanwhile = name_without_address(report, group->meanwhile, group->cause_process);
    if (group->kind == TIME_CHILD && group->cause_process)
        group->cause = waits_program_name(waits, group->cause_process);
    if (group->kind == TIME_NO_CPU && group->cause_process)
        group->cause = report_intern(report, OWN_THREADS);
    if (group->kind == TIME_NO_CPU || group->kind == TIME_GIL)
        group->waiter = group->place = group->meanwhile = NULL;
    else if (!group->cause_process || group->kind == TIME_MPI)
        group->call = wait_name(waits, group->longest);
    if (group->kind == TIME_GIL)
        group->cause = NULL;
}

Array *groups_condensed(const Waits *waits, const Array *parts)
{
    g_autoptr(Array) renamed = array_copy((Array *)parts);
    foreach(WaitGroup, part, renamed) condense_group(waits, part);
    return wait_groups_merged(renamed);
}
