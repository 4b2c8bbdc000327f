#include "probe/rendering/exports.h"

#include "probe/rendering/references.h"

static const Function *function_named(const char *name)
{
    for (uint32_t low = 0, high = name ? exports.exported_count : 0; low < high;) {
        uint32_t middle = (low + high) / 2;
        int order = text_compare(name, thunks_name(&exports, &exports.functions[middle]));
        if (order == 0)
            return &exports.functions[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

void *exports_replace(const char *name, void *found)
{
    const Function *function = found ? function_named(name) : NULL;
    if (!function)
        return found;
    restore_references(); /* as the address may be about to go into such a variable */
    /* Programs compare such an address with that of the function that they link. */
    if (found == next_definition(name))
        return exports.code + (function - exports.functions) * ARCH_THUNK_BYTES;
    return thunks_wrap(&exports, function, found);
}

static bool is_wrapped(void *library, const char *name)
{
    /* dlopen cannot be wrapped, but a program calls dlsym before it uses what it has opened. */
    if (!depends_on_caller(library))
        restore_references();
    return function_named(name) != NULL;
}

static void *replace_for_program(const char *name, void *found)
{
    return is_inside_call(&name) ? found : exports_replace(name, found);
}

DEFINE_LOOKUP_HOOK(is_wrapped, replace_for_program)

/* A library that is opened again may lie elsewhere. */
INTERPOSE(int, dlclose, (void *library))
{
    if (before_unload)
        before_unload();
    int result = NEXT(dlclose)(library);
    for (uint32_t i = 0; i < exports.exported_count; i++) {
        if (exports.bindings[i])
            exports.bindings[i] = 0;
    }
    if (after_unload)
        after_unload();
    return result;
}
