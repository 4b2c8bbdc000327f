/*
 * The formats of `weft export`. A new one is a file in this folder that defines an ExportFormat,
 * a line in export.c and a section of docs/export.md.
 */
#pragma once

#include "analysis/timeline/profile_kinds.h"
#include "base/sink.h"

/* One of several files. The texts are for its name: see export_parts.h. */
typedef struct {
    char *suffix;
    char *name;
    GBytes *bytes;
} ExportPart;

typedef struct {
    Report *report;
    TimeWindow window;
    ProfileKind stacks;
    const char *const *tables; /* NULL for all */
    const char *event;         /* of imported flat profiles; NULL for the first */
    gboolean hides_inlined;
    const ExportPart *part; /* while one is written */

    GPtrArray *notes;   /* gets what the user should be told; may be NULL */
    GPtrArray *written; /* gets the path of each file */
} ExportRequest;

/* The members of a request that a format heeds. */
typedef enum {
    EXPORT_TAKES_WINDOW = 1 << 0,
    EXPORT_TAKES_STACKS = 1 << 1,
    EXPORT_TAKES_TABLES = 1 << 2,
} ExportTakes;

/*
 * It has either `write`, or `write_file` if it cannot be written from start to end, or `make_parts`
 * if it may be several files.
 */
typedef struct {
    const char *name;
    const char *suffix;
    ExportTakes takes;
    gboolean is_binary;
    gboolean is_gzipped;
    gboolean (*write)(const ExportRequest *request, Sink *sink, GError **error);
    gboolean (*write_file)(const ExportRequest *request, const char *path, GError **error);
    gboolean (*make_parts)(const ExportRequest *request, Array *parts, GError **error);
} ExportFormat;

/* Ends with NULL. */
extern const ExportFormat *const export_formats[];

/* For a format that has nothing to write: fails with "REPORT has no `what`". */
gboolean export_lacks(const ExportRequest *request, const char *what, GError **error);

void export_note(const ExportRequest *request, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For imported flat profiles: fails if the request has a window. */
gboolean export_check_timeless(const ExportRequest *request, GError **error);

gboolean export_would_replace_report(const Report *report, const char *path);

/* The file is whole or absent, and gzipped if its name ends in .gz. "-" is standard output. */
gboolean export_report(const ExportFormat *format, const ExportRequest *request, const char *path,
                       gboolean overwrite, GError **error);
