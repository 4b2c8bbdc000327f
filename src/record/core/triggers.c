#include "record/core/triggers.h"

#include "report/schema.h"

enum {
    MAX_OPEN_RANGES = 1 << 16,
};

typedef struct {
    gint64 owner;  /* the thread of a pushed range, or the process of a started one */
    guint64 place; /* its domain and level, or its id */
} RangeKey;

typedef struct {
    RangeKey key; /* first, as the key */
    const TriggerRule *rule;
    GBytes *name;
    gint64 thread, time;
} Edge;

struct Triggers {
    const SessionOptions *options;
    Tasks *tasks;
    GHashTable *open;         /* Edge: the ranges that a rule names */
    GHashTable *ends[2];      /* Edge: of this pass and the last; a start may lie in a later ring */
    GHashTable *domain_names; /* GBytes, by hash */
    gboolean *has_matched;    /* for each rule */
    SlowRange *due;
    gint64 next_time;
    guint64 taken, passed_over;
};

void slow_range_free(SlowRange *range)
{
    if (range)
        g_free(range->name);
    g_free(range);
}

static guint hash_key(gconstpointer data)
{
    const RangeKey *key = data;
    return ((guint64)key->owner * 0x9e3779b97f4a7c15 + key->place) * 0xd6e8feb86659fd93 >> 32;
}

static gboolean keys_are_equal(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, sizeof(RangeKey)) == 0;
}

static void free_edge(gpointer edge)
{
    g_bytes_unref(((Edge *)edge)->name);
    g_free(edge);
}

static GHashTable *edges_new(void)
{
    return g_hash_table_new_full(hash_key, keys_are_equal, free_edge, NULL);
}

Triggers *triggers_new(const SessionOptions *options, Tasks *tasks)
{
    Triggers triggers = {options,
                         tasks,
                         edges_new(),
                         {edges_new(), edges_new()},
                         g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref),
                         g_new0(gboolean, options->triggers->len)};
    return g_memdup2(&triggers, sizeof triggers);
}

void triggers_free(Triggers *triggers)
{
    if (!triggers)
        return;
    g_hash_table_unref(triggers->open);
    g_hash_table_unref(triggers->ends[0]);
    g_hash_table_unref(triggers->ends[1]);
    g_hash_table_unref(triggers->domain_names);
    g_free(triggers->has_matched);
    slow_range_free(triggers->due);
    g_free(triggers);
}

static gboolean matches(const char *pattern, size_t length, GBytes *name)
{
    gsize size = 0;
    const char *text = name ? g_bytes_get_data(name, &size) : NULL;
    gboolean is_prefix = length && pattern[length - 1] == '*';
    length -= is_prefix;
    return name && (is_prefix ? size >= length : size == length) &&
           (!length || memcmp(pattern, text, length) == 0);
}

static gboolean names(const Triggers *triggers, const char *range, GBytes *name, guint32 domain)
{
    const char *at = strrchr(range, '@');
    return matches(range, strlen(range), name) ||
           (at && matches(range, at - range, name) &&
            matches(at + 1, strlen(at + 1),
                    g_hash_table_lookup(triggers->domain_names, GUINT_TO_POINTER(domain))));
}

/* Of several, the strictest. */
static const TriggerRule *rule_for(Triggers *triggers, GBytes *name, guint32 domain)
{
    const Array *rules = triggers->options->triggers;
    const TriggerRule *found = NULL;
    for (guint i = 0; i < rules->len; i++) {
        const TriggerRule *rule = &array_index(rules, TriggerRule, i);
        if (!names(triggers, rule->range, name, domain))
            continue;
        triggers->has_matched[i] = TRUE;
        if (!found || rule->longer_than_ns < found->longer_than_ns)
            found = rule;
    }
    return found;
}

static gboolean is_spent(const Triggers *triggers)
{
    return triggers->taken >= triggers->options->snapshot_limit;
}

static void end_range(Triggers *triggers, const Edge *start, gint64 thread, gint64 end)
{
    if (end - start->time <= start->rule->longer_than_ns)
        return;
    SlowRange *due = triggers->due;
    triggers->passed_over += due || is_spent(triggers);
    if (is_spent(triggers) || (due && due->end - due->start >= end - start->time))
        return;
    gsize size;
    const char *name = g_bytes_get_data(start->name, &size);
    SlowRange range = {start->rule, g_utf8_make_valid(size ? name : "", (gssize)size), thread,
                       start->time, end};
    slow_range_free(due);
    triggers->due = g_memdup2(&range, sizeof range);
}

static void add_edge(GHashTable *edges, Edge edge)
{
    if (g_hash_table_size(edges) >= MAX_OPEN_RANGES)
        return;
    edge.name = edge.name ? g_bytes_ref(edge.name) : NULL;
    g_hash_table_add(edges, g_memdup2(&edge, sizeof edge));
}

static void see_start(Triggers *triggers, Edge start, const NvtxDetails *details)
{
    if (!(start.rule = rule_for(triggers, start.name, details->domain))) {
        /* The pop of the last range at this level was lost. */
        g_hash_table_remove(triggers->open, &start);
        return;
    }
    const Edge *end = g_hash_table_lookup(triggers->ends[0], &start)
                          ?: g_hash_table_lookup(triggers->ends[1], &start);
    if (end)
        end_range(triggers, &start, end->thread, end->time);
    else
        add_edge(triggers->open, start);
}

void triggers_see(Triggers *triggers, gint64 thread, const NvtxEvent *event, GBytes *name)
{
    const NvtxDetails *details = &event->details;
    NvtxOperation operation = details->operation;
    Edge edge = {
        {thread, (guint64)details->domain << 32 | event->level}, NULL, name, thread, event->time};
    if (operation == NVTX_START || operation == NVTX_END)
        edge.key = (RangeKey){global_id_process(thread), details->id};
    if (operation == NVTX_PUSH || operation == NVTX_START) {
        see_start(triggers, edge, details);
    } else if (operation == NVTX_POP || operation == NVTX_END) {
        const Edge *start = g_hash_table_lookup(triggers->open, &edge);
        if (start) {
            end_range(triggers, start, thread, event->time);
            g_hash_table_remove(triggers->open, &edge);
        } else if (operation == NVTX_END) {
            add_edge(triggers->ends[0], edge);
        }
    } else if (operation == NVTX_CREATE_DOMAIN && name) {
        g_hash_table_insert(triggers->domain_names, GUINT_TO_POINTER(details->domain),
                            g_bytes_ref(name));
    }
}

static gboolean is_pushed_by(gpointer edge, gpointer same G_GNUC_UNUSED, gpointer thread)
{
    return ((Edge *)edge)->key.owner == *(gint64 *)thread;
}

void triggers_end_thread(Triggers *triggers, gint64 thread)
{
    g_hash_table_foreach_remove(triggers->open, is_pushed_by, &thread);
}

void triggers_end_pass(Triggers *triggers, gint64 now)
{
    GHashTable *oldest = triggers->ends[1];
    g_hash_table_remove_all(oldest);
    triggers->ends[1] = triggers->ends[0];
    triggers->ends[0] = oldest;

    GHashTableIter edges;
    gpointer entry;
    for (g_hash_table_iter_init(&edges, triggers->open);
         g_hash_table_iter_next(&edges, &entry, NULL);) {
        const Edge *start = entry;
        if (now - start->time <= MAX(triggers->options->keep_last_ns, start->rule->longer_than_ns))
            continue;
        if (tasks_process_lives(triggers->tasks, global_id_pid(start->thread)))
            end_range(triggers, start, start->thread, G_MAXINT64);
        g_hash_table_iter_remove(&edges);
    }
}

SlowRange *triggers_take(Triggers *triggers, gint64 now)
{
    if (!triggers->due || now < triggers->next_time)
        return NULL;
    triggers->taken++;
    triggers->next_time = MIN(now, G_MAXINT64 / 2) + TRIGGER_INTERVAL_NS;
    return g_steal_pointer(&triggers->due);
}

gint64 triggers_earliest_start(const Triggers *triggers)
{
    gint64 earliest = triggers->due ? triggers->due->start : G_MAXINT64;
    GHashTableIter edges;
    gpointer start;
    for (g_hash_table_iter_init(&edges, triggers->open);
         !is_spent(triggers) && g_hash_table_iter_next(&edges, &start, NULL);)
        earliest = MIN(earliest, ((const Edge *)start)->time);
    return earliest;
}

void triggers_note_unmatched(const Triggers *triggers, GPtrArray *notes)
{
    const Array *rules = triggers->options->triggers;
    for (guint i = 0; i < rules->len; i++) {
        if (!triggers->has_matched[i])
            g_ptr_array_add(notes, g_strdup_printf("--snapshot-when has met no NVTX range called "
                                                   "'%s'; 'weft stats -r nvtx_sum' lists the names",
                                                   array_index(rules, TriggerRule, i).range));
    }
}

guint64 triggers_reset(Triggers *triggers)
{
    guint64 passed_over = triggers->passed_over;
    g_clear_pointer(&triggers->due, slow_range_free);
    triggers->taken = triggers->passed_over = 0;
    triggers->next_time = 0;
    return passed_over;
}
