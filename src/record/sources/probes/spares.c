#include "record/sources/probes/spares.h"

#include <sys/resource.h>
#include <unistd.h>

enum {
    SPARES_FOR_EACH_ARRIVAL = 4,
    /* The stock takes at most one such part of our descriptors and of our address space. */
    PARTS_OF_A_LIMIT = 16,
};

struct Spares {
    SessionConfig *config;
    SessionControl *control;
    Arrival *stock[MAX_SPARE_ARENAS];
    /* A process may be about to open one, so it is never closed, only replaced. */
    int fds[MAX_SPARE_ARENAS];
    guint fd_count, wanted, most;
    guint32 ring_limit;
    guint64 arrived;
};

Spares *spares_new(SessionConfig *config, SessionControl *control)
{
    struct rlimit descriptors = {0}, space = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    getrlimit(RLIMIT_AS, &space);
    Spares *spares = g_new0(Spares, 1);
    spares->config = config;
    spares->control = control;
    spares->ring_limit = config->ring_limit;
    spares->most =
        MIN(MIN(descriptors.rlim_cur, space.rlim_cur / ring_offset(1)) / PARTS_OF_A_LIMIT,
            MAX_SPARE_ARENAS);
    return spares;
}

void spares_free(Spares *spares)
{
    for (guint i = 0; spares && i < spares->fd_count; i++) {
        arrival_free(spares->stock[i]);
        close(spares->fds[i]);
    }
    g_free(spares);
}

void spares_collect(Spares *spares, Clock *clock, GPtrArray *arrivals)
{
    for (guint i = 0; i < spares->fd_count; i++) {
        Arrival *spare = spares->stock[i];
        guint64 ticks = spare ? spare->arena->taken_at : 0;
        if (!ticks)
            continue;
        gint64 now = clock_advance(clock);
        if (!clock_convert(clock, ticks, &spare->time) || spare->time > now)
            spare->time = now;
        spare->pid = spare->arena->outer_pid;
        spares->stock[i] = NULL;
        if ((pid_t)spare->pid > 0)
            g_ptr_array_add(arrivals, spare);
        else
            arrival_free(spare);
    }
}

static gboolean make_spare(Spares *spares, guint index)
{
    int fd = -1;
    Arrival *spare = arrival_new(spares->ring_limit, &fd);
    if (!spare)
        return FALSE;
    gboolean is_placed = TRUE;
    if (index == spares->fd_count) {
        spares->config->spare_fds[index] = spares->fds[spares->fd_count++] = fd;
    } else {
        is_placed = dup3(fd, spares->fds[index], O_CLOEXEC) >= 0;
        close(fd);
    }
    if (!is_placed || !shared_file_lock(spares->fds[index])) {
        arrival_free(spare);
        return FALSE;
    }
    /* This makes the first page, which the process would otherwise wait for. */
    spare->arena->taken_at = 0;
    spares->stock[index] = spare;
    spares->control->ready_spares |= 1ULL << index;
    return TRUE;
}

void spares_restock(Spares *spares, guint arrived)
{
    /* Most programs are one process. */
    if ((spares->arrived += arrived) > 1)
        spares->wanted = CLAMP(arrived * SPARES_FOR_EACH_ARRIVAL, spares->wanted, spares->most);
    for (guint i = 0; i < spares->wanted; i++) {
        if (!spares->stock[i] && !make_spare(spares, i))
            break;
    }
}
