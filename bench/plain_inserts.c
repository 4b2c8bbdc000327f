/* plain_inserts FILE ROWS: the rows that a report gets for NVTX ranges, one statement each. */
#include <sqlite3.h>
#include <stdlib.h>

#include "report/schema.h"

int main(int argc, char **argv)
{
    sqlite3 *db = NULL;
    sqlite3_stmt *insert = NULL;
    g_autofree char *create = schema_create_table_sql(TABLE_NVTX_EVENTS);
    if (argc != 3 || sqlite3_open(argv[1], &db) ||
        sqlite3_exec(db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN", 0, 0, 0) ||
        sqlite3_exec(db, create, 0, 0, 0) ||
        sqlite3_prepare_v2(db,
                           "INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid, "
                           "domainId) VALUES (?, ?, ?, ?, ?, ?)",
                           -1, &insert, NULL))
        return EXIT_FAILURE;
    for (long i = 0, rows = atol(argv[2]); i < rows; i++) {
        sqlite3_bind_int64(insert, 1, 40 * i);
        sqlite3_bind_int64(insert, 2, 40 * i + 20);
        sqlite3_bind_int64(insert, 3, 59);
        sqlite3_bind_text(insert, 4, "a plain string", -1, SQLITE_STATIC);
        sqlite3_bind_int64(insert, 5, global_tid(1000, 1000));
        sqlite3_bind_int64(insert, 6, 0);
        if (sqlite3_step(insert) != SQLITE_DONE || sqlite3_reset(insert))
            return EXIT_FAILURE;
    }
    return sqlite3_finalize(insert) || sqlite3_exec(db, "COMMIT", 0, 0, 0) || sqlite3_close(db);
}
