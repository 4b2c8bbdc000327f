#include "base/progress.h"

#include <stdio.h>
#include <unistd.h>

enum {
    QUIET_US = 400000,
    REDRAW_US = 100000,
};

struct Progress {
    char *label;
    GMutex drawing;
    gint64 next_draw_us;
    gboolean shown;
};

Progress *progress_new(const char *label)
{
    Progress *progress = g_new0(Progress, 1);
    progress->label = g_strdup(label);
    progress->next_draw_us = isatty(STDERR_FILENO) ? g_get_monotonic_time() + QUIET_US : G_MAXINT64;
    g_mutex_init(&progress->drawing);
    return progress;
}

void progress_free(Progress *progress)
{
    if (!progress)
        return;
    if (progress->shown)
        fputs("\r\033[K", stderr);
    g_mutex_clear(&progress->drawing);
    g_free(progress->label);
    g_free(progress);
}

void progress_update(Progress *progress, guint64 done, guint64 total)
{
    if (!progress || !total || !g_mutex_trylock(&progress->drawing))
        return;
    gint64 now = g_get_monotonic_time();
    if (now >= progress->next_draw_us) {
        progress->next_draw_us = now + REDRAW_US;
        progress->shown = TRUE;
        fprintf(stderr, "\r%s %3.0f%%\033[K", progress->label,
                100.0 * (double)MIN(done, total) / (double)total);
    }
    g_mutex_unlock(&progress->drawing);
}
