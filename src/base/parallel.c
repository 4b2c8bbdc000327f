#include "base/parallel.h"

typedef struct {
    void (*work)(guint index, void *data);
    void *data;
    guint index;
    GThread *thread;
} Worker;

static void *run_worker(void *data)
{
    const Worker *worker = data;
    worker->work(worker->index, worker->data);
    return NULL;
}

void run_in_parallel(guint count, void (*work)(guint index, void *data), void *data)
{
    g_autofree Worker *workers = g_new0(Worker, count);
    for (guint i = 0; i < count; i++) {
        workers[i] = (Worker){work, data, i};
        if (i > 0)
            workers[i].thread = g_thread_try_new("weft-worker", run_worker, &workers[i], NULL);
    }
    /* This thread does the first, and any for which the system had no thread to give. */
    for (guint i = 0; i < count; i++) {
        if (workers[i].thread)
            g_thread_join(workers[i].thread);
        else
            run_worker(&workers[i]);
    }
}

typedef struct {
    void (*work)(size_t first, size_t end, void *data);
    void *data;
    size_t count, share_count;
} Shares;

static void run_share(guint index, void *data)
{
    const Shares *shares = data;
    shares->work(shares->count * index / shares->share_count,
                 shares->count * (index + 1) / shares->share_count, shares->data);
}

void run_on_shares(size_t count, void (*work)(size_t first, size_t end, void *data), void *data)
{
    enum {
        LEAST_SHARE = 50000,
    };
    guint share_count =
        count < 2 * LEAST_SHARE ? 1 : MIN(count / LEAST_SHARE, g_get_num_processors());
    run_in_parallel(share_count, run_share, &(Shares){work, data, count, share_count});
}

typedef struct {
    void (*work)(guint index, void *data);
    void *data;
    guint count;
    int next;
} Turns;

static void take_turns(guint worker G_GNUC_UNUSED, void *data)
{
    Turns *turns = data;
    for (guint index; (index = g_atomic_int_add(&turns->next, 1)) < turns->count;)
        turns->work(index, turns->data);
}

void run_in_turns(guint count, void (*work)(guint index, void *data), void *data)
{
    run_in_parallel(count > 1 ? MIN(count, g_get_num_processors()) : count, take_turns,
                    &(Turns){work, data, count});
}
