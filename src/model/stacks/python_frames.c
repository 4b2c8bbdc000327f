#include "model/stacks/python_frames.h"

#include <string.h>

#define FROZEN "<frozen "
#define PACKAGES "-packages/"
#define TOP_LEVEL "<module>"

/* What follows site-packages/ or dist-packages/, or NULL. */
static const char *path_in_packages(const char *path)
{
    const char *found = g_strrstr(path, "/site" PACKAGES) ?: g_strrstr(path, "/dist" PACKAGES);
    return found ? strchr(found + 1, '/') + 1 : NULL;
}

/* What follows lib/python3.12/, lib64/python3.14t/ or lib/python312.zip/, or NULL. */
static const char *path_in_standard_library(const char *path)
{
    const char *found = g_strrstr(path, "/lib/python3") ?: g_strrstr(path, "/lib64/python3");
    const char *rest = found ? strchr(strstr(found, "python3"), '/') : NULL;
    return rest ? rest + 1 : NULL;
}

gboolean python_file_is_library(const char *path)
{
    return path_in_packages(path) || path_in_standard_library(path) || *path == '[' ||
           g_str_has_prefix(path, FROZEN) || g_str_has_prefix(path, "<weft");
}

void python_frame_classify(Frame *frame)
{
    /* dataclasses makes its methods from text. */
    frame->is_library =
        python_file_is_library(frame->module) ||
        (*frame->module == '<' && g_str_has_prefix(frame->function, "__create_fn__"));
    frame->starts_worker = python_frame_is_in(frame, "multiprocessing/process.py") &&
                           g_str_has_suffix(frame->function, "_bootstrap");
}

gboolean python_frame_is_in(const Frame *frame, const char *file)
{
    size_t length = strlen(frame->module), tail = strlen(file);
    return frame->is_python && length > tail && frame->module[length - tail - 1] == '/' &&
           g_str_equal(frame->module + length - tail, file);
}

/* The depth of the first Python frame from `depth` outwards, or else the stack's. */
static guint32 python_depth_from(const Stacks *stacks, guint32 stack, guint32 depth)
{
    while (depth < stacks->stacks[stack].depth && !stacks_frame(stacks, stack, depth)->is_python)
        depth++;
    return depth;
}

const Frame *python_innermost_frame(const Stacks *stacks, guint32 stack)
{
    return stacks->stacks[stack].has_python
               ? stacks_frame(stacks, stack, python_depth_from(stacks, stack, 0))
               : NULL;
}

static gboolean is_importer(const Frame *frame)
{
    return frame->is_python && (g_str_has_prefix(frame->module, FROZEN "importlib._bootstrap") ||
                                python_frame_is_in(frame, "importlib/_bootstrap.py"));
}

/* A worker that multiprocessing forked still has its parent's frames, which it never returns to. */
static guint32 own_depth(const Stacks *stacks, guint32 stack)
{
    guint32 depth = 0;
    while (depth < stacks->stacks[stack].depth &&
           !stacks_frame(stacks, stack, depth++)->starts_worker)
        ;
    return depth;
}

/* The few lines that pip writes into bin/, or with which multiprocessing starts a process. */
static gboolean only_launches(const Stacks *stacks, guint32 stack, guint32 depth)
{
    const Frame *frame = stacks_frame(stacks, stack, depth);
    const Frame *callee = depth ? stacks_frame(stacks, stack, depth - 1) : NULL;
    if (!callee || !callee->is_python || is_importer(callee) ||
        !g_str_equal(frame->function, TOP_LEVEL))
        return FALSE;
    if (*frame->module == '<')
        return strstr(callee->module, "/multiprocessing/") &&
               g_str_has_suffix(callee->function, "main");
    return strstr(frame->module, "/bin/") && !g_str_has_suffix(frame->module, ".py") &&
           callee->is_library;
}

/* `python -c` has the file "<string>" too, but only threads and pools call back into that. */
static gboolean is_made_by_library(const Stacks *stacks, guint32 stack, guint32 depth)
{
    const Frame *frame = stacks_frame(stacks, stack, depth);
    if (*frame->module != '<' || *frame->function != '<' ||
        depth + 1 == stacks->stacks[stack].depth)
        return FALSE;
    const Frame *caller = stacks_frame(stacks, stack, depth + 1);
    return caller->is_python && caller->is_library && !python_frame_is_in(caller, "threading.py") &&
           !strstr(caller->module, "/futures/") && !strstr(caller->module, "/multiprocessing/");
}

static gboolean is_users_python(const Stacks *stacks, guint32 stack, guint32 depth)
{
    const Frame *frame = stacks_frame(stacks, stack, depth);
    return frame->is_python && !frame->is_library && !only_launches(stacks, stack, depth) &&
           !is_made_by_library(stacks, stack, depth);
}

static gboolean same_package(const char *a, const char *b)
{
    size_t length = a && b ? strcspn(a, "/.") : 0;
    return length && strncmp(a, b, length) == 0 && strchr("/.", b[length]);
}

gboolean python_runs_users_code(const Stacks *stacks, guint32 stack)
{
    for (guint32 depth = stacks->stacks[stack].has_python ? own_depth(stacks, stack) : 0;
         depth--;) {
        if (is_users_python(stacks, stack, depth))
            return TRUE;
    }
    return FALSE;
}

/* NULL if any frame is the user's. Otherwise the path, from its package on, of the outermost. */
static const char *installed_program(const Stacks *stacks, guint32 stack)
{
    for (guint32 depth = python_runs_users_code(stacks, stack) ? 0 : own_depth(stacks, stack);
         depth--;) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        if (frame->is_python && path_in_packages(frame->module))
            return path_in_packages(frame->module);
    }
    return NULL;
}

static gboolean is_installed_native(const Frame *frame)
{
    return frame->is_marker || frame->is_interpreter || *frame->module != '/' ||
           strstr(frame->module, "/lib/") || strstr(frame->module, "/lib64/") ||
           strstr(frame->module, PACKAGES) || frame_is_system(frame);
}

const Frame *python_next_users_frame(const Stacks *stacks, guint32 stack, guint32 *depth)
{
    const char *program = installed_program(stacks, stack);
    for (guint32 end = own_depth(stacks, stack); *depth < end;) {
        guint32 at = (*depth)++;
        const Frame *frame = stacks_frame(stacks, stack, at);
        if (frame->is_python
                ? is_users_python(stacks, stack, at) ||
                      (program && same_package(program, path_in_packages(frame->module)))
                : !is_installed_native(frame))
            return frame;
    }
    return NULL;
}

/* As `import` spells it. NULL for a file outside the libraries. */
static char *module_name(const Frame *frame)
{
    if (g_str_has_prefix(frame->module, FROZEN)) {
        const char *name = frame->module + strlen(FROZEN);
        return g_strndup(name, strcspn(name, ">"));
    }
    const char *path = path_in_packages(frame->module) ?: path_in_standard_library(frame->module);
    if (!path)
        return NULL;
    path += g_str_has_prefix(path, "lib-dynload/") ? strlen("lib-dynload/") : 0;
    char *name = g_strdelimit(g_strndup(path, strcspn(path, ".")), "/", '.');
    if (g_str_has_suffix(name, ".__init__"))
        *strrchr(name, '.') = '\0';
    return name;
}

static gboolean is_private(const char *function)
{
    const char *dot = strrchr(function, '.'), *name = dot ? dot + 1 : function;
    return strchr(function, '<') || (*name == '_' && !g_str_has_suffix(name, "__"));
}

/* Such as "json.dumps" or "torch.Tensor.backward": the modules in between are not what one writes.
 */
static const char *name_of_function(Report *report, const Frame *frame)
{
    g_autofree char *module = module_name(frame);
    if (!module)
        return frame->function;
    gboolean is_futures = g_str_has_prefix(module, "concurrent.futures");
    module[is_futures ? strlen("concurrent.futures") : strcspn(module, ".")] = '\0';
    return report_intern_printf(report, "%s.%s", module, frame->function);
}

/* These only carry a call to other code, or are Python itself. */
static gboolean is_go_between(const Frame *frame)
{
    const char *file = frame_module_name(frame);
    return frame->is_marker || frame->is_interpreter || *frame->module != '/' ||
           (!frame->is_python && frame_is_system(frame)) || g_str_has_prefix(file, "_ctypes.") ||
           g_str_has_prefix(file, "libffi") || g_str_has_prefix(file, "_cffi_backend");
}

static const char *name_of_native_library(Report *report, const Frame *frame)
{
    g_autofree char *module = module_name(frame);
    if (!module)
        return report_intern(report, frame_module_name(frame));
    module[strcspn(module, ".")] = '\0';
    /* The C half of sqlite3 is _sqlite3. */
    return report_intern(report, module + (*module == '_' && !path_in_packages(frame->module)));
}

/* What the frame at `caller` had called, passing over a library's decorators and dispatchers. */
static const char *library_call(Report *report, const Stacks *stacks, guint32 stack, guint32 caller)
{
    const Frame *first = NULL;
    for (guint32 depth = caller; depth--;) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        if (is_go_between(frame) && !g_str_has_prefix(frame->module, FROZEN))
            continue;
        if (first && first->is_python && !frame->is_python)
            break;
        if (frame->is_python && !is_private(frame->function))
            return name_of_function(report, frame);
        first = first ?: frame;
    }
    if (!first)
        return NULL;
    return first->is_python ? name_of_function(report, first)
                            : name_of_native_library(report, first);
}

/* The first import inwards of `caller` is the one that it asked for. */
static gboolean find_import(Report *report, const Stacks *stacks, guint32 stack, guint32 caller,
                            PythonPlace *place)
{
    gboolean imports = FALSE;
    for (guint32 depth = caller; depth--;) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        gboolean is_body =
            frame->is_python ? g_str_equal(frame->function, TOP_LEVEL) : !is_go_between(frame);
        g_autofree char *module = imports && is_body ? module_name(frame) : NULL;
        if (module) {
            place->subject = report_intern(report, module);
            break;
        }
        imports |= is_importer(frame);
    }
    return imports;
}

/* Every thread and process begins in these. */
static gboolean only_starts(const Frame *frame)
{
    return !frame->is_python || *frame->module == '<' || *frame->module == '[' ||
           python_frame_is_in(frame, "runpy.py") || python_frame_is_in(frame, "threading.py") ||
           python_frame_is_in(frame, "multiprocessing/process.py");
}

/* The depth of the frame to name in a stack that is all the standard library's. */
static guint32 stand_in_depth(const Stacks *stacks, guint32 stack)
{
    guint32 innermost = python_depth_from(stacks, stack, 0), outermost = innermost;
    for (guint32 depth = innermost, end = own_depth(stacks, stack); depth < end; depth++) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        gboolean is_root = depth + 1 == end || !stacks_frame(stacks, stack, depth + 1)->is_python;
        if (!only_starts(frame) || (is_importer(frame) && is_root))
            outermost = depth;
    }
    return outermost;
}

static gboolean is_on_event_loop(const Stacks *stacks, guint32 stack)
{
    for (guint32 depth = own_depth(stacks, stack); depth--;) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        if (python_frame_is_in(frame, "asyncio/events.py") &&
            g_str_has_suffix(frame->function, "_run"))
            return TRUE;
    }
    return FALSE;
}

static guint32 users_depth(const Stacks *stacks, guint32 stack)
{
    guint32 depth = 0;
    return python_next_users_frame(stacks, stack, &depth) ? depth - 1
                                                          : stand_in_depth(stacks, stack);
}

const Frame *python_users_frame(const Stacks *stacks, guint32 stack)
{
    return stacks_frame(stacks, stack, users_depth(stacks, stack));
}

PythonPlace python_place_of(Report *report, const Stacks *stacks, guint32 stack)
{
    guint32 depth = users_depth(stacks, stack);
    PythonPlace place = {stacks_frame(stacks, stack, depth),
                         .is_on_event_loop = is_on_event_loop(stacks, stack)};
    const Frame *innermost = python_innermost_frame(stacks, stack);
    if (find_import(report, stacks, stack, depth, &place))
        place.activity = PYTHON_IMPORTING;
    else if (g_str_equal(innermost->function, "[garbage collection]"))
        place.activity = PYTHON_COLLECTING;
    else if ((place.subject = library_call(report, stacks, stack, depth)))
        place.activity = PYTHON_IN_LIBRARY;
    return place;
}
