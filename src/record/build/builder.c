#include "record/build/builder.h"

#include "base/containers/array.h"
#include "record/build/build.h"

enum {
    DIAGNOSTIC_CLOCK_OF_TARGET = 1,
    DIAGNOSTIC_FROM_RECORDER = 2,
};

static const BuildPart *const parts[] = {&facts_part, &threads_part, &processes_part, &stacks_part,
                                         &calls_part, &nvtx_part,    &rows_part,      &lines_part};

struct Builder {
    Build build;
    void *states[G_N_ELEMENTS(parts)];
};

char *build_text(Cursor bytes)
{
    size_t length = cursor_left(&bytes);
    return g_utf8_make_valid(length ? (const char *)bytes.at : "", (gssize)length);
}

gint64 build_string_id(Build *build, Cursor bytes)
{
    g_autofree char *text = build_text(bytes);
    return report_writer_string(build->writer, text);
}

void build_diagnostic(Build *build, gint64 time, Severity severity, const char *text)
{
    REPORT_ADD(build->writer, DIAGNOSTIC_EVENT, .timestamp = value_int(time),
               .timestampType = value_int(DIAGNOSTIC_CLOCK_OF_TARGET),
               .source = value_int(DIAGNOSTIC_FROM_RECORDER), .severity = value_int(severity),
               .text = value_text(text), .globalPid = value_int(GLOBAL_ID_THIS_HOST));
}

void build_finding(Build *build, Severity severity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    build_diagnostic(build, build->latest, severity, text);
    g_ptr_array_add(build->findings, text);
}

static Builder *create(ReportWriter *writer, const BuildImport *import)
{
    Builder *builder = g_new0(Builder, 1);
    builder->build.writer = writer;
    builder->build.import = import;
    builder->build.findings = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        builder->states[i] = parts[i]->create(&builder->build);
    return builder;
}

Builder *builder_new(const char *path, GError **error)
{
    ReportWriter *writer = report_writer_new(path, error);
    return writer ? create(writer, NULL) : NULL;
}

Builder *builder_new_for_import(const BuildImport *import)
{
    return create(import->writer, import);
}

void builder_free(Builder *builder)
{
    if (!builder)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        parts[i]->destroy(builder->states[i]);
    g_ptr_array_unref(builder->build.findings);
    if (!builder->build.import)
        report_writer_free(builder->build.writer);
    g_free(builder);
}

ReportWriter *builder_writer(const Builder *builder)
{
    return builder->build.writer;
}

gboolean builder_add(Builder *builder, JournalRecord *record)
{
    G_STATIC_ASSERT(JOURNAL_KIND_COUNT <= 64);
    for (size_t i = 0; i < G_N_ELEMENTS(parts) && record->kind < JOURNAL_KIND_COUNT; i++) {
        if (parts[i]->kinds >> record->kind & 1)
            parts[i]->add(builder->states[i], &builder->build, record);
    }
    return !report_writer_failed(builder->build.writer);
}

gboolean builder_finish(Builder *builder, GPtrArray *findings, GError **error)
{
    Build *build = &builder->build;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        parts[i]->finish(builder->states[i], build);
    if (!build->import && !report_writer_finish(build->writer, error))
        return FALSE;
    for (guint i = 0; findings && i < build->findings->len; i++)
        g_ptr_array_add(findings, g_strdup(build->findings->pdata[i]));
    return TRUE;
}
