#include "probe/rendering/thunks.h"

#include "probe/rendering/records.h"

ARCH_DEFINE_FORWARD(system)
ARCH_DEFINE_FORWARD(windows)

_Thread_local uintptr_t outer_call;

static uint64_t binding_word(const Thunks *thunks, const Function *function, const void *target)
{
    return (uint64_t)(function - thunks->functions) << ADDRESS_BITS | (uintptr_t)target;
}

uint64_t thunks_bind_export(const Thunks *thunks, uint32_t index)
{
    const Function *function = &thunks->functions[index];
    void *target = next_definition(thunks_name(thunks, function));
    uint64_t word = binding_word(thunks, function, target);
    if (target)
        thunks->bindings[index] = word;
    return word;
}

static size_t index_at(const Thunks *thunks, const void *address)
{
    return ((uintptr_t)address - (uintptr_t)thunks->code) / ARCH_THUNK_BYTES;
}

const Function *thunks_function_at(const Thunks *thunks, const void *address)
{
    size_t index = index_at(thunks, address);
    if (index < thunks->exported_count)
        return &thunks->functions[index];
    bool is_spare = index < thunks->exported_count + thunks->spare_count;
    return is_spare ? thunks_binding(thunks, index).function : NULL;
}

void *thunks_wrap(const Thunks *thunks, const Function *function, void *target)
{
    if (!target || thunks_function_at(thunks, target) || (uintptr_t)target >> ADDRESS_BITS)
        return target;
    uint64_t word = binding_word(thunks, function, target);
    uint32_t first = word * 0x9e3779b97f4a7c15ULL >> 40;
    for (uint32_t entry = 0; entry < thunks->spare_count; entry++) {
        uint32_t index = thunks->exported_count + (first + entry) % thunks->spare_count;
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&thunks->bindings[index], &held, word) || held == word)
            return thunks->code + (size_t)index * ARCH_THUNK_BYTES;
    }
    write_trouble(TROUBLE_NOT_WRAPPED, 1);
    return target;
}
