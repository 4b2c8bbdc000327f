/* The values of WEFT_HEAP_CHANGES. */
#pragma once

/* A StackSource of journals alone. Such a stack keeps its id, and is stored, for the whole run. */
#define STACK_SOURCE_HEAP 16

enum {
    HEAP_SHORT_LIFE_NS = 1000000,
};

typedef enum {
    HEAP_GOES_ON,
    HEAP_ENDS_BY_EXIT,
    HEAP_ENDS_OTHERWISE, /* killed, replaced by exec, or recorded only in part */
} HeapEnding;
