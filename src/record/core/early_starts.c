#include "record/core/early_starts.h"

enum {
    MAX_STARTS = 65536,
};

typedef struct {
    NvtxEvent event;
    gint64 thread;
    GBytes *name;
} Start;

struct EarlyStarts {
    Recording *recording;
    GHashTable *starts;
    GHashTable *ends[2]; /* the times of those that found no start, in this pass and the last */
    gint64 last_pass, next_purge;
};

static void free_start(gpointer start)
{
    g_bytes_unref(((Start *)start)->name);
    g_free(start);
}

EarlyStarts *early_starts_new(Recording *recording)
{
    EarlyStarts starts = {recording,
                          g_hash_table_new_full(NULL, NULL, NULL, free_start),
                          {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)}};
    return g_memdup2(&starts, sizeof starts);
}

void early_starts_free(EarlyStarts *starts)
{
    g_hash_table_unref(starts->starts);
    g_hash_table_unref(starts->ends[0]);
    g_hash_table_unref(starts->ends[1]);
    g_free(starts);
}

/* Ids count from 1 in each process. */
static gpointer key_of(gint64 thread, const NvtxEvent *event)
{
    return GSIZE_TO_POINTER((guint64)global_id_pid(thread) << 40 ^ event->details.id);
}

static gboolean write_if_in_window(const EarlyStarts *starts, const Start *start, gint64 until)
{
    Recording *recording = starts->recording;
    const Stretch *stretch = window_stretch_during(&recording->window, start->event.time, until);
    if (!stretch)
        return FALSE;
    NvtxEvent event = start->event;
    event.time = stretch->open;
    event.slot = start->name ? 0 : NO_NAME_SLOT;
    gsize length = 0;
    const void *text = start->name ? g_bytes_get_data(start->name, &length) : NULL;
    g_autofree guint8 *bytes = g_malloc(length + 2 * NVTX_MAX_EVENT_BYTES);
    guint8 *out = put_nvtx_event(put_nvtx_name(bytes, 0, text, length), &event, 0);
    JOURNAL_ADD_BYTES(recording->journal, Nvtx, bytes, out - bytes, NVTX_SPARE_STREAM,
                      start->thread);
    if (recording->triggers)
        triggers_see(recording->triggers, start->thread, &event, start->name);
    return TRUE;
}

void early_starts_add(EarlyStarts *starts, gint64 thread, const NvtxEvent *event, GBytes *name)
{
    gpointer key = key_of(thread, event);
    gpointer end =
        g_hash_table_lookup(starts->ends[0], key) ?: g_hash_table_lookup(starts->ends[1], key);
    Start start = {*event, thread, name};
    if (end) {
        write_if_in_window(starts, &start, (gint64)GPOINTER_TO_SIZE(end));
    } else if (g_hash_table_size(starts->starts) < MAX_STARTS) {
        start.name = name ? g_bytes_ref(name) : NULL;
        g_hash_table_replace(starts->starts, key, g_memdup2(&start, sizeof start));
    }
}

gboolean early_starts_end(EarlyStarts *starts, gint64 thread, const NvtxEvent *end)
{
    gpointer key = key_of(thread, end);
    const Start *start = g_hash_table_lookup(starts->starts, key);
    if (start) {
        gboolean is_inside = write_if_in_window(starts, start, end->time);
        g_hash_table_remove(starts->starts, key);
        return is_inside;
    }
    const Stretch *stretch = window_at(&starts->recording->window, end->time);
    if (!stretch || stretch->open > starts->last_pass)
        g_hash_table_insert(starts->ends[0], key, GSIZE_TO_POINTER(end->time));
    return TRUE;
}

static gboolean is_settled(gpointer key G_GNUC_UNUSED, gpointer entry, gpointer data)
{
    const EarlyStarts *starts = data;
    const Start *start = entry;
    return !tasks_process_lives(starts->recording->tasks, global_id_pid(start->thread)) ||
           write_if_in_window(starts, start, starts->last_pass);
}

void early_starts_end_pass(EarlyStarts *starts, gint64 now)
{
    GHashTable *oldest = starts->ends[1];
    g_hash_table_remove_all(oldest);
    starts->ends[1] = starts->ends[0];
    starts->ends[0] = oldest;
    gboolean was_open =
        window_stretch_during(&starts->recording->window, starts->last_pass, now) != NULL;
    starts->last_pass = now;
    if (was_open || now >= starts->next_purge) {
        g_hash_table_foreach_remove(starts->starts, is_settled, starts);
        starts->next_purge = now + SECOND;
    }
}
