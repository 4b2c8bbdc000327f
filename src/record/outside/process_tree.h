/* Finding the running processes and threads that a user has named. */
#pragma once

#include "record/core/tasks.h"

/* Checks each pid, and takes a thread's id for that of its process. NULL if one will not do. */
GArray *process_tree_roots(const GArray *given, GError **error);
/* Those of `roots` that live, and their descendants, each after its parent. Never weft itself. */
GArray *process_tree(const GArray *roots);
/* The SystemId of each thread of those processes, in their order, and main threads first. */
GArray *process_tree_threads(const GArray *pids);
/* The pids of such a list of threads. */
GArray *process_tree_pids(const GArray *threads);

/* Whether any of those processes has mapped a file that goes by the name of Python. */
gboolean process_tree_has_python(const GArray *pids);
