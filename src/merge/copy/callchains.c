#include "base/containers/sorting.h"
#include "merge/copy/copy.h"
#include "report/read/database.h"

/* By StackSource. */
static const char *const callchain_tables[STACK_SOURCE_COUNT + 1] = {
    "SAMPLING_CALLCHAINS", "OSRT_CALLCHAINS", "CUDA_CALLCHAINS", "WEFT_CALLCHAINS"};

gboolean table_holds_stacks(const char *table)
{
    return g_strv_contains(callchain_tables, table) || g_str_equal(table, "WEFT_STACKS") ||
           g_str_equal(table, "WEFT_STACK_FRAMES");
}

/* `words` is the stack's source, and then its frames. Returns its id. */
static gint64 add_stack(Merge *merge, const Array *words)
{
    const gint64 *source = (const gint64 *)words->data;
    MergedTable *stacks = merge_table(merge, "WEFT_STACKS"); /* which only gives out the ids */
    gint64 *id = merged_table_id_of_content(stacks, source, words->len);
    if (!*id) {
        *id = ++stacks->last_id;
        stack_writer_add_stack(&merge->stacks, *id, *source, source + 1, words->len - 1);
    }
    return *id;
}

/* A frame's place in a stack. Dense stacks have one `chain`, and `depth` is their position. */
typedef struct {
    gint64 chain, depth, frame;
} Place;

static int compare_places(const void *left, const void *right)
{
    const Place *a = left, *b = right;
    return COMPARE(a->chain, b->chain) ?: COMPARE(a->depth, b->depth);
}

static void copy_dense_stacks(Copy *copy, IdMap *ids)
{
    const IdMap *frames = copy_table(copy, "WEFT_FRAMES");
    g_autoptr(Array) places = array_new(sizeof(Place));
    g_autoptr(Scan) positions = scan_new(copy->report, "WEFT_STACK_FRAMES", "id, frameId");
    for (const ScanValue *row; (row = scan_next(positions));) {
        Place place = {0, row[0].integer, id_map_find(frames, row[1].integer)};
        if (place.frame)
            array_add(places, place);
    }
    sort_array(places, compare_places);

    guint unused = places->len;
    g_autoptr(Array) words = array_new(sizeof(gint64));
    g_autoptr(Scan) stacks = scan_new(copy->report, "WEFT_STACKS", "id, source, firstFrame, depth");
    for (const ScanValue *row; (row = scan_next(stacks));) {
        Place start = {0, row[2].integer}, stop = {0, saturating_add(start.depth, row[3].integer)};
        guint first = sorted_lower_bound(places, &start, compare_places);
        guint end = MAX(first, sorted_lower_bound(places, &stop, compare_places));
        if (end - first > unused) {
            report_fail(copy->report, "its stacks overlap in WEFT_STACK_FRAMES");
            return;
        }
        unused -= end - first;
        array_add(array_set_size(words, 0), row[1].integer);
        for (guint i = first; i < end; i++)
            array_add(words, array_index(places, Place, i).frame);
        *id_map_slot(ids, row[0].integer) = add_stack(copy->merge, words);
    }
}

static Array *read_places(Copy *copy, const char *table)
{
    MergedTable *frames = merge_table(copy->merge, "WEFT_FRAMES");
    Array *places = array_new(sizeof(Place));
    g_autoptr(Scan) scan = scan_new(copy->report, table,
                                    "id, stackDepth, symbol, module, kernelMode, unresolved, "
                                    "specialEntry, originalIP, unwindMethod");
    for (const ScanValue *row; (row = scan_next(scan));) {
        Row_WEFT_FRAMES frame = {
            .symbol = value_int(copy_string(copy, row[2].integer)),
            .module = value_int(copy_string(copy, row[3].integer)),
            .kernelMode = value_int(row[4].integer),
            .unresolved = value_int(row[5].integer),
            .specialEntry = value_int(row[6].integer),
            .originalIP = value_int_if(!scan_is_null(&row[7]), row[7].integer),
            .unwindMethod = value_int_if(!scan_is_null(&row[8]), row[8].integer),
        };
        Place place = {
            row[0].integer, row[1].integer,
            merged_table_add_once(frames, (Value *)&frame, sizeof frame / sizeof(Value), 0, -1)};
        array_add(places, place);
    }
    sort_array(places, compare_places);
    return places;
}

static void copy_callchain_table(Copy *copy, StackSource source, IdMap *ids)
{
    g_autoptr(Array) places = read_places(copy, callchain_tables[source]);
    g_autoptr(Array) words = array_new(sizeof(gint64));
    const Place *all = (const Place *)places->data;
    for (guint i = 0; i < places->len;) {
        gint64 chain = all[i].chain;
        array_append(array_set_size(words, 0), &(gint64){source}, 1);
        for (; i < places->len && all[i].chain == chain; i++)
            array_add(words, all[i].frame);
        /* For an OS call, 0 means none. */
        if (chain != 0 || source != STACK_SOURCE_OS_CALL)
            *id_map_slot(ids, chain) = add_stack(copy->merge, words);
    }
}

/* CUDA's may be a table of their own beside the dense stacks. */
static gboolean is_dense(Copy *copy, StackSource source)
{
    const TableShape *own = source == STACK_SOURCE_CUDA_CALL
                                ? report_table_shape(copy->report, "CUDA_CALLCHAINS")
                                : NULL;
    return report_table_name(copy->report, "WEFT_STACKS") && (!own || own->lacks_rowid);
}

void copy_stacks(Copy *copy, const char *table, IdMap *ids)
{
    StackSource source = 0;
    while (source < STACK_SOURCE_COUNT && !g_str_equal(table, callchain_tables[source]))
        source++;
    if (g_str_equal(table, "WEFT_STACKS")) {
        copy_dense_stacks(copy, ids);
    } else if (source < STACK_SOURCE_COUNT && !is_dense(copy, source)) {
        copy_callchain_table(copy, source, ids);
    } else {
        const IdMap *dense = copy_table(copy, "WEFT_STACKS");
        for (guint32 i = 0; i < dense->values->len; i++)
            *id_map_slot(ids, id_map_key(dense, i)) = array_index(dense->values, gint64, i);
    }
}

void copy_sample_callchains(Copy *copy)
{
    if (is_dense(copy, STACK_SOURCE_SAMPLE))
        return;
    const IdMap *samples = copy_table(copy, "COMPOSITE_EVENTS");
    const IdMap *stacks = copy_table(copy, callchain_tables[STACK_SOURCE_SAMPLE]);
    for (guint32 i = 0; i < samples->values->len; i++) {
        gint64 stack = id_map_find(stacks, id_map_key(samples, i));
        if (stack)
            MERGE_ADD(copy->merge, WEFT_SAMPLES,
                      .id = value_int(array_index(samples->values, gint64, i)),
                      .stackId = value_int(stack), .weight = value_int(1));
    }
}
