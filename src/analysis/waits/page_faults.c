/* Page faults: when each thread took them, and which of its waits they explain. */
#include "analysis/waits/gather.h"

enum {
    /* A fault that waits for what another began to read counts as minor, so waits may outnumber. */
    WAITS_FOR_EACH_FAULT = 4,
    /* Where they do, only those this short are taken for faults. */
    LONGEST_READ_NS = 50000000,
};

/* A fault is counted when it ends. Outside any call, little else can block a thread. */
static void explain_waits(const WaitingThread *thread, PageFaults *faults)
{
    Wait *waits = (Wait *)thread->waits->data;
    guint end = first_at_time(thread->waits, faults->end), first = end;
    gint64 count = 0;
    for (; first && waits[first - 1].end > faults->start; first--)
        count += wait_is_untraced(&waits[first - 1]) && waits[first - 1].end <= faults->end;
    for (guint i = first; i < end && count / WAITS_FOR_EACH_FAULT <= faults->major; i++) {
        Wait *wait = &waits[i];
        if (!wait_is_untraced(wait) || wait->cause != NOBODY || wait->is_unfinished ||
            (wait->end - wait->start > LONGEST_READ_NS &&
             (count > faults->major || wait->end > faults->end)))
            continue;
        wait->kind = TIME_PAGE_FAULT;
        wait->label = LABEL_PAGE_FAULT;
        faults->waits++;
    }
}

void add_page_faults(Waits *waits)
{
    g_autoptr(Scan) scan = scan_new(waits->report, "WEFT_PAGE_FAULTS",
                                    "start, end, minorFaults, majorFaults, globalTid");
    for (const ScanValue *row; (row = scan_next(scan));) {
        PageFaults faults = {row[0].integer, row[1].integer, MAX(row[2].integer, 0),
                             MAX(row[3].integer, 0)};
        guint32 number = waits_find_thread(waits, row[4].integer);
        if (number == NOBODY || !time_in_range(faults.start) || !time_in_range(faults.end) ||
            faults.end <= faults.start)
            continue;
        WaitingThread *thread = waits_thread(waits, number);
        thread->faults = thread->faults ?: array_new(sizeof(PageFaults));
        const Array *list = thread->faults;
        if (list->len && faults.start < array_index(list, PageFaults, list->len - 1).end)
            continue;
        if (faults.major > 0)
            explain_waits(thread, &faults);
        array_add(thread->faults, faults);
    }
}
