/* Times a call, and passes it on. */
#include <errno.h>

#include "probe/cuda_libraries/library.h"

enum {
    SMALLEST_PAGE = 4096,
    MOST_STACK_WORDS = 32, /* more than any function of these libraries takes */
};

typedef struct {
    const ArchCall *outermost[LIBRARY_COUNT];
} CallingThread;

ARCH_DEFINE_FORWARD(system)

PROBE_INLINE void *real_function(Function *function, uintptr_t caller)
{
    for (const Binding *binding = function->bindings; binding; binding = binding->next) {
        if (likely(caller >= binding->callers_start && caller < binding->callers_end))
            return binding->real;
    }
    return bind_function(function, caller);
}

/* sigprocmask reads the mask before it rejects the action, and sandboxes allow that call. */
static bool is_readable(const void *address)
{
    return system_call(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) != -EFAULT;
}

/* At the top of a coroutine's stack there may be fewer than we would copy. */
PROBE_INLINE uint64_t stack_words(const ArchCall *call)
{
    uint64_t in_page = -(uintptr_t)call->stack % SMALLEST_PAGE / sizeof *call->stack;
    return likely(in_page >= MOST_STACK_WORDS) || is_readable(call->stack + in_page)
               ? MOST_STACK_WORDS
               : in_page;
}

PROBE_INLINE void write_call(const ArchCall *call, const char *name, uint64_t start, uint64_t end)
{
    Writer *writer = writer_enter();
    if (unlikely(!writer))
        return;
    uint8_t slot = name_slot(writer, name, true);
    uint32_t size = sizeof(ApiCallRecord) + (library.describe ? sizeof(NcclDetails) : 0);
    ApiCallRecord *record =
        source_reserve(writer, API_CUDA_LIBRARIES, API_RECORD_CALL, size, slot, start);
    if (likely(record)) {
        record->end = end;
        record->id = library.id;
        record->result = (int32_t)call->result;
        if (library.describe)
            *(NcclDetails *)(record + 1) = library.describe(name, call);
        writer_commit(writer, size);
    }
    writer_leave(writer);
}

void trace_call(ArchCall *call, Function *function)
{
    void *real = real_function(function, arch_return_address(call));
    uint64_t words = stack_words(call);
    const ArchCall **outermost =
        &THREAD_SCRATCH(CallingThread, API_CUDA_LIBRARIES)->outermost[library.id];
    /*
     * The library's calls to itself get no rows. An outer call that lies deeper on the stack than
     * this one was left by an exception, and does not count.
     */
    uint64_t start = *outermost > call ? 0 : source_begin();
    if (!start) {
        arch_forward_system(call, real, words);
        return;
    }
    uint32_t epoch = probe_epoch();
    *outermost = call;
    arch_forward_system(call, real, words);
    *outermost = NULL;
    if (epoch == probe_epoch())
        write_call(call, function->name, start, probe_ticks());
}
