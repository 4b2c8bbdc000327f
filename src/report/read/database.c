#include "report/read/database.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

/* https://www.sqlite.org/fileformat2.html#the_database_header */
static const char sqlite_magic[16] = "SQLite format 3";
enum {
    HEADER_SIZE = 100,
    HEADER_PAGE_SIZE = 16,
    HEADER_RESERVED_BYTES = 20,
    HEADER_CHANGE_COUNTER = 24,
    HEADER_PAGE_COUNT = 28,
    HEADER_FREE_PAGES = 36,
    HEADER_TEXT_ENCODING = 56,
    HEADER_VALID_FOR = 92,
    ENCODING_UTF8 = 1,
};

enum {
    MAX_REMEMBERED_SHAPES = 1024,
};

static guint32 header_field(const guint8 *header, size_t offset, size_t size)
{
    guint32 value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | header[offset + i];
    return value;
}

static gboolean refuse_foreign_file(const char *path, const guint8 *header, GError **error)
{
    if (g_str_has_suffix(path, ".nsys-rep") || g_str_has_suffix(path, ".qdrep") ||
        memcmp(header, "NVIDIA Tegra Profiler", strlen("NVIDIA Tegra Profiler")) == 0) {
        g_autofree char *quoted = g_shell_quote(path);
        return fail_with(error,
                         "%s is in the closed format of Nsight Systems; convert it with: "
                         "nsys export --type sqlite %s",
                         path, quoted);
    }
    return fail_with(
        error,
        "%s is not a report: it is not an SQLite database, nor in a format that weft imports",
        path);
}

static gboolean read_header(Database *database, GError **error)
{
    const char *path = database->path;
    struct stat status;
    if (fstat(database->pages.fd, &status) != 0)
        return fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return fail_with(error, "%s is %s, not a report", path,
                         S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
    if (status.st_size == 0)
        return fail_with(error, "%s is empty", path);

    guint8 header[HEADER_SIZE] = {0};
    ssize_t length = pread(database->pages.fd, header, sizeof header, 0);
    if (length < 0)
        return fail_errno(error, "cannot read %s", path);
    if (memcmp(header, sqlite_magic, sizeof sqlite_magic) != 0)
        return refuse_foreign_file(path, header, error);
    if (length < HEADER_SIZE)
        return fail_with(error, "%s is truncated: it ends inside its header", path);

    guint32 page_size = header_field(header, HEADER_PAGE_SIZE, 2);
    page_size = page_size == 1 ? 65536 : page_size;
    if (page_size < 512 || page_size & (page_size - 1))
        return fail_with(error, "%s is damaged: its page size reads %u", path, page_size);

    gboolean states_size =
        header_field(header, HEADER_CHANGE_COUNTER, 4) == header_field(header, HEADER_VALID_FOR, 4);
    gint64 stated_size = (gint64)header_field(header, HEADER_PAGE_COUNT, 4) * page_size;
    if (states_size && database->log_fd < 0 && status.st_size < stated_size)
        return fail_with(error, "%s is truncated: it has %jd of its %jd bytes", path,
                         (intmax_t)status.st_size, (intmax_t)stated_size);

    database->status = status;
    /* Some file systems keep times to the nearest two seconds. */
    database->was_settled = status.st_ctim.tv_nsec || time(NULL) > status.st_ctim.tv_sec + 2;
    database->size += status.st_size;
    database->pages.page_size = page_size;
    database->pages.usable_size = page_size - header[HEADER_RESERVED_BYTES];
    database->pages.page_count = MIN(status.st_size / page_size, G_MAXUINT32 - 1);
    database->is_decodable = database->log_fd < 0 &&
                             database->pages.usable_size >= MIN_USABLE_SIZE &&
                             header_field(header, HEADER_TEXT_ENCODING, 4) == ENCODING_UTF8;
    return TRUE;
}

/* SQLite keeps its logs beside the file itself, not beside a link to it. -1 if absent or empty. */
static int open_log(const char *real_path, const char *suffix, guint64 *size)
{
    g_autofree char *path = g_strconcat(real_path, suffix, NULL);
    struct stat status;
    *size = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
    return *size ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

/* Then the file holds half of a transaction, and only a writer can take that back. */
static gboolean has_hot_journal(const char *real_path)
{
    guint64 size;
    int fd = open_log(real_path, "-journal", &size);
    if (fd < 0)
        return size > 0;
    /* A journal that is done with is removed, emptied, or has its header zeroed. */
    guint8 first_byte = 0;
    gboolean is_hot = read(fd, &first_byte, 1) == 1 && first_byte;
    close(fd);
    return is_hot;
}

static gboolean find_logs(Database *database, GError **error)
{
    const char *path = database->path;
    g_autofree char *real_path = realpath(path, NULL);
    database->log_fd = open_log(real_path ?: path, "-wal", &database->size);
    if (database->log_fd < 0 && database->size)
        return fail_errno(error, "cannot read %s-wal", real_path ?: path);
    if (!has_hot_journal(real_path ?: path))
        return TRUE;
    g_autofree char *quoted = g_shell_quote(path);
    return fail_with(error,
                     "%s is being changed, or a change to it was cut short; to take that back: "
                     "sqlite3 %s .tables",
                     path, quoted);
}

static Database *database_new(const char *path, int fd)
{
    Database *database = g_new(Database, 1);
    *database = (Database){g_strdup(path), .pages.fd = fd, .log_fd = -1};
    return database;
}

Database *database_open_descriptor(const char *path, int fd, GError **error)
{
    Database *database = database_new(path, fd);
    if (!read_header(database, error))
        g_clear_pointer(&database, database_close);
    return database;
}

Database *database_open(const char *path, GError **error)
{
    /* O_NONBLOCK, or opening a named pipe would wait for its writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        set_errno_error(error, "cannot open %s", path);
        return NULL;
    }
    Database *database = database_new(path, fd);
    if (!find_logs(database, error) || !read_header(database, error))
        g_clear_pointer(&database, database_close);
    return database;
}

void database_close(Database *database)
{
    if (!database)
        return;
    close(database->pages.fd);
    if (database->log_fd >= 0)
        close(database->log_fd);
    g_free(database->path);
    g_free(database);
}

char *database_current_path(const Database *database)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", database->pages.fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    const struct stat *then = &database->status;
    struct stat now;
    gboolean is_same = database->was_settled && path && stat(path, &now) == 0 &&
                       now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
                       now.st_size == then->st_size &&
                       memcmp(&now.st_ctim, &then->st_ctim, sizeof now.st_ctim) == 0;
    return is_same ? g_steal_pointer(&path) : NULL;
}

sqlite3 *database_connect(const Database *database, GError **error)
{
    g_autoptr(sqlite3) connection = NULL;
    if (connect_for_reading(database->pages.fd, database->log_fd, &connection) == SQLITE_OK)
        return g_steal_pointer(&connection);
    g_set_error(error, WEFT_ERROR, WEFT_ERROR_FAILED, "cannot open %s: %s", database->path,
                connection_failure(connection));
    return NULL;
}

gboolean database_is_unedited(const Database *database)
{
    guint8 header[HEADER_SIZE];
    return database->log_fd < 0 &&
           pread(database->pages.fd, header, sizeof header, 0) == sizeof header &&
           header_field(header, HEADER_CHANGE_COUNTER, 4) == 1 &&
           header_field(header, HEADER_FREE_PAGES, 4) == 0;
}

int execute_printf(sqlite3 *connection, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    int status = sql ? sqlite3_exec(connection, sql, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return status;
}

gboolean has_stored_column(sqlite3 *connection, const char *table, const char *column)
{
    return sqlite3_table_column_metadata(connection, "main", table, column, NULL, NULL, NULL, NULL,
                                         NULL) == SQLITE_OK;
}

/* https://www.sqlite.org/datatype3.html#determination_of_column_affinity */
static gboolean has_real_affinity(const char *declared_type)
{
    return g_regex_match_simple("^(?!.*(INT|CHAR|CLOB|TEXT|BLOB)).*(REAL|FLOA|DOUB)", declared_type,
                                G_REGEX_CASELESS | G_REGEX_DOTALL | G_REGEX_RAW, 0);
}

static const char *text_or_empty(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

/*
 * A default value, which old rows lack on disk, or a computed column keeps a table from the page
 * decoder. So does WITHOUT ROWID. A primary key is the rowid if it needs no index.
 */
static const char shape_query[] =
    "SELECT c.name, c.type, c.dflt_value NOTNULL OR c.hidden OR t.wr OR t.type != 'table',"
    " c.pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk'),"
    " t.type = 'view' OR t.wr,"
    " (SELECT rootpage FROM sqlite_master WHERE type = 'table' AND name = ?1)"
    " FROM pragma_table_list(?1) t, pragma_table_xinfo(?1) c ORDER BY c.cid";

static TableShape *query_shape(sqlite3 *connection, const char *table)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(connection, shape_query, -1, &statement, NULL) != SQLITE_OK)
        return NULL;
    sqlite3_bind_text(statement, 1, table, -1, SQLITE_STATIC);

    TableShape *shape = g_new0(TableShape, 1);
    shape->rowid_column = -1;
    shape->stores_real = g_byte_array_new();
    g_autoptr(GStrvBuilder) columns = g_strv_builder_new();
    gboolean is_unusual = FALSE;
    for (int i = 0; sqlite3_step(statement) == SQLITE_ROW; i++) {
        g_strv_builder_add(columns, text_or_empty(statement, 0));
        guint8 stores_real = has_real_affinity(text_or_empty(statement, 1));
        g_byte_array_append(shape->stores_real, &stores_real, 1);
        is_unusual |= sqlite3_column_int(statement, 2);
        if (sqlite3_column_int(statement, 3))
            shape->rowid_column = i;
        shape->lacks_rowid = sqlite3_column_int(statement, 4);
        shape->root_page = is_unusual ? 0 : (guint32)sqlite3_column_int64(statement, 5);
    }
    shape->columns = g_strv_builder_end(columns);
    if (sqlite3_finalize(statement) != SQLITE_OK)
        g_clear_pointer(&shape, table_shape_free);
    return shape;
}

static TableShape *copy_shape(const TableShape *shape)
{
    TableShape *copy = g_memdup2(shape, sizeof *shape);
    copy->columns = g_strdupv(shape->columns);
    g_byte_array_ref(copy->stores_real);
    return copy;
}

/* NULL for a view or a virtual table, whose shape its definition alone does not settle. */
static char *read_definition(sqlite3 *connection, const char *table, guint32 *root_page)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(connection,
                       "SELECT sql, rootpage FROM sqlite_master WHERE type = 'table' AND name = ?",
                       -1, &statement, NULL);
    sqlite3_bind_text(statement, 1, table, -1, SQLITE_STATIC);
    gboolean is_found = statement && sqlite3_step(statement) == SQLITE_ROW;
    *root_page = is_found ? (guint32)sqlite3_column_int64(statement, 1) : 0;
    char *definition =
        *root_page ? g_strconcat(table, " ", text_or_empty(statement, 0), NULL) : NULL;
    sqlite3_finalize(statement);
    return definition;
}

/* The query costs more than reading a small table, and a job's ranks all have the same tables. */
TableShape *table_shape_read(sqlite3 *connection, const char *table)
{
    static GMutex lock;
    static GHashTable *by_definition;
    guint32 root_page;
    g_autofree char *definition = read_definition(connection, table, &root_page);
    if (!definition)
        return query_shape(connection, table);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    (void)locker;
    by_definition = by_definition ?: g_hash_table_new(g_str_hash, g_str_equal);
    const TableShape *known = g_hash_table_lookup(by_definition, definition);
    TableShape *shape = known ? copy_shape(known) : query_shape(connection, table);
    if (shape && !known && g_hash_table_size(by_definition) < MAX_REMEMBERED_SHAPES)
        g_hash_table_insert(by_definition, g_steal_pointer(&definition), copy_shape(shape));
    if (shape && shape->root_page)
        shape->root_page = root_page;
    return shape;
}

void table_shape_free(TableShape *shape)
{
    if (!shape)
        return;
    g_strfreev(shape->columns);
    g_byte_array_unref(shape->stores_real);
    g_free(shape);
}

int table_shape_find(const TableShape *shape, const char *column)
{
    for (int i = 0; shape && shape->columns[i]; i++) {
        if (g_ascii_strcasecmp(shape->columns[i], column) == 0)
            return i;
    }
    return -1;
}
