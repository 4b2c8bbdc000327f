/* Every thread of some running processes as it is now: its stack, and what it waits for. */
#pragma once

#include "record/outside/look.h"

typedef enum {
    DUMP_FRAME_NATIVE,
    DUMP_FRAME_INLINED,
    DUMP_FRAME_PYTHON,
    DUMP_FRAME_INTERPRETER, /* Python's own C code, in a stack that has Python frames */
} DumpFrameKind;

/* Its texts are interned, so equal ones are equal pointers. */
typedef struct {
    DumpFrameKind kind;
    const char *function; /* NULL if it has no name */
    const char *module;
    guint64 address;  /* as the module's symbols count; 0 for Python */
    const char *file; /* NULL if unknown */
    guint32 line;
} DumpFrame;

typedef struct {
    guint32 pid, parent;
    char *command;    /* masked */
    int python_minor; /* 0 if it runs none that can be read */
    gboolean has_unknown_python;
    char *refusal; /* why its blocked threads cannot be read, or NULL */
} DumpProcess;

typedef struct {
    SystemId id;
    char *name;
    char state;             /* as in /proc/PID/stat */
    char *kernel_function;  /* in which it is blocked, or NULL */
    const Awaited *awaited; /* NULL if it runs, or cannot be read */
    gboolean holds_gil;     /* and another thread waits for it */
    Array *frames;          /* DumpFrame, innermost first */
    gboolean is_cut;
    const char *gap; /* why a running thread has no native frames, or NULL */
    guint group;     /* the same for threads with the same stack, counted from 0 */
} DumpThread;

typedef struct {
    Array *processes;     /* DumpProcess, each after its parent */
    GPtrArray *threads;   /* DumpThread, in the order of their processes */
    GPtrArray *deadlocks; /* each an array of the threads in one, which it borrows */
    guint group_count;
    struct DumpState *state;
} Dump;

typedef struct {
    gboolean children;
    gboolean source_lines;
} DumpOptions;

Dump *dump_take(const Array *pids, DumpOptions options, GError **error);
void dump_free(Dump *dump);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dump, dump_free)
