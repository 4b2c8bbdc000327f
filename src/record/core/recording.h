/* What all sources of a running recording share. The draining thread owns it. */
#pragma once

#include "record/core/clock.h"
#include "record/core/options.h"
#include "record/core/rows.h"
#include "record/core/tasks.h"
#include "record/core/window.h"
#include "record/journal/journal.h"
#include "record/stacks/unwinding.h"
#include "report/enums.h"

typedef struct {
    Clock clock;
    Window window;
    Journal *journal;
    Rows *rows;
    Tasks *tasks;
    LineFinder *lines; /* NULL if none are wanted */
    Unwinding *unwinding;
    Unsampled *unsampled; /* NULL unless CPU time is sampled */
} Recording;

/* NULL with an error that says what ran out. */
GThread *recording_thread_new(const char *name, GThreadFunc function, gpointer data,
                              GError **error);

/* Says something on stderr, and keeps it for DIAGNOSTIC_EVENT. */
void recording_note(Recording *recording, Severity severity, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Every command line passes through this on its way to the journal. */
char *command_line_to_store(CommandLinesOption option, const char *const *argv);
