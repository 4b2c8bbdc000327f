#include "record/stacks/python_frames.h"

#include "wire/python.h"

enum {
    /* Stack pointers that are further apart are on different stacks. */
    LARGEST_C_FRAME = 1 << 20,
};

#define NO_PLACE G_MAXSIZE

#define EVALUATION_LOOP "_PyEval_EvalFrameDefault"

/* In a program that has the interpreter linked in, only such names tell its code from the rest. */
static FrameRole role_of(const CodeSite *site, const char *name)
{
    if (site->module->kind == MODULE_PYTHON)
        return FRAME_ROLE_PYTHON;
    gboolean is_interpreters =
        site->module->is_interpreter ||
        (name && (g_str_has_prefix(name, "_PyEval_") || g_str_has_prefix(name, "PyEval_") ||
                  g_str_has_prefix(name, "PyRun_") || g_str_has_prefix(name, "_PyFunction_")));
    return is_interpreters ? FRAME_ROLE_INTERPRETER : FRAME_ROLE_NATIVE;
}

FrameRole python_classify_site(CodeSite *site, const char *name)
{
    site->runs_python = name && g_str_has_prefix(name, EVALUATION_LOOP);
    site->collects_garbage =
        name && (g_str_has_prefix(name, "gc_collect") || g_str_has_prefix(name, "_PyGC_Collect"));
    return role_of(site, name);
}

/* The native frame, from `first` on, whose part of the stack has that address. */
static size_t frame_holding(const Backtrace *native, size_t first, guint32 address)
{
    for (size_t i = first; i + 1 < native->count; i++) {
        guint32 low = native->frames[i].sp, size = native->frames[i + 1].sp - low;
        if (low && size < LARGEST_C_FRAME && address - low < size)
            return i;
    }
    return NO_PLACE;
}

static size_t next_loop(const Backtrace *native, size_t first)
{
    while (first < native->count && !native->frames[first].site->runs_python)
        first++;
    return first < native->count ? first : NO_PLACE;
}

/*
 * Python 3.9 leaves no address on the C stack, so its frames are paired with the evaluation loops
 * by counting. The innermost loop may not have its frame yet, or may be in code that has no name.
 * Returns how many more loops there are than frames.
 */
static gssize spare_loops(const PythonStack *python, const Backtrace *native)
{
    gssize spare = 0;
    if (!native->reached_root || python->is_cut)
        return 0;
    for (size_t i = 0; i < native->count; i++) {
        const CodeSite *site = native->frames[i].site;
        spare += site->runs_python;
        /* A gap in the stack hides some. */
        if (i && !native->frames[i].sp && native->frames[i - 1].sp)
            return 0;
    }
    for (size_t i = 0; i < python->count; i++)
        spare -= python->frames[i].entry != NOT_AN_ENTRY;
    return spare;
}

/* Where frames go whose own C frame was not found: at the gap, or else in the interpreter. */
static size_t place_for_rest(const Backtrace *native, size_t first)
{
    for (size_t i = MAX(first, 1); i < native->count; i++) {
        if (!native->frames[i].sp && native->frames[i - 1].sp)
            return i;
    }
    while (native->reached_root && first < native->count &&
           !native->frames[first].site->module->is_interpreter)
        first++;
    return native->reached_root && first < native->count ? first : native->count;
}

/* Sets the native frame that each Python frame goes before. They never decrease. */
static void find_places(const PythonStack *python, const Backtrace *native, guint16 *places)
{
    size_t placed = 0, first = 0;
    gssize spare = spare_loops(python, native);
    for (size_t i = 0; i < python->count; i++) {
        guint32 entry = python->frames[i].entry;
        size_t place = NO_PLACE;
        if (entry == ENTRY_AT_UNKNOWN_ADDRESS && spare < 0) {
            spare++;
        } else if (entry == ENTRY_AT_UNKNOWN_ADDRESS) {
            for (place = next_loop(native, first); spare && place != NO_PLACE; spare--)
                place = next_loop(native, place + 1);
        } else if (entry != NOT_AN_ENTRY) {
            place = frame_holding(native, first, entry);
        }
        for (; place != NO_PLACE && placed <= i; first = place + 1)
            places[placed++] = (guint16)place;
    }
    for (size_t rest = place_for_rest(native, first); placed < python->count;)
        places[placed++] = (guint16)rest;
}

static PythonStack without_doubt(PythonStack python, const Backtrace *native)
{
    for (size_t i = 0; python.doubts_collection && i < native->count; i++)
        python.doubts_collection = !native->frames[i].site->collects_garbage;
    if (python.doubts_collection) {
        python.frames++;
        python.count--;
    }
    return python;
}

static gboolean is_interpreters(const Frame *frame)
{
    return frame->site->module->is_interpreter || frame->site->runs_python;
}

/*
 * The interpreter's own frames are folded away, so alone they leave a true sample of Python, if a
 * late one. A library's are shown under the Python frames, and belong there only if the thread was
 * still in the call to that library. Python calls libc all the time, and briefly.
 */
gboolean python_frames_are_doubtful(const PythonStack *python, const Backtrace *backtrace)
{
    const PythonLag *lag = &python->lag;
    for (size_t i = 0; lag->changed_at && i < backtrace->count; i++) {
        const Frame *frame = &backtrace->frames[i];
        gboolean is_last = i + 1 == backtrace->count;
        gboolean was_called_by_python =
            !is_interpreters(frame) &&
            (is_last ? !backtrace->reached_root : is_interpreters(frame + 1));
        if (was_called_by_python && frame->sp &&
            (gint32)((guint32)lag->changed_at - frame->sp) >= 0 &&
            !(lag->is_steady && frame->site->module->is_libc))
            return TRUE;
    }
    return lag->lacks_inner_frames;
}

void python_frames_insert(const PythonStack *sent, Backtrace *backtrace)
{
    PythonStack certain = without_doubt(*sent, backtrace);
    const PythonStack *python = &certain;
    PythonFrame marked[MAX_PYTHON_FRAMES + 2];
    guint16 places[MAX_PYTHON_FRAMES + 2];
    if (python_frames_are_doubtful(python, backtrace)) {
        marked[0] = (PythonFrame){python->lag.marker, NOT_AN_ENTRY};
        memcpy(marked + 1, python->frames, python->count * sizeof *marked);
        certain.frames = marked;
        certain.count++;
    }
    if (backtrace->count + python->count > MAX_FRAMES) {
        backtrace->count = MAX_FRAMES - python->count;
        backtrace->reached_root = FALSE;
    }
    find_places(python, backtrace, places);
    size_t native = backtrace->count, to = backtrace->count += python->count;
    for (size_t i = python->count; i--;) {
        while (native > places[i])
            backtrace->frames[--to] = backtrace->frames[--native];
        backtrace->frames[--to] = (Frame){python->frames[i].site};
    }
}
