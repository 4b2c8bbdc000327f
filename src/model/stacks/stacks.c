#include "model/stacks/stacks.h"

#include <string.h>

#include "base/containers/arrays.h"
#include "model/stacks/python_frames.h"
#include "report/read/archives.h"
#include "report/read/database.h"
#include "report/read/scan.h"

StacksBuilder stacks_builder_init(void)
{
    return (StacksBuilder){.frames = array_new(sizeof(Frame)),
                           array_set_size(array_new(sizeof(Stack)), 1),
                           array_sized_new(sizeof(guint32), 1)};
}

void stacks_builder_clear(StacksBuilder *builder)
{
    array_unref(builder->frames);
    array_unref(builder->stacks);
    array_unref(builder->positions);
}

guint32 stacks_builder_end_stack(StacksBuilder *builder)
{
    Stack stack = {.depth = builder->positions->len - builder->ended};
    builder->ended = builder->positions->len;
    return array_add(builder->stacks, stack)->len - 1;
}

Stacks *stacks_builder_finish(StacksBuilder *builder)
{
    const guint32 *next = (const guint32 *)builder->positions->data;
    foreach(Stack, stack, builder->stacks)
    {
        stack->frames = next;
        if (stack->depth)
            next += stack->depth;
    }
    builder->result = (Stacks){(const Frame *)builder->frames->data, builder->frames->len,
                               (const Stack *)builder->stacks->data, builder->stacks->len};
    return &builder->result;
}

/* A callchain's id, or that of a row of WEFT_STACKS. An export has one for each sample. */
typedef struct {
    gint64 id;
    guint32 stack;
} StackId;

/* It begins with its Stacks. */
typedef struct StackStore StackStore;
struct StackStore {
    StacksBuilder built;
    const StackStore *plain; /* if set, this adds the inlined calls to it and has only stacks */
    guint32 inlined_count;   /* the last of the frames */
    Array *ids;              /* StackId, in order */
    gboolean has_chain_zero; /* CUDA's count from 0, which for an OS call means none */
    StacksBuilder unfolded;  /* has only stacks, and only if `has_python` */
    gboolean has_python;
    gboolean hides_python; /* as was asked when it was read */
};

static StackStore *store_new(Report *report)
{
    StackStore *store = g_new(StackStore, 1);
    *store = (StackStore){stacks_builder_init(), .ids = array_new(sizeof(StackId)),
                          .unfolded = stacks_builder_init(),
                          .hides_python = report_hides_python_frames(report)};
    return store;
}

static void store_free(void *data)
{
    StackStore *store = data;
    stacks_builder_clear(&store->built);
    stacks_builder_clear(&store->unfolded);
    array_unref(store->ids);
    g_free(store);
}

static void store_name_stack(StackStore *store, gint64 id, guint32 stack)
{
    array_add(store->ids, ((StackId){id, stack}));
}

static StackStore *store_finish(StackStore *store)
{
    sort_by_time(store->ids);
    stacks_builder_finish(&store->built)->frame_count -= store->inlined_count;
    return store;
}

#define FRAME_COLUMNS "id, symbol, module, originalIP, unresolved, kernelMode, specialEntry"
enum {
    ID,
    SYMBOL,
    MODULE,
    ADDRESS,
    UNRESOLVED,
    KERNEL_MODE,
    SPECIAL_ENTRY,
    STACK_DEPTH,                /* in a callchain table */
    FILE_ADDRESS = STACK_DEPTH, /* in WEFT_FRAMES */
    ROLE,
};

static Frame *store_add_frame(StackStore *store, Report *report, const ScanValue *row)
{
    Frame frame = {.function = report_name(report, row[SYMBOL].integer),
                   .module = report_name(report, row[MODULE].integer),
                   .address = row[ADDRESS].integer,
                   .is_kernel = row[KERNEL_MODE].integer != 0};
    /* Not every table and version has the flags. */
    frame.is_marker = row[SPECIAL_ENTRY].integer ||
                      strcmp(frame.function, BROKEN_STACK_NAME) == 0 ||
                      strcmp(frame.function, "[Max depth]") == 0;
    frame.is_unresolved =
        !frame.is_marker && (row[UNRESOLVED].integer || g_str_has_prefix(frame.function, "0x"));
    array_add(store->built.frames, frame);
    return &array_index(store->built.frames, Frame, store->built.frames->len - 1);
}

/* A row of a callchain table. */
typedef struct {
    gint64 id;
    gint32 depth;
    guint32 frame;
} Link;

static int compare_links(const void *left, const void *right)
{
    const Link *a = left, *b = right;
    return COMPARE(a->id, b->id) ?: COMPARE(a->depth, b->depth);
}

static Array *read_links(StackStore *store, Report *report, const char *table)
{
    Array *links = array_new(sizeof(Link));
    g_auto(KeySet) frames = {0};
    g_autoptr(Scan) scan = scan_new(report, table, FRAME_COLUMNS ", stackDepth");
    for (const ScanValue *row; (row = scan_next(scan));) {
        Link link = {row[ID].integer, (gint32)row[STACK_DEPTH].integer,
                     key_set_add(&frames, KEY_OF(row[SYMBOL].integer, row[MODULE].integer,
                                                 row[ADDRESS].integer))};
        if (link.frame == store->built.frames->len)
            store_add_frame(store, report, row);
        array_add(links, link);
    }
    sort_array(links, compare_links);
    return links;
}

static void *load_callchains(Report *report, const char *table)
{
    StackStore *store = store_new(report);
    g_autoptr(Array) links = read_links(store, report, table);
    g_auto(KeySet) distinct = {0};
    g_autoptr(Array) chain = array_new(sizeof(gint64));
    for (guint i = 0; i < links->len; i++) {
        const Link *link = &array_index(links, Link, i);
        array_append(chain, &(gint64){link->frame}, 1);
        if (i + 1 < links->len && link[1].id == link->id)
            continue;

        guint32 stack = 1 + key_set_add(&distinct, (const gint64 *)chain->data, chain->len);
        if (stack == store->built.stacks->len) {
            for (const Link *each = link + 1 - chain->len; each <= link; each++)
                stacks_builder_push(&store->built, each->frame);
            stacks_builder_end_stack(&store->built);
        }
        store_name_stack(store, link->id, stack);
        array_set_size(chain, 0);
    }
    return store_finish(store);
}

typedef struct {
    gint64 id, first, depth;
} DenseStack;

static int compare_dense_stacks(const void *left, const void *right)
{
    return COMPARE(((const DenseStack *)left)->first, ((const DenseStack *)right)->first);
}

static Array *read_dense_stacks(Report *report)
{
    Array *stacks = array_new(sizeof(DenseStack));
    g_autoptr(Scan) scan = scan_new(report, "WEFT_STACKS", "id, firstFrame, depth");
    for (const ScanValue *row; (row = scan_next(scan));)
        array_append(stacks, &(DenseStack){row[0].integer, row[1].integer, row[2].integer}, 1);
    sort_array(stacks, compare_dense_stacks);
    return stacks;
}

/* A row of WEFT_FRAME_LINES. */
typedef struct {
    guint32 frame;
    gint64 depth;
    Frame place;
} LineRow;

static int compare_line_rows(const void *left, const void *right)
{
    const LineRow *a = left, *b = right;
    return COMPARE(a->frame, b->frame) ?: COMPARE(a->depth, b->depth);
}

static const char *name_or_null(Report *report, const ScanValue *id)
{
    return scan_is_null(id) ? NULL : report_name(report, id->integer);
}

/* Gives the frames their lines, and puts the inlined ones after all others. */
static void store_add_lines(StackStore *store, Report *report, const KeySet *frame_ids)
{
    g_autoptr(Array) rows = array_new(sizeof(LineRow));
    g_autoptr(Scan) scan =
        scan_new(report, "WEFT_FRAME_LINES", "frameId, inlineDepth, symbol, file, line");
    for (const ScanValue *row; (row = scan_next(scan));) {
        LineRow line = {key_set_find(frame_ids, &row[0].integer, 1),
                        row[1].integer,
                        {.function = name_or_null(report, &row[2]),
                         .file = name_or_null(report, &row[3]),
                         .line = CLAMP(row[4].integer, 0, G_MAXINT32),
                         .is_inlined = TRUE}};
        if (line.frame != KEY_ABSENT)
            array_add(rows, line);
    }
    sort_array(rows, compare_line_rows);

    /* All room is made at once, as frames point to each other. */
    guint32 plain_count = store->built.frames->len;
    Frame *frames = (Frame *)array_set_size(store->built.frames, plain_count + rows->len)->data;
    for (guint i = 0; i < rows->len; i++) {
        const LineRow *row = &array_index(rows, LineRow, i);
        Frame *frame = &frames[row->frame];
        if (!row->place.function) {
            frame->file = row->place.file;
            frame->line = row->place.line;
        } else if (frame->inlined_count < MAX_INLINED_FRAMES) {
            Frame *inlined = &frames[plain_count + store->inlined_count++];
            *inlined = row->place;
            inlined->module = frame->module;
            inlined->address = frame->address;
            frame->inlined = inlined - frame->inlined_count++;
        }
    }
    array_set_size(store->built.frames, plain_count + store->inlined_count);
}

static void *new_choice(Report *report G_GNUC_UNUSED)
{
    return g_new0(gboolean, 1);
}

static gboolean *hides_python(Report *report)
{
    static const ReportCache cache = {new_choice, g_free};
    return (gboolean *)report_cached(report, &cache);
}

void report_hide_python_frames(Report *report)
{
    *hides_python(report) = TRUE;
}

gboolean report_hides_python_frames(Report *report)
{
    return *hides_python(report);
}

static void fold_stack(StacksBuilder *built, const Stacks *all, guint32 stack, gboolean hides)
{
    gboolean has_python = FALSE;
    for (guint32 depth = 0; !hides && depth < all->stacks[stack].depth; depth++)
        has_python |= stacks_frame(all, stack, depth)->is_python;
    for (guint32 depth = 0; depth < all->stacks[stack].depth; depth++) {
        const Frame *frame = stacks_frame(all, stack, depth);
        if (!(has_python ? frame->is_interpreter : frame->is_python))
            stacks_builder_push(built, frame - all->frames);
    }
    stacks_builder_end_stack(built);
    array_index(built->stacks, Stack, stack).has_python = has_python;
}

/* The stacks so far become the unfolded ones. */
static void store_fold(StackStore *store, gboolean hides)
{
    StacksBuilder empty = store->unfolded;
    store->unfolded = store->built;
    store->built = empty;
    Stacks *all = stacks_builder_finish(&store->unfolded);
    all->frame_count -= store->inlined_count;
    array_unref(store->built.frames);
    store->built.frames = array_ref(store->unfolded.frames);
    for (guint32 stack = 1; stack < all->stack_count; stack++)
        fold_stack(&store->built, all, stack, hides);
    store->has_python = !hides;
}

const Stacks *stacks_unfolded(const Stacks *stacks)
{
    const StackStore *store = (const StackStore *)stacks;
    return store->has_python ? &store->unfolded.result : stacks;
}

gboolean report_shows_python_frames(Report *report)
{
    return ((const StackStore *)report_stacks(report, STACKS_OF_SAMPLES))->has_python;
}

/* Stacks are runs of WEFT_STACK_FRAMES that do not overlap, so one pass over both pairs them. */
static void *load_dense(Report *report)
{
    StackStore *store = store_new(report);
    g_auto(KeySet) frame_ids = {0};
    g_autoptr(Scan) frames = scan_new(report, "WEFT_FRAMES", FRAME_COLUMNS ", address, kind");
    gboolean has_python = FALSE;
    for (const ScanValue *row; (row = scan_next(frames));) {
        if (key_set_add(&frame_ids, &row[ID].integer, 1) != store->built.frames->len)
            continue;
        Frame *frame = store_add_frame(store, report, row);
        frame->file_address = row[FILE_ADDRESS].integer;
        frame->is_interpreter = row[ROLE].integer == FRAME_ROLE_INTERPRETER;
        has_python |= frame->is_python = row[ROLE].integer == FRAME_ROLE_PYTHON;
        if (frame->is_python)
            python_frame_classify(frame);
    }
    store_add_lines(store, report, &frame_ids);

    g_autoptr(Array) stacks = read_dense_stacks(report);
    g_autoptr(Scan) positions = scan_new(report, "WEFT_STACK_FRAMES", "id, frameId");
    const ScanValue *row = scan_next(positions);
    for (guint i = 0; i < stacks->len; i++) {
        const DenseStack *dense = &array_index(stacks, DenseStack, i);
        for (; row && row[0].integer < saturating_add(dense->first, dense->depth);
             row = scan_next(positions)) {
            guint32 frame = key_set_find(&frame_ids, &row[1].integer, 1);
            if (row[0].integer >= dense->first && frame != KEY_ABSENT)
                stacks_builder_push(&store->built, frame);
        }
        store_name_stack(store, dense->id, stacks_builder_end_stack(&store->built));
    }
    if (has_python)
        store_fold(store, store->hides_python);
    foreach(Frame, frame, store->built.frames) frame->is_interpreter &= store->has_python;
    return store_finish(store);
}

static void *load_sample_callchains(Report *report)
{
    return load_callchains(report, "SAMPLING_CALLCHAINS");
}

static void *load_os_callchains(Report *report)
{
    return load_callchains(report, "OSRT_CALLCHAINS");
}

static gboolean has_dense_stacks(const Report *report)
{
    return report_table_name(report, "WEFT_STACKS") != NULL;
}

static void *load_cuda_callchains(Report *report)
{
    /* As a view it is made of the dense stacks, which have the lines too. */
    const TableShape *shape = report_table_shape(report, "CUDA_CALLCHAINS");
    if (shape && shape->lacks_rowid && has_dense_stacks(report))
        return load_dense(report);
    StackStore *store = load_callchains(report, "CUDA_CALLCHAINS");
    store->has_chain_zero = TRUE;
    return store;
}

static void transfer_frames(Archive *archive, Report *report, Array **frames)
{
    guintptr written_at = archive_is_reading(archive) ? 0 : (guintptr)(*frames)->data;
    archive_value(archive, &written_at);
    archive_copy(archive, frames, sizeof(Frame));
    foreach(Frame, frame, *frames)
    {
        archive_name(archive, report, &frame->function);
        archive_name(archive, report, &frame->module);
        archive_name(archive, report, &frame->file);
        if (frame->inlined)
            frame->inlined = &array_index(*frames, Frame,
                                          ((guintptr)frame->inlined - written_at) / sizeof(Frame));
    }
}

static void transfer_store(Archive *archive, Report *report, void *data)
{
    StackStore *store = data;
    archive_value(archive, store);
    archive_array(archive, &store->ids, sizeof(StackId));
    transfer_frames(archive, report, &store->built.frames);
    if (archive_is_reading(archive))
        store->unfolded.frames = array_ref(store->built.frames);
    StacksBuilder *builders[] = {&store->built, &store->unfolded};
    for (size_t i = 0; i < G_N_ELEMENTS(builders); i++) {
        archive_copy(archive, &builders[i]->stacks, sizeof(Stack));
        archive_array(archive, &builders[i]->positions, sizeof(guint32));
        if (archive_is_reading(archive))
            stacks_builder_finish(builders[i])->frame_count -= store->inlined_count;
    }
}

static gboolean is_folded_as_asked(Report *report, const void *store)
{
    return ((const StackStore *)store)->hides_python == *hides_python(report);
}

#define STORE_CACHE(load, name) \
    { \
        load, store_free, .kind = (name), sizeof(StackStore), transfer_store, is_folded_as_asked \
    }

const Stacks *report_stacks(Report *report, StacksKind kind)
{
    static const ReportCache dense = STORE_CACHE(load_dense, "stacks");
    static const ReportCache callchains[] = {
        [STACKS_OF_SAMPLES] = STORE_CACHE(load_sample_callchains, "stacks of samples"),
        [STACKS_OF_OS_CALLS] = STORE_CACHE(load_os_callchains, "stacks of OS calls"),
        [STACKS_OF_CUDA_CALLS] = STORE_CACHE(load_cuda_callchains, "stacks of CUDA calls"),
    };
    gboolean is_dense = kind != STACKS_OF_CUDA_CALLS && has_dense_stacks(report);
    return report_cached(report, is_dense ? &dense : &callchains[kind]);
}

static void *load_with_inlined(Report *report)
{
    const Stacks *plain = report_stacks(report, STACKS_OF_SAMPLES);
    StackStore *store = store_new(report);
    store->plain = (const StackStore *)plain;
    for (guint32 stack = 1; stack < plain->stack_count; stack++) {
        for (guint32 depth = 0; depth < plain->stacks[stack].depth; depth++) {
            const Frame *frame = stacks_frame(plain, stack, depth);
            for (guint32 i = 0; i < frame->inlined_count; i++)
                stacks_builder_push(&store->built, frame->inlined + i - plain->frames);
            stacks_builder_push(&store->built, frame - plain->frames);
        }
        stacks_builder_end_stack(&store->built);
        array_index(store->built.stacks, Stack, stack).has_python = plain->stacks[stack].has_python;
    }
    Stacks *stacks = stacks_builder_finish(&store->built);
    stacks->frames = plain->frames;
    stacks->frame_count = store->plain->built.frames->len;
    return store;
}

const Stacks *report_stacks_with_inlined(Report *report, StacksKind kind)
{
    static const ReportCache cache = {load_with_inlined, store_free};
    const Stacks *plain = report_stacks(report, kind);
    return ((const StackStore *)plain)->inlined_count ? report_cached(report, &cache) : plain;
}

static guint32 find_stack(const Stacks *stacks, gint64 id)
{
    const StackStore *store = ((const StackStore *)stacks)->plain ?: (const StackStore *)stacks;
    const StackId *ids = (const StackId *)store->ids->data;
    guint count = store->ids->len;
    /* Ids mostly count up by one. Of two that are the same, the later holds. */
    guint near =
        count && id >= ids[0].id ? MIN((guint64)id - (guint64)ids[0].id, count - 1) + 1 : 0;
    if (near && ids[near - 1].id == id && (near == count || ids[near].id != id))
        return ids[near - 1].stack;
    guint after = id == G_MAXINT64 ? count : first_at_time(store->ids, id + 1);
    return after && ids[after - 1].id == id ? ids[after - 1].stack : 0;
}

guint32 stacks_find(const Stacks *stacks, gint64 callchain_id)
{
    gboolean has_none = callchain_id < !((const StackStore *)stacks)->has_chain_zero;
    return has_none ? 0 : find_stack(stacks, callchain_id);
}

static void *load_samples(Report *report)
{
    const Stacks *stacks = report_stacks(report, STACKS_OF_SAMPLES);
    gboolean is_dense = has_dense_stacks(report);
    Array *samples = report_lasting_array(report, sizeof(Sample));

    /* Both tables are in order of id. */
    g_autoptr(Scan) details = scan_new(report, "WEFT_SAMPLES", "id, stackId, weight");
    const ScanValue *detail = scan_next(details);
    g_autoptr(Scan) events =
        scan_new(report, "COMPOSITE_EVENTS", "id, start, globalTid, cpuCycles");
    for (const ScanValue *row; (row = scan_next(events));) {
        /* A stack taken for some other reason than CPU time has 0 cycles. */
        if (row[3].type == VALUE_INT && row[3].integer == 0)
            continue;
        Sample sample = {.time = row[1].integer, .thread = row[2].integer, .weight = 1};
        while (detail && detail[0].integer < row[0].integer)
            detail = scan_next(details);
        if (!is_dense) {
            sample.stack = find_stack(stacks, row[0].integer);
        } else if (detail && detail[0].integer == row[0].integer) {
            sample.stack = find_stack(stacks, detail[1].integer);
            sample.weight = CLAMP(detail[2].integer, 1, G_MAXINT32);
        }
        array_add(samples, sample);
    }
    sort_by_time(samples);
    return g_memdup2(&samples, sizeof(Array *));
}

static void free_samples(void *samples)
{
    array_unref(*(Array **)samples);
    g_free(samples);
}

static void transfer_samples(Archive *archive, Report *report G_GNUC_UNUSED, void *samples)
{
    archive_array(archive, samples, sizeof(Sample));
}

const Array *report_samples(Report *report)
{
    static const ReportCache cache = {load_samples, free_samples, .kind = "samples",
                                      sizeof(Array *), transfer_samples};
    return *(Array *const *)report_cached(report, &cache);
}
