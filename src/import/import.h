/*
 * The formats of `weft import`, each told by how its files begin. A new one is a file or folder
 * here that defines an ImportFormat, a line in import.c and a page in docs/.
 */
#pragma once

#include "import/source.h"
#include "report/enums.h"
#include "report/write/writer.h"

typedef struct {
    const char *const *inputs;  /* at least one; "-" is standard input */
    const char *const *symbols; /* each --symbols as it was given; NULL if there is none */
    const char *const *remaps;  /* the same for --remap */
    double clock_mhz;           /* 0 if it was not given */
} ImportRequest;

/* The members of a request that a format heeds. Giving another is wrong usage. */
typedef enum {
    IMPORT_TAKES_SYMBOLS = 1 << 0,
    IMPORT_TAKES_CLOCK = 1 << 1,
    IMPORT_TAKES_REMAPS = 1 << 2,
    IMPORT_TAKES_ONE_INPUT = 1 << 3, /* the command then merges the reports of several */
} ImportTakes;

typedef struct Import Import;

typedef struct {
    const char *name;        /* stored in META_DATA_CAPTURE as WEFT_IMPORT_FORMAT */
    const char *description; /* of one file, as in "x is not a Hexagon event log" */
    ImportTakes takes;
    /* Also TRUE for a variant that `read` refuses, since it can say what to do about that. */
    gboolean (*recognises)(Cursor head);
    /* Reads all inputs into `import->writer`, and sets `import->duration`. */
    gboolean (*read)(Import *import, GError **error);
} ImportFormat;

struct Import {
    const ImportRequest *request;
    size_t input_count;
    ReportWriter *writer;
    gint64 duration; /* in nanoseconds, for ANALYSIS_DETAILS */

    const ImportFormat *format;
    Source *first; /* the input that told the format, until it is opened */
    size_t first_index;
    GPtrArray *notes;
    GPtrArray *dependencies; /* NULL unless the report is for the cache */
};

/* Opens an input, each at most once. Fails if it is of another format than the rest. */
Source *import_open(Import *import, size_t index, GError **error);

/* Something missing or degraded: a row of DIAGNOSTIC_EVENT, and a line on stderr at the end. */
void import_note(Import *import, Severity severity, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Names a file that it has looked for, such as a binary. A cached report goes stale with that. */
void import_depends_on(Import *import, const char *path);

/* An input given twice would count twice, and one that is the output would be lost. */
gboolean import_check_distinct(const ImportRequest *request, const char *output, GError **error);
/* NULL if it is of none. */
const ImportFormat *import_format_of(const Source *source);
#define IMPORT_CACHE_KIND "import"
/* Returns a descriptor of the report of one file, from the cache if it is there; or -1. */
int import_through_cache(const char *path, GError **error);

/* The report is whole or absent. The texts of the notes are added to `notes`. */
gboolean import_report(const ImportRequest *request, const char *path, gboolean overwrite,
                       GPtrArray *notes, GError **error);
