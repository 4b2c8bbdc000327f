/* The values of WEFT_HEAP_CHANGES. */
#pragma once

enum {
    HEAP_SHORT_LIFE_NS = 1000000,
};

typedef enum {
    HEAP_GOES_ON,
    HEAP_ENDS_BY_EXIT,
    HEAP_ENDS_OTHERWISE, /* killed, replaced by exec, or recorded only in part */
} HeapEnding;
