#include "record/outside/outside.h"

#include <fcntl.h>
#include <unistd.h>

#include "record/core/procfs.h"
#include "record/outside/blocked_thread.h"
#include "wire/os_calls.h"

#define UNCERTAIN_NAME "[uncertain Python frames]"

enum {
    /* A thread may be renamed at any time. */
    READS_BETWEEN_NAMES = 128,
    ANY_STACK_POINTER = 1,
    /* A new outermost frame is believed when so many readings in a row have it. */
    READS_THAT_AGREE = 5,
    MOST_READS_OF_A_SAMPLE = 10,
};

void outside_init(Outside *outside, PythonCodes *python_codes, Descriptors *descriptors)
{
#define CALL_NAME(name, ...) #name,
    static const char *const calls[] = {OS_CALLS(CALL_NAME, CALL_NAME)};
    *outside = (Outside){python_codes, descriptors, unwinder_new(), python_files_new(),
                         g_hash_table_new(g_str_hash, g_str_equal)};
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
        g_hash_table_add(outside->library_calls, (char *)calls[i]);
}

void outside_deinit(Outside *outside)
{
    g_clear_pointer(&outside->descriptors, descriptors_free);
    g_clear_pointer(&outside->unwinder, unwinder_free);
    g_clear_pointer(&outside->python_files, g_hash_table_unref);
    g_clear_pointer(&outside->library_calls, g_hash_table_unref);
}

/* That line of its status has an id for each namespace, from ours inwards. */
static guint32 innermost_id(SystemId id, gboolean *is_nested)
{
    g_autofree char *status = procfs_read_thread(id, "status");
    char *line = status ? strstr(status, "\nNSpid:\t") : NULL;
    if (!line)
        return status ? id.tid : 0;
    *strchrnul(line + 1, '\n') = '\0';
    *is_nested = strchr(line, '\t') != strrchr(line, '\t');
    return (guint32)g_ascii_strtoull(strrchr(line, '\t'), NULL, 10);
}

guint32 outside_inner_tid(SystemId id)
{
    return innermost_id(id, &(gboolean){0});
}

OutsideProcess *outside_process_new(guint32 pid)
{
    OutsideProcess *process = g_rc_box_new0(OutsideProcess);
    g_autofree char *link = g_strdup_printf("/proc/%u/exe", procfs_living_thread(pid));
    process->pid = pid;
    process->program = g_file_read_link(link, NULL) ?: g_strdup("");
    char identity[EI_NIDENT] = "";
    int fd = open(link, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        process->is_32_bit =
            read(fd, identity, sizeof identity) > 0 && identity[EI_CLASS] == ELFCLASS32;
        close(fd);
    }
    gboolean is_nested = FALSE;
    innermost_id((SystemId){pid, pid}, &is_nested);
    process->outer_tids = is_nested ? g_hash_table_new(NULL, NULL) : NULL;
    return process;
}

static void clear_process(gpointer data)
{
    OutsideProcess *process = data;
    g_free(process->program);
    g_clear_pointer(&process->outer_tids, g_hash_table_unref);
    python_process_free(process->python);
}

void outside_process_unref(OutsideProcess *process)
{
    g_rc_box_release_full(process, clear_process);
}

guint32 outside_outer_tid(OutsideProcess *process, guint32 inner_tid)
{
    gpointer key = GUINT_TO_POINTER(inner_tid), tid = key;
    if (inner_tid && process->outer_tids &&
        !g_hash_table_lookup_extended(process->outer_tids, key, NULL, &tid)) {
        tid = GUINT_TO_POINTER(procfs_outer_tid(process->pid, inner_tid));
        g_hash_table_insert(process->outer_tids, key, tid);
    }
    SystemId id = {process->pid, GPOINTER_TO_UINT(tid)};
    return id.tid && procfs_thread_state(id) ? id.tid : 0;
}

OutsideThread outside_thread_init(OutsideProcess *process, guint32 tid)
{
    return (OutsideThread){{process->pid, tid}, g_rc_box_acquire(process)};
}

void outside_thread_deinit(OutsideThread *thread)
{
    g_clear_pointer(&thread->process, outside_process_unref);
    g_clear_pointer(&thread->decoder, python_decoder_free);
}

static gboolean finds_python(Outside *outside, const OutsideThread *thread,
                             const AddressSpace *space)
{
    OutsideProcess *process = thread->process;
    if (!process->python && outside->python_codes && process->searched_version != space->version) {
        process->searched_version = space->version;
        process->python = python_process_find(outside->python_files, space, process->program,
                                              thread->id.tid, &process->has_unknown_python);
    }
    return process->python != NULL;
}

static PythonStack read_frames(Outside *outside, OutsideThread *thread)
{
    if (!thread->python.state)
        return (PythonStack){0};
    thread->decoder = thread->decoder ?: python_decoder_new(outside->python_codes);
    python_decoder_read(thread->decoder, thread->id.tid,
                        python_process_runtime(thread->process->python), thread->python,
                        ANY_STACK_POINTER, thread->reads++ % READS_BETWEEN_NAMES == 0);
    return python_decoder_take_stack(thread->decoder, ANY_STACK_POINTER);
}

PythonStack outside_read_python(Outside *outside, OutsideThread *thread, const AddressSpace *space)
{
    if (!finds_python(outside, thread, space))
        return (PythonStack){0};
    PythonStack stack = read_frames(outside, thread);
    if (stack.count && !stack.is_cut)
        return stack;
    /* Its state is not known yet, or is another by now, or changed while it was being read. */
    OutsideProcess *process = thread->process;
    gboolean is_new = !thread->inner_tid;
    if (is_new)
        thread->inner_tid = process->outer_tids ? outside_inner_tid(thread->id) : thread->id.tid;
    if (!stack.count &&
        !(is_new && python_process_thread(process->python, thread->inner_tid).state))
        python_process_list(process->python, thread->id.tid, is_new);
    thread->python = python_process_thread(process->python, thread->inner_tid);
    thread->reads = 0;
    return read_frames(outside, thread);
}

const char *outside_take_python_name(OutsideThread *thread)
{
    const char *name = python_decoder_take_name(thread->decoder);
    /* A forked child's main thread keeps the name of its process. */
    return thread->id.tid == thread->id.pid ? NULL : name;
}

/* A loop comes back to the same calls, so one copy could agree with the sample by chance. */
static gboolean is_same_function(const CodeSite *site, const CodeSite *other)
{
    return other && python_sites_share_code(site, other);
}

/*
 * A generator that yields is unlinked from its caller. If that happens in the middle of a reading,
 * the generator looks like the outermost frame.
 */
static PythonStack read_running_python(Outside *outside, OutsideThread *thread,
                                       const AddressSpace *space)
{
    const CodeSite *last_root = NULL;
    for (int reads = 1, agreeing = 0;; reads++) {
        PythonStack stack = outside_read_python(outside, thread, space);
        if (!stack.count || stack.is_cut)
            return stack;
        const CodeSite *root = stack.frames[stack.count - 1].site;
        agreeing = is_same_function(root, last_root) ? agreeing + 1 : 1;
        last_root = root;
        if (agreeing == READS_THAT_AGREE)
            thread->root = root;
        if (is_same_function(root, thread->root) || reads == MOST_READS_OF_A_SAMPLE)
            return stack;
    }
}

PythonStack outside_read_python_late(Outside *outside, OutsideThread *thread,
                                     const AddressSpace *space, const StackCopy *sampled,
                                     StackCopy *later)
{
    *later = (StackCopy){0};
    if (!finds_python(outside, thread, space))
        return (PythonStack){0};
    guint64 *before = g_malloc0(sampled->size);
    g_autofree guint64 *after = g_malloc0(sampled->size);
    thread_read_memory(thread->id.tid, sampled->start, before, sampled->size);
    PythonStack stack = read_running_python(outside, thread, space);
    thread_read_memory(thread->id.tid, sampled->start, after, stack.count ? sampled->size : 0);
    for (size_t i = 0; i < sampled->size / sizeof *before; i++)
        before[i] = before[i] == after[i] ? before[i] : 0;
    *later = (StackCopy){sampled->start, (const guint8 *)before, sampled->size};
    return stack;
}

PythonLag outside_compare_stacks(Outside *outside, const AddressSpace *space,
                                 const StackCopy *sampled, const StackCopy *later)
{
    PythonLag lag = {python_codes_label(outside->python_codes, UNCERTAIN_NAME)};
    for (size_t i = sampled->size / sizeof(guint64); i-- && !lag.changed_at;) {
        guint64 address = sampled->start + i * sizeof address, then = 0, now = 0;
        stack_copy_read(sampled, address, &then);
        stack_copy_read(later, address, &now);
        if (now != then && address_space_find(space, arch_strip_signature(then)))
            lag.changed_at = address;
    }
    return lag;
}
