#include "analysis/registry.h"

#include <string.h>

#include "analysis/summary.h"
#include "base/error.h"

/* Each is a StatsReport called NAME_report, in reports/. */
/* clang-format off */
#define ALL_REPORTS(R) \
    R(osrt_sum)
/* clang-format on */

#define DECLARE(name) extern const StatsReport name##_report;
ALL_REPORTS(DECLARE)
#define ADDRESS(name) &name##_report,
const StatsReport *const stats_reports[] = {ALL_REPORTS(ADDRESS) NULL};

static gboolean answers_to(const StatsReport *kind, const char *name)
{
    g_auto(GStrv) old_names = g_strsplit(kind->old_names ?: "", " ", -1);
    return strcmp(kind->name, name) == 0 || g_strv_contains((const char **)old_names, name);
}

static StatsVariant variant_called(const char *name)
{
    static const char *const names[] = {"base", "mangled", "nvtx-name"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (strcmp(name, names[i]) == 0)
            return 1 << i;
    }
    return 0;
}

const StatsReport *stats_find(const char *name, StatsVariant *variants, GError **error)
{
    g_auto(GStrv) words = g_strsplit(name, ":", -1);
    const StatsReport *const *kind = stats_reports;
    while (*kind && !(words[0] && answers_to(*kind, words[0])))
        kind++;
    if (!*kind) {
        g_set_error(error, WEFT_ERROR, WEFT_ERROR_USAGE,
                    "there is no report '%s'; see 'weft stats --help-reports'", name);
        return NULL;
    }
    *variants = 0;
    for (char **word = words + 1; *word; word++) {
        StatsVariant variant = variant_called(*word) & (*kind)->variants;
        if (!variant) {
            g_set_error(error, WEFT_ERROR, WEFT_ERROR_USAGE,
                        "%s has no variant ':%s'; see 'weft stats --help-reports'", words[0],
                        *word);
            return NULL;
        }
        *variants |= variant;
    }
    return *kind;
}

static Summary *collect(const SummarySpec *spec, const StatsQuery *query)
{
    Summary *summary = summary_new(spec);
    if (spec->collect)
        spec->collect(summary, query);
    for (const SummarySource *source = spec->sources; !spec->collect && source->table; source++)
        summary_scan(summary, query, source);
    return summary;
}

Table *stats_run(const StatsReport *kind, const StatsQuery *query, GError **error)
{
    g_autoptr(Summary) summary = kind->summary ? collect(kind->summary, query) : NULL;
    g_autoptr(Table) table = summary ? summary_table(summary) : kind->build(query);
    return report_check(query->report, error) ? g_steal_pointer(&table) : NULL;
}

GArray *stats_row_values(const StatsReport *kind, const StatsQuery *query, size_t row,
                         GError **error)
{
    if (!kind->summary)
        return g_array_new(FALSE, FALSE, sizeof(gint64));
    g_autoptr(Summary) summary = collect(kind->summary, query);
    return report_check(query->report, error) ? summary_row_values(summary, row) : NULL;
}
