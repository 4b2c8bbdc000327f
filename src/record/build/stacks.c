/* Modules, frames, stacks and samples. */
#include "base/cache/cache.h"
#include "base/containers/arrays.h"
#include "record/build/build.h"
#include "record/core/procfs.h"
#include "record/outside/generated_code.h"
#include "report/heap.h"
#include "report/write/stack_writer.h"
#include "symbols/kernel_symbols.h"
#include "symbols/symbol_table.h"

enum {
    FEW_FRAMES = 10,
    UNREADABLE_MODULES_NAMED = 3,
};

typedef struct {
    StackWriter writer;
    const BuildImport *import;
    Array *modules;          /* WrittenModule, by id - 1 */
    Array *frame_ids;        /* gint64, of the stack that is being written */
    Array *generated_frames; /* JournalFrame; a JIT compiler may write its map as it exits */
    GByteArray *is_cut;      /* by stack id - 1 */
    Array *journal_ids;      /* gint64, likewise */
    GHashTable *unreadable;
    gint64 frame_count;
    gint64 sample_count;
    gint64 cut_sample_count;
    double total_weight;
    JournalStart start;
    KernelSymbols *kernel_symbols;
} Stacks;

static void *create(Build *build)
{
    Stacks *stacks = g_new0(Stacks, 1);
    stacks->writer.writer = build->writer;
    stacks->import = build->import;
    stacks->modules = array_new(sizeof(WrittenModule));
    stacks->frame_ids = array_new(sizeof(gint64));
    stacks->generated_frames = array_new(sizeof(JournalFrame));
    stacks->is_cut = g_byte_array_new();
    stacks->journal_ids = array_new(sizeof(gint64));
    stacks->unreadable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return stacks;
}

static void destroy(void *state)
{
    Stacks *stacks = state;
    array_unref(stacks->modules);
    array_unref(stacks->frame_ids);
    array_unref(stacks->generated_frames);
    g_byte_array_unref(stacks->is_cut);
    array_unref(stacks->journal_ids);
    g_hash_table_unref(stacks->unreadable);
    kernel_symbols_free(stacks->kernel_symbols);
    g_free(stacks);
}

static void add_module(Stacks *stacks, const JournalModule *module, Cursor tail)
{
    if (module->id != stacks->modules->len + 1)
        return;
    const char *path = cursor_string(&tail);
    g_autofree char *build_id = build_text(tail);
    WrittenModule written = stack_writer_add_module(&stacks->writer, module->id, path, build_id);
    array_add(stacks->modules, written);
    if (!module->readable)
        g_hash_table_add(stacks->unreadable, g_utf8_make_valid(path, -1));
}

static void write_frame(Stacks *stacks, const JournalFrame *frame, const char *name)
{
    FrameRole role = CLAMP(frame->role, FRAME_ROLE_NATIVE, FRAME_ROLE_INTERPRETER);
    /* `python -X perf` calls each function through a stub, which would show it twice. */
    if (frame->kind == FRAME_IN_GENERATED_CODE && name && g_str_has_prefix(name, "py::"))
        role = FRAME_ROLE_INTERPRETER;
    UnwindMethod method = role == FRAME_ROLE_PYTHON        ? NOT_UNWOUND
                          : frame->kind == FRAME_IN_KERNEL ? UNWOUND_BY_KERNEL
                          : frame->by_frame_pointer        ? UNWOUND_BY_FRAME_POINTER
                                                           : UNWOUND_BY_DWARF;
    stack_writer_add_frame(
        &stacks->writer, frame->id,
        (FrameToWrite){array_index(stacks->modules, WrittenModule, frame->module - 1), name,
                       role != FRAME_ROLE_PYTHON, frame->ip, frame->address, frame->function_start,
                       method, role});
}

/* Here, at idle priority, because the kernel takes a tenth of a second to list its symbols. */
static char *kernel_name(Stacks *stacks, guint64 address)
{
    if (stacks->import)
        return stacks->import->name_kernel_address(stacks->import->data, address);
    if (!stacks->kernel_symbols && stacks->start.boot_id == procfs_boot_id()) {
        g_autofree char *cache = cache_of_kernel_symbols();
        stacks->kernel_symbols = kernel_symbols_new("/proc/kallsyms", cache, stacks->start.boot_id);
    }
    return stacks->kernel_symbols ? kernel_symbols_name(stacks->kernel_symbols, address) : NULL;
}

static void add_frame(Stacks *stacks, const JournalFrame *frame, Cursor tail)
{
    if (frame->id != stacks->frame_count + 1 || frame->module < 1 ||
        frame->module > stacks->modules->len)
        return;
    stacks->frame_count++;
    g_autofree char *name =
        frame->kind == FRAME_IN_KERNEL ? kernel_name(stacks, frame->address) : build_text(tail);
    if (frame->kind == FRAME_IN_GENERATED_CODE)
        array_add(stacks->generated_frames, *frame);
    else
        write_frame(stacks, frame, name);
}

/* The report numbers its stacks without the gaps that a cut leaves. 0 if there is no such stack. */
static gint64 stack_number(const Stacks *stacks, gint64 journal_id)
{
    const Array *ids = stacks->journal_ids;
    if (journal_id <= 0 || !ids->len)
        return 0;
    if (G_LIKELY(array_index(ids, gint64, ids->len - 1) == ids->len))
        return journal_id <= ids->len ? journal_id : 0;
    guint place = first_at_time(ids, journal_id);
    return place < ids->len && array_index(ids, gint64, place) == journal_id ? place + 1 : 0;
}

static void add_stack(Stacks *stacks, const JournalStack *stack, Cursor frame_ids)
{
    Array *known = stacks->journal_ids;
    gint64 source = stack->source == STACK_SOURCE_HEAP ? STACK_SOURCE_OTHER : stack->source;
    if (stack->id <= (known->len ? array_index(known, gint64, known->len - 1) : 0) ||
        (guint64)source >= STACK_SOURCE_COUNT)
        return;
    array_add(known, stack->id);
    Array *ids = array_set_size(stacks->frame_ids, 0);
    while (cursor_left(&frame_ids)) {
        guint64 id = take_varint(&frame_ids);
        id = id <= (guint64)stacks->frame_count ? id : BROKEN_FRAME_ID;
        array_add(ids, id);
    }
    guint8 is_cut = stack->is_cut || !ids->len;
    array_append(ids, &(gint64){BROKEN_FRAME_ID}, is_cut);
    g_byte_array_append(stacks->is_cut, &is_cut, 1);
    stack_writer_add_stack(&stacks->writer, known->len, source, (gint64 *)ids->data, ids->len);
}

static void add_sample(Stacks *stacks, Build *build, JournalSample *sample)
{
    if (!(sample->stack = stack_number(stacks, sample->stack)))
        return;
    stacks->sample_count++;
    stacks->cut_sample_count += stacks->is_cut->data[sample->stack - 1];
    stacks->total_weight += (double)sample->weight;
    REPORT_ADD(build->writer, COMPOSITE_EVENTS, .start = value_int(build_time(build, sample->time)),
               .cpu = value_int_if(sample->cpu >= 0, sample->cpu),
               .threadState = value_int(THREAD_STATE_RUNNING),
               .globalTid = value_int(build_global_tid(sample->thread)), .cpuCycles = value_int(1));
    REPORT_ADD(build->writer, WEFT_SAMPLES, .stackId = value_int(sample->stack),
               .weight = value_int(sample->weight));
}

static void add(void *state, Build *build, JournalRecord *record)
{
    Stacks *stacks = state;
    if (record->kind == JOURNAL_Sample)
        add_sample(stacks, build, &record->Sample);
    else if (record->kind == JOURNAL_Call) /* these three are for the parts that come later */
        record->Call.stack = stack_number(stacks, record->Call.stack);
    else if (record->kind == JOURNAL_Rows)
        record->Rows.stack = stack_number(stacks, record->Rows.stack);
    else if (record->kind == JOURNAL_CallStack)
        record->CallStack.stack = stack_number(stacks, record->CallStack.stack);
    else if (record->kind == JOURNAL_Stack)
        add_stack(stacks, &record->Stack, record->tail);
    else if (record->kind == JOURNAL_Frame)
        add_frame(stacks, &record->Frame, record->tail);
    else if (record->kind == JOURNAL_Module)
        add_module(stacks, &record->Module, record->tail);
    else
        stacks->start = record->Start;
}

static int compare_pids(const void *left, const void *right)
{
    const JournalFrame *a = left, *b = right;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static void write_generated_frames(Stacks *stacks, Build *build)
{
    sort_array(stacks->generated_frames, compare_pids);
    g_autoptr(SymbolTable) names = NULL;
    guint unnamed = 0;
    for (guint i = 0; i < stacks->generated_frames->len; i++) {
        const JournalFrame *frame = &array_index(stacks->generated_frames, JournalFrame, i);
        if (i == 0 || frame->pid != frame[-1].pid) {
            symbol_table_free(names);
            names = generated_code_names((guint32)frame->pid);
        }
        g_autofree char *name = symbol_table_name(names, frame->address, 0);
        write_frame(stacks, frame, name);
        unnamed += !name && frame->pid;
    }
    if (unnamed > FEW_FRAMES && unnamed > stacks->generated_frames->len / 2)
        build_finding(build, SEVERITY_INFO,
                      "generated code has no names; ask the runtime for a /tmp/perf-PID.map, as "
                      "with node --perf-basic-prof");
}

static void write_time_facts(const Stacks *stacks, Build *build)
{
    double count = (double)stacks->sample_count;
    g_autofree char *period = g_strdup_printf("%" G_GINT64_FORMAT, stacks->start.sample_period_ns);
    g_autofree char *rate = g_strdup_printf(
        "%.1f",
        1e9 * count / MAX(stacks->total_weight * (double)stacks->start.sample_period_ns, 1));
    REPORT_ADD(build->writer, META_DATA_CAPTURE, value_text("WEFT_SAMPLE_PERIOD_NS"),
               value_text(period));
    REPORT_ADD(build->writer, META_DATA_CAPTURE, value_text("WEFT_SAMPLE_RATE_HZ"),
               value_text(rate));
    double covered = stacks->total_weight * (double)stacks->start.sample_period_ns;
    if (covered < 0.7 * build->running_ns &&
        build->running_ns > 200 * (double)stacks->start.sample_period_ns)
        build_finding(build, SEVERITY_WARNING,
                      "samples cover %.0f%% of the CPU time; the rest was in the kernel where that "
                      "is not sampled, or in programs that could not be sampled",
                      100 * covered / build->running_ns);
}

static void write_sampling_facts(const Stacks *stacks, Build *build)
{
    double count = (double)stacks->sample_count;
    /* Samples of an event, such as page faults, stand for no time. */
    if (stacks->start.sample_period_ns)
        write_time_facts(stacks, build);
    /* A few are usual, as in the middle of an exec, and each is marked anyway. */
    if (stacks->cut_sample_count > MAX(stacks->sample_count / 100, 5))
        build_finding(build, SEVERITY_WARNING,
                      "%.0f%% of the sampled stacks could not be followed to their root, and end "
                      "in " BROKEN_STACK_NAME,
                      100 * (double)stacks->cut_sample_count / count);
}

static void note_unreadable_modules(const Stacks *stacks, Build *build)
{
    guint count = 0;
    g_autofree char **paths = (char **)g_hash_table_get_keys_as_array(stacks->unreadable, &count);
    if (!count)
        return;
    paths[MIN(count, UNREADABLE_MODULES_NAMED)] = NULL;
    g_autofree char *list = g_strjoinv(", ", paths);
    build_finding(
        build, SEVERITY_WARNING,
        "functions have no names in files that were deleted, replaced or unreadable: %s%s", list,
        count > UNREADABLE_MODULES_NAMED ? " and more" : "");
}

static void finish(void *state, Build *build)
{
    Stacks *stacks = state;
    write_generated_frames(stacks, build);
    stack_writer_finish(&stacks->writer, stacks->sample_count > 0);
    if (stacks->sample_count)
        write_sampling_facts(stacks, build);
    if (!build->import)
        note_unreadable_modules(stacks, build);
}

const BuildPart stacks_part = {
    KIND(Start) | KIND(Module) | KIND(Frame) | KIND(Stack) | KIND(Sample) | KIND(Call) |
        KIND(Rows) | KIND(CallStack),
    create,
    add,
    finish,
    destroy,
};
