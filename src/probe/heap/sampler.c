/*
 * Poisson sampling by bytes. The gaps have no memory, so the interval may change at any call, and
 * each sample says which one it was drawn with. There is no floating point, whose flags are the
 * program's.
 */
#include "probe/heap/heap.h"

enum {
    LEAST_INTERVAL = 1 << 10,
    /* Accuracy needs a number of samples and not a rate, so the interval grows with their count. */
    SAMPLES_PER_DOUBLING = 16384,
    MOST_DOUBLINGS_BY_COUNT = 8,
    /* It also doubles for each such part of a millisecond spent beyond that part of the time. */
    DEBT_STEPS_PER_MILLISECOND = 8,
    PARTS_OF_THE_TIME = 66,
    MOST_DOUBLINGS_BY_COST = 14,
    /* A short run needs its samples soon, so the first cheap ones are charged only this part. */
    EARLY_COST_PARTS = 4,
    /* What the recorder pays for a stack, in parts of a millisecond. */
    NEW_STACKS_PER_MILLISECOND = 500,
    /* So that an interval which a burst has raised comes down again soon. */
    LONGEST_GAP = 2 << 20,
    /* Many programs have their bytes in a few large blocks, so the first of those are all taken. */
    CERTAIN_BYTES = 64 << 10,
    CERTAIN_BLOCKS = 1024,
    LOOKS_PER_CERTAIN_BLOCK = 64, /* that cost about as much */
    FRACTION_BITS = 20,
    LN_2 = 726817, /* with that many */
};

_Thread_local HeapThread heap_thread;

/* Every thread writes these, so they have a cache line to themselves. */
static struct {
    _Alignas(64) _Atomic uint32_t sample_count;
    /* A new thread starts from this, or a crowd of brief ones would each pay a beginner's debt. */
    _Atomic uint64_t last_debt;
    _Atomic uint32_t looks; /* spent on large blocks, and on looking for them */
} shared;

/* splitmix64 */
static uint64_t next_random(HeapThread *thread)
{
    uint64_t z = thread->random += 0x9e3779b97f4a7c15ULL;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
    return z ^ z >> 31;
}

/* -ln(random / 2^64). Squaring a number doubles its logarithm, which gives one bit after another.
 */
static uint64_t exponential(uint64_t random)
{
    int zeros = __builtin_clzll(random | 1);
    uint64_t mantissa = random << zeros >> 32, fraction = 0;
    for (int bit = 0; bit < FRACTION_BITS; bit++) {
        mantissa = mantissa * mantissa >> 31;
        uint64_t carry = mantissa >> 32;
        fraction = fraction << 1 | carry;
        mantissa >>= carry;
    }
    return (((uint64_t)(zeros + 1) << FRACTION_BITS) - fraction) * LN_2 >> FRACTION_BITS;
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t debt_step(void)
{
    uint64_t step = weft_config->millisecond_ticks / DEBT_STEPS_PER_MILLISECOND;
    return step ? step : 1;
}

static void draw(HeapThread *thread)
{
    thread->interval = weft_config->heap_interval;
    if (thread->interval == HEAP_INTERVAL_AUTO) {
        uint64_t by_count =
            smaller(shared.sample_count / SAMPLES_PER_DOUBLING, MOST_DOUBLINGS_BY_COUNT);
        uint64_t by_cost = smaller(thread->debt / debt_step(), MOST_DOUBLINGS_BY_COST);
        thread->interval = (uint64_t)LEAST_INTERVAL << (by_count > by_cost ? by_count : by_cost);
    }
    uint64_t gap = exponential(next_random(thread)) * thread->interval >> FRACTION_BITS;
    thread->takes_all_large = weft_config->heap_interval == HEAP_INTERVAL_AUTO &&
                              shared.looks < CERTAIN_BLOCKS * LOOKS_PER_CERTAIN_BLOCK;
    thread->left = smaller(gap, thread->takes_all_large ? CERTAIN_BYTES : LONGEST_GAP);
    thread->beyond = gap - thread->left;
}

bool sampler_takes(size_t size, uint64_t *interval)
{
    HeapThread *thread = &heap_thread;
    *interval = 0;
    if (!weft_config->heap_interval)
        return true;
    if (!thread->interval) {
        thread->debt = atomic_load_explicit(&shared.last_debt, memory_order_relaxed);
        thread->debt_time = probe_ticks();
        thread->random = thread->debt_time ^ (uintptr_t)thread << 16;
        draw(thread);
    }
    if (thread->takes_all_large && size >= CERTAIN_BYTES) {
        shared.looks += LOOKS_PER_CERTAIN_BLOCK;
        return true;
    }
    bool is_sampled = size >= thread->left + thread->beyond;
    if (thread->takes_all_large && !is_sampled)
        shared.looks++;
    *interval = thread->interval;
    return is_sampled;
}

static bool is_early(void)
{
    return shared.sample_count < SAMPLES_PER_DOUBLING * MOST_DOUBLINGS_BY_COUNT;
}

static void charge(HeapThread *thread, uint64_t start, uint64_t now, bool is_new)
{
    /* A sample that seems to have cost more than this was probably preempted. */
    uint64_t cost = smaller(now - start, debt_step() / 2) +
                    (is_new ? weft_config->millisecond_ticks / NEW_STACKS_PER_MILLISECOND : 0);
    cost /= !is_new && is_early() ? EARLY_COST_PARTS : 1;
    uint64_t earned = (now - thread->debt_time) / PARTS_OF_THE_TIME;
    uint64_t debt = thread->debt - smaller(thread->debt, earned) + cost;
    thread->debt = smaller(debt, (MOST_DOUBLINGS_BY_COST + 1) * debt_step());
    thread->debt_time = now;
    atomic_store_explicit(&shared.last_debt, thread->debt, memory_order_relaxed);
}

void sampler_plan_next(uint64_t start, bool was_taken, bool is_new)
{
    HeapThread *thread = &heap_thread;
    if (!weft_config->heap_interval)
        return;
    /* Children of one parent would otherwise all draw the same gaps. */
    if (thread->epoch != probe_epoch()) {
        thread->epoch = probe_epoch();
        thread->random ^= start * weft_process.pid;
    }
    if (weft_config->heap_interval == HEAP_INTERVAL_AUTO) {
        charge(thread, start, was_taken ? probe_ticks() : start, is_new);
        if (was_taken && is_early())
            shared.sample_count++;
    }
    draw(thread);
}

void sampler_rest(void)
{
    heap_thread.left = LONGEST_GAP;
    heap_thread.interval = 0;
}
