#include "record/core/self_sampled.h"

#include "record/core/clock.h"

enum {
    MAX_HELD_CHAINS = 1024,
};

/* The thread's own sample comes as it leaves the kernel, which may be long after a tick. */
#define LONGEST_SYSTEM_CALL SECOND

typedef struct {
    gint64 time;
    guint64 ip, sp; /* where the thread entered the kernel; `sp` is 0 if perf did not tell */
    size_t length;
    guint64 chain[];
} KernelChain;

typedef struct {
    gint64 since, until;
    gboolean covers_kernel;
    gboolean is_noted;
    GQueue chains; /* the oldest first */
} Thread;

struct SelfSampled {
    Unwinding *unwinding;
    GHashTable *threads; /* by the system's tid */
};

static void free_thread(gpointer thread)
{
    g_queue_clear_full(&((Thread *)thread)->chains, g_free);
    g_free(thread);
}

SelfSampled *self_sampled_new(Unwinding *unwinding)
{
    SelfSampled threads = {unwinding, g_hash_table_new_full(NULL, NULL, NULL, free_thread)};
    return g_memdup2(&threads, sizeof threads);
}

void self_sampled_free(SelfSampled *threads)
{
    g_hash_table_unref(threads->threads);
    g_free(threads);
}

static gboolean was_not_noted(gpointer tid G_GNUC_UNUSED, gpointer data,
                              gpointer none G_GNUC_UNUSED)
{
    Thread *thread = data;
    gboolean was_noted = thread->is_noted;
    thread->is_noted = FALSE;
    return !was_noted;
}

void self_sampled_begin_pass(SelfSampled *threads)
{
    g_hash_table_foreach_remove(threads->threads, was_not_noted, NULL);
}

static Thread *find_thread(SelfSampled *threads, guint32 system_tid)
{
    return g_hash_table_lookup(threads->threads, GUINT_TO_POINTER(system_tid));
}

void self_sampled_note(SelfSampled *threads, guint32 system_tid, gint64 since, gint64 until,
                       gboolean covers_kernel)
{
    Thread *thread = find_thread(threads, system_tid);
    if (!thread)
        g_hash_table_insert(threads->threads, GUINT_TO_POINTER(system_tid),
                            thread = g_new0(Thread, 1));
    *thread = (Thread){since, until, covers_kernel, TRUE, thread->chains};
}

gboolean self_sampled_replaces(SelfSampled *threads, const StackJob *sample)
{
    Thread *thread = find_thread(threads, sample->system_tid);
    gint64 time = sample->sample.time;
    if (!thread || !thread->is_noted || time < thread->since || time > thread->until)
        return FALSE;
    if (!sample->kernel_chain_length || !thread->covers_kernel)
        return !sample->kernel_chain_length;
    size_t size = sample->kernel_chain_length * sizeof *sample->kernel_chain;
    const guint64 *registers = sample->input.registers.values;
    KernelChain *held = g_malloc(sizeof *held + size);
    *held = (KernelChain){time, registers[REGISTER_IP], registers[REGISTER_SP],
                          sample->kernel_chain_length};
    memcpy(held->chain, sample->kernel_chain, size);
    g_queue_push_tail(&thread->chains, held);
    if (thread->chains.length > MAX_HELD_CHAINS)
        g_free(g_queue_pop_head(&thread->chains));
    return TRUE;
}

static gboolean is_same_entry(const KernelChain *held, const StackJob *sample)
{
    const guint64 *registers = sample->input.registers.values;
    return held->ip == registers[REGISTER_IP] &&
           (!held->sp || held->sp == registers[REGISTER_SP]) &&
           sample->sample.time - held->time < LONGEST_SYSTEM_CALL;
}

/* The weight is shared among the chains, so that each function of the kernel gets its part. */
void self_sampled_add_kernel_time(SelfSampled *threads, guint32 system_tid, const StackJob *sample)
{
    Thread *thread = find_thread(threads, system_tid);
    g_autoptr(GPtrArray) chains = g_ptr_array_new_with_free_func(g_free);
    while (thread && thread->chains.length &&
           ((KernelChain *)g_queue_peek_head(&thread->chains))->time <= sample->sample.time) {
        KernelChain *held = g_queue_pop_head(&thread->chains);
        if (is_same_entry(held, sample))
            g_ptr_array_add(chains, held);
        else
            g_free(held);
    }
    if (!chains->len)
        unwinding_add(threads->unwinding, sample);
    gint64 left = sample->sample.weight;
    for (guint i = chains->len; i && left; i--) {
        const KernelChain *held = chains->pdata[i - 1];
        StackJob part = *sample;
        part.sample.time = held->time;
        part.sample.weight = (left + i - 1) / i;
        part.kernel_chain = held->chain;
        part.kernel_chain_length = held->length;
        unwinding_add(threads->unwinding, &part);
        left -= part.sample.weight;
    }
}
