/*
 * Functions that usually go through malloc and free, but that some allocators replace: C++'s new
 * and delete, and a few of libc's. They are wrapped only where the allocator has done so.
 *
 * Otherwise the probe withdraws its own from the loader's sight. A library that is loaded later may
 * bring its own operator new, and must be bound to that one as it would be without weft.
 */
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe/heap/heap.h"
#include "probe/lookup.h"

/* clang-format off */
#define NEWS(X) \
    X(_Znwm) X(_ZnwmRKSt9nothrow_t) X(_ZnwmSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t) \
    X(_Znam) X(_ZnamRKSt9nothrow_t) X(_ZnamSt11align_val_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)
#define DELETES(X) \
    X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdlPvSt11align_val_t) \
    X(_ZdlPvmSt11align_val_t) X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
    X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvRKSt9nothrow_t) X(_ZdaPvSt11align_val_t) \
    X(_ZdaPvmSt11align_val_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t) \
    X(free_sized) X(free_aligned_sized)
#define EXTRAS(X) NEWS(X) DELETES(X) X(strdup) X(strndup) X(reallocarray)
/* clang-format on */

#define EXTRA_ID(name) EXTRA_##name,
typedef enum {
    EXTRAS(EXTRA_ID) EXTRA_COUNT
} Extra;

#define EXTRA_NAME(name) #name,
static const char *const names[] = {EXTRAS(EXTRA_NAME)};

/* None takes more than three words, and spare arguments do no harm. */
typedef void *(*Function)(uintptr_t, uintptr_t, uintptr_t);

static Function wrapped[EXTRA_COUNT]; /* NULL unless it is the allocator's */
static _Atomic Function following[EXTRA_COUNT];

extern const ElfW(Ehdr) __ehdr_start;

static void *own_table(ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = _DYNAMIC;
    while (entry->d_tag != tag)
        entry++;
    uintptr_t base = (uintptr_t)&__ehdr_start, address = entry->d_un.d_ptr;
    return (void *)(address < base ? base + address : address);
}

/* The library is linked so that its symbols share no page with its code. */
static bool protect(const ElfW(Sym) * first, const ElfW(Sym) * last, int protection)
{
    uintptr_t start = (uintptr_t)first & -(uintptr_t)getpagesize();
    return system_call(SYS_mprotect, start, (uintptr_t)(last + 1) - start, protection) == 0;
}

static void withdraw_unwrapped(void)
{
    ElfW(Sym) *table = own_table(DT_SYMTAB), *symbols[EXTRA_COUNT], *last = table;
    const char *texts = own_table(DT_STRTAB);
    for (Extra id = 0; id < EXTRA_COUNT; id++) {
        for (symbols[id] = table; !text_equal(texts + symbols[id]->st_name, names[id]);)
            symbols[id]++;
        last = symbols[id] > last ? symbols[id] : last;
    }
    if (!protect(table, last, PROT_READ | PROT_WRITE))
        return;
    for (Extra id = 0; id < EXTRA_COUNT; id++) {
        if (!wrapped[id]) {
            symbols[id]->st_shndx = SHN_UNDEF;
            symbols[id]->st_value = 0;
        }
    }
    protect(table, last, PROT_READ);
}

void extras_choose(void)
{
    bool is_libc = !allocator_holds((uintptr_t)next_definition("malloc"));
    for (Extra id = 0; !is_libc && id < EXTRA_COUNT; id++) {
        Function function = next_definition(names[id]);
        following[id] = function;
        wrapped[id] = allocator_holds((uintptr_t)function) ? function : NULL;
    }
    withdraw_unwrapped();
}

static __attribute__((noinline)) Function find_following(Extra id)
{
    allocator_find();
    /* Only C23's two can be missing, for a caller with a weak reference. */
    Function function = next_definition(names[id]) ?: weft_next_symbol("free", NULL);
    following[id] = function;
    return function;
}

/* Callers that were bound as the program was loaded still come here. */
PROBE_INLINE Function next_function(Extra id)
{
    return atomic_load_explicit(&following[id], memory_order_relaxed) ?: find_following(id);
}

static __attribute__((noinline)) void *new_slowly(size_t size, uintptr_t b, uintptr_t c, Extra id)
{
    Function function = next_function(id);
    if (!wrapped[id])
        return function(size, b, c);
    uint32_t before = heap_thread.record_count;
    void *block = function(size, b, c);
    note_allocation(block, size, ARCH_CALLER, before);
    return block;
}

static __attribute__((noinline)) void *delete_slowly(void *block, uintptr_t b, uintptr_t c,
                                                     Extra id)
{
    Function function = next_function(id);
    if (wrapped[id])
        note_release(block);
    return function((uintptr_t)block, b, c);
}

#define WRAP_NEW(name) \
    INTERPOSE(void *, name, (size_t size, uintptr_t b, uintptr_t c)) \
    { \
        Function function = atomic_load_explicit(&following[EXTRA_##name], memory_order_relaxed); \
        return function && (!wrapped[EXTRA_##name] || passes_unsampled(size)) \
                   ? function(size, b, c) \
                   : new_slowly(size, b, c, EXTRA_##name); \
    }
NEWS(WRAP_NEW)

#define WRAP_DELETE(name) \
    INTERPOSE(void *, name, (void *block, uintptr_t b, uintptr_t c)) \
    { \
        Function function = atomic_load_explicit(&following[EXTRA_##name], memory_order_relaxed); \
        return function && !(wrapped[EXTRA_##name] && may_be_marked(block)) \
                   ? function((uintptr_t)block, b, c) \
                   : delete_slowly(block, b, c, EXTRA_##name); \
    }
DELETES(WRAP_DELETE)

PROBE_INLINE char *copy_text(Extra id, const char *text, size_t limit)
{
    Function function = next_function(id);
    if (!wrapped[id])
        return function((uintptr_t)text, limit, 0);
    uint32_t before = heap_thread.record_count;
    char *copy = function((uintptr_t)text, limit, 0);
    size_t size = copy ? text_length(copy, limit) + 1 : 0;
    if (!passes_unsampled(size))
        note_allocation(copy, size, ARCH_CALLER, before);
    return copy;
}

INTERPOSE(char *, strdup, (const char *text))
{
    return copy_text(EXTRA_strdup, text, SIZE_MAX);
}

INTERPOSE(char *, strndup, (const char *text, size_t limit))
{
    return copy_text(EXTRA_strndup, text, limit);
}

INTERPOSE(void *, reallocarray, (void *old, size_t count, size_t size))
{
    Function function = next_function(EXTRA_reallocarray);
    if (!wrapped[EXTRA_reallocarray])
        return function((uintptr_t)old, count, size);
    uint32_t before = heap_thread.record_count;
    uint64_t time = begin_release(old);
    void *block = function((uintptr_t)old, count, size);
    end_release(old, time, block || !count || !size);
    if (!passes_unsampled(count * size))
        note_allocation(block, count * size, ARCH_CALLER, before);
    return block;
}
