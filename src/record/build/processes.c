/* Each process's command lines, parent, rank and peak memory. */
#include "base/command_line.h"
#include "base/containers/array.h"
#include "record/build/build.h"

enum {
    /* A look at a process's memory stands for its peak if it lived at most this part longer. */
    UNSEEN_PART_OF_LIFE = 4,
};

typedef struct {
    gint64 time;
    const char *command; /* interned; NULL if it was not seen */
    enum {
        STEP_FORK,
        STEP_EXEC,
        STEP_TITLE,
    } kind;
    gboolean is_from_proc; /* the program's own word replaces it */
} Step;

typedef struct Process {
    guint32 pid;
    const struct Process *parent; /* one that is listed earlier, or NULL */
    Array *steps;                 /* in order of time */
    const char *launched_as;
    const char *rank_variable;
    gint64 rank;
    JournalPeakRss peak;
    gint64 end; /* of its last thread */
    gint64 living_threads;
    guint position;
} Process;

typedef struct {
    GHashTable *by_pid;
    GPtrArray *in_order;
    GStringChunk *texts;
} Processes;

static void free_process(void *process)
{
    array_unref(((Process *)process)->steps);
    g_free(process);
}

static void *create(Build *build G_GNUC_UNUSED)
{
    Processes *all = g_new(Processes, 1);
    *all = (Processes){g_hash_table_new(NULL, NULL), g_ptr_array_new_with_free_func(free_process),
                       g_string_chunk_new(4096)};
    return all;
}

static void destroy(void *state)
{
    Processes *all = state;
    g_hash_table_unref(all->by_pid);
    g_ptr_array_unref(all->in_order);
    g_string_chunk_free(all->texts);
    g_free(all);
}

static Process *process_of(Processes *all, gint64 pid)
{
    pid &= GLOBAL_ID_FIELD_MASK;
    Process *process = g_hash_table_lookup(all->by_pid, GUINT_TO_POINTER(pid));
    if (!process) {
        process = g_new(Process, 1);
        *process = (Process){pid, .steps = array_new(sizeof(Step)), .position = all->in_order->len};
        g_hash_table_insert(all->by_pid, GUINT_TO_POINTER(pid), process);
        g_ptr_array_add(all->in_order, process);
    }
    return process;
}

static void set_parent(const Processes *all, Process *process, guint32 pid)
{
    const Process *parent = g_hash_table_lookup(all->by_pid, GUINT_TO_POINTER(pid));
    if (!process->parent && parent && parent->position < process->position)
        process->parent = parent;
}

static guint steps_until(const Process *process, gint64 time)
{
    guint count = process->steps->len;
    while (count && array_index(process->steps, Step, count - 1).time > time)
        count--;
    return count;
}

static Step *step_at(const Process *process, gint64 time)
{
    guint count = steps_until(process, time);
    return count ? &array_index(process->steps, Step, count - 1) : NULL;
}

static void add_step(Process *process, Step step)
{
    array_insert(process->steps, steps_until(process, step.time), &step, 1);
}

static const char *intern(Processes *all, Cursor bytes)
{
    g_autofree char *text = build_text(bytes);
    return g_string_chunk_insert_const(all->texts, text);
}

/* The news of an exec comes first, and its command line later if at all. */
static void add_command(Process *process, const JournalCommand *fields, const char *command)
{
    Step *last = step_at(process, fields->time);
    gboolean is_from_proc = fields->kind == COMMAND_FROM_PROC;
    if (fields->kind == COMMAND_OF_LAUNCH)
        process->launched_as = command;
    else if (fields->kind == COMMAND_OF_TITLE)
        add_step(process, (Step){fields->time, command, STEP_TITLE});
    else if (last && last->kind == STEP_EXEC &&
             (!last->command || (last->is_from_proc && !is_from_proc)))
        *last = (Step){last->time, command, STEP_EXEC, is_from_proc};
    else
        add_step(process, (Step){fields->time, command, STEP_EXEC, is_from_proc});
}

static void add_thread_start(Processes *all, const JournalThreadStart *start)
{
    Process *process = process_of(all, global_id_pid(start->thread));
    process->living_threads++;
    if (start->creator && global_id_pid(start->creator) != process->pid) {
        set_parent(all, process, global_id_pid(start->creator));
        add_step(process, (Step){start->time, NULL, STEP_FORK});
    }
}

/* Without perf events, a fork is at first taken for an exec. */
static void add_parent(Processes *all, const JournalParent *fields)
{
    Process *process = process_of(all, fields->pid);
    set_parent(all, process, (guint32)fields->parent);
    Step *last = step_at(process, fields->time);
    if (fields->is_fork && last && !last->command)
        last->kind = STEP_FORK;
}

static void add(void *state, Build *build G_GNUC_UNUSED, JournalRecord *record)
{
    Processes *all = state;
    if (record->kind == JOURNAL_ThreadStart) {
        add_thread_start(all, &record->ThreadStart);
    } else if (record->kind == JOURNAL_ThreadEnd) {
        Process *process = process_of(all, global_id_pid(record->ThreadEnd.thread));
        process->living_threads--;
        process->end = MAX(process->end, record->ThreadEnd.time);
    } else if (record->kind == JOURNAL_Parent) {
        add_parent(all, &record->Parent);
    } else if (record->kind == JOURNAL_Exec) {
        add_step(process_of(all, record->Exec.pid), (Step){record->Exec.time, NULL, STEP_EXEC});
    } else if (record->kind == JOURNAL_Command) {
        add_command(process_of(all, record->Command.pid), &record->Command,
                    intern(all, record->tail));
    } else if (record->kind == JOURNAL_Rank) {
        Process *process = process_of(all, record->Rank.pid);
        process->rank = record->Rank.rank;
        process->rank_variable = intern(all, record->tail);
    } else if (!process_of(all, record->PeakRss.pid)->peak.is_last) {
        process_of(all, record->PeakRss.pid)->peak = record->PeakRss;
    }
}

static gboolean begins_with(const char *command, const char *title)
{
    g_auto(GStrv) words = command_line_split(command);
    return command == title || g_strcmp0(*words, title) == 0;
}

/* Fills in what it took from its parent, and drops the steps that changed nothing. */
static void settle(Process *process)
{
    if (process->launched_as && !process->steps->len)
        add_step(process, (Step){0, NULL, STEP_EXEC});
    Step *steps = (Step *)process->steps->data;
    if (process->launched_as && !steps[0].command)
        steps[0].command = process->launched_as;
    guint kept = 0;
    for (guint i = 0; i < process->steps->len; i++) {
        Step step = steps[i];
        const Step *source =
            step.kind == STEP_FORK && process->parent ? step_at(process->parent, step.time) : NULL;
        step.command = source ? source->command : step.command;
        const char *before = kept ? steps[kept - 1].command : NULL;
        if (step.kind == STEP_TITLE
                ? !before || !begins_with(before, step.command)
                : !kept || before != step.command || steps[kept - 1].kind != step.kind)
            steps[kept++] = step;
    }
    array_set_size(process->steps, kept);
    if (!process->rank_variable && process->parent) {
        process->rank = process->parent->rank;
        process->rank_variable = process->parent->rank_variable;
    }
}

static gboolean knows_peak(const Build *build, const Process *process)
{
    const JournalPeakRss *peak = &process->peak;
    gint64 start = 0;
    for (guint i = 0; i < process->steps->len; i++) {
        const Step *step = &array_index(process->steps, Step, i);
        start = step->kind == STEP_TITLE ? start : step->time;
    }
    gint64 end = process->living_threads > 0 ? build->latest : build_time(build, process->end);
    gint64 seen = build_time(build, peak->time);
    return peak->kib > 0 && peak->kib < G_MAXINT64 / 1024 &&
           (peak->is_last ||
            (peak->time >= start &&
             end - seen <= (end - build_time(build, start)) / UNSEEN_PART_OF_LIFE));
}

static void write_process(Build *build, const Process *process)
{
    Value id = value_int(global_pid(process->pid));
    for (guint i = 0; i < process->steps->len; i++) {
        const Step *step = &array_index(process->steps, Step, i);
        REPORT_ADD(build->writer, WEFT_COMMANDS, .globalPid = id,
                   .start = value_int(MIN(build_time(build, step->time), build->latest)),
                   .command = value_text(step->command));
    }
    REPORT_ADD(
        build->writer, WEFT_PROCESSES, .globalPid = id,
        .peakRss = knows_peak(build, process) ? value_int(process->peak.kib * 1024) : (Value){0},
        .rank = value_int_if(process->rank_variable != NULL, process->rank),
        .rankVariable = value_text(process->rank_variable),
        .parentPid = process->parent ? value_int(global_pid(process->parent->pid)) : (Value){0});
}

static void finish(void *state, Build *build)
{
    const Processes *all = state;
    for (guint i = 0; i < all->in_order->len; i++) {
        Process *process = all->in_order->pdata[i];
        settle(process);
        if (build_has_process(build, process->pid))
            write_process(build, process);
    }
}

const BuildPart processes_part = {
    KIND(ThreadStart) | KIND(ThreadEnd) | KIND(Exec) | KIND(Command) | KIND(Parent) | KIND(Rank) |
        KIND(PeakRss),
    create,
    add,
    finish,
    destroy,
};
