#include "base/progress.h"

#include <stdio.h>
#include <unistd.h>

enum {
    QUIET_US = 400000,
    REDRAW_US = 100000,
};

struct Progress {
    char *label;
    gint64 next_draw_us;
    gboolean shown;
};

/* There is one line, whichever work it is about. */
static GRecMutex drawing;
static gboolean is_drawn;

void progress_pause(void)
{
    g_rec_mutex_lock(&drawing);
    if (is_drawn)
        fputs("\r\033[K", stderr);
    is_drawn = FALSE;
}

void progress_resume(void)
{
    g_rec_mutex_unlock(&drawing);
}

Progress *progress_new(const char *label)
{
    Progress *progress = g_new0(Progress, 1);
    progress->label = g_strdup(label);
    progress->next_draw_us = isatty(STDERR_FILENO) ? g_get_monotonic_time() + QUIET_US : G_MAXINT64;
    return progress;
}

void progress_free(Progress *progress)
{
    if (!progress)
        return;
    if (progress->shown) {
        progress_pause();
        progress_resume();
    }
    g_free(progress->label);
    g_free(progress);
}

void progress_update(Progress *progress, guint64 done, guint64 total)
{
    if (!progress || !total || !g_rec_mutex_trylock(&drawing))
        return;
    gint64 now = g_get_monotonic_time();
    if (now >= progress->next_draw_us) {
        progress->next_draw_us = now + REDRAW_US;
        progress->shown = is_drawn = TRUE;
        fprintf(stderr, "\r%s %3.0f%%\033[K", progress->label,
                100.0 * (double)MIN(done, total) / (double)total);
    }
    g_rec_mutex_unlock(&drawing);
}
