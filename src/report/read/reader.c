#include "report/read/reader.h"

#include <string.h>

#include "base/containers/texts.h"
#include "base/error.h"
#include "base/message.h"
#include "report/enums.h"
#include "report/read/archives.h"
#include "report/read/database.h"
#include "report/read/lookup.h"
#include "report/read/needed_columns.h"
#include "report/read/scan.h"
#include "report/read/secrets.h"
#include "report/read/string_ids.h"
#include "report/read/time_origin.h"

typedef struct {
    GMutex loading;
    void *value;
    GDestroyNotify free;
    Archive *archive; /* that `value` points into, or NULL */
} CacheEntry;

struct Report {
    /* Fixed once the report is open. */
    Database *database;
    GStrv tables;
    GHashTable *table_by_name; /* in any case, and by the names of other versions too */
    StringIds *strings;
    Secrets *secrets;
    gboolean is_from_weft;
    gboolean has_foreign_rows;
    int schema_version;
    Array *missing_columns;
    gint64 duration, time_origin;
    char *capture_path;

    /* Guards the rest. No scan runs and no cache loads while it is held. */
    GRecMutex lock;
    sqlite3 *connection;
    GError *failure;
    TextSet interned;   /* what `strings` lacks */
    GHashTable *shapes; /* by the pointer in `tables` */
    GHashTable *caches;
};

static const char *const renamed_tables[][2] = {
    {"META_DATA_EXPORT", "EXPORT_META_DATA"},
    {"FECS_EVENTS", "GPU_CONTEXT_SWITCH_EVENTS"},
    {"ETW_EVENTS", "ETW_EVENTS_DEPRECATED_TABLE"},
};

void report_fail(Report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&report->lock);
    (void)locker;
    if (!report->failure)
        report->failure = g_error_new(WEFT_ERROR, WEFT_ERROR_FAILED, "%s is damaged: %s",
                                      report_path(report), cause);
}

gboolean report_check(Report *report, GError **error)
{
    g_rec_mutex_lock(&report->lock);
    const GError *failure = report->failure;
    g_rec_mutex_unlock(&report->lock);
    return !failure || fail_with(error, "%s", failure->message);
}

static guint hash_any_case(const void *key)
{
    guint hash = 0;
    for (const guchar *at = key; *at; at++)
        hash = hash * 33 + (*at | ('a' ^ 'A'));
    return hash;
}

static gboolean equal_in_any_case(const void *left, const void *right)
{
    return g_ascii_strcasecmp(left, right) == 0;
}

static void add_other_names(Report *report)
{
    GHashTable *by_name = report->table_by_name;
    for (size_t i = 0; i < G_N_ELEMENTS(renamed_tables); i++) {
        char *name = g_hash_table_lookup(by_name, renamed_tables[i][1]);
        if (name && !g_hash_table_contains(by_name, renamed_tables[i][0]))
            g_hash_table_insert(by_name, g_strdup(renamed_tables[i][0]), name);
    }
    static const char *const suffixes[] = {"_V3", "_V2"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        for (char **name = report->tables; *name; name++) {
            size_t stem = MAX(strlen(*name), strlen(suffixes[i])) - strlen(suffixes[i]);
            g_autofree char *bare =
                equal_in_any_case(*name + stem, suffixes[i]) ? g_strndup(*name, stem) : NULL;
            if (bare && !g_hash_table_contains(by_name, bare))
                g_hash_table_insert(by_name, g_steal_pointer(&bare), *name);
        }
    }
}

static void list_tables(Report *report)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    sqlite3_stmt *statement;
    int status = sqlite3_prepare_v2(report->connection,
                                    "SELECT name FROM sqlite_master WHERE name NOTNULL AND "
                                    /* weft's reports have this table under both its names. */
                                    "NOT (name = 'GPU_CONTEXT_SWITCH_EVENTS' AND 'FECS_EVENTS' IN "
                                    "(SELECT name FROM sqlite_master WHERE name NOTNULL)) AND "
                                    "type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'",
                                    -1, &statement, NULL);
    while (status == SQLITE_OK && sqlite3_step(statement) == SQLITE_ROW)
        g_strv_builder_add(names, (const char *)sqlite3_column_text(statement, 0));
    if (status != SQLITE_OK || sqlite3_finalize(statement) != SQLITE_OK)
        report_fail(report, "%s", sqlite3_errmsg(report->connection));

    report->tables = g_strv_builder_end(names);
    for (char **name = report->tables; *name; name++)
        g_hash_table_insert(report->table_by_name, g_strdup(*name), *name);
    add_other_names(report);
}

static gboolean has_known_table(const Report *report)
{
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        /* Any program might call a table that. */
        if (i != TABLE_PROCESSES && report_table_name(report, schema_tables[i].name))
            return TRUE;
    }
    return FALSE;
}

/* Of "3.24.14", or of a major version alone. */
static int schema_version_of(const ScanValue *value)
{
    char *rest = "";
    gint64 major = value->text ? g_ascii_strtoll(value->text, &rest, 10) : value->integer;
    gint64 minor = *rest == '.' ? g_ascii_strtoll(rest + 1, NULL, 10) : 0;
    return (int)SCHEMA_VERSION(CLAMP(major, 0, 999999), CLAMP(minor, 0, 999));
}

static gboolean check_version(Report *report, GError **error)
{
    g_autoptr(Scan) scan = scan_new(report, "META_DATA_EXPORT", "name, value");
    for (const ScanValue *row; (row = scan_next(scan));) {
        report->has_foreign_rows |= g_strcmp0(row[0].text, HAS_FOREIGN_ROWS_KEY) == 0;
        if (g_strcmp0(row[0].text, "EXPORT_SCHEMA_VERSION") == 0 ||
            g_strcmp0(row[0].text, "EXPORT_SCHEMA_VERSION_MAJOR") == 0)
            report->schema_version = MAX(report->schema_version, schema_version_of(&row[1]));
        if (g_strcmp0(row[0].text, "WEFT_FORMAT_VERSION") != 0)
            continue;
        report->is_from_weft = TRUE;
        gint64 version = row[1].text ? g_ascii_strtoll(row[1].text, NULL, 10) : row[1].integer;
        if (version > WEFT_FORMAT_VERSION)
            return fail_with(error, "%s needs a newer weft: it has format %jd, and this reads %d",
                             report_path(report), (intmax_t)version, WEFT_FORMAT_VERSION);
    }
    return TRUE;
}

static void load_duration(Report *report)
{
    g_autoptr(Scan) scan = scan_new(report, "ANALYSIS_DETAILS", "duration");
    for (const ScanValue *row; (row = scan_next(scan));)
        report->duration = MAX(report->duration, row[0].integer);
}

static void cache_entry_free(void *data)
{
    CacheEntry *entry = data;
    entry->free(entry->value);
    archive_close(entry->archive);
    g_mutex_clear(&entry->loading);
    g_free(entry);
}

static void find_secrets(Report *report)
{
    report->secrets = secrets_find(report);
    /* Damage to those tables is for their readers to find, and need not stop the others. */
    g_clear_error(&report->failure);
    GHashTableIter shapes;
    g_hash_table_iter_init(&shapes, report->shapes);
    for (void *table, *shape; g_hash_table_iter_next(&shapes, &table, &shape);) {
        if (!shape)
            g_hash_table_iter_remove(&shapes);
        else if (secrets_are_in(report->secrets, table))
            ((TableShape *)shape)->root_page = 0; /* only SQLite sees the masked copy */
    }
}

static Report *open_database(Database *database, const char *given_path, GError **error)
{
    if (!database)
        return NULL;
    const char *path = database->path;
    g_autoptr(Report) report = g_new0(Report, 1);
    report->database = database;
    if (names_a_capture(given_path) && !g_str_equal(path, given_path)) {
        message("reading %s in place of %s", path, given_path);
        report->capture_path = g_strdup(given_path);
    }
    g_rec_mutex_init(&report->lock);
    report->table_by_name = g_hash_table_new_full(hash_any_case, equal_in_any_case, g_free, NULL);
    report->shapes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)table_shape_free);
    report->caches = g_hash_table_new_full(NULL, NULL, NULL, cache_entry_free);

    report->connection = database_connect(database, error);
    if (!report->connection)
        return NULL;
    list_tables(report);
    if (!report_check(report, error))
        return NULL;
    if (!has_known_table(report)) {
        g_set_error(error, WEFT_ERROR, WEFT_ERROR_FAILED,
                    "%s is not a report: it is another program's SQLite database", path);
        return NULL;
    }
    if (!check_version(report, error))
        return NULL;
    report->missing_columns = find_missing_columns(report, report->connection,
                                                   report->schema_version, report->is_from_weft);
    report->strings = string_ids_load(report);
    load_duration(report);
    report->time_origin = find_time_origin(report, report->connection);
    if (!report_check(report, error))
        return NULL;
    find_secrets(report);
    return g_steal_pointer(&report);
}

Report *report_open(const char *path, GError **error)
{
    return open_database(database_open_named(path, error), path, error);
}

Report *report_open_descriptor(const char *name, int fd, GError **error)
{
    return open_database(database_open_descriptor(name, fd, error), name, error);
}

void report_close(Report *report)
{
    if (!report)
        return;
    g_hash_table_unref(report->caches);
    g_hash_table_unref(report->shapes);
    text_set_clear(&report->interned);
    g_clear_error(&report->failure);
    sqlite3_close(report->connection);
    g_rec_mutex_clear(&report->lock);
    string_ids_free(report->strings);
    g_hash_table_unref(report->table_by_name);
    g_strfreev(report->tables);
    g_clear_pointer(&report->missing_columns, array_unref);
    g_free(report->capture_path);
    secrets_free(report->secrets);
    database_close(report->database);
    g_free(report);
}

const char *report_path(const Report *report)
{
    return report->database->path;
}

const char *report_capture_path(const Report *report)
{
    return report->capture_path;
}

gboolean report_is_from_weft(const Report *report)
{
    return report->is_from_weft && !report->has_foreign_rows;
}

gint64 report_duration(const Report *report)
{
    return report->duration;
}

int report_schema_version(const Report *report)
{
    return report->schema_version;
}

const Array *report_missing_columns(const Report *report)
{
    return report->missing_columns;
}

gboolean report_leaves_out(const Report *report, const char *table)
{
    for (guint i = 0; report->missing_columns && i < report->missing_columns->len; i++) {
        const MissingColumn *missing = &array_index(report->missing_columns, MissingColumn, i);
        if (missing->is_essential && missing->table == report_table_name(report, table))
            return TRUE;
    }
    return FALSE;
}

gint64 report_time_origin(const Report *report)
{
    return report->time_origin;
}

const char *report_setting(Report *report, const char *name)
{
    g_autoptr(Scan) scan = scan_new(report, "META_DATA_CAPTURE", "name, value");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (g_strcmp0(row[0].text, name) == 0 && row[1].text)
            return report_intern(report, row[1].text);
    }
    return NULL;
}

const Database *report_database(const Report *report)
{
    return report->database;
}

const Secrets *report_secrets(const Report *report)
{
    return report->secrets;
}

sqlite3 *report_connect(const Report *report, GError **error)
{
    g_autoptr(sqlite3) connection = database_connect(report->database, error);
    if (!connection || secrets_mask_tables(report->secrets, connection) == SQLITE_OK)
        return g_steal_pointer(&connection);
    (void)fail_with(error, "cannot read %s: %s", report_path(report),
                    connection_failure(connection));
    return NULL;
}

sqlite3 *report_connect_unmasked(const Report *report, GError **error)
{
    return database_connect(report->database, error);
}

const char *const *report_tables(const Report *report)
{
    return (const char *const *)report->tables;
}

const char *report_table_name(const Report *report, const char *table)
{
    return g_hash_table_lookup(report->table_by_name, table);
}

const TableShape *report_table_shape(Report *report, const char *table)
{
    const char *name = report_table_name(report, table);
    if (!name)
        return NULL;
    g_rec_mutex_lock(&report->lock);
    TableShape *shape = g_hash_table_lookup(report->shapes, name);
    if (!shape) {
        shape = table_shape_read(report->connection, name);
        g_hash_table_insert(report->shapes, (char *)name, shape);
    }
    if (!shape)
        report_fail(report, "%s: %s", name, sqlite3_errmsg(report->connection));
    g_rec_mutex_unlock(&report->lock);
    return shape;
}

const char *const *report_columns(Report *report, const char *table)
{
    static const char *const none[] = {NULL};
    const TableShape *shape = report_table_shape(report, table);
    return shape ? (const char *const *)shape->columns : none;
}

gboolean report_has_column(Report *report, const char *table, const char *column)
{
    return table_shape_find(report_table_shape(report, table), column) >= 0;
}

gboolean report_has_rows(Report *report, const char *table)
{
    const TableShape *shape = report_table_shape(report, table);
    if (shape && shape->root_page && report->database->is_decodable &&
        pages_begin_with_a_row(&report->database->pages, shape->root_page))
        return !report_leaves_out(report, table);
    g_autoptr(Scan) scan = scan_new(report, table, "rowid");
    return scan_next(scan) != NULL;
}

const char *report_intern(Report *report, const char *text)
{
    const char *copy = report->strings ? string_ids_find(report->strings, text) : NULL;
    if (copy)
        return copy;
    g_rec_mutex_lock(&report->lock);
    copy = text_set_add(&report->interned, text);
    g_rec_mutex_unlock(&report->lock);
    return copy;
}

const char *report_intern_printf(Report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return report_intern(report, text);
}

const char *report_string(const Report *report, gint64 id)
{
    return string_ids_get(report->strings, id);
}

const char *report_name(Report *report, gint64 id)
{
    const char *text = report_string(report, id);
    return text ? text : report_intern_printf(report, "[unknown string %jd]", (intmax_t)id);
}

/* The labels of the file's ENUM_ tables, by table name and id. */
typedef struct {
    KeySet keys;
    GPtrArray *labels;
} FileEnums;

static void *file_enums_load(Report *report)
{
    FileEnums *enums = g_new0(FileEnums, 1);
    enums->labels = g_ptr_array_new();
    for (char **table = report->tables; *table; table++) {
        if (!g_str_has_prefix(*table, "ENUM_"))
            continue;
        g_autoptr(Scan) scan = scan_new(report, *table, "id, label|name");
        for (const ScanValue *row; (row = scan_next(scan));) {
            if (row[1].text && key_set_add(&enums->keys, KEY_OF((gintptr)*table, row[0].integer)) ==
                                   enums->labels->len)
                g_ptr_array_add(enums->labels, (char *)report_intern(report, row[1].text));
        }
    }
    return enums;
}

static void file_enums_free(void *data)
{
    FileEnums *enums = data;
    key_set_clear(&enums->keys);
    g_ptr_array_unref(enums->labels);
    g_free(enums);
}

const char *report_enum_label(Report *report, const char *table, gint64 id)
{
    static const ReportCache cache = {file_enums_load, file_enums_free};
    const char *built_in = enum_label(table, id);
    if (built_in)
        return built_in;
    const FileEnums *enums = report_cached(report, &cache);
    const char *name = report_table_name(report, table);
    guint32 number = key_set_find(&enums->keys, KEY_OF((gintptr)name, id));
    return number == KEY_ABSENT ? report_intern_printf(report, "%jd", (intmax_t)id)
                                : enums->labels->pdata[number];
}

typedef struct {
    Report *report;
    const ReportCache *cache;
    void *value;
} Loaded;

static void write_loaded(Archive *archive, void *data)
{
    const Loaded *loaded = data;
    loaded->cache->transfer(archive, loaded->report, loaded->value);
}

static void read_entry(Report *report, const ReportCache *cache, CacheEntry *entry)
{
    entry->value = g_malloc0(cache->size);
    cache->transfer(entry->archive, report, entry->value);
}

static void load_entry(Report *report, const ReportCache *cache, CacheEntry *entry)
{
    if (cache->kind && (entry->archive = report_archive_open(report, cache->kind))) {
        read_entry(report, cache, entry);
        if (!cache->is_current || cache->is_current(report, entry->value))
            return;
        cache->free(entry->value);
        g_clear_pointer(&entry->archive, archive_close);
    }
    entry->value = cache->load(report);
    Loaded loaded = {report, cache, entry->value};
    /* What was just written is read back, which frees its memory for the next. */
    if (cache->kind &&
        (entry->archive = report_archive_create(report, cache->kind, write_loaded, &loaded))) {
        cache->free(entry->value);
        read_entry(report, cache, entry);
    }
}

const void *report_cached(Report *report, const ReportCache *cache)
{
    g_rec_mutex_lock(&report->lock);
    CacheEntry *entry = g_hash_table_lookup(report->caches, cache);
    if (!entry) {
        entry = g_new0(CacheEntry, 1);
        g_mutex_init(&entry->loading);
        entry->free = cache->free;
        g_hash_table_insert(report->caches, (void *)cache, entry);
    }
    g_rec_mutex_unlock(&report->lock);

    g_mutex_lock(&entry->loading);
    if (!entry->value)
        load_entry(report, cache, entry);
    g_mutex_unlock(&entry->loading);
    return entry->value;
}

static gboolean is_bulky(void *cache, void *entry G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    return ((const ReportCache *)cache)->is_bulky;
}

void report_drop_bulky_caches(Report *report)
{
    g_rec_mutex_lock(&report->lock);
    g_hash_table_foreach_remove(report->caches, is_bulky, NULL);
    g_rec_mutex_unlock(&report->lock);
}
