#include "record/outside/python_locks.h"

#include <string.h>

#include "base/containers/arrays.h"
#include "base/cursor.h"
#include "record/outside/blocked_thread.h"
#include "wire/python_reader.h"

/* These fields lie at the same distance from one of PythonLayout's in every version. */
enum {
    WORD = 8,
    NAME_BEFORE_TYPE_SIZE = WORD,
    HANDLERS_AFTER_CODE_SIZE = 3 * WORD, /* co_exceptiontable, after ob_size */
    LOCAL_KINDS_BEFORE_FILE = WORD,      /* co_localspluskinds, with a byte for each local */
    /* Before 3.11 a frame has a stack of blocks: f_iblock, f_blockstack and f_valuestack. */
    BLOCK_COUNT_AFTER_INSTRUCTION = 8,
    BLOCKS_AFTER_INSTRUCTION = 16,
    BLOCK_BYTES = 12,
    BLOCK_DEPTH = 8,
    FRAME_VALUES = 64,
    /* From 3.13 on each waiter has a semaphore of its own, which follows the mutex's address. */
    MUTEX_BEFORE_SEMAPHORE = WORD,
};

enum {
    MOST_FRAMES = 256,
    MOST_VALUES = 64,
    MOST_HANDLER_BYTES = 4096,
};

typedef struct {
    SystemId id;
    /* A lock's first field is a mutex, or else points to a semaphore. */
    guint64 field, value;
} HeldLock;

static Array *held_locks;

typedef struct {
    SystemId id;
    PythonLayout layout;
} Search;

/* These give 0 for what is not there. */
static guint64 word_at(SystemId id, guint64 address)
{
    return thread_read_word(id.tid, address);
}

static guint32 int_at(SystemId id, guint64 address)
{
    return (guint32)word_at(id, address);
}

static gboolean has_type(const Search *search, guint64 object, const char *name)
{
    guint64 type = word_at(search->id, object + search->layout.object_type);
    guint64 text = word_at(search->id, type + search->layout.type_size - NAME_BEFORE_TYPE_SIZE);
    char found[32];
    size_t size = strlen(name) + 1;
    return thread_read_memory(search->id.tid, text, found, size) == size &&
           memcmp(found, name, size) == 0;
}

/* Until 3.13 the value is the lock's bound __exit__, and then the lock itself. */
static void note_if_lock(const Search *search, guint64 object)
{
    guint64 header_bytes = search->layout.object_type + WORD;
    if (has_type(search, object, "builtin_function_or_method"))
        object = word_at(search->id, object + header_bytes + WORD);
    if (has_type(search, object, "_thread.lock") || has_type(search, object, "_thread.RLock")) {
        HeldLock lock = {search->id, object + header_bytes};
        lock.value = word_at(search->id, lock.field);
        array_add(held_locks, lock);
    }
}

static guint32 take_number(Cursor *table)
{
    guint32 number = 0;
    for (guint8 byte = 64; byte & 64;) {
        byte = cursor_u8(table);
        number = number << 6 | (byte & 63);
    }
    return number;
}

/* How many values an exception at that instruction would leave, which are those of open blocks. */
static guint32 depth_of_handler(const Search *search, guint64 code, guint64 instruction)
{
    const PythonLayout *layout = &search->layout;
    guint64 object = word_at(search->id, code + layout->bytes_size + HANDLERS_AFTER_CODE_SIZE);
    guint64 size = word_at(search->id, object + layout->bytes_size);
    guint8 bytes[MOST_HANDLER_BYTES];
    Cursor table =
        cursor_over(bytes, thread_read_memory(search->id.tid, object + layout->bytes_data, bytes,
                                              MIN(size, sizeof bytes)));
    while (cursor_left(&table) && !table.failed) {
        guint32 start = take_number(&table), length = take_number(&table);
        take_number(&table);
        guint32 depth = take_number(&table) >> 1;
        if (instruction - start < length && !table.failed)
            return depth;
    }
    return 0;
}

/* Returns where they are, and sets `count`. Those beyond may be left from blocks that have ended.
 */
static guint64 values_of_blocks(const Search *search, guint64 frame, guint32 *count)
{
    const PythonLayout *layout = &search->layout;
    SystemId id = search->id;
    guint64 place = frame + layout->frame_instruction;
    if (layout->minor < 11) {
        guint64 blocks = int_at(id, place + BLOCK_COUNT_AFTER_INSTRUCTION);
        guint64 last = place + BLOCKS_AFTER_INSTRUCTION + (blocks - 1) * BLOCK_BYTES;
        *count = blocks ? int_at(id, last + BLOCK_DEPTH) : 0;
        return word_at(id, frame + FRAME_VALUES);
    }
    guint64 code = python_untagged(word_at(id, frame + layout->frame_code));
    guint64 copy =
        layout->frame_bytecode_copy ? int_at(id, frame + layout->frame_bytecode_copy) : 0;
    guint64 bytecode =
        copy ? word_at(id, word_at(id, code + layout->code_bytecode_copies) + (copy + 1) * WORD)
             : code + layout->code_size;
    *count = depth_of_handler(search, code, (word_at(id, place) - bytecode) / 2);
    guint64 kinds = *count ? word_at(id, code + layout->code_file - LOCAL_KINDS_BEFORE_FILE) : 0;
    return frame + layout->frame_locals +
           (kinds ? word_at(id, kinds + layout->bytes_size) : 0) * WORD;
}

void python_locks_note(SystemId id, const PythonRuntime *runtime, PythonThread thread)
{
    Search search = {id, runtime->layout};
    const PythonLayout *layout = &search.layout;
    held_locks = held_locks ?: array_new(sizeof(HeldLock));
    guint64 frame =
        layout->thread_frame
            ? word_at(id, thread.state + layout->thread_frame)
            : word_at(id, word_at(id, thread.state + layout->thread_cframe) + layout->cframe_frame);
    for (int i = 0; frame && i < MOST_FRAMES; i++) {
        guint32 count = 0;
        gboolean is_entry_marker =
            layout->frame_owner &&
            (guint8)int_at(id, frame + layout->frame_owner) >= FIRST_OWNER_OF_ENTRY_FRAMES;
        guint64 values = is_entry_marker ? 0 : values_of_blocks(&search, frame, &count);
        for (guint64 value = 0; value < MIN(count, MOST_VALUES); value++)
            note_if_lock(&search, python_untagged(word_at(id, values + value * WORD)));
        frame = word_at(id, frame + layout->frame_previous);
    }
}

void python_locks_forget(SystemId id)
{
    for (guint i = held_locks ? held_locks->len : 0; i--;) {
        if (array_index(held_locks, HeldLock, i).id.tid == id.tid)
            array_remove_unordered(held_locks, i);
    }
}

guint32 python_locks_holder(SystemId waiter, guint64 semaphore)
{
    if (!held_locks || !held_locks->len || !semaphore)
        return 0;
    guint64 mutex = word_at(waiter, semaphore - MUTEX_BEFORE_SEMAPHORE);
    foreach(const HeldLock, lock, held_locks)
    {
        if (lock->id.pid == waiter.pid && (lock->value == semaphore || lock->field == mutex))
            return lock->id.tid;
    }
    return 0;
}
