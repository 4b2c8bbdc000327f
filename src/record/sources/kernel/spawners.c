#include "record/sources/kernel/spawners.h"

#include <unistd.h>

#include "record/sources/kernel/perf_call.h"

enum {
    MAX_SPAWNERS = 256,
};

static void close_event(gpointer fd)
{
    close(GPOINTER_TO_INT(fd));
}

GHashTable *spawners_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, close_event);
}

void spawners_add(GHashTable *spawners, guint32 tid)
{
    static const struct perf_event_attr nothing = {.size = sizeof nothing,
                                                   .type = PERF_TYPE_SOFTWARE,
                                                   .config = PERF_COUNT_SW_DUMMY,
                                                   .disabled = 1,
                                                   .exclude_kernel = 1,
                                                   .exclude_hv = 1};
    if (g_hash_table_size(spawners) == MAX_SPAWNERS)
        return;
    int fd = perf_call(&nothing, (pid_t)tid, -1, -1);
    if (fd >= 0)
        g_hash_table_insert(spawners, GUINT_TO_POINTER(tid), GINT_TO_POINTER(fd));
}
