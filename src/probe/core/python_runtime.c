/*
 * Noticing CPython, and each thread that runs it. The interpreter keeps a thread's state under a
 * pthread key that is stored inside _PyRuntime. So watching keys finds it however it was linked or
 * loaded, before it runs any code, and other programs pay one comparison.
 */
#include <link.h>

#include "probe/core/core.h"

enum {
    NO_KEY = -1,
    /* The key lies within so many bytes of the start of _PyRuntime. */
    RUNTIME_HEAD_BYTES = 16 << 10,
    FINAL_RELEASE = 0xf0,
};

PythonRuntime python_runtime;
static uintptr_t runtime_address;
static _Atomic pthread_key_t state_key = NO_KEY;

/* A program that uses a library's variable may hold the copy that counts. */
static void *python_symbol(const struct link_map *library, const char *name)
{
    return library_symbol(_r_debug.r_map, name) ?: library_symbol(library, name);
}

/* As PY_VERSION_HEX, or 0 if that library is not Python. An old one's micro version is left out. */
static uint32_t version_of(const struct link_map *library)
{
    const char *(*get_text)(void) = python_symbol(library, "Py_GetVersion");
    const unsigned long *number = get_text ? python_symbol(library, "Py_Version") : NULL;
    if (number || !get_text)
        return number ? (uint32_t)*number : 0;
    const char *text = get_text(), *end = text;
    while (*end == '.' || (*end >= '0' && *end <= '9'))
        end++;
    return (uint32_t)(text_number(text) << 24 | text_number(text + 2) << 16) |
           (*end == 'a' || *end == 'b' ? 0 : FINAL_RELEASE);
}

static uint64_t word_at(uint64_t object, int32_t offset)
{
    uint64_t word = 0;
    read_own_memory(&word, (const char *)object + offset, sizeof word);
    return word;
}

/* A build with other headers on its objects, or a fork with other code objects, fails here. */
static bool describe_runtime(const struct link_map *library, PythonRuntime *runtime)
{
    uint64_t head[DEBUG_OFFSETS_WORDS];
    const PythonLayout *layout = &runtime->layout;
    runtime->code_type = (uintptr_t)python_symbol(library, "PyCode_Type");
    runtime->text_type = (uintptr_t)python_symbol(library, "PyUnicode_Type");
    uintptr_t type_type = (uintptr_t)python_symbol(library, "PyType_Type");
    return read_own_memory(head, python_symbol(library, "_PyRuntime"), sizeof head) ==
               sizeof head &&
           python_layout_find(version_of(library), head, &runtime->layout) && type_type &&
           word_at(runtime->code_type, layout->object_type) == type_type &&
           word_at(runtime->code_type, layout->type_size) == (uint64_t)layout->code_size;
}

static bool frames_are_wanted(void)
{
    return !writers_are_borrowed() && process_join() && weft_config->python_frames;
}

static void adopt_runtime(const struct link_map *library, uintptr_t key)
{
    uintptr_t address = (uintptr_t)python_symbol(library, "_PyRuntime");
    /* Its first key is the one. */
    if (!address || key - address >= RUNTIME_HEAD_BYTES || address == runtime_address ||
        !frames_are_wanted())
        return;
    runtime_address = address;
    PythonRuntime runtime = {.key_address = key};
    uint64_t word;
    if (!describe_runtime(library, &runtime)) {
        note_own_gap(GAP_PYTHON_UNKNOWN);
    } else if (!weft_read_memory(&word, &runtime, sizeof word)) {
        note_own_gap(GAP_PYTHON_UNREADABLE);
    } else {
        python_runtime = runtime;
        arena->python = runtime;
    }
}

static int look_for_key(struct dl_phdr_info *info, size_t size, void *key)
{
    (void)size;
    struct link_map library = {.l_addr = info->dlpi_addr};
    bool holds_key = false;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uintptr_t start = info->dlpi_addr + part->p_vaddr;
        holds_key |= part->p_type == PT_LOAD && (uintptr_t)key - start < part->p_memsz;
        library.l_ld = part->p_type == PT_DYNAMIC ? (void *)start : library.l_ld;
    }
    /* Where the program has copied _PyRuntime, the rest is in a library that follows. */
    bool is_copied = (uintptr_t)key - (uintptr_t)library_symbol(_r_debug.r_map, "_PyRuntime") <
                     RUNTIME_HEAD_BYTES;
    if ((!holds_key && !is_copied) || !library_symbol(&library, "Py_GetVersion"))
        return holds_key && !is_copied;
    adopt_runtime(&library, (uintptr_t)key);
    return true;
}

INTERPOSE(int, pthread_key_create, (pthread_key_t * key, void (*destructor)(void *)))
{
    int failure = NEXT(pthread_key_create)(key, destructor);
    if (failure)
        return failure;
    /* Python's follows an int in its Py_tss_t. That spares most others the loader's lock. */
    if (!destructor && (uintptr_t)key % 8 == 4 && (uintptr_t)key != python_runtime.key_address)
        NEXT(dl_iterate_phdr)(look_for_key, key);
    if ((uintptr_t)key == python_runtime.key_address)
        state_key = *key;
    else if (*key == state_key)
        state_key = NO_KEY;
    return 0;
}

static void publish_thread(void)
{
    Writer *writer = writer_enter();
    if (!writer)
        return;
    writer->ring->python = (PythonThread){weft_thread.python_state, (uintptr_t)pthread_self()};
    writer_leave(writer);
    threads_begin_python();
}

INTERPOSE(int, pthread_setspecific, (pthread_key_t key, const void *value))
{
    if (unlikely(key == atomic_load_explicit(&state_key, memory_order_relaxed))) {
        weft_thread.python_state = (uintptr_t)value;
        if (value)
            publish_thread();
    }
    return NEXT(pthread_setspecific)(key, value);
}

void python_begin_process(void)
{
    static bool has_looked;
    if (python_runtime.key_address) {
        arena->python = python_runtime;
        if (weft_thread.python_state)
            publish_thread();
        return;
    }
    /* A version that makes no such key would otherwise go unremarked. A child need not look. */
    const struct link_map *library =
        weft_config->python_frames && !has_looked ? _r_debug.r_map : NULL;
    has_looked = true;
    while (library && !library_symbol(library, "Py_GetVersion"))
        library = library->l_next;
    if (library && !describe_runtime(library, &(PythonRuntime){0}))
        note_own_gap(GAP_PYTHON_UNKNOWN);
}
