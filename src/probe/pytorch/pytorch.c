/*
 * --pytorch. When Python loads PyTorch's extension module, this runs ranges.py in that interpreter.
 * So nothing is added to Python's paths, and a process that never imports torch is left alone.
 */
#include "probe/lookup.h"
#include "probe/nvtx/interface.h"

__asm__(".pushsection .rodata\n"
        "ranges_script: .incbin \"" RANGES_SCRIPT "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char ranges_script[] __attribute__((visibility("hidden")));

/* This library is a client of NVTX like any other. */

int InitializeInjectionNvtx2(InjectionGetTable get_table);

#define PLACE(name, place) PLACE_OF_##name = (place),
enum {
    INJECTION_CORE_FUNCTIONS(PLACE) NVTX_PLACES
};

static InjectionFunction nvtx_functions[NVTX_PLACES];

static int get_module_table(int module, InjectionFunction ***table, unsigned *size)
{
    static InjectionFunction *places[NVTX_PLACES];
    for (int i = 0; i < NVTX_PLACES; i++)
        places[i] = &nvtx_functions[i];
    *table = places;
    *size = NVTX_PLACES;
    return module == INJECTION_MODULE_CORE;
}

static const void *get_table(uint32_t id)
{
    static const InjectionCallbacks callbacks = {sizeof callbacks, get_module_table};
    return id == INJECTION_CALLBACKS_TABLE ? &callbacks : NULL;
}

PROBE_EXPORT void weft_pytorch_push(const char *name)
{
    ((int (*)(const char *))nvtx_functions[PLACE_OF_RangePushA])(name);
}

PROBE_EXPORT void weft_pytorch_pop(void)
{
    ((int (*)(void))nvtx_functions[PLACE_OF_RangePop])();
}

/*
 * PyTorch sends its operators' ranges through the C++ class torch::profiler::impl::ProfilerStubs,
 * which has no members, and which does nothing in a build without CUDA. These are the places in its
 * table of virtual functions, counting the two words that come before the functions.
 */
enum {
    STUBS_FIRST_FUNCTION = 2,
    STUBS_RANGE_PUSH = STUBS_FIRST_FUNCTION + 3,
    STUBS_RANGE_POP,
    STUBS_ENABLED,
    STUBS_PLACES = STUBS_FIRST_FUNCTION + 10,
    OPERATOR_NAME_BYTES = 512,
};

typedef struct {
    const void *const *functions;
} Stubs;

static void *torch_library;
static const Stubs *torch_stubs;
static _Atomic int threads_starting; /* PyTorch asks whether NVTX works as each one begins */

/* The numbers that PyTorch appends would give each call a name of its own. */
static void push_operator(const Stubs *self, const char *name)
{
    (void)self;
    char kept[OPERATOR_NAME_BYTES];
    size_t length = 0;
    while (*name && length < sizeof kept - 1 && !text_after(name, ", input_op_ids = ")) {
        const char *number = text_after(name, ", seq = ") ?: text_after(name, ", op_id = ");
        if (!number)
            kept[length++] = *name++;
        for (name = number ?: name; number && *name >= '0' && *name <= '9';)
            name++;
    }
    kept[length] = '\0';
    weft_pytorch_push(kept);
}

static bool is_enabled(const Stubs *self)
{
    (void)self;
    const void *original = torch_stubs->functions[STUBS_ENABLED - STUBS_FIRST_FUNCTION];
    return threads_starting || ((bool (*)(const Stubs *))original)(torch_stubs);
}

PROBE_EXPORT void weft_pytorch_starting(int change)
{
    threads_starting += change;
}

PROBE_EXPORT void weft_pytorch_take_operators(void)
{
    const Stubs *(*get)(void) = NEXT(dlsym)(torch_library, "_ZN5torch8profiler4impl9cudaStubsEv");
    void (*set)(Stubs *) = NEXT(dlsym)(
        torch_library, "_ZN5torch8profiler4impl19registerCUDAMethodsEPNS1_13ProfilerStubsE");
    if (!get || !set)
        return;
    static const void *table[STUBS_PLACES];
    static Stubs stubs = {table + STUBS_FIRST_FUNCTION};
    torch_stubs = get();
    for (int i = 0; i < STUBS_PLACES; i++)
        table[i] = torch_stubs->functions[i - STUBS_FIRST_FUNCTION];
    table[STUBS_RANGE_PUSH] = push_operator;
    table[STUBS_RANGE_POP] = weft_pytorch_pop;
    table[STUBS_ENABLED] = is_enabled;
    set(&stubs);
}

/* All of these are in Python's stable ABI. */
#define PYTHON(name, ...) ((void *(*)(__VA_ARGS__))NEXT(dlsym)(RTLD_DEFAULT, #name))

static void run_script(void)
{
    enum {
        FILE_INPUT = 257
    };
    void *code = PYTHON(Py_CompileString, const char *, const char *,
                        int)(ranges_script, "<weft --pytorch>", FILE_INPUT);
    void *names = code ? PYTHON(PyDict_New, void)() : NULL;
    if (names) {
        PYTHON(PyDict_SetItemString, void *, const char *, void *)
        (names, "__builtins__", PYTHON(PyEval_GetBuiltins, void)());
        PYTHON(PyEval_EvalCode, void *, void *, void *)(code, names, names);
    }
    PYTHON(PyErr_Clear, void)();
}

static void *(*init_torch)(void);

/* Python calls it with the GIL held. */
static void *init_module(void)
{
    void *module = init_torch();
    if (module && InitializeInjectionNvtx2(get_table))
        run_script();
    return module;
}

/* Other packages have a module named _C too, but those that use PyTorch load it later. */
static bool wraps(void *handle, const char *name)
{
    if (init_torch || depends_on_caller(handle) || !name || !text_equal(name, "PyInit__C") ||
        !NEXT(dlsym)(handle, "initModule") || !NEXT(dlsym)(RTLD_DEFAULT, "Py_CompileString"))
        return false;
    torch_library = handle;
    return true;
}

static void *replace(const char *name, void *found)
{
    (void)name;
    init_torch = found;
    return init_module;
}

DEFINE_LOOKUP_HOOK(wraps, replace)
