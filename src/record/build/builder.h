/* Turns journal records into a report. Profiling and `weft recover` both use it. */
#pragma once

#include "record/journal/reader.h"
#include "report/write/writer.h"

typedef struct Builder Builder;

/* `path` must be absent or empty. */
Builder *builder_new(const char *path, GError **error);

/* For records that are made from another tool's file, which may be of another machine. */
typedef struct {
    ReportWriter *writer; /* the importer adds the recording's times to it, and finishes it */
    char *(*name_kernel_address)(void *data, guint64 address);
    void *data;
} BuildImport;

/* `import` must outlive it. */
Builder *builder_new_for_import(const BuildImport *import);
void builder_free(Builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Builder, builder_free)

ReportWriter *builder_writer(const Builder *builder);

/* Returns FALSE once the report cannot be written. A record that makes no sense is ignored. */
gboolean builder_add(Builder *builder, JournalRecord *record);

/* On success, appends to `findings`, if any, the diagnostics that the user has not been told. */
gboolean builder_finish(Builder *builder, GPtrArray *findings, GError **error);
