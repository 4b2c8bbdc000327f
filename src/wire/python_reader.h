/*
 * Turns a thread's Python frames into the records of python.h. The thread itself runs this for a
 * sample or a call, and the recorder does for a thread that is blocked.
 *
 * It may meet the interpreter at any instruction, so it follows no pointer: the kernel copies all
 * that it reads, and an object counts only if it is of the type that was expected.
 */
#pragma once

#include <sys/uio.h>

#include "wire/python.h"

enum {
    PYTHON_PAGE_BYTES = 1024, /* a part of a real page, so all of it is there or none */
    PYTHON_CACHED_PAGES = 32,
    PYTHON_BATCH = 48,       /* code objects that are read at once */
    PYTHON_CODE_BYTES = 256, /* more than any version's code object has before its bytecode */
    PYTHON_PIECES = 5,       /* read beside each code object */
};

typedef struct PythonReader PythonReader;

/* What differs between the probe and the recorder. */
typedef struct {
    /* Copies the pieces one after another, as far as the first that is not there. */
    size_t (*gather)(PythonReader *reader, void *to, const struct iovec *pieces, size_t count);
    /* Whether the code with that key has been written, and noting that it has. */
    bool (*is_known)(PythonReader *reader, uint64_t key);
    void (*make_known)(PythonReader *reader, uint64_t key);
    /* Room for a record, or NULL. */
    void *(*reserve)(PythonReader *reader, uint32_t size);
    void (*commit)(PythonReader *reader, uint32_t size);
} PythonReaderCalls;

typedef struct {
    uint64_t code;
    uint64_t instruction;
    uint32_t bytecode_copy;
} FoundFrame;

/* Set the first two. The rest is room to work in, which a signal handler's stack lacks. */
struct PythonReader {
    const PythonReaderCalls *calls;
    const PythonRuntime *runtime;

    bool failed; /* a read has, since this was last cleared */
    uint32_t next_page, last_page;
    uint32_t used_pages; /* a bit for each */
    uint64_t page_addresses[PYTHON_CACHED_PAGES];
    uint64_t root_frame;
    struct iovec pieces[PYTHON_BATCH * PYTHON_PIECES];
    uint64_t codes[PYTHON_BATCH * PYTHON_CODE_BYTES / 8];
    uint64_t marks[PYTHON_BATCH * PYTHON_PIECES * 4];
    uint64_t pages[PYTHON_CACHED_PAGES][PYTHON_PAGE_BYTES / 8];
    FoundFrame found[MAX_PYTHON_FRAMES];
    PythonFrameRecord frames[MAX_PYTHON_FRAMES];
};

/* `sp` is that of the native stack. Returns whether the thread had any frames. */
bool python_write_stack(PythonReader *reader, PythonThread thread, uint64_t sp);
/* Straight after that: the name of the threading.Thread at the root of those frames, if any. */
bool python_write_thread_name(PythonReader *reader);

/* The rest is for the reader's own files. */

/* A number of 1, 2, 4 or 8 bytes, aligned. 0 if it is not there. */
uint64_t python_peek(PythonReader *reader, uint64_t address, size_t size);

static inline uint64_t python_word(PythonReader *reader, uint64_t object, int32_t offset)
{
    return python_peek(reader, object + offset, sizeof(uint64_t));
}

/* From 3.14 on, a frame's references have flags in their low bits. */
static inline uint64_t python_untagged(uint64_t reference)
{
    return reference & ~7ULL;
}

/* Where the characters of a string are. The length is 0 for any other object. */
struct iovec python_find_text(PythonReader *reader, uint64_t object, PythonText *text);
