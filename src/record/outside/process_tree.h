/* Finding the running processes and threads that a user has named. */
#pragma once

#include "record/core/tasks.h"

/* Checks each pid, and takes a thread's id for that of its process. NULL if one will not do. */
Array *process_tree_roots(const Array *given, GError **error);
/* Those of `roots` that live, and their descendants, each after its parent. Never weft itself. */
Array *process_tree(const Array *roots);
/* The SystemId of each thread of those processes, in their order, and main threads first. */
Array *process_tree_threads(const Array *pids);
/* The pids of such a list of threads. */
Array *process_tree_pids(const Array *threads);

/* Whether any of those processes has mapped a file that goes by the name of Python. */
gboolean process_tree_has_python(const Array *pids);
