#include "record/outside/python_process.h"

#include "base/containers/arrays.h"
#include "base/threads.h"
#include "record/outside/blocked_thread.h"

#define SHORTEST_PAUSE (10 * MILLISECOND)

enum {
    WORD = 8,
    FINAL_RELEASE = 0xf0,
    MOST_STATES = 1 << 16,
    /* The GIL begins with its interval, its last holder and whether it is held. Its futex follows.
     */
    GIL_WORDS_BEFORE_FUTEX = 12,
    /* Until 3.12 a thread's end releases a lock, to which its state has a weak reference. */
    AFTER_OBJECT_HEADER = 2 * WORD,
    /* From 3.13 on a waiter parks at a byte of the thread's handle, a little after its pthread_t.
     */
    PARKED_AT_BEFORE_SEMAPHORE = WORD,
    THREAD_BEFORE_PARKED_WORD = 2 * WORD,
};

/* Python has no Py_Version before 3.11, so the last two tell the versions that came before. */
#define PYTHON_SYMBOLS(X) \
    X(_PyRuntime) \
    X(PyCode_Type) X(PyUnicode_Type) X(PyType_Type) X(Py_Version) X(Py_NewRef) X(PyCMethod_New)

#define SYMBOL_ID(name) SYMBOL_##name,
enum {
    PYTHON_SYMBOLS(SYMBOL_ID) SYMBOL_COUNT
};

typedef struct {
    guint64 addresses[SYMBOL_COUNT]; /* 0 for what the file does not define */
} Symbols;

typedef struct {
    PythonThread thread;
    guint32 inner_tid;
    guint64 end_semaphore;
} ThreadEntry;

struct PythonProcess {
    PythonRuntime runtime;
    guint64 address;    /* of _PyRuntime */
    guint32 tid_offset; /* in what a pthread_t points to */
    Array *threads;
    gint64 next_listing;
};

GHashTable *python_files_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static void read_symbols(const Module *module, Symbols *symbols)
{
#define SYMBOL_NAME(name) #name,
    static const char *const names[] = {PYTHON_SYMBOLS(SYMBOL_NAME)};
    Elf *elf = module->fd >= 0 ? elf_open_fd(module->fd) : NULL;
    Elf_Scn *section = elf_section(elf, ".dynsym");
    Elf_Data *table = elf_getdata(section, NULL);
    GElf_Shdr header;
    GElf_Sym symbol;
    gboolean has_table =
        table && gelf_getclass(elf) == ELFCLASS64 && gelf_getshdr(section, &header);
    for (int i = 0; has_table && gelf_getsym(table, i, &symbol); i++) {
        const char *name =
            symbol.st_shndx == SHN_UNDEF ? NULL : elf_strptr(elf, header.sh_link, symbol.st_name);
        for (int id = 0; name && strstr(name, "Py") && id < SYMBOL_COUNT; id++) {
            if (g_str_equal(name, names[id]))
                symbols->addresses[id] = symbol.st_value;
        }
    }
    elf_end(elf);
}

/* Adds those of the mapping's file that `found` lacks. */
static void add_symbols(GHashTable *files, const Mapping *mapping, Symbols *found)
{
    gpointer key = GSIZE_TO_POINTER(mapping->module->serial);
    Symbols *symbols = g_hash_table_lookup(files, key);
    if (!symbols) {
        g_hash_table_insert(files, key, symbols = g_new0(Symbols, 1));
        read_symbols(mapping->module, symbols);
    }
    const CodeSegment *code = code_segments_at_offset(mapping->module->code, mapping->offset);
    for (int id = 0; code && id < SYMBOL_COUNT; id++) {
        guint64 bias = mapping->start - (code->address + mapping->offset - code->offset);
        if (symbols->addresses[id] && !found->addresses[id])
            found->addresses[id] = symbols->addresses[id] + bias;
    }
}

/* A program that uses a library's variable holds the copy that counts, so it comes first. */
static Symbols find_symbols(GHashTable *files, const AddressSpace *space, const char *program,
                            gboolean *uses_musl)
{
    Symbols found = {0};
    foreach(const Mapping, mapping, space->mappings)
    {
        if (mapping->module && g_str_has_prefix(program, mapping->module->path))
            add_symbols(files, mapping, &found);
    }
    foreach(const Mapping, mapping, space->mappings)
    {
        if (mapping->module && mapping->module->is_interpreter)
            add_symbols(files, mapping, &found);
        *uses_musl |= mapping->module && strstr(mapping->module->path, "/ld-musl-");
    }
    return found;
}

static guint32 version_of(const Symbols *symbols, guint32 tid)
{
    const guint64 *at = symbols->addresses;
    if (at[SYMBOL_Py_Version])
        return thread_read_int(tid, at[SYMBOL_Py_Version]);
    guint32 minor = at[SYMBOL_Py_NewRef] ? 10 : at[SYMBOL_PyCMethod_New] ? 9 : 0;
    return 3 << 24 | minor << 16 | FINAL_RELEASE;
}

PythonProcess *python_process_find(GHashTable *files, const AddressSpace *space,
                                   const char *program, guint32 tid, gboolean *is_unknown)
{
    gboolean uses_musl = FALSE;
    Symbols symbols = find_symbols(files, space, program, &uses_musl);
    const guint64 *at = symbols.addresses;
    PythonProcess python = {{.code_type = at[SYMBOL_PyCode_Type], at[SYMBOL_PyUnicode_Type]},
                            at[SYMBOL__PyRuntime],
                            uses_musl ? ARCH_MUSL_TID_OFFSET : ARCH_GLIBC_TID_OFFSET};
    PythonLayout *layout = &python.runtime.layout;
    uint64_t head[DEBUG_OFFSETS_WORDS];
    if (!python.address ||
        thread_read_memory(tid, python.address, head, sizeof head) != sizeof head)
        return NULL;
    guint64 code_type = python.runtime.code_type;
    *is_unknown =
        !python_layout_find(version_of(&symbols, tid), head, layout) ||
        thread_read_word(tid, code_type + layout->type_size) != (guint64)layout->code_size;
    /* The loader may not have relocated it yet. */
    if (*is_unknown ||
        thread_read_word(tid, code_type + layout->object_type) != at[SYMBOL_PyType_Type])
        return NULL;
    python.runtime.key_address = python.address + layout->runtime_key;
    python.threads = array_new(sizeof(ThreadEntry));
    return g_memdup2(&python, sizeof python);
}

void python_process_free(PythonProcess *python)
{
    if (python)
        array_unref(python->threads);
    g_free(python);
}

const PythonRuntime *python_process_runtime(const PythonProcess *python)
{
    return &python->runtime;
}

/* libc's own record of a thread has its id in every version, and has it right after a fork. */
static void add_thread(PythonProcess *python, guint32 tid, guint64 state)
{
    const PythonLayout *layout = &python->runtime.layout;
    ThreadEntry entry = {{state, thread_read_word(tid, state + layout->thread_id)}};
    entry.inner_tid = thread_read_int(tid, entry.thread.id + python->tid_offset);
    guint64 next =
        layout->thread_end_lock ? thread_read_word(tid, state + layout->thread_end_lock) : 0;
    for (int step = 0; next && step < 2; step++)
        next = thread_read_word(tid, next + AFTER_OBJECT_HEADER);
    entry.end_semaphore = next;
    array_add(python->threads, entry);
}

void python_process_list(PythonProcess *python, guint32 tid, gboolean is_urgent)
{
    const PythonLayout *layout = &python->runtime.layout;
    gint64 now = g_get_monotonic_time() * 1000;
    if (!is_urgent && now < python->next_listing)
        return;
    gint64 start = thread_cpu_time();
    array_set_size(python->threads, 0);
    /* The lists change as they are read, and may then lead anywhere. */
    int steps = 0;
    for (guint64 interpreter =
             thread_read_word(tid, python->address + layout->runtime_interpreters);
         interpreter && steps++ < MOST_STATES;
         interpreter = thread_read_word(tid, interpreter + layout->interpreter_next)) {
        for (guint64 state = thread_read_word(tid, interpreter + layout->interpreter_threads);
             state && steps++ < MOST_STATES;
             state = thread_read_word(tid, state + layout->thread_next))
            add_thread(python, tid, state);
    }
    python->next_listing = now + thread_pause_after(start, SHORTEST_PAUSE, SECOND);
}

/* The lists begin with the newest. A state that is made for a new thread has its maker's id at
 * first. */
PythonThread python_process_thread(const PythonProcess *python, guint32 inner_tid)
{
    for (guint i = python->threads->len; i--;) {
        const ThreadEntry *entry = &array_index(python->threads, ThreadEntry, i);
        if (entry->inner_tid == inner_tid)
            return entry->thread;
    }
    return (PythonThread){0};
}

gboolean python_process_gil_at(const PythonProcess *python, guint32 tid, guint64 address,
                               guint32 *holder)
{
    guint64 words[GIL_WORDS_BEFORE_FUTEX] = {0};
    thread_read_memory(tid, address / WORD * WORD - sizeof words, words, sizeof words);
    for (size_t i = 1; i + 1 < G_N_ELEMENTS(words); i++) {
        guint32 is_held = (guint32)words[i + 1];
        if (!words[i - 1] || words[i - 1] > G_MAXINT32 || is_held > 1)
            continue;
        foreach(const ThreadEntry, entry, python->threads)
        {
            if (entry->thread.state == words[i]) {
                *holder = is_held ? entry->inner_tid : 0;
                return TRUE;
            }
        }
    }
    return FALSE;
}

guint32 python_process_joined_at(const PythonProcess *python, guint32 tid, guint64 semaphore)
{
    guint64 joined = 0;
    if (!python->runtime.layout.thread_end_lock) {
        guint64 parked_at = thread_read_word(tid, semaphore - PARKED_AT_BEFORE_SEMAPHORE);
        joined = thread_read_word(tid, parked_at / WORD * WORD - THREAD_BEFORE_PARKED_WORD);
    }
    foreach(const ThreadEntry, entry, python->threads)
    {
        if (entry->end_semaphore == semaphore || (joined && entry->thread.id == joined))
            return entry->inner_tid;
    }
    return 0;
}
