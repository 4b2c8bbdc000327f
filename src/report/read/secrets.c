#include "report/read/secrets.h"

#include "base/command_line.h"
#include "base/mask.h"
#include "report/read/database.h"
#include "report/read/scan.h"

static const struct {
    const char *table, *column;
    gboolean holds_settings;
    gboolean is_safe_in_ours;
    gboolean holds_words; /* as command_line_join gives them; safe unless they were kept in full */
} places[] = {
    {"META_DATA_CAPTURE", "value", TRUE},
    {"WEFT_INPUT_SETTINGS", "value", TRUE},
    {"TARGET_INFO_SYSTEM_ENV", "value", TRUE},
    {"PROCESSES", "name", .is_safe_in_ours = TRUE},
    {"DIAGNOSTIC_EVENT", "text", .is_safe_in_ours = TRUE},
    {"WEFT_COMMANDS", "command", .holds_words = TRUE},
};

typedef struct {
    gint64 position; /* of the row, from 1 */
    char *text;
} Edit;

typedef struct {
    const char *table; /* NULL if it needs none */
    Array *edits;
} TableEdits;

struct Secrets {
    TableEdits tables[G_N_ELEMENTS(places)];
};

gboolean setting_is_environment(const char *name)
{
    return name && (strstr(name, "ENVIRONMENT") || strstr(name, "Environment"));
}

gboolean table_holds_settings(Report *report, const char *table)
{
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        if (places[i].holds_settings && report_table_name(report, places[i].table) == table)
            return report_has_column(report, table, "name");
    }
    return FALSE;
}

static Array *edits_new(void)
{
    return array_new(sizeof(Edit));
}

static void edits_clear(Array *edits)
{
    for (guint i = 0; i < edits->len; i++)
        g_free(array_index(edits, Edit, i).text);
    array_set_size(edits, 0);
}

static void add_edit(Array *edits, gint64 position, const char *text)
{
    array_append(edits, &(Edit){position, g_strdup(text)}, 1);
}

/* Nsight has a row for each word, and it may be the word before that makes one a secret. */
static void finish_command(Array *words, Array *edits)
{
    g_autofree const char **argv = g_new0(const char *, words->len + 1);
    for (guint i = 0; i < words->len; i++)
        argv[i] = array_index(words, Edit, i).text;
    g_auto(GStrv) masked = mask_arguments(argv);
    for (guint i = 0; i < words->len; i++) {
        if (!g_str_equal(masked[i], argv[i]))
            add_edit(edits, array_index(words, Edit, i).position, masked[i]);
    }
    edits_clear(words);
}

static char *mask_words(const char *text)
{
    g_auto(GStrv) words = command_line_split(text);
    g_auto(GStrv) masked = mask_arguments((const char *const *)words);
    /* A title is one word that has no quotes, so it may not split as it was joined. */
    return g_strv_equal((const char *const *)words, (const char *const *)masked)
               ? mask_text(text)
               : command_line_join((const char *const *)masked);
}

static gboolean has_full_commands(Report *report)
{
    g_autoptr(Scan) scan = scan_new_raw(report, "META_DATA_CAPTURE", "name, value");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (g_strcmp0(row[0].text, COMMAND_LINES_KEY) == 0)
            return g_strcmp0(row[1].text, "full") == 0;
    }
    return FALSE;
}

static void find_edits(Report *report, size_t place, Array *edits)
{
    g_autoptr(Array) words = edits_new();
    g_autofree char *columns = g_strconcat(places[place].column, ", name", NULL);
    g_autoptr(Scan) scan = scan_new_raw(report, places[place].table, columns);
    gint64 position = 1;
    for (const ScanValue *row; (row = scan_next(scan)); position++) {
        const char *text = row[0].text, *name = places[place].holds_settings ? row[1].text : NULL;
        gboolean begins_command = name && g_str_has_suffix(name, ":COMMAND");
        if (begins_command)
            finish_command(words, edits);
        if (begins_command || (name && strstr(name, ":ARGUMENT_"))) {
            add_edit(words, position, text ?: "");
        } else if (text && (!name || strstr(name, "COMMAND") || setting_is_environment(name))) {
            g_autofree char *masked = (places[place].holds_words ? mask_words : mask_text)(text);
            if (!g_str_equal(masked, text))
                add_edit(edits, position, masked);
        }
    }
    finish_command(words, edits);
}

Secrets *secrets_find(Report *report)
{
    Secrets *secrets = g_new0(Secrets, 1);
    gboolean has_any = FALSE;
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        TableEdits *table = &secrets->tables[i];
        table->edits = edits_new();
        if (places[i].holds_words ? has_full_commands(report)
                                  : !places[i].is_safe_in_ours || !report_is_from_weft(report))
            find_edits(report, i, table->edits);
        table->table = table->edits->len ? report_table_name(report, places[i].table) : NULL;
        has_any |= table->table != NULL;
    }
    if (!has_any)
        g_clear_pointer(&secrets, secrets_free);
    return secrets;
}

void secrets_free(Secrets *secrets)
{
    for (size_t i = 0; secrets && i < G_N_ELEMENTS(places); i++) {
        edits_clear(secrets->tables[i].edits);
        array_unref(secrets->tables[i].edits);
    }
    g_free(secrets);
}

static int place_of(const Secrets *secrets, const char *table)
{
    for (size_t i = 0; secrets && i < G_N_ELEMENTS(places); i++) {
        if (g_strcmp0(secrets->tables[i].table, table) == 0)
            return (int)i;
    }
    return -1;
}

gboolean secrets_are_in(const Secrets *secrets, const char *table)
{
    return place_of(secrets, table) >= 0;
}

static int mask_table(const Secrets *secrets, size_t place, sqlite3 *connection)
{
    const TableEdits *table = &secrets->tables[place];
    int status = execute_printf(connection,
                                "CREATE TEMP TABLE \"%w\" AS SELECT * FROM main.\"%w\" NOT INDEXED",
                                table->table, table->table);
    for (guint i = 0; status == SQLITE_OK && i < table->edits->len; i++) {
        const Edit *edit = &array_index(table->edits, Edit, i);
        status = execute_printf(connection, "UPDATE temp.\"%w\" SET %s = %Q WHERE _rowid_ = %lld",
                                table->table, places[place].column, edit->text, edit->position);
    }
    return status;
}

int secrets_mask_tables(const Secrets *secrets, sqlite3 *connection)
{
    int status = SQLITE_OK;
    for (size_t i = 0; secrets && status == SQLITE_OK && i < G_N_ELEMENTS(places); i++) {
        if (secrets->tables[i].table)
            status = mask_table(secrets, i, connection);
    }
    return status;
}

int secrets_remove_from(Report *report, sqlite3 *copy, const char *table)
{
    const Secrets *secrets = report_secrets(report);
    int place = place_of(secrets, table), status = SQLITE_OK;
    if (place >= 0)
        status = mask_table(secrets, place, copy)
                     ?: execute_printf(copy,
                                       "DELETE FROM main.\"%w\"; INSERT OR IGNORE INTO main.\"%w\" "
                                       "SELECT * FROM temp.\"%w\"; DROP TABLE temp.\"%w\"",
                                       table, table, table, table);
    if (status != SQLITE_OK || !table_holds_settings(report, table))
        return status;
    return execute_printf(
        copy, "DELETE FROM \"%w\" WHERE instr(name, 'ENVIRONMENT') OR instr(name, 'Environment')",
        table);
}
