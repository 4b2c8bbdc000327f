#include "record/sources/apis/openmp_spans.h"

enum {
    EVENT_CLASS_OPENMP = 78,
};

#define IDS_OF_A_PROGRAM G_GUINT64_CONSTANT(1000000000000)
#define INDEX(name) (OPENMP_TABLE(name) - OPENMP_TABLE(THREAD))
G_STATIC_ASSERT(INDEX(FLUSH) == OPENMP_TABLE_COUNT - 1);

/* A row is named by the label of its kind, where the table has such labels, and then `name`. */
static const struct {
    int event_kind;
    const char *name;
    const char *kinds;
} tables[OPENMP_TABLE_COUNT] = {
    [INDEX(THREAD)] = {27, " thread", "ENUM_OPENMP_THREAD"},
    [INDEX(PARALLEL)] = {28, "Parallel region"},
    [INDEX(SYNC_REGION)] = {30, "", "ENUM_OPENMP_SYNC_REGION"},
    [INDEX(SYNC_REGION_WAIT)] = {29, " (waiting)", "ENUM_OPENMP_SYNC_REGION"},
    [INDEX(TASK)] = {31, " task", "ENUM_OPENMP_TASK_FLAG"},
    [INDEX(MASTER)] = {32, "Master region"},
    [INDEX(REDUCTION)] = {33, "Reduction"},
    [INDEX(TASK_CREATE)] = {15, "Task create"},
    [INDEX(TASK_SCHEDULE)] = {16, "Task schedule"},
    [INDEX(CANCEL)] = {17, "Cancel"},
    [INDEX(MUTEX_WAIT)] = {34, "", "ENUM_OPENMP_MUTEX"},
    [INDEX(CRITICAL_SECTION)] = {35, "Holding a lock"},
    [INDEX(MUTEX_RELEASED)] = {20, "Mutex released"},
    [INDEX(LOCK_INIT)] = {21, "Lock init"},
    [INDEX(LOCK_DESTROY)] = {22, "Lock destroy"},
    [INDEX(WORKSHARE)] = {36, "", "ENUM_OPENMP_WORK"},
    [INDEX(DISPATCH)] = {25, " dispatch", "ENUM_OPENMP_DISPATCH"},
    [INDEX(FLUSH)] = {26, "Flush"},
};

typedef struct {
    OpenmpSpan span;
    gint64 global_tid;
    gint64 end;
} KeptSpan;

typedef struct {
    gint64 id;  /* first, as the key */
    gint64 end; /* G_MAXINT64 until it is known */
    guint64 team_size;
    guint64 leavers;
    Array *kept;
} Region;

static G_GNUC_NO_INLINE RowValue make_name(Rows *rows, guint index, guint kind)
{
    static const char *const exclusive[OPENMP_KINDS] = {
        [5] = "Critical section", [6] = "Atomic region", [7] = "Ordered region"};
    if (index == INDEX(CRITICAL_SECTION) && exclusive[kind])
        return rows_string(rows, exclusive[kind]);
    const char *label = tables[index].kinds ? enum_label(tables[index].kinds, kind) : "";
    g_autofree char *name = g_strconcat(label ?: "Other", tables[index].name, NULL);
    return rows_string(rows, name);
}

static G_GNUC_NO_INLINE void write_whole_row(ApiContext *context, gint64 global_tid,
                                             const OpenmpSpan *span, gint64 start, gint64 end)
{
    guint index = span->table - OPENMP_TABLE(THREAD);
    guint kind = span->kind < OPENMP_KINDS ? span->kind : 0;
    RowValue *name = &((OpenmpRun *)context->run)->names[index][kind];
    if (G_UNLIKELY(name->type == ROW_NULL))
        *name = make_name(context->rows, index, kind);
    const gint64 *details = span->details;
    const RowValue row[] = {
        row_time(start),
        row_time(end),
        row_int(EVENT_CLASS_OPENMP),
        row_int(global_tid),
        row_int_if(span->correlation != 0, span->correlation),
        *name,
        row_int(tables[index].event_kind),
        row_int_if(details[0] != 0, details[0]),
        row_int_if(details[1] != 0, details[1]),
        row_int_if(details[2] != 0, details[2]),
        row_int_if(details[3] != 0, details[3]),
    };
    G_STATIC_ASSERT(sizeof row == sizeof(RowOf_OPENMP_EVENT_KIND_WORKSHARE));
    rows_add_inline(context->rows, span->table, row, G_N_ELEMENTS(row));
}

static inline gboolean differs_only_in_time(const ThreadsSpan *last, gint64 global_tid,
                                            const OpenmpSpan *span)
{
    gint64 difference = (last->global_tid ^ global_tid) | (last->span.kind ^ span->kind) |
                        (last->span.correlation ^ span->correlation);
#pragma GCC unroll 4
    for (size_t i = 0; i < G_N_ELEMENTS(span->details); i++)
        difference |= last->span.details[i] ^ span->details[i];
    return !difference;
}

G_ALWAYS_INLINE static inline void write_for(ApiContext *context, gint64 global_tid,
                                             const OpenmpSpan *span, gint64 end)
{
    OpenmpRun *run = context->run;
    gint64 start = span->start;
    end = MAX(start, end);
    if (G_UNLIKELY(start < run->open.open || end >= run->open.close) &&
        !api_clip(context, &start, &end))
        return;
    ThreadsSpan *last = &run->last_rows[span->table - OPENMP_TABLE(THREAD)];
    if (differs_only_in_time(last, global_tid, span) &&
        rows_repeat(context->rows, span->table, start, end))
        return;
    *last = (ThreadsSpan){*span, global_tid};
    write_whole_row(context, global_tid, span, start, end);
}

void openmp_write(ApiContext *context, const OpenmpSpan *span, gint64 end)
{
    write_for(context, context->global_tid, span, end);
}

static Region *region_called(ApiContext *context, gint64 id)
{
    OpenmpProcess *process = context->process;
    if (!process->regions)
        process->regions = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    Region *region = g_hash_table_lookup(process->regions, &id);
    if (!region) {
        region = g_memdup2(&(Region){id, G_MAXINT64, G_MAXUINT64}, sizeof *region);
        g_hash_table_add(process->regions, region);
    }
    return region;
}

void openmp_write_within(ApiContext *context, gint64 id, const OpenmpSpan *span, gint64 end)
{
    Region *region = id ? region_called(context, id) : NULL;
    if (!region || region->end != G_MAXINT64) {
        openmp_write(context, span, region ? MIN(end, region->end) : end);
        return;
    }
    if (!region->kept)
        region->kept = array_new(sizeof(KeptSpan));
    array_append(region->kept, &(KeptSpan){*span, context->global_tid, end}, 1);
}

static void write_kept(ApiContext *context, Region *region)
{
    g_autoptr(Array) spans = g_steal_pointer(&region->kept);
    for (guint i = 0; spans && i < spans->len; i++) {
        const KeptSpan *kept = &array_index(spans, KeptSpan, i);
        write_for(context, kept->global_tid, &kept->span, MIN(kept->end, region->end));
    }
}

static void forget_if_over(ApiContext *context, Region *region)
{
    if (region->end != G_MAXINT64 && region->leavers >= region->team_size)
        g_hash_table_remove(((OpenmpProcess *)context->process)->regions, region);
}

void openmp_region_ended(ApiContext *context, gint64 id, gint64 time)
{
    Region *region = region_called(context, id);
    region->end = time;
    write_kept(context, region);
    forget_if_over(context, region);
}

void openmp_region_left(ApiContext *context, gint64 id, guint64 team_size)
{
    Region *region = region_called(context, id);
    region->team_size = team_size;
    region->leavers++;
    forget_if_over(context, region);
}

gint64 openmp_site(ApiContext *context, guint64 address, gint64 time)
{
    OpenmpProcess *process = context->process;
    if (!process->sites)
        process->sites = g_hash_table_new(NULL, NULL);
    gint64 site = (gint64)g_hash_table_lookup(process->sites, (void *)address);
    if (site || !address)
        return site;
    site = ++((OpenmpRun *)context->run)->site_count;
    g_hash_table_insert(process->sites, (void *)address, (void *)site);
    api_add_row_at_address(context, time, address,
                           ROW_OF(WEFT_OPENMP_SITES,
                                  .globalPid = row_int(global_pid(context->id.pid)),
                                  .correlationId = row_int(site), .stackId = row_stack()));
    return site;
}

void openmp_begin_process(ApiContext *context)
{
    OpenmpRun *run = context->run;
    OpenmpProcess *process = context->process;
    if (!run->programs)
        run->programs = g_hash_table_new(NULL, NULL);
    gpointer pid = GUINT_TO_POINTER(context->id.pid);
    guint earlier = GPOINTER_TO_UINT(g_hash_table_lookup(run->programs, pid));
    g_hash_table_insert(run->programs, pid, GUINT_TO_POINTER(earlier + 1));
    process->id_offset = earlier * IDS_OF_A_PROGRAM;
    process->has_begun = TRUE;
}

void openmp_end_process(ApiContext *context, gint64 time G_GNUC_UNUSED)
{
    OpenmpProcess *process = context->process;
    g_autoptr(GList) regions = process->regions ? g_hash_table_get_keys(process->regions) : NULL;
    for (GList *region = regions; region; region = region->next)
        write_kept(context, region->data);
    g_clear_pointer(&process->regions, g_hash_table_unref);
    g_clear_pointer(&process->sites, g_hash_table_unref);
}
