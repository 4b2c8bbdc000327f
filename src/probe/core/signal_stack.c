/*
 * The timer's handler runs on an alternate signal stack, since the program's own stack may be a
 * coroutine's with no room to spare. A thread has only one such stack. So the program's own takes
 * the place of ours while it has one, and otherwise the program is told that there is none.
 */
#include <sys/mman.h>

#include "probe/core/core.h"

enum {
    /* A handler of the program's that asks for the alternate stack runs here too, as do Go's. */
    MAPPING_BYTES = ARCH_LARGEST_PAGE + (124 << 10),
    /* Some libraries make a coroutine of a new signal stack, and give it up within this time. */
    HANDOVER_NS = 1000000,
};

SampledThread *_Atomic sampled_threads;

/* A mapping has a guard page, then the stack, then its SampledThread. */
static char *mapping_of(const SampledThread *thread)
{
    return (char *)(thread + 1) - MAPPING_BYTES;
}

static stack_t stack_of(const SampledThread *thread)
{
    char *low = mapping_of(thread) + ARCH_LARGEST_PAGE;
    return (stack_t){.ss_sp = low, .ss_size = (size_t)((const char *)thread - low)};
}

bool signal_stacks_hold(uintptr_t address)
{
    const SampledThread *thread = sampled_threads;
    while (thread && address - (uintptr_t)mapping_of(thread) >= MAPPING_BYTES)
        thread = thread->next;
    return thread != NULL;
}

static SampledThread *claim(void)
{
    for (SampledThread *thread = sampled_threads; thread; thread = thread->next) {
        if (!thread->is_used && !atomic_exchange(&thread->is_used, true))
            return thread;
    }
    char *mapping = weft_map_memory(MAPPING_BYTES);
    if (!mapping)
        return NULL;
    /* Also keeps the kernel from joining it to a mapping of the program's. */
    system_call(SYS_madvise, mapping, MAPPING_BYTES, MADV_NOHUGEPAGE);
    system_call(SYS_mprotect, mapping, ARCH_LARGEST_PAGE, PROT_NONE);
    SampledThread *thread = (SampledThread *)(mapping + MAPPING_BYTES) - 1;
    *thread = (SampledThread){.next = sampled_threads, .is_used = true, .timer = NO_TIMER};
    while (!atomic_compare_exchange_weak(&sampled_threads, &thread->next, thread))
        ;
    return thread;
}

/* Puts our stack in place if the thread has none, and finds out whether the one in place will do.
 */
static void settle_stack(SampledThread *thread)
{
    stack_t present = {0}, own = stack_of(thread);
    if (system_call(SYS_sigaltstack, NULL, &present) == 0 && present.ss_flags & SS_DISABLE &&
        system_call(SYS_sigaltstack, &own, NULL) == 0)
        present = own;
    thread->lacks_stack = present.ss_size < ARCH_SIGNAL_STACK_BYTES;
    if (thread->lacks_stack && present.ss_size)
        note_own_gap(GAP_SIGNAL_STACK);
}

bool signal_stack_begin_thread(void)
{
    SampledThread *thread = weft_thread.sampled = weft_thread.sampled ?: claim();
    if (thread)
        settle_stack(thread);
    return thread != NULL;
}

/* The stack goes to another thread only if this one is surely off it. */
void signal_stack_end_thread(void)
{
    SampledThread *thread = weft_thread.sampled;
    weft_thread.sampled = NULL;
    stack_t present = {0};
    if (thread->timer == NO_TIMER && system_call(SYS_sigaltstack, NULL, &present) == 0 &&
        (present.ss_sp != stack_of(thread).ss_sp ||
         system_call(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0))
        thread->is_used = false;
}

void signal_stacks_forget_parent(void)
{
    for (SampledThread *thread = sampled_threads; thread; thread = thread->next) {
        thread->timer = NO_TIMER;
        thread->told = NULL;
        thread->event = NULL;
        thread->is_used = thread == weft_thread.sampled;
    }
}

INTERPOSE(int, sigaltstack, (const stack_t *wanted, stack_t *old))
{
    SampledThread *thread = weft_thread.sampled;
    bool changes = thread && wanted && !writers_are_borrowed();
    if (changes)
        weft_sampler_pause();
    int result = NEXT(sigaltstack)(wanted, old);
    if (result == 0 && thread && old && old->ss_sp == stack_of(thread).ss_sp)
        *old = (stack_t){.ss_flags = SS_DISABLE};
    if (changes) {
        settle_stack(thread);
        thread->left_ns = thread->left_ns > HANDOVER_NS ? thread->left_ns : HANDOVER_NS;
        weft_sampler_resume();
    }
    return result;
}

/* A handler on the program's alternate stack may leave no room there for ours, so ours waits. */
static int sigaction_with_timers(int number, const struct sigaction *wanted, struct sigaction *old)
{
    const unsigned long bit = 1UL << (SAMPLE_SIGNAL - 1);
    struct sigaction masking;
    if (wanted && wanted->sa_flags & SA_ONSTACK) {
        masking = *wanted;
        masking.sa_mask.__val[0] |= bit;
        wanted = &masking;
    }
    int result = NEXT(sigaction)(number, wanted, old);
    if (result == 0 && old)
        old->sa_mask.__val[0] &= ~bit;
    return result;
}

void *before_sigaction(void)
{
    return sampled_threads ? (void *)sigaction_with_timers : NEXT_ADDRESS(sigaction);
}
ARCH_DEFINE_FORWARDER(sigaction, before_sigaction)
