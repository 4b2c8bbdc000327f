/* Call stacks and CPU samples, the same from Nsight's callchain tables and from weft's dense ones.
 */
#pragma once

#include "base/containers/key_set.h"
#include "report/read/reader.h"

enum {
    MAX_INLINED_FRAMES = 255, /* at one address */
};

/* Names are interned, so equal names are equal pointers. */
typedef struct Frame Frame;
struct Frame {
    const char *function; /* "0x..." if unresolved */
    const char *module;   /* its path */
    guint64 address;      /* in the process; 0 if unknown */
    gboolean is_unresolved;
    gboolean is_kernel;
    gboolean is_marker;    /* no code, such as [Broken backtraces] */
    guint8 is_python;      /* then its module is its source file */
    guint8 is_interpreter; /* Python's own C code, where Python frames are shown */
    guint8 is_library;     /* Python that is installed, or is the standard library's */
    guint8 starts_worker;  /* the outermost of a multiprocessing worker's own */

    guint64 file_address; /* as the module's symbols count; only in weft's reports */
    const char *file;     /* with `line`, where in `function` this is; NULL if unknown */
    guint32 line;         /* 0 if unknown */
    gboolean is_inlined;
    const Frame *inlined; /* the calls that the compiler put in at this address, innermost first */
    guint32 inlined_count;
};

/* The frame whose file and line are those of the instruction itself. */
static inline const Frame *frame_innermost(const Frame *frame)
{
    return frame->inlined_count ? frame->inlined : frame;
}

typedef struct {
    const guint32 *frames; /* positions in Stacks.frames, innermost first */
    guint32 depth;
    gboolean has_python;
} Stack;

/* Each distinct frame and stack appears once, but stacks may differ only in what is folded away. */
typedef struct {
    const Frame *frames;
    guint32 frame_count;
    const Stack *stacks; /* stacks[0] is empty, and stands for any that is missing */
    guint32 stack_count;
} Stacks;

#define NO_STACK_NAME "[no stack]"

/* Makes Stacks. Append to `frames`, and give each stack its positions there, innermost first. */
typedef struct {
    Stacks result;
    Array *frames; /* Frame */
    Array *stacks, *positions;
    guint ended; /* how many positions belong to stacks that have been ended */
} StacksBuilder;

StacksBuilder stacks_builder_init(void);
void stacks_builder_clear(StacksBuilder *builder);

static inline void stacks_builder_push(StacksBuilder *builder, guint32 frame)
{
    array_add(builder->positions, frame);
}

/* Returns the position of the stack that the last frames make. */
guint32 stacks_builder_end_stack(StacksBuilder *builder);
/* The result lives in the builder. */
Stacks *stacks_builder_finish(StacksBuilder *builder);

typedef enum {
    STACKS_OF_SAMPLES,
    STACKS_OF_OS_CALLS,
    STACKS_OF_CUDA_CALLS,
} StacksKind;

/* Where a stack has Python frames, the interpreter's own are folded away. */
const Stacks *report_stacks(Report *report, StacksKind kind);
/* For a result of report_stacks: the same stacks at the same positions, with nothing folded. */
const Stacks *stacks_unfolded(const Stacks *stacks);
/* Makes it read as if it had been recorded without Python frames. Call it before reading stacks. */
void report_hide_python_frames(Report *report);
gboolean report_hides_python_frames(Report *report);
gboolean report_shows_python_frames(Report *report);
/* The same stacks at the same positions, but with a frame for each inlined call too. */
const Stacks *report_stacks_with_inlined(Report *report, StacksKind kind);
/* The position in `stacks` for a callchainId that is not NULL. Samples come with theirs. */
guint32 stacks_find(const Stacks *stacks, gint64 callchain_id);

static inline const Frame *stacks_frame(const Stacks *stacks, guint32 stack, guint32 depth)
{
    return &stacks->frames[stacks->stacks[stack].frames[depth]];
}

/* Of the kernel, libc, a profiler, or the runtime of C++, CUDA, OpenMP or MPI. */
gboolean frame_is_in_system_file(const Frame *frame);
/* That, or what a compiler copies into a program from the library of C++, Rust or CUDA. */
gboolean frame_is_system(const Frame *frame);
/* The frame if it is neither, or else a call of the program's that is inlined in it, or NULL. */
const Frame *frame_own_code(const Frame *frame);
/*
 * The innermost frame that is neither, which may be one that is inlined. Failing that, the
 * outermost of the copied ones, or else the outermost real one. NULL for an empty stack.
 */
const Frame *stacks_own_caller(const Stacks *stacks, guint32 stack);
/* For the stack of an allocation: how many frames are the system's or wrap malloc, if not all. */
guint32 stacks_allocator_depth(const Stacks *stacks, guint32 stack);
/* The program's own call that allocated, which may be inlined. NULL for an empty stack. */
const Frame *stacks_allocating_frame(const Stacks *stacks, guint32 stack);

/*
 * weft names code without a symbol after the start of its function, which a file's unwind tables
 * give. Any other unresolved frame is just one instruction, and for those this is FALSE.
 */
gboolean frame_is_function(const Report *report, const Frame *frame);

/* The module's file name, without its folder. */
const char *frame_module_name(const Frame *frame);
/*
 * What it is called where stacks are merged by name: its symbol; else "0x159c0 in liblzma.so.5" if
 * its function's start is known; else "[liblzma.so.5]", so that a module's instructions add up.
 * It is interned.
 */
const char *frame_label(Report *report, const Frame *frame);

typedef struct {
    gint64 time;
    gint64 thread;  /* globalTid */
    guint32 stack;  /* in report_stacks(report, STACKS_OF_SAMPLES) */
    guint32 weight; /* how many sampling periods it stands for */
} Sample;

/* Every Sample, in order of time. */
const Array *report_samples(Report *report);
