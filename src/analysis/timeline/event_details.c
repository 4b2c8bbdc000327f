#include "analysis/timeline/event_details.h"

#include <string.h>

#include "base/containers/arrays.h"
#include "base/error.h"
#include "model/events/cuda_backtraces.h"
#include "model/events/events.h"
#include "model/events/window_scan.h"
#include "model/names.h"
#include "report/read/database.h"

enum {
    STEPS_PER_CHECK = 100000,
    /* A view can be made to run for ever. */
    PATIENCE_SECONDS = 20,
};

/* A state or a sample knows its row only by its time and thread. EVENT_NO_ROW if there is none. */
static gint64 find_row(Report *report, Place place)
{
    Event event = place_event(place);
    if (place.lane->kind != LANE_STATES && place.lane->kind != LANE_SAMPLES)
        return event.row;
    const TimedTable *table = place_table(place);
    g_autofree char *columns = g_strdup_printf("%s, %s, rowid", table->start, table->global_id);
    g_autoptr(Scan) scan =
        window_scan_new(report, table->table, (TimeWindow){event.start, event.start}, columns);
    gint64 found = EVENT_NO_ROW;
    /* To the end, so that the table is indexed by time for the next click. */
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (found == EVENT_NO_ROW && row[1].integer == place.lane->group.global_id)
            found = row[2].integer;
    }
    return found;
}

static char *row_query(Report *report, Place place)
{
    const char *name = report_table_name(report, place_table(place)->table);
    long long row = find_row(report, place);
    if (report_table_shape(report, name)->lacks_rowid)
        return sqlite3_mprintf("SELECT * FROM \"%w\" LIMIT 1 OFFSET %lld - 1", name, row);
    return sqlite3_mprintf("SELECT * FROM \"%w\" WHERE _rowid_ = %lld", name, row);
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
    if (place.lane->kind == LANE_STACKS || place.lane->kind == LANE_HOLDERS)
        return table_new(NULL);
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
        table_add_column(row, (TableColumn){sqlite3_column_name(statement, i), COLUMN_ANY});
    for (int i = 0; i < sqlite3_data_count(statement); i++)
        TABLE_ADD(row, column_cell(statement, i));
    return row;
}

const char *event_column_meaning(const TimedTable *table, const char *column)
{
    const SchemaColumn *known = schema_find_column(table->table, column);
    return known ? known->meaning : "";
}

const char *event_cell_label(Report *report, const TimedTable *table, const char *column,
                             Value cell)
{
    if (cell.type != VALUE_INT)
        return NULL;
    const SchemaColumn *known = schema_find_column(table->table, column);
    SchemaRole role = known ? known->role : (SchemaRole){ROLE_PLAIN};
    if (role.kind == ROLE_STRING || g_str_has_suffix(column, "ameId"))
        return report_string(report, cell.integer);
    if (role.kind == ROLE_ENUM) {
        const char *label = report_enum_label(report, role.target, cell.integer);
        gboolean is_just_the_number = label[strspn(label, "-" G_CSET_DIGITS)] == '\0';
        return is_just_the_number ? NULL : label;
    }
    if (strcmp(column, "globalPid") == 0)
        return report_intern_printf(report, "pid %u", report_pid(report, cell.integer));
    if (g_str_has_suffix(column, "lobalTid"))
        return report_intern_printf(report, "pid %u, tid %u", report_pid(report, cell.integer),
                                    report_tid(report, cell.integer));
    return NULL;
}

static gint64 callchain_of(Report *report, Place place, const Table *row)
{
    const TimedTable *table = place_table(place);
    Value callchain = table_cell(row, 0, table->callchain),
          correlation = table_cell(row, 0, table->correlation);
    if (callchain.type == VALUE_INT)
        return callchain.integer;
    return correlation.type == VALUE_INT
               ? report_cuda_backtrace(report, place.lane->group.global_id, correlation.integer)
               : NO_ID;
}

GPtrArray *event_backtrace(Report *report, Place place, const Table *row)
{
    const TimedTable *table = place_table(place);
    GPtrArray *frames = g_ptr_array_new();
    if ((table->shape != TIMED_SAMPLE && !table->callchain) || place.lane->kind == LANE_HOLDERS)
        return frames;
    const Stacks *stacks = report_stacks(report, table->stacks);
    guint32 stack = table->callchain
                        ? stacks_find(stacks, callchain_of(report, place, row))
                        : array_index(report_samples(report), Sample, place_event(place).row).stack;
    guint32 count = stacks->stacks[stack].depth;
    for (guint32 depth = place.lane->kind == LANE_STACKS ? count - 1 - place.track : 0;
         depth < count; depth++)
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
    Array **found; /* Places, for each part of the scan */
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

static void find_partners(EventScan *scan, guint index, void *data)
{
    const PartnerSearch *search = data;
    Array *found = search->found[index] = array_new(sizeof(Place));
    for (const TimedEvent *event; found->len < search->limit && (event = event_scan_next(scan));) {
        if (event->correlation != search->correlation ||
            !group_contains(search->process, group_of_id(event->thread)))
            continue;
        Place place = locate(search, event->start, event->rowid);
        if (place.lane)
            array_add(found, place);
    }
}

Array *event_links(Report *report, const GPtrArray *lanes, Place place, const Table *row,
                   guint limit)
{
    Array *links = array_new(sizeof(Link));
    const TimedTable *own = place_table(place);
    gboolean is_call = own->owner == OWNER_THREAD;
    Value correlation = table_cell(row, 0, own->correlation);
    PartnerSearch search = {.lanes = lanes,
                            .correlation = correlation.integer,
                            .process = group_of_id(global_id_process(place.lane->group.global_id)),
                            .limit = limit};
    if (!own->family || correlation.type != VALUE_INT)
        return links;

    foreach(const TimedTable, table, report_timed_tables(report))
    {
        if (table->family != own->family || (table->owner == OWNER_THREAD) == is_call)
            continue;
        g_autoptr(EventScan) scan = event_scan_new(
            report, table, ALL_TIME, WITH_THREAD | WITH_CORRELATION | WITH_ROWID, NULL);
        g_autofree Array **found = g_new(Array *, event_scan_part_count(scan));
        search.table = table;
        search.found = found;
        event_scan_in_parallel(scan, find_partners, &search);
        for (guint part = 0; part < event_scan_part_count(scan); part++) {
            g_autoptr(Array) partners = found[part];
            for (guint i = 0; i < partners->len && links->len < limit; i++) {
                Place partner = array_index(partners, Place, i);
                Link link = is_call ? (Link){place, partner} : (Link){partner, place};
                array_add(links, link);
            }
        }
    }
    return links;
}
