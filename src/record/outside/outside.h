/*
 * Looking into running processes through /proc and process_vm_readv, which they cannot notice.
 * `weft profile --pid` and `weft dump` share this. Only one thread may use it.
 */
#pragma once

#include "record/core/tasks.h"
#include "record/outside/descriptors.h"
#include "record/outside/python_process.h"
#include "record/stacks/python_decoder.h"

typedef struct {
    PythonCodes *python_codes; /* NULL if no Python frames are wanted */
    Descriptors *descriptors;
    Unwinder *unwinder;
    GHashTable *python_files;
    GHashTable *library_calls; /* the name of each function of libc that may wait */
} Outside;

/* Takes `descriptors`. */
void outside_init(Outside *outside, PythonCodes *python_codes, Descriptors *descriptors);
void outside_deinit(Outside *outside);

/* A process, for as long as it runs one program. It counts its references. */
typedef struct {
    guint32 pid;
    char *program;
    gboolean is_32_bit;
    GHashTable *outer_tids; /* by inner tid; NULL if it is in weft's pid namespace */
    PythonProcess *python;
    gboolean has_unknown_python;
    guint64 searched_version; /* of the mappings in which no Python was found */
} OutsideProcess;

OutsideProcess *outside_process_new(guint32 pid);
void outside_process_unref(OutsideProcess *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutsideProcess, outside_process_unref)

/* The id that a thread or a process has in its own pid namespace, or 0 if it is gone. */
guint32 outside_inner_tid(SystemId id);
/* weft's id for that thread of the process, or 0 if it has none such. */
guint32 outside_outer_tid(OutsideProcess *process, guint32 inner_tid);

typedef struct {
    SystemId id;
    OutsideProcess *process;
    guint32 inner_tid; /* 0 until it is needed */
    PythonThread python;
    PythonDecoder *decoder;
    guint reads;
    const CodeSite *root; /* its outermost Python frame, when it was last read at work */
} OutsideThread;

OutsideThread outside_thread_init(OutsideProcess *process, guint32 tid);
void outside_thread_deinit(OutsideThread *thread);

/* Its Python frames as they are now, if it has any. They last until they are next read. */
PythonStack outside_read_python(Outside *outside, OutsideThread *thread, const AddressSpace *space);
/* Its Python name, if the last reading found a new one. */
const char *outside_take_python_name(OutsideThread *thread);

/*
 * outside_read_python, after the native stack `sampled` was taken. `later` becomes that part of the
 * stack as it was meanwhile, with zeros where it changed. The caller frees its bytes.
 */
PythonStack outside_read_python_late(Outside *outside, OutsideThread *thread,
                                     const AddressSpace *space, const StackCopy *sampled,
                                     StackCopy *later);
/* How far a sample's stack had changed by the time of `later`. */
PythonLag outside_compare_stacks(Outside *outside, const AddressSpace *space,
                                 const StackCopy *sampled, const StackCopy *later);
