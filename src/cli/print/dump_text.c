#include <stdio.h>

#include "base/containers/arrays.h"
#include "base/mask.h"
#include "base/message.h"
#include "cli/print/dump_output.h"
#include "cli/print/own_code.h"
#include "cli/print/prose.h"

enum {
    NAME_COLUMNS = 44,
    PROCESSES_LISTED = 8,
    REPEATS_SHOWN = 3,
};

static void add_processes(GString *text, const Array *pids)
{
    g_string_append(text, pids->len == 1 ? "process" : "processes");
    for (guint i = 0; i < MIN(pids->len, PROCESSES_LISTED); i++)
        g_string_append_printf(text, "%s %u",
                               !i                   ? ""
                               : i + 1 == pids->len ? " and"
                                                    : ",",
                               array_index(pids, guint32, i));
    if (pids->len > PROCESSES_LISTED)
        g_string_append_printf(text, " and %u more", pids->len - PROCESSES_LISTED);
}

static void add_lock(GString *text, const DumpThread *thread, const char *kind)
{
    const Awaited *awaited = thread->awaited;
    g_string_append_printf(text, "%s%s", kind, awaited->is_gil && awaited->holder ? "," : "");
    if (awaited->holder == thread->id.tid)
        g_string_append(text, " that it holds itself");
    else if (awaited->holder)
        g_string_append_printf(text, " %s thread %u holds", awaited->is_gil ? "which" : "that",
                               awaited->holder);
    else if (awaited->missing_holder)
        g_string_append_printf(text,
                               " that thread %u took, which has ended or was left behind by a fork",
                               awaited->missing_holder);
    else if (awaited->kind != WAIT_OBJECT_CONDITION) /* whose futex is one of two inside it */
        g_string_append_printf(text, " at %#jx", (uintmax_t)awaited->object);
}

static void add_descriptor(GString *text, const Awaited *awaited, const char *file)
{
    gboolean is_pipe =
        awaited->kind == WAIT_OBJECT_PIPE_READ || awaited->kind == WAIT_OBJECT_PIPE_WRITE;
    g_string_append_printf(text, "%s%s", awaited->kind == WAIT_OBJECT_PIPE_WRITE ? "room in " : "",
                           file);
    if (awaited->has_other_files)
        g_string_append(text, " and others");
    else if (awaited->processes && awaited->processes->len)
        add_processes(g_string_append(text, ", whose other end is in "), awaited->processes);
    else if (awaited->processes && is_pipe)
        g_string_append(text, ", whose other end is in no process that weft may see");
}

char *describe_awaited(const DumpThread *thread)
{
    static const char *const locks[WAIT_OBJECT_COUNT] = {[WAIT_OBJECT_MUTEX] = "a mutex",
                                                         [WAIT_OBJECT_RWLOCK] = "a read-write lock",
                                                         [WAIT_OBJECT_CONDITION] =
                                                             "a condition variable",
                                                         [WAIT_OBJECT_SEMAPHORE] = "a semaphore",
                                                         [WAIT_OBJECT_BARRIER] = "a barrier",
                                                         [WAIT_OBJECT_FUTEX] = "a futex"};
    const Awaited *awaited = thread->awaited;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *file = awaited->file ? mask_text(awaited->file) : NULL;
    if (awaited->is_gil) {
        add_lock(text, thread, "Python's GIL");
    } else if (locks[awaited->kind]) {
        gboolean is_pythons = awaited->kind == WAIT_OBJECT_SEMAPHORE && awaited->holder;
        add_lock(text, thread, is_pythons ? "a Python lock" : locks[awaited->kind]);
    } else if (awaited->kind == WAIT_OBJECT_JOIN) {
        g_string_printf(text, "thread %u to end", awaited->holder);
    } else if (awaited->kind == WAIT_OBJECT_FILE_LOCK) {
        g_string_printf(text, "a lock on %s", file ?: "a file");
        if (awaited->processes)
            g_string_append_printf(text, " that process %u holds",
                                   array_index(awaited->processes, guint32, 0));
    } else if (awaited->kind == WAIT_OBJECT_CHILD && awaited->processes) {
        add_processes(g_string_assign(text, awaited->processes->len > 1 ? "one of " : ""),
                      awaited->processes);
        g_string_append(text, " to end");
    } else if (awaited->kind == WAIT_OBJECT_CHILD || awaited->kind == WAIT_OBJECT_SIGNAL) {
        g_string_assign(text, awaited->kind == WAIT_OBJECT_CHILD ? "a child to end" : "a signal");
    } else if (file) {
        add_descriptor(text, awaited, file);
    }
    return text->len ? g_string_free(g_steal_pointer(&text), FALSE) : NULL;
}

/* What follows "Thread 7 is" or "Threads 7 and 8 are". */
static char *describe_state(const DumpThread *thread)
{
    GString *text = g_string_new(NULL);
    const Awaited *awaited = thread->awaited;
    gboolean is_in_call = awaited && awaited->system_call.number != OUTSIDE_ANY_CALL;
    g_string_append(text, thread->state == 'R'   ? "running"
                          : thread->state == 'T' ? "stopped by a signal"
                          : thread->state == 't' ? "stopped by a debugger"
                          : thread->state == 'D' ? "waiting uninterruptibly"
                                                 : "waiting");
    g_autofree char *object = awaited ? describe_awaited(thread) : NULL;
    if (is_in_call || (awaited && thread->state == 'D'))
        g_string_append_printf(text, " in %s", awaited->call);
    if (object)
        g_string_append_printf(text, " for %s", object);
    if (object && awaited->timeout_ns != NO_TIMEOUT && !awaited->is_gil)
        g_string_append(text, ", with a timeout");
    if (thread->kernel_function && (thread->state == 'D' || !awaited))
        g_string_append_printf(text, ", in the kernel's %s", thread->kernel_function);
    if (thread->holds_gil)
        g_string_append(text, ", and holds Python's GIL");
    return g_string_free(text, FALSE);
}

static void add_thread(GString *text, const Dump *dump, const DumpThread *thread,
                       gboolean with_name)
{
    g_string_append_printf(text, "%u", thread->id.tid);
    if (with_name)
        g_string_append_printf(text, " \"%s\"", thread->name);
    if (dump->processes->len > 1 && thread->id.tid != thread->id.pid)
        g_string_append_printf(text, " of process %u", thread->id.pid);
}

static void print_line(const GString *text)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    append_printable(safe, text->str, (gssize)text->len);
    puts(safe->str);
}

static void print_members(const Dump *dump, const GPtrArray *members, const char *state)
{
    gboolean have_one_name = TRUE;
    const DumpThread *first = members->pdata[0];
    for (guint i = 1; i < members->len; i++)
        have_one_name &= g_str_equal(first->name, ((DumpThread *)members->pdata[i])->name);
    g_autoptr(GString) text = g_string_new(NULL);
    if (members->len > 1)
        g_string_printf(text, "%u threads are %s:", members->len, state);
    else
        g_string_assign(text, "Thread");
    for (guint i = 0; i < members->len; i++)
        add_thread(g_string_append(text, i ? ", " : " "), dump, members->pdata[i],
                   !have_one_name || members->len == 1);
    if (members->len == 1)
        g_string_append_printf(text, " is %s", state);
    else if (have_one_name)
        g_string_append_printf(text, " (\"%s\")", first->name);
    print_line(text);
}

static void add_function(GString *text, const DumpFrame *frame)
{
    if (frame->function)
        prose_add_name(text, frame->function);
    else
        g_string_append_printf(text, "%#jx", (uintmax_t)frame->address);
}

static void print_frame(const DumpFrame *frame)
{
    g_autoptr(GString) line = g_string_new("    ");
    add_function(line, frame);
    g_string_append(line, frame->kind == DUMP_FRAME_INLINED ? " (inlined)" : "");
    g_string_append_printf(line, "%*s",
                           MAX(NAME_COLUMNS - (int)g_utf8_strlen(line->str, -1), 0) + 2, "");
    const char *slash = strrchr(frame->module, '/');
    append_printable(line, frame->file ?: slash ? slash + 1 : frame->module, -1);
    if (frame->file && frame->line)
        g_string_append_printf(line, ":%u", frame->line);
    puts(line->str);
}

static gboolean are_same_place(const DumpFrame *left, const DumpFrame *right)
{
    return left->function == right->function && left->module == right->module &&
           left->address == right->address && left->line == right->line;
}

static void print_repeats(guint count)
{
    if (count > REPEATS_SHOWN)
        printf("    [the same frame %u more times]\n", count - REPEATS_SHOWN);
}

static void print_stack(const DumpThread *thread, FramesShown shown)
{
    g_autoptr(GString) gap = g_string_new(NULL);
    if (thread->gap) {
        g_string_printf(gap, "[no native frames: %s]", thread->gap);
        print_paragraph("   ", gap->str);
    }
    const DumpFrame *last = NULL;
    guint count = 0;
    foreach(const DumpFrame, frame, thread->frames)
    {
        if (shown != SHOW_ALL &&
            frame->kind == (shown == SHOW_PYTHON ? DUMP_FRAME_INTERPRETER : DUMP_FRAME_PYTHON))
            continue;
        if (last && !are_same_place(last, frame)) {
            print_repeats(count);
            count = 0;
        }
        if (++count <= REPEATS_SHOWN)
            print_frame(frame);
        last = frame;
    }
    print_repeats(count);
    if (thread->is_cut)
        puts("    [the stack is cut here]");
}

/* Threads with one stack may still wait for different things, and each of those gets a line. */
static void print_group(const Dump *dump, const GPtrArray *threads, FramesShown shown)
{
    g_autoptr(GHashTable) by_state =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) states = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < threads->len; i++) {
        g_autofree char *state = describe_state(threads->pdata[i]);
        GPtrArray *members = g_hash_table_lookup(by_state, state);
        if (!members) {
            g_hash_table_insert(by_state, state, members = g_ptr_array_new());
            g_ptr_array_add(states, g_steal_pointer(&state));
        }
        g_ptr_array_add(members, threads->pdata[i]);
    }
    putchar('\n');
    for (guint i = 0; i < states->len; i++)
        print_members(dump, g_hash_table_lookup(by_state, states->pdata[i]), states->pdata[i]);
    print_stack(threads->pdata[0], shown);
}

/* The innermost of the user's frames, and in a stack that has any of Python's, of those. */
static const DumpFrame *place_of(const DumpThread *thread)
{
    const DumpFrame *native = NULL;
    foreach(const DumpFrame, frame, thread->frames)
    {
        gboolean is_python = frame->kind == DUMP_FRAME_PYTHON;
        if (frame->kind == DUMP_FRAME_INTERPRETER || !frame->function ||
            !is_own_code(frame->function, frame->module, is_python))
            continue;
        if (is_python)
            return frame;
        native = native ?: frame;
    }
    return native;
}

static void add_place(GString *text, const DumpFrame *frame)
{
    if (!frame)
        return;
    add_function(g_string_append(text, ", in "), frame);
    const char *slash = frame->file ? strrchr(frame->file, '/') : NULL;
    if (frame->file)
        g_string_append_printf(text, " (%s:%u)", slash ? slash + 1 : frame->file, frame->line);
    g_string_append_c(text, ',');
}

static void print_deadlock(const Dump *dump, const GPtrArray *cycle)
{
    puts(cycle->len > 1 ? "\nDeadlock: these threads wait for each other."
                        : "\nDeadlock: this thread waits for itself.");
    for (guint i = 0; i < cycle->len; i++) {
        g_autoptr(GString) text = g_string_new("  Thread ");
        g_autofree char *object = describe_awaited(cycle->pdata[i]);
        add_thread(text, dump, cycle->pdata[i], TRUE);
        add_place(text, place_of(cycle->pdata[i]));
        g_string_append_printf(text, " waits for %s.", object);
        print_line(text);
    }
}

void print_dump(const Dump *dump, FramesShown shown)
{
    foreach(const DumpProcess, process, dump->processes)
    {
        g_autoptr(GString) line = g_string_new(NULL);
        g_string_printf(line, "Process %u", process->pid);
        foreach(const DumpProcess, parent, dump->processes)
        {
            if (parent->pid == process->parent)
                g_string_append_printf(line, ", child of %u", parent->pid);
        }
        append_printable(g_string_append(line, ": "), process->command, -1);
        puts(line->str);
    }
    for (guint i = 0; i < dump->deadlocks->len; i++)
        print_deadlock(dump, dump->deadlocks->pdata[i]);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < dump->threads->len; i++) {
        DumpThread *thread = dump->threads->pdata[i];
        if (thread->group == groups->len)
            g_ptr_array_add(groups, g_ptr_array_new());
        g_ptr_array_add(groups->pdata[thread->group], thread);
    }
    for (guint i = 0; i < groups->len; i++)
        print_group(dump, groups->pdata[i], shown);
}
