#include "base/progress.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum {
    QUIET_US = 400000,
    REDRAW_US = 100000,
    /* Work that has not moved for so long is waiting for other work. */
    STALE_US = 1000000,
    /* With less CPU time between two redraws, weft is itself waiting, as for a pager. */
    LEAST_BUSY_US = 2000,
    USUAL_WIDTH = 80,
};

struct Progress {
    char *label;
    double share;
    gint64 began_us, updated_us;
};

/* The lock guards all of it. */
static struct {
    GRecMutex lock;
    GQueue works;
    gint64 command_began_us; /* 0 unless a command is followed */
    gint64 next_draw_us;
    gboolean is_drawn;
    gboolean is_taken; /* stdout has left the cursor in the middle of a line */
} line;

static gssize write_all(int fd, const char *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        gssize written = write(fd, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            break;
        done += MAX(written, 0);
    }
    return (gssize)done;
}

static void erase(void)
{
    if (line.is_drawn)
        write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
    line.is_drawn = FALSE;
}

static GString *describe_work(gint64 now)
{
    GString *text = g_string_new(NULL);
    gint64 began = line.command_began_us;
    for (const GList *link = line.works.head; link; link = link->next) {
        const Progress *work = link->data;
        if (work->updated_us && now - work->updated_us < STALE_US &&
            now - (began ?: work->began_us) >= QUIET_US)
            g_string_append_printf(text, "%s%s %3.0f%%", text->len ? "; " : "", work->label,
                                   100 * work->share);
    }
    if (began && now - began >= QUIET_US)
        g_string_append_printf(text, "%s (%jd s)", text->len ? "" : "Working",
                               (intmax_t)((now - began) / G_USEC_PER_SEC));
    return text;
}

static void draw(gint64 now)
{
    if (now < line.next_draw_us || line.is_taken)
        return;
    line.next_draw_us = now + REDRAW_US;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    g_autoptr(GString) text = describe_work(now);
    if (!text->len || (line.command_began_us && foreground > 0 && foreground != getpgrp()))
        return;
    /* A line that wraps could not be erased. */
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    g_string_truncate(text, (size.ws_col ?: USUAL_WIDTH) - 1);
    g_string_append(g_string_prepend_c(text, '\r'), "\033[K");
    write_all(STDERR_FILENO, text->str, text->len);
    line.is_drawn = TRUE;
}

void progress_pause(void)
{
    g_rec_mutex_lock(&line.lock);
    erase();
}

void progress_resume(void)
{
    g_rec_mutex_unlock(&line.lock);
}

Progress *progress_new(const char *label)
{
    if (!isatty(STDERR_FILENO))
        return NULL;
    Progress *progress = g_new(Progress, 1);
    *progress = (Progress){g_strdup(label), .began_us = g_get_monotonic_time()};
    g_rec_mutex_lock(&line.lock);
    g_queue_push_tail(&line.works, progress);
    g_rec_mutex_unlock(&line.lock);
    return progress;
}

void progress_free(Progress *progress)
{
    if (!progress)
        return;
    g_rec_mutex_lock(&line.lock);
    g_queue_remove(&line.works, progress);
    if (!line.command_began_us)
        erase();
    g_rec_mutex_unlock(&line.lock);
    g_free(progress->label);
    g_free(progress);
}

void progress_update(Progress *progress, guint64 done, guint64 total)
{
    if (!progress || !total || !g_rec_mutex_trylock(&line.lock))
        return;
    gint64 now = g_get_monotonic_time();
    progress->share = (double)MIN(done, total) / (double)total;
    progress->updated_us = done < total ? now : 0;
    if (!line.command_began_us)
        draw(now);
    g_rec_mutex_unlock(&line.lock);
}

static void *redraw_all_along(void *unused G_GNUC_UNUSED)
{
    gboolean goes_on = TRUE;
    for (clock_t before = clock(); goes_on;) {
        g_usleep(REDRAW_US);
        clock_t used = clock();
        g_rec_mutex_lock(&line.lock);
        goes_on = line.command_began_us != 0;
        if (goes_on && used - before >= LEAST_BUSY_US)
            draw(g_get_monotonic_time());
        else
            erase();
        g_rec_mutex_unlock(&line.lock);
        before = used;
    }
    return NULL;
}

static gssize write_to_terminal(void *unused G_GNUC_UNUSED, const char *bytes, size_t size)
{
    progress_pause();
    gssize written = write_all(STDOUT_FILENO, bytes, size);
    line.is_taken = size ? bytes[size - 1] != '\n' : line.is_taken;
    line.next_draw_us = g_get_monotonic_time() + QUIET_US;
    progress_resume();
    return written;
}

void progress_follow_command(void)
{
    if (progress_follows_command() || !isatty(STDERR_FILENO))
        return;
    FILE *stream = isatty(STDOUT_FILENO)
                       ? fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_to_terminal})
                       : NULL;
    if (stream) {
        fflush(stdout);
        setlinebuf(stream);
        stdout = stream;
    }
    line.command_began_us = g_get_monotonic_time();
    /* Signals are for the threads that expect them. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    GThread *thread = g_thread_try_new("weft-progress", redraw_all_along, NULL, NULL);
    g_clear_pointer(&thread, g_thread_unref);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

gboolean progress_follows_command(void)
{
    return line.command_began_us != 0;
}

void progress_end_command(void)
{
    progress_pause();
    line.command_began_us = 0;
    progress_resume();
}
