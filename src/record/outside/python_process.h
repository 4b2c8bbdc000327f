/* CPython in another process: finding the interpreter, and the state of each of its threads. */
#pragma once

#include "symbols/address_space.h"
#include "wire/python_layout.h"

typedef struct PythonProcess PythonProcess;

/* What the files that processes map say of Python, so that each is read once. */
GHashTable *python_files_new(void);

/*
 * NULL if there is none yet. `program` is the path of the process's own file, and `tid` any of its
 * threads. Sets `is_unknown` for a version that cannot be read.
 */
PythonProcess *python_process_find(GHashTable *files, const AddressSpace *space,
                                   const char *program, guint32 tid, gboolean *is_unknown);
void python_process_free(PythonProcess *python);

const PythonRuntime *python_process_runtime(const PythonProcess *python);

/* In the rest, an inner tid is the id that a thread has in its own pid namespace. */

/* Reads the list of threads again. Unless `is_urgent`, that is done only as often as it is cheap.
 */
void python_process_list(PythonProcess *python, guint32 tid, gboolean is_urgent);
/* Zeros if that thread runs no Python. */
PythonThread python_process_thread(const PythonProcess *python, guint32 inner_tid);

/* Whether the futex at `address` is the GIL's. If so, `holder` gets an inner tid, or 0. */
gboolean python_process_gil_at(const PythonProcess *python, guint32 tid, guint64 address,
                               guint32 *holder);
/* The inner tid of the thread whose end Thread.join waits for at that semaphore, or 0. */
guint32 python_process_joined_at(const PythonProcess *python, guint32 tid, guint64 semaphore);
