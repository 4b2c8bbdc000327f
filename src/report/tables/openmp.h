/* OpenMP, a table for each kind of event. */
#pragma once

/* clang-format off */
#define OPENMP_TABLES(T) \
    OPENMP_EVENT_TABLES(T) \
    T(WEFT_OPENMP_SITES, "Where in the code parallel regions begin")

#define OPENMP_EVENT_TABLES(T) \
    T(OPENMP_EVENT_KIND_THREAD, "The life of an OpenMP thread") \
    T(OPENMP_EVENT_KIND_PARALLEL, "Parallel regions") \
    T(OPENMP_EVENT_KIND_SYNC_REGION, "Barriers, task waits and task groups") \
    T(OPENMP_EVENT_KIND_SYNC_REGION_WAIT, "The waiting part of those") \
    T(OPENMP_EVENT_KIND_TASK, "Each stretch in which a task ran") \
    T(OPENMP_EVENT_KIND_MASTER, "Master regions") \
    T(OPENMP_EVENT_KIND_REDUCTION, "Reductions") \
    T(OPENMP_EVENT_KIND_TASK_CREATE, "The creation of a task") \
    T(OPENMP_EVENT_KIND_TASK_SCHEDULE, "A switch between tasks") \
    T(OPENMP_EVENT_KIND_CANCEL, "Cancellations") \
    T(OPENMP_EVENT_KIND_MUTEX_WAIT, "Waits for a lock or an exclusive region") \
    T(OPENMP_EVENT_KIND_CRITICAL_SECTION, "Time inside an exclusive region") \
    T(OPENMP_EVENT_KIND_MUTEX_RELEASED, "The release of a lock") \
    T(OPENMP_EVENT_KIND_LOCK_INIT, "The creation of a lock") \
    T(OPENMP_EVENT_KIND_LOCK_DESTROY, "The end of a lock") \
    T(OPENMP_EVENT_KIND_WORKSHARE, "Loops, sections and single regions") \
    T(OPENMP_EVENT_KIND_DISPATCH, "A thread taking an iteration or a section") \
    T(OPENMP_EVENT_KIND_FLUSH, "Flushes")

#define OPENMP_SPAN_COLUMNS(C) \
    THREAD_SPAN_COLUMNS(C) \
    C(correlationId, INT_OR_NULL, EXTERNAL_ID, "Ties the parts of a task to each other and to its creation") \
    C(nameId, INT, STRING, "Name, in StringIds") \
    C(eventKind, INT_OR_NULL, PLAIN, "Which of these tables the row belongs to")

#define OPENMP_IN_TASK_COLUMNS(C) \
    OPENMP_SPAN_COLUMNS(C) \
    C(parallelId, INT_OR_NULL, EXTERNAL_ID, "Parallel region") \
    C(taskId, INT_OR_NULL, EXTERNAL_ID, "Task")

#define OPENMP_LOCK_COLUMNS(C) \
    OPENMP_SPAN_COLUMNS(C) \
    C(kind, INT_OR_NULL, ENUM_IN(ENUM_OPENMP_MUTEX), "ENUM_OPENMP_MUTEX") \
    C(waitId, INT_OR_NULL, EXTERNAL_ID, "The lock")

#define OPENMP_EVENT_KIND_THREAD_COLUMNS(C) \
    OPENMP_SPAN_COLUMNS(C) \
    C(threadId, INT_OR_NULL, EXTERNAL_ID, "Number of the thread, from 1") \
    C(threadType, INT_OR_NULL, ENUM_IN(ENUM_OPENMP_THREAD), "ENUM_OPENMP_THREAD")

#define OPENMP_EVENT_KIND_PARALLEL_COLUMNS(C) \
    OPENMP_SPAN_COLUMNS(C) \
    C(parallelId, INT_OR_NULL, EXTERNAL_ID, "Number of the region, from 1") \
    C(parentTaskId, INT_OR_NULL, EXTERNAL_ID, "Task that began it")

#define OPENMP_EVENT_KIND_SYNC_REGION_COLUMNS(C) \
    OPENMP_IN_TASK_COLUMNS(C) \
    C(kind, INT_OR_NULL, ENUM_IN(ENUM_OPENMP_SYNC_REGION), "ENUM_OPENMP_SYNC_REGION")
#define OPENMP_EVENT_KIND_SYNC_REGION_WAIT_COLUMNS OPENMP_EVENT_KIND_SYNC_REGION_COLUMNS

#define OPENMP_EVENT_KIND_TASK_COLUMNS(C) \
    OPENMP_IN_TASK_COLUMNS(C) \
    C(kind, INT_OR_NULL, ENUM_IN(ENUM_OPENMP_TASK_FLAG), "ENUM_OPENMP_TASK_FLAG; older files have 3 for an explicit task")

#define OPENMP_EVENT_KIND_MASTER_COLUMNS OPENMP_IN_TASK_COLUMNS
#define OPENMP_EVENT_KIND_REDUCTION_COLUMNS OPENMP_IN_TASK_COLUMNS

#define OPENMP_EVENT_KIND_TASK_CREATE_COLUMNS(C) \
    OPENMP_SPAN_COLUMNS(C) \
    C(parentTaskId, INT_OR_NULL, EXTERNAL_ID, "Task that created it") \
    C(newTaskId, INT_OR_NULL, EXTERNAL_ID, "The new task")

#define OPENMP_EVENT_KIND_TASK_SCHEDULE_COLUMNS(C) \
    OPENMP_SPAN_COLUMNS(C) \
    C(parallelId, INT_OR_NULL, EXTERNAL_ID, "Parallel region") \
    C(priorTaskId, INT_OR_NULL, EXTERNAL_ID, "Task that stops") \
    C(priorTaskStatus, INT_OR_NULL, ENUM_IN(ENUM_OPENMP_TASK_STATUS), "ENUM_OPENMP_TASK_STATUS") \
    C(nextTaskId, INT_OR_NULL, EXTERNAL_ID, "Task that runs next")

#define OPENMP_EVENT_KIND_CANCEL_COLUMNS(C) \
    OPENMP_SPAN_COLUMNS(C) \
    C(taskId, INT_OR_NULL, EXTERNAL_ID, "Task")

#define OPENMP_EVENT_KIND_MUTEX_WAIT_COLUMNS(C) \
    OPENMP_LOCK_COLUMNS(C) \
    C(taskId, INT_OR_NULL, EXTERNAL_ID, "Task")
#define OPENMP_EVENT_KIND_MUTEX_RELEASED_COLUMNS OPENMP_EVENT_KIND_MUTEX_WAIT_COLUMNS

#define OPENMP_EVENT_KIND_CRITICAL_SECTION_COLUMNS OPENMP_LOCK_COLUMNS
#define OPENMP_EVENT_KIND_LOCK_INIT_COLUMNS OPENMP_LOCK_COLUMNS
#define OPENMP_EVENT_KIND_LOCK_DESTROY_COLUMNS OPENMP_LOCK_COLUMNS

#define OPENMP_EVENT_KIND_WORKSHARE_COLUMNS(C) \
    OPENMP_IN_TASK_COLUMNS(C) \
    C(kind, INT_OR_NULL, ENUM_IN(ENUM_OPENMP_WORK), "ENUM_OPENMP_WORK") \
    C(count, INT_OR_NULL, PLAIN, "Iterations or sections")

#define OPENMP_EVENT_KIND_DISPATCH_COLUMNS(C) \
    OPENMP_IN_TASK_COLUMNS(C) \
    C(kind, INT_OR_NULL, ENUM_IN(ENUM_OPENMP_DISPATCH), "ENUM_OPENMP_DISPATCH")

#define OPENMP_EVENT_KIND_FLUSH_COLUMNS(C) \
    OPENMP_SPAN_COLUMNS(C) \
    C(threadId, INT_OR_NULL, EXTERNAL_ID, "Number of the thread, from 1")

#define WEFT_OPENMP_SITES_COLUMNS(C) \
    C(globalPid, INT, PROCESS, "Process") \
    C(correlationId, INT, EXTERNAL_ID, "That of the process's rows in OPENMP_EVENT_KIND_PARALLEL") \
    C(stackId, INT_OR_NULL, ROW_IN(WEFT_STACKS), "A stack of one frame, in WEFT_STACKS")
/* clang-format on */

enum {
    OPENMP_LAST_BARRIER = 4, /* in ENUM_OPENMP_SYNC_REGION, the kinds up to this are barriers */
};
