/*
 * Follows the calling thread's stack by cached unwind rules, which takes a few nanoseconds a frame
 * where copying the stack takes microseconds. It gives up at anything unusual.
 */
#include "probe/heap/heap.h"
#include "probe/lookup.h"

enum {
    RULE_SLOT_BITS = 14,
};

/* Threads share it without a lock. A slot that two have written fails its check. */
typedef struct {
    _Atomic uint64_t check; /* the key, xor the rule */
    _Atomic uint64_t rule;
} CachedRule;

typedef union {
    FrameRule rule;
    uint64_t word;
} RuleWord;

/* glibc's dl_find_object, which has no lock and does not allocate. It is there from 2.35 on. */
typedef struct {
    uint64_t flags;
    void *start, *end, *library;
    const uint8_t *eh_frame_header;
    uint64_t reserved[16];
} FoundObject;

static CachedRule *_Atomic rules;
/* Another library may be loaded where one was. */
static _Atomic uint32_t unload_count;

INTERPOSE(int, dlclose, (void *handle))
{
    int failure = NEXT(dlclose)(handle);
    unload_count++;
    return failure;
}

static __attribute__((noinline)) FrameRule find_rule(CachedRule *slot, uint64_t key, uintptr_t ip)
{
    static void *_Atomic function;
    static _Atomic bool is_looked_up;
    if (!is_looked_up) {
        function = next_definition("_dl_find_object");
        is_looked_up = true;
    }
    int (*find_object)(uintptr_t, FoundObject *) = function;
    FoundObject object;
    RuleWord found = {0};
    if (find_object && find_object(ip - 1, &object) == 0 && object.eh_frame_header)
        found.rule = frame_rule_find(object.eh_frame_header, ip);
    atomic_store_explicit(&slot->check, key ^ found.word, memory_order_relaxed);
    atomic_store_explicit(&slot->rule, found.word, memory_order_relaxed);
    return found.rule;
}

PROBE_INLINE FrameRule rule_at(CachedRule *cache, uintptr_t ip, uint64_t generation)
{
    CachedRule *slot = &cache[(ip ^ ip >> RULE_SLOT_BITS) % (1 << RULE_SLOT_BITS)];
    RuleWord cached = {.word = atomic_load_explicit(&slot->rule, memory_order_relaxed)};
    uint64_t key = ip ^ generation;
    return likely((atomic_load_explicit(&slot->check, memory_order_relaxed) ^ cached.word) == key)
               ? cached.rule
               : find_rule(slot, key, ip);
}

static CachedRule *map_rules(void)
{
    size_t size = sizeof(CachedRule) << RULE_SLOT_BITS;
    CachedRule *fresh = weft_map_memory(size), *none = NULL;
    if (!atomic_compare_exchange_strong(&rules, &none, fresh))
        weft_unmap_memory(fresh, size);
    return rules;
}

uint32_t walk_stack(CallSite site, uint64_t *frames, uint64_t *hash)
{
    uintptr_t ip = arch_strip_signature(site.ip), sp = site.sp, fp = site.fp;
    uintptr_t top = sp + weft_stack_above(sp);
    CachedRule *cache = rules ?: map_rules();
    uint64_t generation = (uint64_t)unload_count << WALKED_ADDRESS_BITS, sum = *hash ^ generation;
    for (uint32_t count = 0; cache && count < MAX_WALKED_FRAMES && ip == walked_address(ip);) {
        FrameRule rule = rule_at(cache, ip, generation);
        sum = (sum ^ ip) * 0x9e3779b97f4a7c15ULL;
        sum ^= sum >> 32;
        if (rule.kind == FRAME_ROOT) {
            frames[count] = ip;
            *hash = sum;
            return count + 1;
        }
        uintptr_t cfa = (rule.kind == FRAME_FROM_FP ? fp : sp) + 8UL * rule.cfa_offset;
        uintptr_t size = cfa - sp;
        /* All that is read lies between this frame's stack pointer and the top of the stack. */
        if (rule.kind == FRAME_UNKNOWN || size > MAX_WALKED_FRAME_BYTES || cfa > top || size % 8 ||
            8UL * rule.return_offset > size || 8UL * rule.fp_offset > size)
            break;
        frames[count++] = ip | size / 8 << WALKED_ADDRESS_BITS;
        const uintptr_t *words = (const uintptr_t *)cfa;
        ip = arch_strip_signature(words[-rule.return_offset]);
        fp = rule.fp_offset ? words[-rule.fp_offset] : fp;
        sp = cfa;
    }
    return 0;
}
