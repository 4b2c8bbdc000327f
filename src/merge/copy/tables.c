#include "merge/copy/copy.h"
#include "report/read/database.h"

/* Equal rows of these say the same thing, so ranks share them. */
static const char *const shared_in_weft_files[] = {"WEFT_MODULES",
                                                   "WEFT_FRAMES",
                                                   "WEFT_SOURCE_FILES",
                                                   "GENERIC_EVENT_SOURCES",
                                                   "GENERIC_EVENT_TYPES",
                                                   "WEFT_SAMPLE_TYPES",
                                                   NULL};
static const char *const shared_prefixes[] = {"TARGET_INFO_", "NVTX_PAYLOAD_SCHEMA",
                                              "GENERIC_EVENT_TYPE_FIELD"};

/* These list bystanders too, so they wait until the processes that have events are known. */
static const char *const copied_last[] = {"PROCESSES", "ThreadNames", NULL};

MergedTable *merge_table(Merge *merge, const char *table)
{
    g_autofree char *folded = g_ascii_strup(table, -1);
    MergedTable *merged = g_hash_table_lookup(merge->table_by_name, folded);
    if (!merged) {
        merged = merged_table_new(merge->writer, table);
        g_ptr_array_add(merge->tables, merged);
        g_hash_table_insert(merge->table_by_name, g_steal_pointer(&folded), merged);
    }
    return merged;
}

/* One column of the input, on its way to the merged table. */
typedef struct {
    int position;
    SchemaRoleKind role;
    IdMap *ids; /* of the table that it refers to */
    MergedTable *target;
} ColumnCopy;

typedef struct {
    Copy *copy;
    MergedTable *merged;
    Array *columns;
    GString *scanned; /* their columns, for scan_new */
    int key;          /* the position of the column with ROLE_KEY, or -1 */
    IdMap *ids;
    GHashTable *comments;
} TableCopy;

static GHashTable *read_comments(Report *report, const char *table)
{
    g_autoptr(sqlite3) connection = report_connect(report, NULL);
    sqlite3_stmt *statement = NULL;
    const char *sql = NULL;
    if (connection &&
        sqlite3_prepare_v2(connection, "SELECT sql FROM sqlite_master WHERE name = ?", -1,
                           &statement, NULL) == SQLITE_OK &&
        sqlite3_bind_text(statement, 1, report_table_name(report, table), -1, NULL) == SQLITE_OK &&
        sqlite3_step(statement) == SQLITE_ROW)
        sql = (const char *)sqlite3_column_text(statement, 0);
    if (!sql)
        report_fail(report, "the definition of %s cannot be read", table);
    GHashTable *comments = ddl_column_comments(sql ?: "");
    sqlite3_finalize(statement);
    return comments;
}

/* The last has the affinity of a column without a type, which changes no value. */
static const char *type_in(const char *comment)
{
    static const char *const types[] = {"INTEGER", "TEXT", "REAL", "BLOB"};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (strstr(comment, types[i]))
            return types[i];
    }
    return "ANY_BLOB";
}

static int add_undeclared_column(TableCopy *table, const char *name, gboolean is_rowid)
{
    MergedTable *merged = table->merged;
    table->comments = table->comments ?: read_comments(table->copy->report, merged->name);
    g_autofree char *folded = g_ascii_strdown(name, -1);
    const GString *found = g_hash_table_lookup(table->comments, folded);
    const char *comment = found ? found->str : "";
    return merged_table_add_column(
        merged, (MergedColumn){name, type_in(comment),
                               .role = role_of_undeclared(merged->name, name, comment, is_rowid)});
}

static gboolean has_key(const MergedTable *merged)
{
    for (guint i = 0; i < merged->columns->len; i++) {
        if (array_index(merged->columns, MergedColumn, i).role.kind == ROLE_KEY)
            return TRUE;
    }
    return FALSE;
}

static void add_column(TableCopy *table, const char *name, gboolean is_rowid)
{
    Copy *copy = table->copy;
    int position = merged_table_find_column(table->merged, name);
    /* A scan's list of columns has no way to quote. */
    if (position < 0 && *name && !strpbrk(name, ",|"))
        position = add_undeclared_column(table, name, is_rowid);
    if (position < 0) {
        plan_note(copy->merge->plan, SEVERITY_WARNING, "the column '%s' of %s in %s is left out",
                  name, table->merged->name, copy->input->path);
        return;
    }
    SchemaRole role = array_index(table->merged->columns, MergedColumn, position).role;
    ColumnCopy column = {position, role.kind};
    if (role.kind == ROLE_KEY) {
        table->key = position;
    } else if (role.kind == ROLE_REFERENCE) {
        gboolean is_stack = table_holds_stacks(role.target);
        column.ids = copy_table(copy, role.target);
        column.target = merge_table(copy->merge, is_stack ? "WEFT_STACKS" : role.target);
        /* What a file calls a reference may be to a column whose values stay, as correlationId's.
         */
        if (!has_key(column.target) && report_has_rows(copy->report, role.target))
            column.role = ROLE_PLAIN;
    }
    array_add(table->columns, column);
    g_string_append_printf(table->scanned, "%s%s", table->scanned->len ? "," : "", name);
}

/* The host of a row that has the fields of a GlobalId apart, as the input numbers it. */
static gint64 host_of_row(const TableCopy *table, const ScanValue *row)
{
    gint64 hardware = 0, vm = 0;
    for (guint i = 0; i < table->columns->len; i++) {
        SchemaRoleKind role = array_index(table->columns, ColumnCopy, i).role;
        gint64 value = row[i].integer;
        gboolean is_global = role == ROLE_THREAD || role == ROLE_PROCESS || role == ROLE_GLOBAL_ID;
        if ((is_global || role == ROLE_VM_ID) && global_id_host(value))
            return (gint64)((guint64)global_id_host(value) << 48);
        hardware = role == ROLE_HARDWARE_ID ? value & 0xff : hardware;
        vm = role == ROLE_VM_ID ? value & 0xff : vm;
    }
    return (gint64)((guint64)(hardware << 8 | vm) << 48) ?: GLOBAL_ID_THIS_HOST;
}

static gint64 copy_id_field(const TableCopy *table, const ScanValue *row, SchemaRoleKind role,
                            gint64 value)
{
    Copy *copy = table->copy;
    gint64 host = host_of_row(table, row);
    if (role == ROLE_HARDWARE_ID)
        return global_id_host(copy_host(copy, host)) >> 8;
    if (role == ROLE_VM_ID)
        return global_id_host(value) ? copy_global_id(copy, value)
                                     : global_id_host(copy_host(copy, host)) & 0xff;
    if (value <= 0 || value > GLOBAL_ID_FIELD_MASK)
        return value;
    /* In a merged input, the host may be a guess, which must not make up a process. */
    gint64 process = copy->input->is_merged ? id_map_find(copy->processes, host | value << 24)
                                            : copy_global_id(copy, host | value << 24);
    return process ? global_id_pid(process) : value;
}

static inline void convert(const TableCopy *table, const ColumnCopy *column, const ScanValue *row,
                           Value *value)
{
    Copy *copy = table->copy;
    switch (column->role) {
    case ROLE_TIME:
        value->integer = merged_time(copy->clock, value->integer);
        break;
    case ROLE_STRING:
        value->integer = copy_string(copy, value->integer);
        break;
    case ROLE_THREAD:
    case ROLE_PROCESS:
    case ROLE_GLOBAL_ID:
        value->integer = copy_global_id(copy, value->integer);
        break;
    case ROLE_REFERENCE:
        value->integer = copy_reference(column->ids, column->target, value->integer);
        break;
    case ROLE_HARDWARE_ID:
    case ROLE_VM_ID:
    case ROLE_PID:
        value->integer = copy_id_field(table, row, column->role, value->integer);
        break;
    default:
        break;
    }
}

static inline Value sql_value_of(const ScanValue *value)
{
    Value result = {value->type, value->length, {value->integer}};
    if (value->type == VALUE_TEXT)
        result.text = value->text;
    else if (value->type == VALUE_REAL)
        result.real = value->real;
    return result;
}

static gboolean is_shared(const TableCopy *table)
{
    for (size_t i = 0; i < G_N_ELEMENTS(shared_prefixes); i++) {
        if (g_str_has_prefix(table->merged->name, shared_prefixes[i]))
            return TRUE;
    }
    /* Two GPUs of an export may have types of event that differ in nothing but their ids. */
    return report_is_from_weft(table->copy->report) &&
           g_strv_contains(shared_in_weft_files, table->merged->name);
}

static void add_shared_row(const TableCopy *table, Value *row)
{
    MergedTable *merged = table->merged;
    const Row_WEFT_FRAMES *frame = (const Row_WEFT_FRAMES *)row;
    /* Each process maps a file somewhere else. */
    int ignored = g_str_equal(merged->name, "WEFT_FRAMES") && frame->moduleId.type == VALUE_INT
                      ? (int)(&frame->originalIP - row)
                      : -1;
    gint64 old_id = table->key >= 0 ? row[table->key].integer : 0;
    gint64 id = merged_table_add_once(merged, row, merged->columns->len, table->key, ignored);
    if (table->key >= 0)
        *id_map_slot(table->ids, old_id) = id;
}

/* A primary key that is no integer would fail the whole report. */
static void drop_odd_key(const MergedTable *merged, Value *row)
{
    if (row->type != VALUE_INT && strstr(array_index(merged->columns, MergedColumn, 0).type, "KEY"))
        *row = (Value){0};
}

static void copy_rows(const TableCopy *table)
{
    Copy *copy = table->copy;
    MergedTable *merged = table->merged;
    const ColumnCopy *columns = (const ColumnCopy *)table->columns->data;
    guint count = table->columns->len, width = merged->columns->len;
    RowFixer fix = row_fixer_of(merged->name);
    gboolean shares_rows = is_shared(table);
    g_autofree Value *values = g_new(Value, width);
    g_autoptr(Scan) scan = scan_new(copy->report, merged->name, table->scanned->str);
    for (const ScanValue *row; (row = scan_next(scan));) {
        memset(values, 0, width * sizeof *values);
        for (guint i = 0; i < count; i++)
            values[columns[i].position] = sql_value_of(&row[i]);
        if (fix && !fix(copy, merged, values))
            continue;
        for (guint i = 0; i < count; i++) {
            Value *value = &values[columns[i].position];
            if (value->type == VALUE_INT && columns[i].role > ROLE_KEY)
                convert(table, &columns[i], row, value);
        }
        if (G_UNLIKELY(values->type > VALUE_INT))
            drop_odd_key(merged, values);
        if (shares_rows) {
            add_shared_row(table, values);
            continue;
        }
        if (table->key >= 0) {
            gint64 *id = id_map_slot(table->ids, values[table->key].integer);
            gboolean is_numbered = values[table->key].type == VALUE_INT;
            values[table->key] = value_int(is_numbered && *id ? *id : (*id = ++merged->last_id));
        }
        merged_table_add(merged, values, width);
    }
}

static void copy_by_roles(Copy *copy, const char *name, IdMap *ids)
{
    const TableShape *shape = report_table_shape(copy->report, name);
    if (!shape || !report_has_rows(copy->report, name))
        return;
    g_autoptr(Array) columns = array_new(sizeof(ColumnCopy));
    g_autoptr(GString) scanned = g_string_new(NULL);
    TableCopy table = {copy, merge_table(copy->merge, name), columns, scanned, -1, ids};
    for (int i = 0; shape->columns[i]; i++)
        add_column(&table, shape->columns[i], i == shape->rowid_column);
    g_clear_pointer(&table.comments, g_hash_table_unref);
    /* SQLite's choice for a key that the input lacks could be one that is given out later. */
    if (table.key < 0 && table.merged->columns->len &&
        array_index(table.merged->columns, MergedColumn, 0).role.kind == ROLE_KEY)
        table.key = 0;
    if (columns->len)
        copy_rows(&table);
}

IdMap *copy_table(Copy *copy, const char *table)
{
    g_autofree char *folded = g_ascii_strup(table, -1);
    IdMap *ids = g_hash_table_lookup(copy->ids_by_table, folded);
    if (ids)
        return ids;
    ids = id_map_new();
    g_hash_table_insert(copy->ids_by_table, g_steal_pointer(&folded), ids);
    if (table_holds_stacks(table))
        copy_stacks(copy, table, ids);
    else if (!table_holds_facts(table))
        copy_by_roles(copy, table, ids);
    return ids;
}

/* The writer has the values that weft's own files have. */
static gboolean is_known_enum(const Copy *copy, const char *table)
{
    return report_is_from_weft(copy->report) && g_str_has_prefix(table, "ENUM_") &&
           !copy->input->is_merged;
}

void copy_all_tables(Copy *copy)
{
    /* A declared table goes by its declared name, whatever this version of Nsight calls it. */
    g_autoptr(GHashTable) declared = g_hash_table_new(NULL, NULL);
    for (const SchemaTable *table = schema_tables; table < schema_tables + TABLE_COUNT; table++) {
        const char *name = report_table_name(copy->report, table->name);
        g_hash_table_add(declared, (char *)name);
        if (name && !g_strv_contains(copied_last, table->name) && !table_holds_stacks(table->name))
            copy_table(copy, table->name);
    }
    for (const char *const *table = report_tables(copy->report); *table; table++) {
        if (!g_hash_table_contains(declared, *table) && !is_known_enum(copy, *table) &&
            !table_holds_stacks(*table))
            copy_table(copy, *table);
    }
    copy_table(copy, "WEFT_STACKS");
    copy_sample_callchains(copy);
    for (const char *const *table = copied_last; *table; table++)
        copy_table(copy, *table);
}
