/*
 * The progress line on stderr. It appears only on a terminal, and only once work has taken a while.
 * All work in hand shares it, on whatever thread.
 */
#pragma once

#include <glib.h>

typedef struct Progress Progress;

/* NULL off a terminal. The other functions accept that. */
Progress *progress_new(const char *label);
/* Erases the line. */
void progress_free(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_free)

/* Any thread may call this, about once a batch. */
void progress_update(Progress *progress, guint64 done, guint64 total);

/*
 * From now on the line also shows the time taken, even during work that has no Progress. It makes
 * way for what is printed on `stdout`, which may be another stream afterwards.
 */
void progress_follow_command(void);
gboolean progress_follows_command(void);
void progress_end_command(void);

/* For printing while other threads work: no line is shown between these two calls. */
void progress_pause(void);
void progress_resume(void);
