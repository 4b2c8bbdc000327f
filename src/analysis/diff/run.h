/* What a comparison keeps of one report: the rows of its summaries, in one shape. */
#pragma once

#include "base/containers/texts.h"
#include "model/window.h"

/* The unit of CPU samples whose period the file does not give. */
#define UNTIMED_SAMPLES "samples"

/* How a value came about, which decides its sampling error. */
typedef enum {
    MEASURE_SAMPLES, /* a count of samples, times their period */
    MEASURE_SPANS,   /* a sum of durations */
    MEASURE_COUNTER,
    MEASURE_BYTES, /* of memory, which come with their variance */
    MEASURE_EXACT, /* by a simulator */
} Measure;

/* The first are where time is spent. Each later one may only hold or await the earlier ones. */
typedef enum {
    LEVEL_WORK,
    LEVEL_STALL,
    LEVEL_WAIT,
    LEVEL_CALL,
    LEVEL_RANGE,
    LEVEL_WALL,
} DiffLevel;

typedef struct {
    const char *kind;   /* as shown; entries of different kinds never match */
    const char *plural; /* for notes */
    const char *report; /* of `weft stats`, that it is read from */
    Measure measure;
    DiffLevel level;
    gboolean is_code; /* its names are functions, and its details modules */
} DiffSource;

typedef struct {
    const char *name;
    const char *detail; /* or NULL */
    double value;
    double count;      /* of samples or spans */
    double deviation;  /* of one span */
    gboolean is_idle;  /* a wait for work */
    gboolean is_stall; /* a wait for no other thread: a sleep, I/O or a CPU */
    double in_callees; /* of a function, in the unit of its value */
    double variance;   /* of the value, where that is known */
} Reading;

/* The readings of one source in one unit. */
typedef struct {
    const DiffSource *source;
    const char *unit;    /* NULL for nanoseconds */
    const char *subject; /* the one counter that it holds, else NULL */
    double period;       /* what one sample stands for, or 0 */
    Array *readings;     /* Reading; a name may repeat */
} Sheet;

typedef struct {
    char *path;
    Array *sheets;
    GHashTable *build_ids; /* by the module's file name; "" if unknown or ambiguous */
    guint thread_count;
    gboolean has_python_frames;
    int exit_status;
    Array *lacks;
    TextStore texts;
} DiffRun;

/* NULL if the file is damaged. The run outlives the report. */
DiffRun *diff_run_read(Report *report, TimeWindow window, GError **error);
void diff_run_free(DiffRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DiffRun, diff_run_free)

/* What a sample, or a Hexagon log's cycle, stands for: `period` of `unit`, as in Sheet. */
typedef struct {
    const char *unit;
    double period;
} SampleWorth;
SampleWorth sample_worth_of(Report *report);
