/* What the probe knows of the process's memory: which parts it shares, and which can be read. */
#pragma once

#include "probe/osrt/stamps.h"

extern _Atomic uint32_t shared_mapping_count;

/* Shared memory whose first byte has that identity, and each later byte the next. */
void mapping_added(uintptr_t start, size_t size, uint64_t identity);
void mapping_removed(uintptr_t start, size_t size);
void mapping_moved(uintptr_t from, size_t old_size, uintptr_t to, size_t size);
void mapping_attached(uintptr_t start, int segment);
/* Memory that could be read may no longer be there. */
void mappings_changed(void);

uint64_t identity_in_mappings(uintptr_t address);

/* glibc marks the objects that were set up to be shared between processes. */
PROBE_INLINE bool may_be_shared(SyncKind kind, uintptr_t object)
{
    enum {
        SHARED_MUTEX = 128,
        SHARED_CONDITION = 1,
        SEMAPHORE_WORD = 2,
        BARRIER_WORD = 3
    };
    switch (kind) {
    case SYNC_MUTEX:
        return ((const pthread_mutex_t *)object)->__data.__kind & SHARED_MUTEX;
    case SYNC_RWLOCK:
        return ((const pthread_rwlock_t *)object)->__data.__shared;
    case SYNC_CONDITION:
        return ((const pthread_cond_t *)object)->__data.__wrefs & SHARED_CONDITION;
    case SYNC_SEMAPHORE:
        return ((const int *)object)[SEMAPHORE_WORD];
    case SYNC_BARRIER:
        return ((const int *)object)[BARRIER_WORD];
    default:
        return kind == SYNC_FUTEX;
    }
}

/* As WEFT_WAITS.object has it: its address, unless it lies in shared memory. */
PROBE_INLINE uint64_t object_identity(SyncKind kind, uintptr_t address)
{
    return unlikely(atomic_load_explicit(&shared_mapping_count, memory_order_relaxed)) && address &&
                   may_be_shared(kind, address)
               ? identity_in_mappings(address)
               : address;
}

/* Copies what an argument points to, before the kernel has found it good. */
bool read_argument(void *to, uintptr_t from, size_t size);
