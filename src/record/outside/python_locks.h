/*
 * A threading.Lock does not know its holder. But a `with` block keeps its lock among its frame's
 * values, so those of a thread that is blocked can be read. Only the main thread may call these.
 */
#pragma once

#include "record/core/tasks.h"
#include "wire/python_layout.h"

/* Notes the locks of a blocked thread's `with` blocks, until they are forgotten. */
void python_locks_note(SystemId id, const PythonRuntime *runtime, PythonThread thread);
void python_locks_forget(SystemId id);
/* The system's id of the thread that holds the lock whose semaphore `waiter` waits at, or 0. */
guint32 python_locks_holder(SystemId waiter, guint64 semaphore);
