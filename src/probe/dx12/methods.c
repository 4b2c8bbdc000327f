#include "probe/dx12/methods.h"

#define INITGUID
#include "dx12_functions.h"
#include "probe/dx12/d3d12.h"
#include "probe/graphics/lock.h"
#include "probe/rendering/records.h"
#include "probe/rendering/references.h"

enum {
    RELEASE_INDEX = 2,
};

#define SPARE_THUNKS 1024
ARCH_DEFINE_THUNKS(weft_dx12_methods, windows, weft_dx12_method, "", SPARE_THUNKS)

static const Function functions[] = {METHOD_TABLE};
static _Atomic uint64_t bindings[SPARE_THUNKS];
const Thunks methods = {weft_dx12_methods, functions, METHOD_NAMES, 0, SPARE_THUNKS, bindings};

typedef struct {
    const IID *id;
    uint32_t first_method, method_count;
} Interface;

static const Interface interfaces[] = {INTERFACE_TABLE};

static const Interface *interface_of(IUnknown *object)
{
    for (size_t i = 0; i < sizeof interfaces / sizeof *interfaces; i++) {
        IUnknown *same = NULL;
        if (FAILED(IUnknown_QueryInterface(object, interfaces[i].id, (void **)&same)))
            continue;
        IUnknown_Release(same);
        if (same == object)
            return &interfaces[i];
    }
    return NULL;
}

/* Release is patched last, because other threads test it to see whether the table is patched. */
static void patch(void **table, const Interface *class)
{
    static Lock lock;
    HOLD(&lock);
    uint32_t failures = 0;
    for (uint32_t i = class->method_count; i-- > 0;) {
        const Function *method = &functions[class->first_method + i];
        if (method->role != ROLE_UNTRACED)
            failures += !overwrite_pointer(&table[i], thunks_wrap(&methods, method, table[i]));
    }
    write_trouble(TROUBLE_NOT_WRAPPED, failures);
}

const char *methods_intercept(void *object)
{
    void **table = *(void ***)object;
    if (!thunks_function_at(&methods, table[RELEASE_INDEX])) {
        const Interface *class = interface_of(object);
        if (class)
            patch(table, class);
    }
    const Function *release = thunks_function_at(&methods, table[RELEASE_INDEX]);
    return release ? thunks_name(&methods, release) : NULL;
}
