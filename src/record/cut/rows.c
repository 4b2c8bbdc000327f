/* Which of the rows that sources made themselves outlast a cut. The schema's roles tell most. */
#include "record/journal/rows.h"
#include "record/cut/state.h"

enum {
    MAX_LAYOUTS = 1024,
    NO_COLUMN = ROW_MAX_COLUMNS, /* a spare place in a row, which is always NULL */
};

typedef enum {
    KEEP_BY_LAST_TIME, /* and a row that has no time, while its process lives */
    KEEP_BY_FIRST_TIME,
    KEEP_WITH_PROCESS,
    KEEP_IF_RECENT,
    KEEP_WITH_CALL,
    KEEP_IF_USED,
    KEEP_WHILE_HELD,
} Rule;

static const struct {
    const char *table;
    Rule rule;
} special_tables[] = {
    /* These say something of the whole run. */
    {"MPI_COMMUNICATORS", KEEP_WITH_PROCESS},
    {"WEFT_MPI_UNRECORDED", KEEP_WITH_PROCESS},
    /* A part of such a span would give a false rate, or a false frame. */
    {"WEFT_COUNTER_READINGS", KEEP_BY_FIRST_TIME},
    {"WEFT_PRESENTS", KEEP_BY_FIRST_TIME},
    /* These have no time, but belong to a call. */
    {"VULKAN_PIPELINE_CREATION_EVENTS", KEEP_IF_RECENT},
    {"VULKAN_PIPELINE_STAGE_EVENTS", KEEP_IF_RECENT},
    {"WEFT_WAITS", KEEP_WITH_CALL},
    {"OSRT_FILE_ACCESS_DESCRIPTORS", KEEP_IF_USED},
    {"WEFT_HEAP_CHANGES", KEEP_WHILE_HELD},
};

typedef struct {
    size_t count;
    Rule rule;
    guint8 owner; /* the column with its thread or process */
    gboolean owner_is_pid;
    guint8 file, start, woken_after, time_in_calls;
} Layout;

typedef struct {
    RowValue values[ROW_MAX_COLUMNS + 1];
    guint64 numbers[ROW_MAX_COLUMNS];
} Row;

struct CutRows {
    Array *layouts;
    GStringChunk *texts; /* of the record that is being read */
    RowCoder *coder;
    CutHeap *heap;
};

CutRows *cut_rows_new(void)
{
    CutRows rows = {array_new(sizeof(Layout)), g_string_chunk_new(4096), row_coder_new(),
                    cut_heap_new()};
    return g_memdup2(&rows, sizeof rows);
}

void cut_rows_free(CutRows *rows)
{
    array_unref(rows->layouts);
    g_string_chunk_free(rows->texts);
    row_coder_free(rows->coder);
    cut_heap_free(rows->heap);
    g_free(rows);
}

static Layout read_layout(Cursor names)
{
    Layout layout = {0,         KEEP_BY_LAST_TIME, NO_COLUMN, FALSE,
                     NO_COLUMN, NO_COLUMN,         NO_COLUMN, NO_COLUMN};
    const char *table = cursor_string(&names);
    for (size_t i = 0; i < G_N_ELEMENTS(special_tables); i++) {
        if (g_str_equal(special_tables[i].table, table))
            layout.rule = special_tables[i].rule;
    }
    for (; cursor_left(&names) && layout.count < ROW_MAX_COLUMNS; layout.count++) {
        const char *name = cursor_string(&names);
        const SchemaColumn *column = schema_find_column(table, name);
        SchemaRoleKind role = column ? column->role.kind : ROLE_PLAIN;
        guint8 place = layout.count;
        if (layout.owner == NO_COLUMN &&
            (role == ROLE_THREAD || role == ROLE_PROCESS || role == ROLE_PID)) {
            layout.owner = place;
            layout.owner_is_pid = role == ROLE_PID;
        }
        layout.start = role == ROLE_TIME ? MIN(layout.start, place) : layout.start;
        layout.file = g_str_equal(name, "fileAccessId") ? place : layout.file;
        layout.woken_after = g_str_equal(name, "wokenAfter") ? place : layout.woken_after;
        layout.time_in_calls = g_str_equal(name, "timeInCalls") ? place : layout.time_in_calls;
    }
    return layout;
}

static void take_row(CutRows *rows, Cursor *in, Row *row)
{
    for (guint64 changed = take_varint(in); changed; changed &= changed - 1) {
        int i = __builtin_ctzll(changed);
        RowType type = cursor_u8(in);
        if (type == ROW_TEXT) {
            Cursor text = cursor_split(in, take_varint(in));
            size_t length = cursor_left(&text);
            row->numbers[i] = 0;
            row->values[i] = row_text(g_string_chunk_insert_len(
                rows->texts, length ? (const char *)text.at : "", (gssize)length));
        } else {
            row->numbers[i] += take_signed(in);
            row->values[i] = (RowValue){type, {(gint64)row->numbers[i]}};
        }
    }
}

static gint64 number_in(RowValue value)
{
    return value.type == ROW_INT || value.type == ROW_TIME ? value.number : 0;
}

static gboolean keeps_owner(const Cut *cut, const Layout *layout, const RowValue *row)
{
    gint64 owner = number_in(row[layout->owner]);
    return !owner || cut_keeps_process(cut, layout->owner_is_pid ? owner : global_id_pid(owner));
}

static gboolean keeps_row(const Cut *cut, const Layout *layout, const RowValue *row)
{
    gint64 start = number_in(row[layout->start]), file = number_in(row[layout->file]);
    switch (layout->rule) {
    case KEEP_BY_FIRST_TIME:
        return start >= cut->from;
    case KEEP_WITH_PROCESS:
        return keeps_owner(cut, layout, row);
    case KEEP_IF_RECENT:
        return !cut_is_early(cut);
    case KEEP_WITH_CALL: {
        const CutThread *thread = cut_thread(cut, number_in(row[layout->owner]));
        return start >= cut->from || (thread && start >= thread->first_start);
    }
    case KEEP_IF_USED:
        return cut_may_be_used_later(cut) || key_set_find(&cut->used_files, &file, 1) != KEY_ABSENT;
    default:
        break;
    }
    gboolean has_time = FALSE;
    for (size_t i = 0; i < layout->count; i++) {
        if (row[i].type == ROW_TIME && row[i].number >= cut->from)
            return TRUE;
        has_time |= row[i].type == ROW_TIME;
    }
    return !has_time && keeps_owner(cut, layout, row);
}

/* The builder moves an earlier start to the window's. Lengths that count from it must follow. */
static gboolean needs_shortening(const Cut *cut, const Layout *layout, const RowValue *row)
{
    return cut->from != CUT_EVERYTHING && number_in(row[layout->start]) < cut->from &&
           (row[layout->woken_after].type == ROW_INT || row[layout->time_in_calls].type == ROW_INT);
}

static void shorten(const Cut *cut, const Layout *layout, RowValue *row)
{
    guint64 lost = (guint64)cut->from - (guint64)number_in(row[layout->start]);
    const guint8 lengths[] = {layout->woken_after, layout->time_in_calls};
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        RowValue *length = &row[lengths[i]];
        if (length->type == ROW_INT)
            length->number = (guint64)length->number > lost ? (gint64)(length->number - lost) : 0;
    }
    if (layout->start != NO_COLUMN)
        row[layout->start] = row_time(cut->from);
}

static void write_coded(CutRows *rows, Cut *cut, const JournalRecord *record)
{
    if (rows->coder->size)
        JOURNAL_ADD_BYTES(cut->out, Rows, rows->coder->bytes, rows->coder->size,
                          record->Rows.layout, record->Rows.stack);
    row_coder_restart(rows->coder);
}

static void write_kept_rows(CutRows *rows, Cut *cut, const Layout *layout,
                            const JournalRecord *record)
{
    Row row = {0};
    for (Cursor in = record->tail; cursor_left(&in);) {
        take_row(rows, &in, &row);
        if (in.failed || !keeps_row(cut, layout, row.values))
            continue;
        Row kept = row;
        if (needs_shortening(cut, layout, kept.values))
            shorten(cut, layout, kept.values);
        row_coder_add(rows->coder, kept.values, layout->count);
        if (rows->coder->size >= ROWS_RECORD_BYTES)
            write_coded(rows, cut, record);
    }
    write_coded(rows, cut, record);
}

static void add_rows(CutRows *rows, Cut *cut, const Layout *layout, const JournalRecord *record)
{
    gboolean keeps_any = FALSE, keeps_all_as_they_are = TRUE;
    Row row;
    memset(row.values, 0, layout->count * sizeof *row.values);
    memset(row.numbers, 0, sizeof row.numbers);
    row.values[NO_COLUMN] = (RowValue){0};
    for (Cursor in = record->tail; cursor_left(&in);) {
        take_row(rows, &in, &row);
        gboolean is_kept = !in.failed && keeps_row(cut, layout, row.values);
        keeps_any |= is_kept;
        keeps_all_as_they_are &= is_kept && !needs_shortening(cut, layout, row.values);
        gint64 file = number_in(row.values[layout->file]);
        if (is_kept && file && !cut->out && layout->rule != KEEP_IF_USED)
            key_set_add(&cut->used_files, &file, 1);
    }
    if (keeps_any)
        cut_use_stack(cut, record->Rows.stack);
    if (keeps_any && keeps_all_as_they_are)
        cut_write(cut, record);
    else if (keeps_any && cut->out)
        write_kept_rows(rows, cut, layout, record);
    g_string_chunk_clear(rows->texts);
}

/* Only the recorder that wrote a journal cuts it, so the columns are today's, one row a record. */
static void add_heap_row(CutRows *rows, Cut *cut, const JournalRecord *record)
{
    Row taken = {0};
    RowOf_WEFT_HEAP_CHANGES row;
    Cursor in = record->tail;
    take_row(rows, &in, &taken);
    memcpy(&row, taken.values, sizeof row);
    if (!cut_heap_keeps(rows->heap, cut, record->Rows.stack, &row))
        return;
    cut_use_stack(cut, record->Rows.stack);
    if (cut->out) {
        row_coder_add(rows->coder, (const RowValue *)&row, sizeof row / sizeof(RowValue));
        write_coded(rows, cut, record);
    }
}

void cut_rows_add(CutRows *rows, Cut *cut, const JournalRecord *record)
{
    guint64 id = record->Rows.layout;
    if (id >= MAX_LAYOUTS)
        return;
    Layout *layout = array_slot(rows->layouts, id);
    if (record->kind == JOURNAL_RowLayout) {
        *layout = read_layout(record->tail);
        cut_write(cut, record);
    } else if (layout->rule == KEEP_WHILE_HELD) {
        add_heap_row(rows, cut, record);
    } else if (layout->count) {
        add_rows(rows, cut, layout, record);
    }
}
