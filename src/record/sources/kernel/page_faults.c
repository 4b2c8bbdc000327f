#include "record/sources/kernel/page_faults.h"

#include "record/core/procfs.h"

#define READ_INTERVAL (15 * MILLISECOND)

enum {
    /* The rest wait their turn, so their stretches grow longer. */
    READS_IN_A_PASS = 8,
    /* Fewer take no time worth telling. */
    LEAST_MINOR_FAULTS = 256,
};

typedef struct {
    Recording *recording;
    gint64 next_read;
} FaultReader;

static void *create(Recording *recording, Target *target G_GNUC_UNUSED,
                    GError **error G_GNUC_UNUSED)
{
    return g_memdup2(&(FaultReader){recording}, sizeof(FaultReader));
}

static void read_thread(Recording *recording, TaskId id, gint64 now)
{
    SystemId system_id;
    FaultCounts *last = tasks_fault_counts(recording->tasks, id, &system_id), counts = {now};
    if (!last || now <= last->time || !procfs_read_faults(system_id, &counts.minor, &counts.major))
        return;
    gint64 minor = counts.minor - last->minor, major = counts.major - last->major;
    const Stretch *stretch = last->time ? window_at(&recording->window, last->time) : NULL;
    if (stretch && now <= stretch->close && (minor >= LEAST_MINOR_FAULTS || major > 0))
        ROWS_ADD(recording->rows, WEFT_PAGE_FAULTS, row_time(last->time), row_time(now),
                 row_int(global_tid(id.pid, id.tid)), row_int(MAX(minor, 0)),
                 row_int(MAX(major, 0)));
    *last = counts;
}

static void drain(void *source, gint64 now)
{
    FaultReader *reader = source;
    Recording *recording = reader->recording;
    if (now < reader->next_read)
        return;
    TaskId id;
    for (int i = 0; i < READS_IN_A_PASS && tasks_take_active(recording->tasks, &id); i++)
        read_thread(recording, id, clock_now(&recording->clock));
    reader->next_read = now + READ_INTERVAL;
}

/* Its main thread's counts can be read for as long as nobody has waited for it. */
static void process_ended(void *source, pid_t pid)
{
    Recording *recording = ((FaultReader *)source)->recording;
    gint64 now = clock_now(&recording->clock);
    TaskId id = tasks_id(recording->tasks, (SystemId){pid, pid}, now);
    read_thread(recording, id, tasks_end_time(recording->tasks, id, now));
}

const SourceType page_faults_source = {
    .create = create,
    .drain = drain,
    .process_ended = process_ended,
    .free = g_free,
};
