/* Telling the program's own frames from those of the system and its libraries. */
#include <string.h>

#include "model/stacks/python_frames.h"

gboolean frame_is_function(const Report *report, const Frame *frame)
{
    /* In a merge with exports, weft's own frames are those with an address in their file. */
    gboolean is_wefts = report_is_from_weft(report) || frame->file_address;
    return !frame->is_unresolved || (is_wefts && frame->module[0] == '/');
}

const char *frame_module_name(const Frame *frame)
{
    const char *slash = strrchr(frame->module, '/');
    /* Every package has these. */
    if (slash && (g_str_equal(slash, "/__init__.py") || g_str_equal(slash, "/__main__.py")))
        slash = g_strrstr_len(frame->module, slash - frame->module, "/");
    return slash && slash[1] ? slash + 1 : frame->module;
}

const char *frame_label(Report *report, const Frame *frame)
{
    /* Every Python file has a <module>. */
    if (!frame->is_unresolved && !(frame->is_python && *frame->function == '<'))
        return frame->function;
    const char *module = frame_module_name(frame);
    if (frame_is_function(report, frame))
        return report_intern_printf(report, "%s in %s", frame->function, module);
    return report_intern_printf(report, *module == '[' ? "%s" : "[%s]",
                                *module ? module : "unknown");
}

static gboolean has_any_prefix(const char *text, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

/* nvcc links the runtime into the program. Its functions are C, so they show no parameters. */
static gboolean is_cuda_runtime_function(const char *name)
{
    return g_str_has_prefix(name, "cuda") && g_ascii_isupper(name[4]) && !strchr(name, '(');
}

/* A C++ template's name begins with its return type. Rust's names have no parameters. */
static const char *qualified_name(const char *function, gboolean *has_parameters)
{
    const char *name = function, *at = function;
    for (int depth = 0; *at && (depth || (*at != '(' && !g_str_has_prefix(at, "operator"))); at++) {
        depth += (*at == '<') - (*at == '>');
        name = !depth && *at == ' ' ? at + 1 : name;
    }
    *has_parameters = *at != 0;
    return name + (*name == '<');
}

static gboolean is_copied_from_library(const char *function)
{
    static const char *const prefixes[] = {
        "std::", "__gthread_", "__gnu_cxx::", "libcudart_static_", "__cudart", NULL};
    static const char *const rust_prefixes[] = {"core::", "alloc::", "__rust", NULL};
    gboolean has_parameters;
    const char *name = qualified_name(function, &has_parameters);
    return has_any_prefix(name, prefixes) ||
           (!has_parameters && has_any_prefix(name, rust_prefixes)) ||
           is_cuda_runtime_function(function) || g_str_has_prefix(function, "cudaError cuda");
}

gboolean frame_is_in_system_file(const Frame *frame)
{
    static const char *const modules[] = {
        "libc.so",     "libm.so",     "libm-2.",    "libc-2.",  "libpthread",
        "libdl.",      "libdl-",      "librt.",     "librt-",   "ld-linux",
        "ld-2.",       "libstdc++",   "libc++",     "libgcc_s", "[vdso]",
        "libcuda.",    "libcudart",   "libcupti",   "libweft",  "libToolsInjection",
        "libomp.",     "libomp-",     "libiomp",    "libgomp",  "libmpi",
        "libopen-pal", "libopen-rte", "mca_",       "libpmix",  "libucp.",
        "libucs.",     "libuct.",     "libfabric.", "libevent", "libhwloc",
        NULL};
    return frame->is_kernel ||
           (!frame->is_python && has_any_prefix(frame_module_name(frame), modules));
}

gboolean frame_is_system(const Frame *frame)
{
    return frame_is_in_system_file(frame) || is_copied_from_library(frame->function);
}

static gboolean is_own_inlined_call(const Frame *call)
{
    static const char *const headers[] = {
        "/usr/include/", "/usr/lib/", "/usr/local/cuda", "/rustc/", "/rust/", "library/", NULL};
    return call->file && !has_any_prefix(call->file, headers) &&
           !strstr(call->file, "/include/c++/") && !is_copied_from_library(call->function);
}

/* A thread's lambda or closure is often inlined into the library's code that starts it. */
static const Frame *own_inlined_call(const Frame *frame)
{
    for (guint32 i = frame->inlined_count; i--;) {
        if (is_own_inlined_call(&frame->inlined[i]))
            return &frame->inlined[i];
    }
    return NULL;
}

const Frame *frame_own_code(const Frame *frame)
{
    if (frame->is_marker || frame_is_in_system_file(frame))
        return NULL;
    return is_copied_from_library(frame->function) ? own_inlined_call(frame) : frame;
}

const Frame *stacks_own_caller(const Stacks *stacks, guint32 stack)
{
    const Frame *outermost = NULL, *copied = NULL;
    if (stacks->stacks[stack].has_python)
        return python_users_frame(stacks, stack);
    for (guint32 depth = 0; depth < stacks->stacks[stack].depth; depth++) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        if (frame->is_marker)
            continue;
        outermost = frame;
        if (frame_is_in_system_file(frame))
            continue;
        const Frame *own = frame_own_code(frame);
        if (own)
            return own;
        copied = frame;
    }
    return copied ?: outermost;
}

/* Functions that only pass a request on to malloc. Any other name may be the user's own. */
static gboolean wraps_malloc(const Frame *frame)
{
    static const char *const pattern =
        "^(?:(?:x|z|ztry|av_|sd|s|PyMem_|PyMem_Raw|_PyMem_Raw|_?PyObject_|g_(?:try_)?|CRYPTO_|"
        "OPENSSL_|ruby_x|sqlite3_?|je_|tc_|mi_|llvm::safe_)"
        "(?:(?i:[mcz]alloc|realloc)[0z]?(?:_n|_usable|64|array)?|strn?dup|memdup2?)"
        "(?:[.(]|$)|operator new|llvm::allocate_buffer|llvm::SmallVectorBase<|_obstack_|"
        "os::malloc|c10::alloc_cpu|ngx_(?:c?alloc|memalign)$)";
    static GRegex *regex;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(pattern, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL));
    return !frame->is_python && g_regex_match(regex, frame->function, 0, NULL);
}

/* Of a frame and the calls that are inlined in it, the innermost that is the program's own. */
static const Frame *allocating_call(const Frame *frame)
{
    if (frame->is_marker || frame_is_in_system_file(frame))
        return NULL;
    for (guint32 i = 0; i < frame->inlined_count; i++) {
        if (is_own_inlined_call(&frame->inlined[i]) && !wraps_malloc(&frame->inlined[i]))
            return &frame->inlined[i];
    }
    gboolean is_own = frame->is_inlined || (frame->file && !frame->is_python)
                          ? is_own_inlined_call(frame)
                          : !is_copied_from_library(frame->function);
    return is_own && !wraps_malloc(frame) ? frame : NULL;
}

guint32 stacks_allocator_depth(const Stacks *stacks, guint32 stack)
{
    for (guint32 depth = 0; depth < stacks->stacks[stack].depth; depth++) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        /* Every main thread begins in this, and libc allocates before it reaches main. */
        if (allocating_call(frame))
            return g_str_equal(frame->function, "_start") ? 0 : depth;
    }
    return 0;
}

static gboolean is_in_installed_library(const Frame *frame)
{
    static const char *const folders[] = {"/usr/lib", "/lib/", "/lib64/", NULL};
    return *frame->module != '/' || has_any_prefix(frame->module, folders);
}

const Frame *stacks_allocating_frame(const Stacks *stacks, guint32 stack)
{
    if (!stacks->stacks[stack].depth)
        return NULL;
    if (stacks->stacks[stack].has_python)
        return python_users_frame(stacks, stack);
    guint32 first = stacks_allocator_depth(stacks, stack);
    /* The outermost frame only starts the program. If that is all there is, it is a library. */
    for (guint32 depth = first; depth + 1 < stacks->stacks[stack].depth; depth++) {
        const Frame *caller = stacks_frame(stacks, stack, depth);
        const Frame *call = is_in_installed_library(caller) ? NULL : allocating_call(caller);
        if (call)
            return call;
    }
    const Frame *frame = stacks_frame(stacks, stack, first);
    return allocating_call(frame) ?: frame;
}
