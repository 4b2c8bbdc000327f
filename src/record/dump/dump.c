#include "record/dump/dump.h"

#include <errno.h>
#include <poll.h>

#include "base/command_line.h"
#include "base/containers/arrays.h"
#include "base/error.h"
#include "base/mask.h"
#include "record/core/procfs.h"
#include "record/dump/deadlocks.h"
#include "record/dump/frame_names.h"
#include "record/dump/one_sample.h"
#include "record/outside/process_tree.h"
#include "record/outside/python_locks.h"
#include "record/outside/rights.h"
#include "record/sources/kernel/perf_call.h"
#include "record/stacks/outer_frames.h"
#include "symbols/frame_scan.h"

enum {
    /* For a running thread to be given a CPU, in rounds of about a millisecond. */
    MOST_ROUNDS = 400,
    /* Without perf events, one that blocks often is still found blocked within so many. */
    ROUNDS_WITHOUT_SAMPLES = 20,
    SAMPLES_FOR_A_SURE_PAIR = 8,
};

#define NO_SAMPLE_CAME "it got no CPU, or stayed in the kernel, while weft waited for a sample"

typedef struct {
    DumpThread shown; /* first, so that Dump.threads can hold these */
    OutsideThread outside;
    AddressSpace *space;
    gboolean is_readable, is_done;
    Look look;
    OneSample sample;
    int samples_taken;
} Thread;

typedef struct DumpState {
    Tasks *tasks; /* only for their mappings */
    Outside outside;
    OuterFrames *outer_frames;
    FrameNamer *namer;
    Backtrace backtrace;
} DumpState;

static void clear_process(gpointer data)
{
    DumpProcess *process = data;
    g_free(process->command);
    g_free(process->refusal);
}

static void free_thread(gpointer data)
{
    Thread *thread = data;
    python_locks_forget(thread->shown.id);
    one_sample_close(&thread->sample);
    look_deinit(&thread->look);
    outside_thread_deinit(&thread->outside);
    array_unref(thread->shown.frames);
    g_free(thread->shown.name);
    g_free(thread->shown.kernel_function);
    g_free(thread);
}

void dump_free(Dump *dump)
{
    DumpState *state = dump->state;
    g_clear_pointer(&dump->deadlocks, g_ptr_array_unref);
    g_ptr_array_unref(dump->threads);
    array_unref(dump->processes);
    frame_namer_free(state->namer);
    outer_frames_free(state->outer_frames);
    outside_deinit(&state->outside);
    python_codes_free(state->outside.python_codes);
    tasks_free(state->tasks);
    g_free(state);
    g_free(dump);
}

/* Any process may have a pipe's other end, and one that is not in the dump may yet use it. */
static Array *list_all_processes(void *data G_GNUC_UNUSED)
{
    return procfs_processes();
}

static Dump *dump_new(DumpOptions options)
{
    DumpState *state = g_new0(DumpState, 1);
    state->tasks = tasks_new(NULL, NULL);
    outside_init(&state->outside, python_codes_new(), descriptors_new(list_all_processes, NULL));
    state->outer_frames = outer_frames_new();
    state->namer = frame_namer_new(options.source_lines);
    Dump dump = {array_new(sizeof(DumpProcess)), g_ptr_array_new_with_free_func(free_thread),
                 .state = state};
    array_set_clear_func(dump.processes, clear_process);
    return g_memdup2(&dump, sizeof dump);
}

static void add_process(Dump *dump, guint32 pid)
{
    g_auto(GStrv) words = procfs_command(procfs_living_thread(pid));
    g_auto(GStrv) masked = mask_arguments((const char *const *)words);
    g_autoptr(GError) refusal = NULL;
    DumpProcess process = {pid, (guint32)procfs_stat(pid, STAT_PARENT, 0),
                           command_line_join((const char *const *)masked),
                           .refusal =
                               rights_may_read(pid, &refusal) ? NULL : g_strdup(refusal->message)};
    array_add(dump->processes, process);

    procfs_refresh_mappings(dump->state->tasks, pid);
    g_autoptr(OutsideProcess) outside = outside_process_new(pid);
    g_autoptr(Array) tids = procfs_threads(pid);
    foreach(const guint32, tid, tids)
    {
        Thread *thread = g_new0(Thread, 1);
        thread->shown = (DumpThread){{pid, *tid}, .frames = array_new(sizeof(DumpFrame))};
        thread->outside = outside_thread_init(outside, *tid);
        thread->space = tasks_space(dump->state->tasks, pid, G_MAXINT64);
        thread->is_readable = !refusal;
        g_ptr_array_add(dump->threads, thread);
    }
}

/* Leaves the native frames in the state's backtrace. */
static void unwind(DumpState *state, const Thread *thread, const UnwindInput *input)
{
    Backtrace *backtrace = &state->backtrace;
    backtrace->count = 0;
    frame_scan_run(state->outside.unwinder, thread->space, input, backtrace);
    if (!backtrace->reached_root && backtrace->cut.address)
        outer_frames_add(state->outer_frames, state->outside.unwinder,
                         &(CutStack){thread->space, thread->shown.id.tid, STILL_THERE}, backtrace);
    frame_namer_classify(state->namer, backtrace);
}

static void name_frames(DumpState *state, Thread *thread, const PythonStack *python)
{
    Backtrace *backtrace = &state->backtrace;
    if (python->count)
        python_frames_insert(python, backtrace);
    thread->shown.is_cut = !backtrace->reached_root || python->is_cut;
    frame_namer_name(state->namer, backtrace, thread->shown.frames);
}

static void take_sample(DumpState *state, Thread *thread, const UnwindInput *input)
{
    StackCopy later = {0};
    PythonStack python = {0};
    if (thread->is_readable)
        python = outside_read_python_late(&state->outside, &thread->outside, thread->space,
                                          &input->stack, &later);
    if (python.count) {
        python.lag = outside_compare_stacks(&state->outside, thread->space, &input->stack, &later);
        /* It may have blocked since, and its Python frames be those of that wait. */
        python.lag.lacks_inner_frames =
            thread_read_call(thread->shown.id, &(SystemCall){0}) != THREAD_IS_RUNNING;
    }
    g_free((void *)later.bytes);
    unwind(state, thread, input);
    thread->is_done = !(python_frames_are_doubtful(&python, &state->backtrace) || python.is_cut) ||
                      ++thread->samples_taken == SAMPLES_FOR_A_SURE_PAIR;
    name_frames(state, thread, &python);
    one_sample_close(&thread->sample);
}

/* Its Python frames need no sample. */
static void give_up_on_sample(DumpState *state, Thread *thread, const char *why)
{
    thread->is_done = TRUE;
    one_sample_close(&thread->sample);
    if (thread->samples_taken)
        return;
    PythonStack python = {0};
    if (thread->is_readable)
        python = outside_read_python(&state->outside, &thread->outside, thread->space);
    state->backtrace.count = 0;
    state->backtrace.reached_root = TRUE;
    name_frames(state, thread, &python);
    thread->shown.gap = g_intern_string(why);
}

static void ask_for_sample(DumpState *state, Thread *thread, int round)
{
    if (thread->sample.ring || one_sample_ask(&thread->sample, thread->shown.id.tid))
        return;
    /* Locked memory and descriptors are freed as the samples of other threads come. */
    g_autoptr(GError) refusal = NULL;
    if (errno != ENOMEM && errno != EMFILE && round >= ROUNDS_WITHOUT_SAMPLES &&
        !perf_try_thread(thread->shown.id.tid, &refusal))
        give_up_on_sample(state, thread, refusal->message);
}

static void try_thread(DumpState *state, Thread *thread, int round)
{
    DumpThread *shown = &thread->shown;
    UnwindInput input = {0};
    if (thread->sample.ring && one_sample_read(&thread->sample, &input)) {
        shown->state = 'R';
        take_sample(state, thread, &input);
        return;
    }
    if (thread->is_readable && look_take(&thread->look, &state->outside, &thread->outside,
                                         thread->space) == THREAD_IS_BLOCKED)
        shown->awaited = &thread->look.awaited;
    shown->state = procfs_thread_state(shown->id);
    if (shown->awaited && (!shown->state || shown->state == 'R'))
        shown->state = 'S';
    gboolean is_gone = !shown->state || shown->state == 'Z' || shown->state == 'X';
    thread->is_done = shown->awaited || is_gone || (!thread->is_readable && shown->state != 'R');
    if (thread->is_done) {
        one_sample_close(&thread->sample);
        shown->kernel_function = thread_read_kernel_function(shown->id);
    } else if (round == MOST_ROUNDS) {
        shown->state = 'R';
        give_up_on_sample(state, thread, NO_SAMPLE_CAME);
    } else {
        ask_for_sample(state, thread, round);
    }
}

/* Each thread is taken as whichever comes first: found blocked, or sampled. */
static void take_threads(Dump *dump)
{
    g_autoptr(Array) fds = array_new(sizeof(struct pollfd));
    for (int round = 0; round <= MOST_ROUNDS; round++) {
        gboolean are_all_done = TRUE;
        array_set_size(fds, 0);
        for (guint i = 0; i < dump->threads->len; i++) {
            Thread *thread = dump->threads->pdata[i];
            if (!thread->is_done)
                try_thread(dump->state, thread, round);
            are_all_done &= thread->is_done;
            array_append(fds, &(struct pollfd){thread->sample.fd, POLLIN},
                         thread->sample.ring != NULL);
        }
        if (are_all_done)
            return;
        poll((struct pollfd *)fds->data, fds->len, 1);
    }
}

static void find_causes(Dump *dump)
{
    for (guint i = 0; i < dump->threads->len; i++) {
        const Thread *thread = dump->threads->pdata[i];
        if (thread->shown.awaited && thread->outside.python.state)
            python_locks_note(thread->shown.id,
                              python_process_runtime(thread->outside.process->python),
                              thread->outside.python);
    }
    g_autoptr(GHashTable) gil_holders = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < dump->threads->len; i++) {
        Thread *thread = dump->threads->pdata[i];
        if (thread->shown.awaited)
            awaited_update(&thread->look.awaited, &dump->state->outside, &thread->outside);
        if (thread->look.awaited.is_gil)
            g_hash_table_add(gil_holders, GUINT_TO_POINTER(thread->look.awaited.holder));
    }
    for (guint i = 0; i < dump->threads->len; i++) {
        DumpThread *thread = dump->threads->pdata[i];
        thread->holds_gil = g_hash_table_contains(gil_holders, GUINT_TO_POINTER(thread->id.tid)) &&
                            !(thread->awaited && thread->awaited->is_gil);
    }
}

/* A waiter for the GIL wakes all the time, and stays a waiter for as long as the holder is stuck.
 */
static gboolean has_moved(const Thread *thread)
{
    ThreadProgress progress;
    return !thread->look.awaited.is_gil &&
           (thread_read_call(thread->shown.id, &(SystemCall){0}) != THREAD_IS_BLOCKED ||
            !thread_read_progress(thread->shown.id, &progress) ||
            progress.turns != thread->look.turns);
}

/* Threads were read one after another. Those that have not moved since were all so at one instant.
 */
static void find_deadlocks(Dump *dump)
{
    dump->deadlocks = deadlocks_find(dump->threads);
    if (!dump->deadlocks->len)
        return;
    g_autofree DumpThread *copies = g_new(DumpThread, dump->threads->len);
    g_autoptr(GPtrArray) unmoved = g_ptr_array_new();
    for (guint i = 0; i < dump->threads->len; i++) {
        const Thread *thread = dump->threads->pdata[i];
        copies[i] = thread->shown;
        copies[i].awaited =
            thread->shown.awaited && !has_moved(thread) ? thread->shown.awaited : NULL;
        g_ptr_array_add(unmoved, &copies[i]);
    }
    g_ptr_array_unref(dump->deadlocks);
    dump->deadlocks = deadlocks_find(unmoved);
    for (guint i = 0; i < dump->deadlocks->len; i++) {
        GPtrArray *cycle = dump->deadlocks->pdata[i];
        for (guint k = 0; k < cycle->len; k++)
            cycle->pdata[k] = dump->threads->pdata[(DumpThread *)cycle->pdata[k] - copies];
    }
}

static guint group_of(KeySet *groups, const DumpThread *thread)
{
    guint64 hash = 0;
    foreach(const DumpFrame, frame, thread->frames)
    {
        /* The interpreter reaches one line of Python by many ways. */
        if (frame->kind == DUMP_FRAME_INTERPRETER)
            continue;
        guint64 parts[] = {(gsize)frame->function, (gsize)frame->module,
                           frame->line ?: frame->address};
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
            hash = (hash ^ parts[i]) * 0x9e3779b97f4a7c15ULL;
            hash ^= hash >> 29;
        }
    }
    return key_set_add(groups, KEY_OF((gint64)hash, thread->is_cut, (gintptr)thread->gap));
}

static void complete_threads(Dump *dump)
{
    g_auto(KeySet) groups = {0};
    DumpProcess *process = (DumpProcess *)dump->processes->data;
    for (guint i = 0; i < dump->threads->len; i++) {
        Thread *thread = dump->threads->pdata[i];
        if (thread->shown.awaited) {
            unwind(dump->state, thread, &thread->look.input);
            name_frames(dump->state, thread, &thread->look.python);
        }
        thread->shown.name = g_strdup(outside_take_python_name(&thread->outside))
                                 ?: procfs_read_thread(thread->shown.id, "comm") ?: g_strdup("");
        thread->shown.group = group_of(&groups, &thread->shown);
        while (process->pid != thread->shown.id.pid)
            process++;
        const PythonProcess *python = thread->outside.process->python;
        process->python_minor = python ? python_process_runtime(python)->layout.minor : 0;
        process->has_unknown_python = thread->outside.process->has_unknown_python;
    }
    dump->group_count = groups.count;
}

static void leave_out_the_ended(Dump *dump)
{
    for (guint i = dump->threads->len; i--;) {
        char state = ((DumpThread *)dump->threads->pdata[i])->state;
        if (!state || state == 'Z' || state == 'X')
            g_ptr_array_remove_index(dump->threads, i);
    }
}

Dump *dump_take(const Array *pids, DumpOptions options, GError **error)
{
    g_autoptr(Array) roots = process_tree_roots(pids, error);
    if (!roots || !perf_check_rights(roots, error))
        return NULL;
    Dump *dump = dump_new(options);
    g_autoptr(Array) all = options.children ? process_tree(roots) : array_ref(roots);
    foreach(const guint32, pid, all) add_process(dump, *pid);
    take_threads(dump);
    leave_out_the_ended(dump);
    find_causes(dump);
    find_deadlocks(dump);
    complete_threads(dump);
    return dump;
}
