/* Starting a thread, and pacing its chores. */
#pragma once

#include <glib.h>

#define MILLISECOND G_GINT64_CONSTANT(1000000)
#define SECOND (1000 * MILLISECOND)

/* NULL with an error that says what ran out. */
GThread *thread_new(const char *name, GThreadFunc function, gpointer data, GError **error);

/* Work whose cost grows with the program is spaced by the CPU time that it took, not by a clock. */
gint64 thread_cpu_time(void);
/* How long to leave before such work is done again, if it began at that CPU time. */
gint64 thread_pause_after(gint64 cpu_time_at_start, gint64 shortest, gint64 longest);

/* Has the scheduler run this thread soon after a wake-up, however many others are busy. */
void ask_for_prompt_wakeups(void);
