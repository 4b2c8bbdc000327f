#include "record/core/window.h"

void window_init(Window *window, const WindowOptions *options, gint64 launch)
{
    *window = (Window){options, launch, window_starts_switched_off(options) ? G_MAXINT64 : 0,
                       array_new(sizeof(Stretch)), .is_manual = options->waits_for_start};
}

void window_deinit(Window *window)
{
    g_clear_pointer(&window->stretches, array_unref);
}

static Stretch *last_stretch(const Window *window)
{
    guint count = window->stretches->len;
    return count ? &array_index(window->stretches, Stretch, count - 1) : NULL;
}

static void open_at(Window *window, gint64 time)
{
    const Stretch *last = last_stretch(window);
    if (last && last->close == G_MAXINT64)
        return;
    Stretch stretch = {last ? MAX(time, last->close + 1) : time, G_MAXINT64};
    array_add(window->stretches, stretch);
}

static void close_at(Window *window, gint64 time)
{
    Stretch *last = last_stretch(window);
    if (last && last->close == G_MAXINT64)
        last->close = MAX(time, last->open);
}

void window_finish(Window *window, gint64 time)
{
    close_at(window, time);
    window->finished = TRUE;
}

void window_open_by_hand(Window *window, gint64 time)
{
    window->is_manual = TRUE;
    open_at(window, time);
}

void window_close_by_hand(Window *window, gint64 time)
{
    window->is_manual = TRUE;
    close_at(window, time);
}

void window_forget_stretches(Window *window)
{
    for (; window->first < window->stretches->len; window->first++)
        array_index(window->stretches, Stretch, window->first) = (Stretch){-1, -2};
}

void window_range_edge(Window *window, gint64 time, gboolean begins)
{
    const WindowOptions *options = window->options;
    if (window->finished || window->is_manual || !window_has_capture_range(options) ||
        time < window->launch + options->delay_ns)
        return;
    if (begins) {
        window->open_ranges++;
        open_at(window, time);
    } else if (window->open_ranges && --window->open_ranges == 0 && options->capture_count) {
        close_at(window, time);
        window->finished = window->stretches->len >= options->capture_count;
        window->wants_kill = window->finished && options->kill_after_capture;
    }
}

gint64 window_deadline(const Window *window)
{
    const WindowOptions *options = window->options;
    if (window->is_manual)
        return G_MAXINT64;
    if (!window->stretches->len)
        return window_has_capture_range(options)
                   ? G_MAXINT64
                   : MAX(window->launch + options->delay_ns, window->sources_ready);
    gint64 first_open = array_index(window->stretches, Stretch, 0).open;
    return options->duration_ns ? first_open + options->duration_ns : G_MAXINT64;
}

gint64 window_needs_sources_from(const Window *window)
{
    const WindowOptions *options = window->options;
    if (window_at(window, G_MAXINT64))
        return 0;
    if (window->is_manual || window->stretches->len || window_has_capture_range(options))
        return G_MAXINT64;
    return window->launch + options->delay_ns - SWITCH_LEAD_NS;
}

void window_advance(Window *window, gint64 now)
{
    for (gint64 deadline; !window->finished && (deadline = window_deadline(window)) <= now;) {
        if (window->stretches->len) {
            window_finish(window, deadline);
            window->wants_kill = TRUE;
        } else {
            open_at(window, deadline);
        }
    }
}
