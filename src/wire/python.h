/* The records that carry a thread's Python frames. Each comes just before its native stack. */
#pragma once

#include "wire/ring.h"

enum {
    MAX_PYTHON_FRAMES = 1024,
    MAX_PYTHON_TEXT_BYTES = 2048,
    MAX_LINE_TABLE_BYTES = 64 << 10,
};

/* A string as CPython holds it: `bytes` of characters that are each `width` wide. */
typedef struct {
    uint16_t bytes;
    uint16_t width;
} PythonText;

/* small: Python's minor version. The name, the file and the table of lines follow. */
typedef struct {
    RecordHeader header;
    uint64_t key; /* never 0, and another once the code object's address is used again */
    int32_t first_line;
    uint32_t line_table_bytes;
    PythonText name, file;
} PythonCodeRecord;

enum {
    /* Values of `entry` that are no address. */
    NOT_AN_ENTRY,
    ENTRY_AT_UNKNOWN_ADDRESS,
};

typedef struct {
    uint64_t key;
    int32_t offset; /* in the bytecode; negative before the first instruction */
    /* If C code called this frame: the low half of an address within the C frame that runs it. */
    uint32_t entry;
} PythonFrameRecord;

enum {
    PYTHON_STACK_IS_CUT = 1,
    PYTHON_STACK_IS_COLLECTING = 2, /* the interpreter is, and this thread is running in it */
    PYTHON_STACK_HAS_NO_GIL = 4,    /* so the collector may be another thread */
};

/* small: those flags; value: how many frames follow, innermost first. */
typedef struct {
    RecordHeader header;
    uint64_t sp; /* of the native stack that it belongs to */
} PythonStackRecord;

/* The characters follow. */
typedef struct {
    RecordHeader header;
    _Alignas(8) PythonText name;
} PythonThreadNameRecord;
