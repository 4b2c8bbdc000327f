/* What is known of the program's objects, by address. Any thread may look one up without a lock. */
#pragma once

#include "probe/rendering/records.h"

typedef enum {
    OBJECT_OTHER, /* known only for its name */
    OBJECT_DEVICE,
    OBJECT_QUEUE,
    OBJECT_ALLOCATOR,
    OBJECT_LIST,
} ObjectKind;

typedef struct {
    uint8_t kind;
    _Atomic uint8_t timed_types; /* of a device: a bit for each type of list, once that is known */
    int8_t list_type;
    uint32_t number;
    void *timing; /* a CommandQueue, a List, or an allocator's TimestampStore */
    ObjectName name;
} Object;

Object *object_find(const void *address);
/* NULL if there is no room. */
Object *object_add(const void *address, ObjectKind kind);
void object_remove(Object *object);
