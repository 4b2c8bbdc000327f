/* The kinds and outcomes in WEFT_WAITS. The recorder holds the probe's to these lists. */
#pragma once

/* A name in META_DATA_CAPTURE. A report has it if its waits were seen only from outside. */
#define ATTACHED_KEY "WEFT_ATTACHED"

/* clang-format off */
#define WAIT_OBJECTS(X) \
    X(NONE) X(MUTEX) X(RWLOCK) X(CONDITION) X(SEMAPHORE) X(BARRIER) X(FUTEX) X(JOIN) X(PIPE_READ) \
    X(PIPE_WRITE) X(SOCKET) X(EVENTFD) X(SIGNAL) X(FILE_LOCK) X(CHILD) X(CHILD_POLL) X(OTHER) \
    X(FIFO_OPEN)
/* clang-format on */

#define WAIT_OBJECT_ID(name) WAIT_OBJECT_##name,
typedef enum {
    WAIT_OBJECTS(WAIT_OBJECT_ID) WAIT_OBJECT_COUNT
} WaitObject;

#define WAIT_OUTCOMES(X) X(UNKNOWN) X(WOKEN) X(RELEASED) X(TIMEOUT) X(OUTSIDE) X(NO_PEER)

#define WAIT_OUTCOME_ID(name) WAIT_OUTCOME_##name,
typedef enum {
    WAIT_OUTCOMES(WAIT_OUTCOME_ID) WAIT_OUTCOME_COUNT
} WaitOutcomeId;
