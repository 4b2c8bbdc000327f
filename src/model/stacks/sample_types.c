#include "model/stacks/sample_types.h"

#include "base/containers/arrays.h"
#include "model/stacks/sampling.h"
#include "report/read/scan.h"

typedef struct {
    Groups all;
    const SampleType *chosen;
} SampleTypes;

static void clear_type(gpointer type)
{
    array_unref(((SampleType *)type)->ids);
}

static void *load_types(Report *report)
{
    SampleTypes *types = g_new(SampleTypes, 1);
    *types = (SampleTypes){groups_init(sizeof(SampleType), clear_type)};
    g_autoptr(Scan) scan =
        scan_new(report, "WEFT_SAMPLE_TYPES", "id, name, unit, period, isDefault");
    for (const ScanValue *row; (row = scan_next(scan));) {
        const char *name = printable_event_name(report, row[1].text ?: "");
        const char *unit = printable_event_name(report, row[2].text ?: "");
        SampleType *type = groups_get(&types->all, KEY_OF((gintptr)name, (gintptr)unit));
        if (!type->ids) {
            *type = (SampleType){name, unit, .has_one_period = TRUE};
            type->ids = array_new(sizeof(gint64));
        }
        array_add(type->ids, row[0].integer);
        type->has_one_period &= !scan_is_null(&row[3]);
        type->is_default |= row[4].integer != 0;
    }
    return types;
}

static void free_types(void *types)
{
    groups_clear(&((SampleTypes *)types)->all);
    g_free(types);
}

static SampleTypes *types_of(Report *report)
{
    static const ReportCache cache = {load_types, free_types};
    return (SampleTypes *)report_cached(report, &cache);
}

const Array *report_sample_types(Report *report)
{
    return types_of(report)->all.records;
}

const SampleType *report_find_sample_type(Report *report, const char *name)
{
    foreach(const SampleType, type, report_sample_types(report))
    {
        if (g_str_equal(type->name, name))
            return type;
    }
    return NULL;
}

gboolean report_choose_sample_type(Report *report, const char *name)
{
    types_of(report)->chosen = report_find_sample_type(report, name);
    return report_has_chosen_sample_type(report);
}

gboolean report_has_chosen_sample_type(Report *report)
{
    return types_of(report)->chosen != NULL;
}

const SampleType *report_shown_sample_type(Report *report)
{
    if (types_of(report)->chosen)
        return types_of(report)->chosen;
    foreach(const SampleType, type, report_sample_types(report))
    {
        if (type->is_default)
            return type;
    }
    return NULL;
}

gboolean sample_type_has_id(const SampleType *type, gint64 id)
{
    foreach(const gint64, each, type->ids)
    {
        if (*each == id)
            return TRUE;
    }
    return FALSE;
}

/* For each type, its rows of WEFT_SAMPLE_VALUES; and last, the samples of the timeline. */
static void *count_samples(Report *report)
{
    const Array *types = report_sample_types(report);
    guint64 *counts = g_new0(guint64, types->len + 1);
    g_autoptr(Scan) values = scan_new(report, "WEFT_SAMPLE_VALUES", "typeId");
    for (const ScanValue *row; (row = scan_next(values));) {
        for (guint i = 0; i < types->len; i++)
            counts[i] += sample_type_has_id(&array_index(types, SampleType, i), row[0].integer);
    }
    g_autoptr(Scan) timeline = scan_new(report, "COMPOSITE_EVENTS", "id");
    while (scan_next(timeline))
        counts[types->len]++;
    return counts;
}

/* NULL stands for the timeline. */
static guint64 sample_count(Report *report, const SampleType *type)
{
    static const ReportCache cache = {count_samples, g_free};
    const Array *types = report_sample_types(report);
    const guint64 *counts = report_cached(report, &cache);
    return counts[type ? type - &array_index(types, SampleType, 0) : types->len];
}

gboolean sample_type_has_values(Report *report, const SampleType *type)
{
    return sample_count(report, type) > 0;
}

const SampleType *report_weighed_sample_type(Report *report)
{
    const SampleType *type = report_shown_sample_type(report);
    if (!type || !type->is_default || !report_has_rows(report, "COMPOSITE_EVENTS"))
        return type;
    if (!report_has_rows(report, "WEFT_INPUTS"))
        return type->has_one_period ? NULL : type;
    /* In a merge, the timeline may have the samples of other inputs too. */
    guint64 count = sample_count(report, type);
    gboolean is_enough =
        report_has_chosen_sample_type(report) ? count > 0 : count == sample_count(report, NULL);
    return is_enough ? type : NULL;
}

const char *sample_type_names(Report *report, const SampleType *left_out)
{
    g_autoptr(GString) names = g_string_new(NULL);
    foreach(const SampleType, type, report_sample_types(report))
    {
        if (type != left_out)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", type->name);
    }
    return report_intern(report, names->str);
}

typedef struct {
    const char *unit;
    gint64 size;
} Scale;

static gint64 scale_of(const SampleType *type, const Scale *scale)
{
    while (scale->unit && !g_str_equal(scale->unit, type->unit))
        scale++;
    return scale->size;
}

gint64 sample_type_nanoseconds(const SampleType *type)
{
    static const Scale scales[] = {
        {"nanoseconds", 1},        {"ns", 1},       {"microseconds", 1000},  {"us", 1000},
        {"milliseconds", 1000000}, {"ms", 1000000}, {"seconds", 1000000000}, {0}};
    return scale_of(type, scales);
}

gint64 sample_type_bytes(const SampleType *type)
{
    static const Scale scales[] = {
        {"bytes", 1}, {"kilobytes", 1 << 10}, {"megabytes", 1 << 20}, {0}};
    return scale_of(type, scales);
}

gboolean sample_type_is_cpu_time(const SampleType *type)
{
    return sample_type_nanoseconds(type) &&
           g_strv_contains((const char *[]){"cpu", "cpu-clock", "task-clock", NULL}, type->name);
}
