#include "analysis/timeline/event_details.h"

#include <string.h>

#include "base/error.h"
#include "model/events/gpu_work.h"
#include "report/database.h"
#include "report/scan.h"

enum {
    STEPS_PER_CHECK = 100000,
    /* A view can be made to run for ever. */
    PATIENCE_SECONDS = 20,
};

static char *row_query(Report *report, Place place)
{
    Event event = place_event(place);
    const TimedTable *table = place_table(place);
    const char *name = report_table_name(report, table->table);
    if (place.lane->kind == LANE_STATES || place.lane->kind == LANE_SAMPLES)
        return sqlite3_mprintf("SELECT * FROM \"%w\" WHERE %s = %lld AND %s = %lld", name,
                               table->start, (long long)event.start, table->global_id,
                               (long long)place.lane->group.global_id);
    if (report_table_shape(report, name)->lacks_rowid)
        return sqlite3_mprintf("SELECT * FROM \"%w\" LIMIT 1 OFFSET %u - 1", name, event.row);
    return sqlite3_mprintf("SELECT * FROM \"%w\" WHERE _rowid_ = %u", name, event.row);
}

static int is_past(void *deadline)
{
    return g_get_monotonic_time() > *(gint64 *)deadline;
}

static Value column_cell(sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        return value_int(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT:
        return value_real(sqlite3_column_double(statement, column));
    default:
        return value_text((const char *)sqlite3_column_text(statement, column));
    }
}

Table *event_row(Report *report, Place place, GError **error)
{
    g_autoptr(sqlite3) connection = report_connect(report, error);
    if (!connection)
        return NULL;
    gint64 deadline = g_get_monotonic_time() + PATIENCE_SECONDS * G_TIME_SPAN_SECOND;
    sqlite3_progress_handler(connection, STEPS_PER_CHECK, is_past, &deadline);

    g_autoptr(sqlite3_stmt) statement = NULL;
    char *query = row_query(report, place);
    int status = sqlite3_prepare_v2(connection, query, -1, &statement, NULL);
    sqlite3_free(query);
    status = status == SQLITE_OK ? sqlite3_step(statement) : status;
    if (status != SQLITE_ROW && status != SQLITE_DONE) {
        g_set_error(error, WEFT_ERROR, WEFT_ERROR_FAILED, "cannot read the row from %s: %s",
                    place_table(place)->table, sqlite3_errmsg(connection));
        return NULL;
    }

    Table *row = table_new(NULL);
    for (int i = 0; i < sqlite3_data_count(statement); i++)
        table_add_column(row, sqlite3_column_name(statement, i), COLUMN_ANY);
    for (int i = 0; i < sqlite3_data_count(statement); i++)
        TABLE_ADD(row, column_cell(statement, i));
    return row;
}

const char *event_column_meaning(const TimedTable *table, const char *column)
{
    for (const SchemaTable *known = schema_tables; known < schema_tables + TABLE_COUNT; known++) {
        for (size_t i = 0; strcmp(known->name, table->table) == 0 && i < known->column_count; i++) {
            if (strcmp(known->columns[i].name, column) == 0)
                return known->columns[i].meaning;
        }
    }
    return "";
}

const char *event_cell_label(Report *report, const TimedTable *table, const char *column,
                             Value cell)
{
    if (cell.type != VALUE_INT)
        return NULL;
    const char *meaning = event_column_meaning(table, column);
    if (strstr(meaning, "in StringIds") || strcmp(column, "nameId") == 0)
        return report_string(report, cell.integer);
    if (g_str_has_prefix(meaning, "ENUM_")) {
        g_autofree char *enum_table = g_strndup(meaning, strcspn(meaning, " ;"));
        const char *label = report_enum_label(report, enum_table, cell.integer);
        gboolean is_just_the_number = label[strspn(label, "-" G_CSET_DIGITS)] == '\0';
        return is_just_the_number ? NULL : label;
    }
    if (strcmp(column, "globalPid") == 0)
        return report_intern_printf(report, "pid %u", global_id_pid(cell.integer));
    if (g_str_has_suffix(column, "lobalTid"))
        return report_intern_printf(report, "pid %u, tid %u", global_id_pid(cell.integer),
                                    global_id_tid(cell.integer));
    return NULL;
}

/* Nsight keeps a CUDA call's callchain in a second row with the same correlation id. */
static Value joined_callchain(Report *report, const TimedTable *table, const Table *call)
{
    Value correlation = table_cell(call, 0, table->correlation);
    gint64 process = global_id_process(table_cell(call, 0, table->global_id).integer);
    if (correlation.type != VALUE_INT || !report_has_rows(report, table->callchain_table))
        return (Value){0};
    g_autoptr(Scan) scan =
        scan_new(report, table->table, "eventClass, correlationId, globalTid, callchainId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (row[0].integer == EVENT_CLASS_CUDA_BACKTRACE && row[1].integer == correlation.integer &&
            global_id_process(row[2].integer) == process)
            return value_int_if(!scan_is_null(&row[3]), row[3].integer);
    }
    return (Value){0};
}

GPtrArray *event_backtrace(Report *report, Place place, const Table *row)
{
    const TimedTable *table = place_table(place);
    guint32 position = place_event(place).row, stack = 0;
    const Stacks *stacks = NULL;
    Value callchain = table_cell(row, 0, table->callchain);
    if (table->shape == TIMED_SAMPLE) {
        stacks = report_stacks(report, STACKS_OF_SAMPLES);
        stack = g_array_index(report_samples(report), Sample, position).stack;
    } else if (table->callchain && table->family == FAMILY_CUDA) {
        stacks = report_stacks(report, STACKS_OF_CUDA_CALLS);
        if (callchain.type != VALUE_INT)
            callchain = joined_callchain(report, table, row);
        stack = callchain.type == VALUE_INT ? stacks_find(stacks, callchain.integer) : 0;
    } else if (callchain.type == VALUE_INT) {
        stacks = report_stacks(report, STACKS_OF_OS_CALLS);
        stack = stacks_find(stacks, callchain.integer);
    }

    GPtrArray *frames = g_ptr_array_new();
    for (guint32 depth = 0; stacks && depth < stacks->stacks[stack].depth; depth++)
        g_ptr_array_add(frames, (Frame *)stacks_frame(stacks, stack, depth));
    return frames;
}

/* Links are looked for on request, because indexing them would double the memory of a GPU trace. */
typedef struct {
    const GPtrArray *lanes;
    const TimedTable *table;
    Group process;
    gint64 correlation;
    guint limit;
    GArray **found; /* Places, for each part of the scan */
} PartnerSearch;

static Place locate(const PartnerSearch *search, gint64 start, gint64 rowid)
{
    for (guint i = 0; i < search->lanes->len; i++) {
        const Lane *lane = search->lanes->pdata[i];
        if (!group_contains(search->process, lane->group))
            continue;
        for (Place place = {lane}; place.track < lane->tracks->len; place.track++) {
            const Track *track = lane_track(lane, place.track);
            for (place.index = track_seek(track, start);
                 place.index < track->count && place_event(place).start == start; place.index++) {
                if (place_event(place).row == rowid && place_table(place) == search->table)
                    return place;
            }
        }
    }
    return (Place){0};
}

static void find_partners(Scan *scan, guint index, void *data)
{
    const PartnerSearch *search = data;
    GArray *found = search->found[index] = g_array_new(FALSE, FALSE, sizeof(Place));
    for (const ScanValue *row; found->len < search->limit && (row = scan_next(scan));) {
        if (row[0].integer != search->correlation || scan_is_null(&row[0]) ||
            !group_contains(search->process, group_of_id(row[1].integer)))
            continue;
        Place place = locate(search, row[2].integer, row[3].integer);
        if (place.lane)
            g_array_append_val(found, place);
    }
}

GArray *event_links(Report *report, const GPtrArray *lanes, Place place, const Table *row,
                    guint limit)
{
    GArray *links = g_array_new(FALSE, FALSE, sizeof(Link));
    const TimedTable *own = place_table(place);
    gboolean is_call = own->owner == OWNER_THREAD;
    Value correlation = table_cell(row, 0, own->correlation);
    PartnerSearch search = {.lanes = lanes,
                            .correlation = correlation.integer,
                            .process = group_of_id(global_id_process(place.lane->group.global_id)),
                            .limit = limit};
    if (correlation.type != VALUE_INT)
        return links;

    for (const TimedTable *table = timed_tables; table < timed_tables + timed_table_count;
         table++) {
        if (table->family != own->family || (table->owner == OWNER_THREAD) == is_call)
            continue;
        g_autofree char *columns =
            g_strjoin(",", table->correlation, table->global_id, table->start, "rowid", NULL);
        g_autoptr(Scan) scan = scan_new(report, table->table, columns);
        g_autofree GArray **found = g_new(GArray *, scan_part_count(scan));
        search.table = table;
        search.found = found;
        scan_in_parallel(scan, find_partners, &search);
        for (guint part = 0; part < scan_part_count(scan); part++) {
            g_autoptr(GArray) partners = found[part];
            for (guint i = 0; i < partners->len && links->len < limit; i++) {
                Place partner = g_array_index(partners, Place, i);
                Link link = is_call ? (Link){place, partner} : (Link){partner, place};
                g_array_append_val(links, link);
            }
        }
    }
    return links;
}
