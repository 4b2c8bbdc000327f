/* Prints docs/columns.md, by running every report and rule on a file that has no events. */
#include <stdio.h>
#include <unistd.h>

#include "analysis/rules/rules.h"
#include "analysis/stats/registry.h"
#include "cli/print/cell_format.h"

static Report *open_empty_report(GError **error)
{
    g_autofree char *path = NULL;
    int file = g_file_open_tmp(NULL, &path, error);
    if (file < 0)
        return NULL;
    close(file);
    sqlite3 *database;
    sqlite3_open(path, &database);
    g_autofree char *sql = schema_create_table_sql(TABLE_StringIds);
    sqlite3_exec(database, sql, NULL, NULL, NULL);
    sqlite3_close(database);
    Report *report = report_open(path, error);
    unlink(path);
    return report;
}

static char *list_columns(const Table *table)
{
    const TableStyle style = {FORMAT_CSV, {"ns", 1}};
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < table->column_count; i++) {
        g_autofree char *header = cell_format_header(&style, &table->columns[i]);
        g_string_append_printf(list, "%s%s", i ? ", " : "", header);
    }
    return g_string_free(list, FALSE);
}

static char *report_columns_with(const StatsReport *kind, Report *report, StatsVariant variants)
{
    g_autoptr(Table) table = stats_run(kind, &(StatsQuery){report, ALL_TIME, variants}, NULL);
    return list_columns(table);
}

static void print_report(const StatsReport *kind, Report *report)
{
    g_autofree char *columns = report_columns_with(kind, report, 0);
    printf("| `%s` | %s.", kind->name, kind->description);
    const char *lead = " Variants:";
    for (int bit = 0; stats_variant_names[bit]; bit++) {
        if (kind->variants & 1 << bit) {
            printf("%s `:%s`", lead, stats_variant_names[bit]);
            lead = ",";
        }
    }
    g_auto(GStrv) old_names = g_strsplit(kind->old_names ?: "", " ", -1);
    g_autofree char *old_list = g_strjoinv("`, `", old_names);
    if (kind->variants)
        putchar('.');
    if (*old_list)
        printf(" Also called `%s`.", old_list);
    printf(" | %s |\n", columns);
    for (int bit = 0; stats_variant_names[bit]; bit++) {
        if (!(kind->variants & 1 << bit))
            continue;
        g_autofree char *varied = report_columns_with(kind, report, 1 << bit);
        if (!g_str_equal(varied, columns))
            printf("| `%s:%s` | | %s |\n", kind->name, stats_variant_names[bit], varied);
    }
}

int main(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Report) report = open_empty_report(&error);
    if (!report) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    puts(
        "# The columns of reports and rules\n\n"
        "`make docs` writes this page from the code. The names are the headers of `--format csv`.\n"
        "Some reports add columns for what a file holds, such as one for each Hexagon event.\n\n"
        "## Reports of weft stats\n\n| Report | What it shows | Columns |\n|---|---|---|");
    for (const StatsReport *const *kind = stats_reports; *kind; kind++)
        print_report(*kind, report);
    puts("\n## Rules of weft analyze\n\n| Rule | What it finds | Columns |\n|---|---|---|");
    for (const Rule *const *rule = rules; *rule; rule++) {
        RuleRequest request = rule_request(*rule);
        g_autoptr(Findings) findings = rule_run(&request, report, ALL_TIME, NULL);
        g_autofree char *columns = list_columns(findings->table);
        printf("| `%s` | %s | %s |\n", (*rule)->name, (*rule)->title, columns);
    }
    return 0;
}
