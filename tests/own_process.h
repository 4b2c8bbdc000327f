/* The test's own process as something to unwind in. */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "record/core/procfs.h"
#include "record/core/recording.h"

/* A recording that is under way, of this process, whose journal goes nowhere. */
static inline Recording *own_recording(void)
{
    static const WindowOptions whole_run;
    static Recording recording;
    if (recording.journal)
        return &recording;
    clock_init(&recording.clock, FALSE);
    window_init(&recording.window, &whole_run, 0);
    window_advance(&recording.window, clock_advance(&recording.clock));
    recording.journal = journal_new(open("/dev/null", O_WRONLY));
    recording.rows = rows_new(recording.journal);
    recording.tasks = tasks_new(recording.journal, &recording.window);
    recording.unwinding = unwinding_new(recording.journal, recording.rows, NULL, NULL);
    recording.self_sampled = self_sampled_new(recording.unwinding);
    procfs_refresh_mappings(recording.tasks, getpid());
    return &recording;
}

static inline AddressSpace *own_space(void)
{
    return tasks_space(own_recording()->tasks, getpid(), 0);
}
