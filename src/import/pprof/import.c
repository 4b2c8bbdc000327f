/* pprof profiles. Several are added up, as pprof does. */
#include <stdint.h>

#include "base/error.h"
#include "import/pprof/locations.h"
#include "model/lacks/unrecorded.h"
#include "report/write/start_time.h"

enum {
    MAX_PROFILE_BYTES = 1 << 30,
    MAX_SAMPLE_TYPES = 256,
    LABELS_NAMED = 8,
};

typedef struct {
    char *name, *unit;
    gint64 period;
} PprofType;

typedef struct {
    Import *import;
    PprofStacks stacks;
    Array *types;
    guint default_type;
    gint64 start;
    KeySet threads;
    GPtrArray *unused_labels;
    guint64 negative_values;
} Importer;

static void clear_type(gpointer type)
{
    g_free(((PprofType *)type)->name);
    g_free(((PprofType *)type)->unit);
}

static gboolean is_named(const PprofTables *tables, const Pprof__ValueType *type, const char *name,
                         const char *unit)
{
    return g_str_equal(pprof_string(tables, type->type), name) &&
           g_str_equal(pprof_string(tables, type->unit), unit);
}

/* -1 unless one of the types is the number of samples. */
static int position_of_counts(const PprofTables *tables)
{
    for (guint i = 0; i < tables->sample_types->len; i++) {
        if (is_named(tables, &array_index(tables->sample_types, Pprof__ValueType, i), "samples",
                     "count"))
            return (int)i;
    }
    return -1;
}

/* FALSE if an earlier profile had others. */
static gboolean take_types(Importer *importer, const PprofTables *tables)
{
    gboolean is_first = !importer->types->len;
    if (!is_first && importer->types->len != tables->sample_types->len)
        return FALSE;
    const char *preferred = pprof_string(tables, (gint64)tables->numbers[FIELD_DEFAULT_TYPE]);
    importer->default_type = tables->sample_types->len - 1;
    for (guint i = 0; i < tables->sample_types->len; i++) {
        const Pprof__ValueType *stored = &array_index(tables->sample_types, Pprof__ValueType, i);
        const char *name = pprof_string(tables, stored->type),
                   *unit = pprof_string(tables, stored->unit);
        gint64 period =
            position_of_counts(tables) >= 0 && is_named(tables, &tables->period_type, name, unit)
                ? MAX((gint64)tables->numbers[FIELD_PERIOD], 0)
                : 0;
        if (is_first)
            array_append(importer->types, &(PprofType){g_strdup(name), g_strdup(unit), period}, 1);
        PprofType *type = &array_index(importer->types, PprofType, i);
        if (!is_named(tables, stored, type->name, type->unit))
            return FALSE;
        type->period = type->period == period ? period : 0;
        if (*preferred && g_str_equal(name, preferred))
            importer->default_type = i;
    }
    return TRUE;
}

static void note_unused_label(Importer *importer, const char *key)
{
    GPtrArray *labels = importer->unused_labels;
    if (labels->len < LABELS_NAMED &&
        !g_ptr_array_find_with_equal_func(labels, key, g_str_equal, NULL))
        g_ptr_array_add(labels, g_strdup(key));
}

/* weft's own export gives each sample's thread in three labels. Returns a globalTid, or 0. */
static gint64 thread_of(Importer *importer, const PprofTables *tables, const Pprof__Sample *sample)
{
    guint64 pid = 0, tid = 0;
    const char *name = NULL;
    for (size_t i = 0; i < sample->n_label; i++) {
        const char *key = pprof_string(tables, sample->label[i]->key);
        const char *text = pprof_string(tables, sample->label[i]->str);
        guint64 *number = g_str_equal(key, "pid") ? &pid : g_str_equal(key, "tid") ? &tid : NULL;
        if (g_str_equal(key, "thread") && *text)
            name = text;
        else if (!number ||
                 !g_ascii_string_to_unsigned(text, 10, 0, GLOBAL_ID_FIELD_MASK, number, NULL))
            note_unused_label(importer, key);
    }
    if (!pid || !tid) {
        if (name || pid || tid)
            note_unused_label(importer, name ? "thread" : pid ? "pid" : "tid");
        return 0;
    }
    ReportWriter *writer = importer->import->writer;
    gint64 thread = global_tid(pid, tid);
    guint32 known = importer->threads.count;
    if (name && key_set_add(&importer->threads, &thread, 1) == known) {
        REPORT_ADD(writer, ThreadNames, .nameId = value_int(report_writer_string(writer, name)),
                   .globalTid = value_int(thread));
        if (pid == tid)
            REPORT_ADD(writer, PROCESSES, value_int(global_pid(pid)), value_int((gint64)pid),
                       value_text(name));
    }
    return thread;
}

/* FALSE if it is damaged. */
static gboolean write_sample(Importer *importer, const PprofTables *tables, Locations *locations,
                             int counts, Cursor bytes)
{
    g_autoptr(Pprof__Sample) sample = pprof_unpack(&pprof__sample__descriptor, bytes);
    gint64 stack = sample && sample->n_value == importer->types->len
                       ? locations_stack_of(locations, sample)
                       : 0;
    if (!stack)
        return FALSE;
    gint64 thread = thread_of(importer, tables, sample);
    for (guint i = 0; i < sample->n_value; i++) {
        importer->negative_values += sample->value[i] < 0;
        if (sample->value[i] > 0)
            REPORT_ADD(importer->import->writer, WEFT_SAMPLE_VALUES, .typeId = value_int(i + 1),
                       .stackId = value_int(stack), .value = value_int(sample->value[i]),
                       .samples =
                           counts < 0 ? (Value){0} : value_int(MAX(sample->value[counts], 0)),
                       .globalTid = value_int_if(thread != 0, thread));
    }
    return TRUE;
}

static void write_samples(Importer *importer, const Source *source, const PprofTables *tables,
                          Binaries *binaries)
{
    g_autoptr(Locations) locations = locations_new(&importer->stacks, tables, binaries);
    guint64 damaged = 0;
    const guint8 *first_damaged = NULL;
    int counts = position_of_counts(tables);
    Cursor in = tables->bytes;
    for (Field field; field_take(&in, &field);) {
        if (field.number == FIELD_SAMPLE &&
            !write_sample(importer, tables, locations, counts, field.bytes) && !damaged++)
            first_damaged = field.start;
    }
    if (damaged)
        import_note(importer->import, SEVERITY_WARNING,
                    "damaged samples of %s were left out: %ju, the first at offset %td",
                    source->name, (uintmax_t)damaged, first_damaged - tables->bytes.at);
    if (tables->unknown_fields)
        import_note(importer->import, SEVERITY_INFO,
                    "skipped %ju fields of %s that pprof did not have",
                    (uintmax_t)tables->unknown_fields, source->name);
}

static gboolean has_named_types(const PprofTables *tables)
{
    foreach(const Pprof__ValueType, type, tables->sample_types)
    {
        if ((guint64)type->type >= tables->strings->len ||
            (guint64)type->unit >= tables->strings->len)
            return FALSE;
    }
    return tables->sample_types->len > 0;
}

static gboolean take_profile(Importer *importer, const Source *source, Cursor bytes, GError **error)
{
    Import *import = importer->import;
    g_auto(PprofTables) tables;
    pprof_tables_init(&tables, bytes);
    size_t end = cursor_left(&tables.bytes);
    gboolean is_whole = tables.is_whole && !source->is_cut;
    if (!has_named_types(&tables))
        return fail_with(error, "%s %s at offset %zu, before it has named its sample types",
                         source->name, tables.is_whole ? "ends" : "is damaged or cut", end);
    if (tables.sample_types->len > MAX_SAMPLE_TYPES)
        return fail_with(error, "%s has more than %d sample types", source->name, MAX_SAMPLE_TYPES);
    if (!take_types(importer, &tables))
        return fail_with(error, "%s has other sample types than %s, so they cannot be added up",
                         source->name, import->request->inputs[0]);
    g_autoptr(Binaries) binaries = binaries_new(import, source, error);
    if (!binaries)
        return FALSE;
    if (!is_whole || pprof_lacks_strings(&tables))
        import_note(import, SEVERITY_WARNING,
                    "this report is partial: %s is damaged or cut at offset %zu", source->name,
                    end);
    write_samples(importer, source, &tables, binaries);
    binaries_note_missing(binaries);
    gint64 start = (gint64)tables.numbers[FIELD_TIME];
    if (start > 0)
        importer->start = importer->start ? MIN(importer->start, start) : start;
    import->duration =
        MIN(import->duration + (gint64)MIN(tables.numbers[FIELD_DURATION], G_MAXINT64 / 4),
            G_MAXINT64 / 4);
    return TRUE;
}

static gboolean take_input(Importer *importer, size_t index, GError **error)
{
    g_autoptr(Source) source = import_open(importer->import, index, error);
    g_autoptr(GBytes) bytes = source ? source_read_all(source, MAX_PROFILE_BYTES, error) : NULL;
    return bytes &&
           take_profile(importer, source,
                        cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)), error);
}

static void finish(Importer *importer)
{
    Import *import = importer->import;
    for (guint i = 0; i < importer->types->len; i++) {
        const PprofType *type = &array_index(importer->types, PprofType, i);
        REPORT_ADD(import->writer, WEFT_SAMPLE_TYPES, value_int(i + 1), value_text(type->name),
                   value_text(type->unit), value_int_if(type->period != 0, type->period),
                   value_int(i == importer->default_type));
    }
    stack_writer_finish(&importer->stacks.writer, FALSE);
    if (importer->start)
        write_start_time(import->writer, importer->start, (Value){0});
    unrecorded_store(import->writer, UNRECORDED_TIMES);
    if (importer->negative_values)
        import_note(import, SEVERITY_WARNING,
                    "%ju negative values were left out; give the two profiles to 'weft diff' "
                    "instead of their difference",
                    (uintmax_t)importer->negative_values);
    g_autofree char *labels = importer->unused_labels->len
                                  ? g_strjoinv(", ", (char **)importer->unused_labels->pdata)
                                  : NULL;
    if (labels)
        import_note(import, SEVERITY_INFO, "skipped the samples' labels: %s", labels);
}

static gboolean read_profiles(Import *import, GError **error)
{
    g_autoptr(Array) types = array_new(sizeof(PprofType));
    array_set_clear_func(types, clear_type);
    g_autoptr(GPtrArray) labels = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    Importer importer = {import, {{import->writer}, {import}}, types, .unused_labels = labels};
    gboolean is_read = TRUE;
    for (size_t i = 0; is_read && i < import->input_count; i++)
        is_read = take_input(&importer, i, error);
    if (is_read)
        finish(&importer);
    key_set_clear(&importer.stacks.stacks);
    frame_lines_clear(&importer.stacks.lines);
    key_set_clear(&importer.threads);
    return is_read;
}

const ImportFormat pprof_import = {
    .name = "pprof",
    .description = "a pprof profile",
    .takes = IMPORT_TAKES_SYMBOLS | IMPORT_TAKES_REMAPS,
    .recognises = pprof_recognises,
    .read = read_profiles,
};
