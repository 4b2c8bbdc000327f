#include "analysis/waits/subjects.h"

#include "model/events/file_access.h"

enum {
    /* Quicker calls have no row of their own in weft's reports. */
    SLOW_FILE_CALL_NS = 50000,
};

static void add(Subjects *subjects, guint32 thread, Subject subject)
{
    while (subjects->by_thread->len <= thread)
        g_ptr_array_add(subjects->by_thread, array_new(sizeof(Subject)));
    array_add(subjects->by_thread->pdata[thread], subject);
}

/* A name such as "pipe:[123]" tells a reader no more than the wait's kind does. */
static const char *target_of(const Waits *waits, gint64 file)
{
    const char *path = report_file_path(waits->report, file);
    return path && (*path == '/' || !g_str_has_suffix(path, "]")) ? path : NULL;
}

static void read_file_calls(Waits *waits, Subjects *subjects)
{
    g_autoptr(EventScan) scan = file_calls_scan(waits->report, ALL_TIME, WITH_THREAD);
    for (FileCalls calls; file_calls_next(scan, ALL_TIME, &calls);) {
        guint32 thread = waits_find_thread(waits, calls.event->thread);
        if (calls.call_count == 1 && calls.time_in_calls >= SLOW_FILE_CALL_NS && thread != NOBODY)
            add(subjects, thread,
                (Subject){calls.event->start, .target = target_of(waits, calls.file),
                          .holder = NOBODY, .waker = NOBODY});
    }
}

static void read_waits(Waits *waits, Subjects *subjects)
{
    g_autoptr(Scan) scan = scan_new(waits->report, "WEFT_WAITS",
                                    "start, object, globalTid, stackId, holderTid, kind, outcome, "
                                    "wakerTid, wokenAfter, fileAccessId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        Subject subject = {
            row[0].integer,
            row[1].integer,
            scan_is_null(&row[8]) ? WOKEN_AT_UNKNOWN_TIME : MAX(row[8].integer, 0),
            scan_is_null(&row[9]) ? NULL : target_of(waits, row[9].integer),
            gather_stack(waits->stacks, row[3].integer),
            waits_find_thread(waits, row[4].integer),
            waits_find_thread(waits, row[7].integer),
            (guint8)row[5].integer,
            (guint8)row[6].integer,
        };
        add(subjects, gather_thread(waits, row[2].integer), subject);
        subjects->has_outcomes |= subject.outcome != WAIT_OUTCOME_UNKNOWN;
        subjects->has_child_polls |= subject.kind == WAIT_OBJECT_CHILD_POLL;
        waits->knows_wakers = TRUE;
    }
}

/*
 * A long call has several rows: some from while it went on, then one from its end. A row that has
 * a stack may be written late, so each part is taken from the rows that have it.
 */
static void merge_into(Subject *kept, const Subject *later)
{
    gboolean says_more = later->outcome || (later->kind && !kept->outcome);
    Subject merged = says_more ? *later : *kept;
    if (kept->object < 0)
        merged.object = kept->object;
    merged.target = later->target ?: kept->target;
    merged.stack = later->stack ?: kept->stack;
    merged.holder = later->holder != NOBODY ? later->holder : kept->holder;
    *kept = merged;
}

static void merge_rows_of_calls(Array *rows)
{
    sort_by_time(rows);
    Subject *kept = (Subject *)rows->data;
    guint count = 0;
    foreach(const Subject, row, rows)
    {
        if (count && kept[count - 1].start == row->start)
            merge_into(&kept[count - 1], row);
        else
            kept[count++] = *row;
    }
    array_set_size(rows, count);
}

Subjects subjects_read(Waits *waits)
{
    Subjects subjects = {g_ptr_array_new_with_free_func((GDestroyNotify)array_unref)};
    read_waits(waits, &subjects);
    read_file_calls(waits, &subjects);
    for (guint thread = 0; thread < subjects.by_thread->len; thread++)
        merge_rows_of_calls(subjects.by_thread->pdata[thread]);
    return subjects;
}

void subjects_clear(Subjects *subjects)
{
    g_ptr_array_unref(subjects->by_thread);
}

const Subject *subjects_find(const Subjects *subjects, guint32 thread, gint64 start)
{
    const Array *rows =
        thread < subjects->by_thread->len ? subjects->by_thread->pdata[thread] : NULL;
    guint position = rows ? first_at_time(rows, start) : 0;
    const Subject *subject =
        rows && position < rows->len ? &array_index(rows, Subject, position) : NULL;
    return subject && subject->start == start ? subject : NULL;
}
