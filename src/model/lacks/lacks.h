/*
 * What a report lacks: whatever a person must know before trusting its figures. Every reader says
 * it first. A whole recording of a program that ended well lacks nothing.
 */
#pragma once

#include "report/read/reader.h"

/* How an importer's diagnostic for LACK_NAMES begins. Reports keep it, so it cannot change. */
#define NAMES_MISSING_PREFIX "names are missing"

/* In the order of telling. */
typedef enum {
    LACK_PARTIAL, /* the recording stops before the program does */
    LACK_PROGRAM_FAILED,
    LACK_DROPPED_EVENTS,
    LACK_KERNELS,    /* launches were recorded, and no kernel was; or GPU records end early */
    LACK_UNRECORDED, /* see unrecorded.h */
    LACK_NAMES,      /* an import's binaries were not found */
    LACK_COLUMN,
    LACK_UNKNOWN_VERSION,
    LACK_STALE_EXPORT,
    LACK_TIME_ORIGIN,
    LACK_UNKNOWN_TABLES,
    LACK_KIND_COUNT,
} LackKind;

typedef struct {
    LackKind kind;
    char *path;  /* the report's */
    char *input; /* in a merged report, the recording that has the lack; else NULL */
    char *text; /* what is lacking, and what that means for the figures; it may hold outside text */
} Lack;

/* An array of Lack, which owns its texts. */
Array *lacks_new(void);
/* Copies `lack` to the end. */
void lacks_add(Array *lacks, const Lack *lack);
void lacks_add_all(Array *lacks, const Array *more);

const Array *report_lacks(Report *report);
gboolean lacks_have(const Array *lacks, LackKind kind);
/* Whether kernels, copies or fills ran that cannot be read, so that a gap is no idle time. */
gboolean report_lacks_gpu_work(Report *report);

/* Adds a lack if the file `export` is older than `capture`, which may be NULL. */
void lacks_check_age(Array *lacks, const char *export, const char *capture);

/* A few lines that each name their file, however many files the lacks come from. */
GStrv lacks_describe(const Array *lacks);

/* As WEFT_INPUT_LACKS stores it. */
const char *lack_kind_name(LackKind kind);

/* How a program ended, from best to worst. */
typedef enum {
    ENDING_CLEAN, /* or not recorded */
    ENDING_FAILED,
    ENDING_KILLED,
    ENDING_CRASHED,
} Ending;

/* As a shell gives it: 128 plus the number of a fatal signal. 0 if it was not recorded. */
int report_exit_status(Report *report);
Ending ending_of(int exit_status);
/* Such as "crashed with SIGSEGV (status 139)". The caller frees it. */
char *ending_describe(int exit_status);
