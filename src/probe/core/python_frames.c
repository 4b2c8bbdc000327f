/* A thread reads its own Python frames, so that they are of the same instant as its native ones. */
#include "probe/core/core.h"
#include "wire/python_reader.h"

enum {
    KEY_SLOTS = 4 * MAX_PYTHON_FRAMES,
    /* A thread may be renamed at any time. */
    STACKS_BETWEEN_NAMES = 128,
};

/* One for each writer, since what has been sent is known only to the reader of that ring. */
typedef struct PythonWriter {
    Writer *writer;
    uint32_t generation; /* of the writer's ring */
    uint32_t key_count;
    uint32_t stack_count;
    PythonReader reader;
    uint64_t keys[KEY_SLOTS];
} PythonWriter;

static PythonWriter *owner_of(PythonReader *reader)
{
    return (PythonWriter *)((char *)reader - offsetof(PythonWriter, reader));
}

/*
 * The kernel pins the pages of each remote piece, but copies local ones directly. So many pieces
 * are gathered several times as fast by writing them to ourselves.
 */
static size_t gather(PythonReader *reader, void *to, const struct iovec *pieces, size_t count)
{
    struct iovec all = {to, 0};
    for (size_t i = 0; i < count; i++)
        all.iov_len += pieces[i].iov_len;
    long tid = owner_of(reader)->writer->tid, copied = -EPERM;
    if (filters_allow(SYS_process_vm_writev, NULL))
        copied = system_call(SYS_process_vm_writev, tid, pieces, count, &all, 1);
    /* It also refuses all pieces for one that lies beyond the address space. */
    if (copied < 0)
        copied = system_call(SYS_process_vm_readv, tid, &all, 1, pieces, count);
    return copied > 0 ? (size_t)copied : 0;
}

static uint64_t *slot_of(PythonReader *reader, uint64_t key)
{
    uint64_t *keys = owner_of(reader)->keys;
    size_t slot = key % KEY_SLOTS;
    while (keys[slot] && keys[slot] != key)
        slot = (slot + 1) % KEY_SLOTS;
    return &keys[slot];
}

static bool is_known(PythonReader *reader, uint64_t key)
{
    return *slot_of(reader, key) != 0;
}

static void make_known(PythonReader *reader, uint64_t key)
{
    *slot_of(reader, key) = key;
    owner_of(reader)->key_count++;
}

static void *reserve(PythonReader *reader, uint32_t size)
{
    return writer_reserve(owner_of(reader)->writer, size);
}

static void commit(PythonReader *reader, uint32_t size)
{
    writer_commit(owner_of(reader)->writer, size);
}

void weft_write_python_stack(Writer *writer, uintptr_t sp)
{
    static const PythonReaderCalls calls = {gather, is_known, make_known, reserve, commit};
    /* A thread that mostly waits would not meet its timer for long. */
    if (unlikely(weft_thread.sampled && weft_thread.sampled->is_dormant))
        sampler_follow_switch();
    PythonWriter **place = &weft_thread.python_writers[writer - weft_thread.writers];
    PythonWriter *python = *place = *place ?: weft_map_memory(sizeof *python);
    if (!python)
        return;
    if (python->generation != writer->name_generation || python->key_count > KEY_SLOTS / 2) {
        for (size_t slot = 0; python->key_count && slot < KEY_SLOTS; slot++)
            ((volatile uint64_t *)python->keys)[slot] = 0;
        python->key_count = python->stack_count = 0;
        python->generation = writer->name_generation;
    }
    python->writer = writer;
    python->reader.calls = &calls;
    python->reader.runtime = &python_runtime;
    PythonThread thread = {weft_thread.python_state, (uintptr_t)pthread_self()};
    if (python_write_stack(&python->reader, thread, sp) &&
        python->stack_count++ % STACKS_BETWEEN_NAMES == 0)
        python_write_thread_name(&python->reader);
}

void python_end_thread(void)
{
    weft_thread.python_state = 0;
    atomic_signal_fence(memory_order_seq_cst);
    for (int i = 0; i < NESTED_WRITERS; i++) {
        weft_unmap_memory(weft_thread.python_writers[i], sizeof(PythonWriter));
        weft_thread.python_writers[i] = NULL;
    }
}
