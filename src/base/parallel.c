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
