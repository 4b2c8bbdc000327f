/*
 * Push and pop, connected to a profiler the way NVTX connects, so that the examples build with no
 * CUDA toolkit. Your own program should include <nvtx3/nvToolsExt.h> instead.
 */
#pragma once

#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>

enum {
    MINI_NVTX_PUSH = 9,
    MINI_NVTX_POP = 11,
    MINI_NVTX_TABLE_SIZE = 16,
};

static void (*mini_nvtx_functions[MINI_NVTX_TABLE_SIZE])(void);

static inline int nvtxRangePushA(const char *name)
{
    int (*push)(const char *) = (int (*)(const char *))mini_nvtx_functions[MINI_NVTX_PUSH];
    return push ? push(name) : -2;
}

static inline int nvtxRangePop(void)
{
    int (*pop)(void) = (int (*)(void))mini_nvtx_functions[MINI_NVTX_POP];
    return pop ? pop() : -2;
}

static int mini_nvtx_module_table(int module, void (****table)(void), unsigned *size)
{
    static void (**places[MINI_NVTX_TABLE_SIZE])(void);
    for (int i = 1; i < MINI_NVTX_TABLE_SIZE; i++)
        places[i] = &mini_nvtx_functions[i];
    *table = places;
    *size = MINI_NVTX_TABLE_SIZE;
    return module == 1;
}

static const void *mini_nvtx_export_table(unsigned id)
{
    static const struct {
        size_t size;
        __typeof__(&mini_nvtx_module_table) module_table;
    } callbacks = {sizeof callbacks, mini_nvtx_module_table};
    return id == 1 ? &callbacks : NULL;
}

__attribute__((constructor)) static void mini_nvtx_connect(void)
{
    const char *path = getenv("NVTX_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_LAZY) : NULL;
    typedef int Initialize(const void *(*)(unsigned));
    Initialize *initialize =
        library ? (Initialize *)dlsym(library, "InitializeInjectionNvtx2") : NULL;
    if (initialize)
        initialize(mini_nvtx_export_table);
}
