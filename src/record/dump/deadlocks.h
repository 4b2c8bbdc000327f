/* Threads that wait for each other, so that none of them can go on. */
#pragma once

#include "record/dump/dump.h"

/*
 * Returns arrays of those `threads`, each a cycle in which one waits for the next. It takes a wait
 * for a process as lasting only while all threads of that process are stuck.
 */
GPtrArray *deadlocks_find(const GPtrArray *threads);
