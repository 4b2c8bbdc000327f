/* A recording of processes that were running already, whose waits were seen only from outside. */
#include "analysis/waits/gather.h"
#include "report/wait_objects.h"

/* Nothing saw them begin, so without this each would count as the program's first process. */
void link_attached_processes(Waits *waits)
{
    waits->is_attached = report_setting(waits->report, ATTACHED_KEY) != NULL;
    if (!waits->is_attached)
        return;
    g_autoptr(Scan) scan = scan_new(waits->report, "WEFT_PROCESSES", "globalPid, parentPid");
    for (const ScanValue *row; (row = scan_next(scan));) {
        guint32 child = waits_find_thread(waits, row[0].integer | global_id_pid(row[0].integer));
        if (child != NOBODY && !scan_is_null(&row[1]) &&
            waits_thread(waits, child)->creator == NOBODY)
            waits_thread(waits, child)->creator =
                waits_find_thread(waits, row[1].integer | global_id_pid(row[1].integer));
    }
}

void name_unseen_waits(Waits *waits)
{
    if (!waits->is_attached)
        return;
    foreach(const WaitingThread, thread, waits->threads)
    {
        foreach(Wait, wait, thread->waits) wait->label =
            wait_is_untraced(wait) ? LABEL_UNSEEN : wait->label;
    }
}
