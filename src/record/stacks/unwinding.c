#include "record/stacks/unwinding.h"

#include "base/threads.h"
#include "record/stacks/mapping_rows.h"
#include "record/stacks/outer_frames.h"
#include "record/stacks/stack_table.h"
#include "symbols/frame_scan.h"
#include "wire/heap.h"

enum {
    JOBS_IN_A_BATCH = 64,
    MAX_WAITING_BYTES = 64 << 20,
    CPUS_FOR_A_THREAD = 16,
    /* Beyond this, unwinding takes the draining thread longer than copying would. */
    MAX_FRAMES_IN_PLACE = 256,
    PREFETCHED_STACK_BYTES = 2048,
    CACHE_LINE_BYTES = 64,
    /* For how many passes a sample that was read from the program keeps them short. */
    SHORT_PASSES = 16,
};

struct Unwinding {
    Journal *journal;
    Rows *rows;
    StackTable *stacks;
    OuterFrames *outer_frames;
    PythonCodes *python_codes;
    _Atomic guint64 pass; /* from 1 */
    _Atomic guint64 short_passes_until;
    Module *kernel;
    GAsyncQueue *batches; /* an empty one ends a thread */
    GPtrArray *threads;
    GPtrArray *batch;
    _Atomic size_t waiting_bytes;
    guint64 stacks_left_out;

    /* For the draining thread. */
    Unwinder *nonblocking;
    guint jobs_to_pass_on;
    Backtrace backtrace;
};

static size_t job_size(const StackJob *job)
{
    return sizeof *job +
           (job->kernel_chain_length + job->input.chain_length + job->walked_count) *
               sizeof(guint64) +
           job->input.stack.size + job->input.far_end.size + job->tail_size +
           job->python.count * sizeof *job->python.frames;
}

/* A wrapper between a program and libc is not part of the story, unless it is what ran. */
static void hide_wrappers(Backtrace *backtrace, size_t leaf)
{
    size_t kept = leaf + 1;
    for (size_t i = kept; i < backtrace->count; i++) {
        if (!backtrace->frames[i].site->module->is_probe)
            backtrace->frames[kept++] = backtrace->frames[i];
    }
    backtrace->count = MIN(kept, backtrace->count);
}

static void add_walked_frames(Unwinder *unwinder, const StackJob *job, Backtrace *backtrace)
{
    G_STATIC_ASSERT(MAX_WALKED_FRAMES < (int)MAX_FRAMES);
    guint32 sp = (guint32)job->input.registers.values[REGISTER_SP];
    for (size_t i = 0; i < job->walked_count; i++) {
        guint64 word = job->walked[i], ip = walked_address(word);
        CodeSite *site = unwinder_site(unwinder, job->space, ip - 1);
        if (!site)
            return;
        backtrace->frames[backtrace->count++] = (Frame){site, ip, .sp = sp};
        sp += walked_frame_bytes(word);
    }
    backtrace->reached_root = TRUE;
}

/* Returns the position of the first frame that is not the kernel's. */
static size_t unwind(Unwinding *unwinding, Unwinder *unwinder, const StackJob *job,
                     Backtrace *backtrace)
{
    backtrace->count = 0;
    backtrace->reached_root = FALSE;
    backtrace->cut.address = 0;
    for (size_t i = 0; i < MIN(job->kernel_chain_length, MAX_FRAMES / 2); i++) {
        guint64 ip = job->kernel_chain[i];
        backtrace->frames[backtrace->count++] =
            (Frame){unwinder_module_site(unwinder, unwinding->kernel, ip - !!i), ip};
    }
    size_t leaf = backtrace->count;
    CodeSite *callee = job->callee ? unwinder_site(unwinder, job->space, job->callee) : NULL;
    if (callee)
        backtrace->frames[backtrace->count++] = (Frame){callee, job->callee};
    /* In the middle of an exec, the registers are those of a program that is no longer there. */
    guint64 ip = job->input.registers.values[REGISTER_IP];
    if (leaf && (!job->has_user_part || !address_space_find(job->space, ip)))
        backtrace->reached_root = TRUE;
    else if (job->has_user_part && job->lacks_registers)
        frame_scan_run(unwinder, job->space, &job->input, backtrace);
    else if (job->walked_count)
        add_walked_frames(unwinder, job, backtrace);
    else if (job->has_user_part)
        unwinder_run(unwinder, job->space, &job->input, backtrace);
    backtrace->reached_root |= job->leaf_only;
    return leaf;
}

static gboolean wants_outer_frames(const StackJob *job, const Backtrace *backtrace)
{
    return !backtrace->reached_root && backtrace->cut.address && job->system_tid;
}

static void add_outer_frames(Unwinding *unwinding, Unwinder *unwinder, const StackJob *job,
                             Backtrace *backtrace)
{
    gboolean is_blocked = job->kind == JOURNAL_CallStack;
    CutStack stack = {job->space, job->system_tid, is_blocked ? STILL_THERE : job->pass,
                      unwinding->pass};
    if (job->kind == JOURNAL_Sample)
        unwinding->short_passes_until = stack.now + SHORT_PASSES;
    if (outer_frames_add(unwinding->outer_frames, unwinder, &stack, backtrace) ==
        OUTER_FRAMES_AFTER_GAP)
        backtrace->frames[backtrace->cut.count].site =
            stack_table_label(unwinding->stacks, "[unknown callers]");
}

/* The time is in the start function's total, and has a row of its own. */
static void label_unsampled(Unwinding *unwinding, const StackJob *job, Backtrace *backtrace)
{
    g_autofree char *function =
        backtrace->count ? code_site_name(backtrace->frames[0].site).name : NULL;
    g_autofree char *text = g_strconcat(function ?: (const char *)job->tail, " [unsampled]", NULL);
    backtrace->frames[backtrace->count++] = backtrace->frames[0];
    backtrace->frames[0] = (Frame){stack_table_label(unwinding->stacks, text)};
    backtrace->reached_root = TRUE;
}

static void write_event(Unwinding *unwinding, StackJob *job, Backtrace *backtrace)
{
    if (job->python.count) {
        stack_table_add_frames(unwinding->stacks, backtrace);
        python_frames_insert(&job->python, backtrace);
    }
    backtrace->reached_root &= !job->python.is_cut;
    StackSource source = job->kind == JOURNAL_Sample ? STACK_SOURCE_SAMPLE
                         : job->kind == JOURNAL_Rows || job->kind == JOURNAL_Stack
                             ? job->source
                             : STACK_SOURCE_OS_CALL;
    guint32 stack = stack_table_id(unwinding->stacks, backtrace, source);
    if (job->kind == JOURNAL_Sample) {
        job->sample.stack = stack;
        journal_add(unwinding->journal, job->kind, &job->sample, sizeof job->sample, NULL, 0);
    } else if (job->kind == JOURNAL_Call) {
        job->call.stack = stack;
        journal_add(unwinding->journal, job->kind, &job->call, sizeof job->call, NULL, 0);
    } else if (job->kind == JOURNAL_Rows) {
        JOURNAL_ADD_BYTES(unwinding->journal, Rows, job->tail, job->tail_size, job->rows.layout,
                          stack);
    } else if (job->kind == JOURNAL_Stack) {
        job->promise->id = stack;
        g_atomic_rc_box_release(job->promise);
    } else {
        JOURNAL_ADD(unwinding->journal, CallStack, job->open_call.id, stack);
    }
}

static gpointer run_thread(gpointer data)
{
    Unwinding *unwinding = data;
    g_autoptr(Unwinder) unwinder = unwinder_new();
    g_autofree Backtrace *backtrace = g_new(Backtrace, 1);
    for (;;) {
        g_autoptr(GPtrArray) batch = g_async_queue_pop(unwinding->batches);
        if (!batch->len)
            return NULL;
        for (guint i = 0; i < batch->len; i++) {
            StackJob *job = batch->pdata[i];
            size_t leaf = unwind(unwinding, unwinder, job, backtrace);
            if (job->is_unsampled)
                label_unsampled(unwinding, job, backtrace);
            else if (wants_outer_frames(job, backtrace))
                add_outer_frames(unwinding, unwinder, job, backtrace);
            hide_wrappers(backtrace, leaf);
            write_event(unwinding, job, backtrace);
            unwinding->waiting_bytes -= job_size(job);
            address_space_unref(job->space);
            g_free(job);
        }
    }
}

Unwinding *unwinding_new(Journal *journal, Rows *rows, LineFinder *lines, GError **error)
{
    Unwinding *unwinding = g_new0(Unwinding, 1);
    unwinding->journal = journal;
    unwinding->rows = rows;
    unwinding->stacks = stack_table_new(journal, lines);
    unwinding->outer_frames = outer_frames_new();
    unwinding->python_codes = python_codes_new();
    unwinding->pass = 1;
    unwinding->kernel = module_new_kernel();
    unwinding->nonblocking = unwinder_new_nonblocking();
    unwinding->batches = g_async_queue_new();
    unwinding->batch = g_ptr_array_new();
    unwinding->threads =
        g_ptr_array_new_with_free_func((GDestroyNotify)(void (*)(void))g_thread_join);
    /* At least two, so that one can go on while the other loads a large library. */
    for (guint i = 0; i < 2 + g_get_num_processors() / CPUS_FOR_A_THREAD; i++) {
        GThread *thread = thread_new("unwind", run_thread, unwinding, error);
        if (!thread) {
            unwinding_free(unwinding);
            return NULL;
        }
        g_ptr_array_add(unwinding->threads, thread);
    }
    return unwinding;
}

static void submit_batch(Unwinding *unwinding)
{
    if (!unwinding->batch->len)
        return;
    g_async_queue_push(unwinding->batches, unwinding->batch);
    unwinding->batch = g_ptr_array_sized_new(JOBS_IN_A_BATCH);
}

gboolean unwinding_end_pass(Unwinding *unwinding)
{
    journal_loss(unwinding->journal, LOSS_STACKS, unwinding->stacks_left_out);
    unwinding->stacks_left_out = 0;
    submit_batch(unwinding);
    return ++unwinding->pass <= unwinding->short_passes_until;
}

gboolean unwinding_is_idle(const Unwinding *unwinding)
{
    return !unwinding->waiting_bytes;
}

void unwinding_forget_stacks(Unwinding *unwinding)
{
    stack_table_forget(unwinding->stacks);
}

void unwinding_free(Unwinding *unwinding)
{
    if (!unwinding)
        return;
    unwinding_end_pass(unwinding);
    for (guint i = 0; i < unwinding->threads->len; i++)
        g_async_queue_push(unwinding->batches, g_ptr_array_new());
    g_ptr_array_unref(unwinding->threads);
    g_ptr_array_unref(unwinding->batch);
    g_async_queue_unref(unwinding->batches);
    unwinder_free(unwinding->nonblocking);
    outer_frames_free(unwinding->outer_frames);
    module_unref(unwinding->kernel);
    stack_table_free(unwinding->stacks);
    python_codes_free(unwinding->python_codes);
    g_free(unwinding);
}

PythonCodes *unwinding_python_codes(Unwinding *unwinding)
{
    return unwinding->python_codes;
}

static const void *copy_to(guint8 **next, const void *bytes, size_t size)
{
    guint8 *copy = *next;
    if (size)
        memcpy(copy, bytes, size);
    *next += size;
    return copy;
}

static gboolean unwind_in_place(Unwinding *unwinding, StackJob *job)
{
    const StackCopy *stack = &job->input.stack;
    if ((!stack->size && !job->walked_count) || job->lacks_registers)
        return FALSE;
    if (unwinding->jobs_to_pass_on) {
        unwinding->jobs_to_pass_on--;
        return FALSE;
    }
    /* Another CPU wrote it, and each frame's place depends on the one before. */
    for (size_t at = 0; at < MIN(stack->size, PREFETCHED_STACK_BYTES); at += CACHE_LINE_BYTES)
        __builtin_prefetch(stack->bytes + at);
    Backtrace *backtrace = &unwinding->backtrace;
    hide_wrappers(backtrace, unwind(unwinding, unwinding->nonblocking, job, backtrace));
    if (backtrace->count > MAX_FRAMES_IN_PLACE)
        unwinding->jobs_to_pass_on = JOBS_IN_A_BATCH;
    if (unwinder_gave_up(unwinding->nonblocking) || wants_outer_frames(job, backtrace))
        return FALSE;
    for (size_t i = 0; i < backtrace->count; i++) {
        const CodeSite *site = backtrace->frames[i].site;
        if (!site->frame_id && site->module != unwinding->kernel)
            return FALSE;
    }
    for (size_t i = 0; i < job->python.count; i++) {
        if (!job->python.frames[i].site->frame_id)
            return FALSE;
    }
    write_event(unwinding, job, backtrace);
    return TRUE;
}

void unwinding_add(Unwinding *unwinding, const StackJob *original)
{
    StackJob job = *original;
    job.pass = unwinding->pass;
    if (job.kind == JOURNAL_Sample && (!job.is_unsampled || job.callee))
        mapping_rows_add(unwinding->rows, global_id_pid(job.sample.thread), job.space);
    if (unwind_in_place(unwinding, &job))
        return;
    if (job.input.stack.size && unwinding->waiting_bytes > MAX_WAITING_BYTES) {
        job.input.stack.size = job.input.far_end.size = job.input.chain_length = 0;
        job.system_tid = 0;
        unwinding->stacks_left_out++;
    }
    StackJob *copy = g_malloc(job_size(&job));
    guint8 *next = (guint8 *)(copy + 1);
    job.python.frames =
        copy_to(&next, job.python.frames, job.python.count * sizeof *job.python.frames);
    job.kernel_chain = copy_to(&next, job.kernel_chain, job.kernel_chain_length * sizeof(guint64));
    job.input.chain = copy_to(&next, job.input.chain, job.input.chain_length * sizeof(guint64));
    job.walked = copy_to(&next, job.walked, job.walked_count * sizeof(guint64));
    job.input.stack.bytes = copy_to(&next, job.input.stack.bytes, job.input.stack.size);
    job.input.far_end.bytes = copy_to(&next, job.input.far_end.bytes, job.input.far_end.size);
    job.tail = copy_to(&next, job.tail, job.tail_size);
    address_space_ref(job.space);
    *copy = job;

    unwinding->waiting_bytes += job_size(copy);
    g_ptr_array_add(unwinding->batch, copy);
    if (unwinding->batch->len == JOBS_IN_A_BATCH)
        submit_batch(unwinding);
}

void unwinding_add_row(Unwinding *unwinding, StackJob *job, TableId table, const void *row)
{
    job->kind = JOURNAL_Rows;
    job->rows.layout = table;
    job->tail = rows_code_alone(unwinding->rows, table, row, &job->tail_size);
    unwinding_add(unwinding, job);
}

StackPromise *unwinding_promise(Unwinding *unwinding, StackJob *job)
{
    StackPromise *promise = g_atomic_rc_box_new0(StackPromise);
    job->kind = JOURNAL_Stack;
    job->promise = g_atomic_rc_box_acquire(promise);
    unwinding_add(unwinding, job);
    return promise;
}
