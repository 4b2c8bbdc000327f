/* A progress line on stderr. It appears only on a terminal, and only once work has taken a while.
 */
#pragma once

#include <glib.h>

typedef struct Progress Progress;

Progress *progress_new(const char *label);
/* Erases the line. */
void progress_free(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_free)

/* For printing while other threads work: no line is shown between these two calls. */
void progress_pause(void);
void progress_resume(void);

/* Any thread may call this, about once a batch. NULL is accepted and shows nothing. */
void progress_update(Progress *progress, guint64 done, guint64 total);
