/* What the parts of the builder share. Each part owns the tables of one kind of event. */
#pragma once

#include "record/build/builder.h"
#include "report/enums.h"
#include "report/write/writer.h"

typedef struct {
    ReportWriter *writer;
    const BuildImport *import; /* NULL for a recording of weft's */
    gboolean window_opened;
    gint64 origin;     /* the journal's time at the report's 0 */
    gint64 latest;     /* in the report's time; at the end, the length of the recording */
    double running_ns; /* of all threads, once threads_part has finished */
    GPtrArray *findings;
    void *threads; /* the state of threads_part */
} Build;

/* What came before the recording began is put at its start. */
static inline gint64 build_time(const Build *build, gint64 journal_time)
{
    /* Far enough from overflow that a damaged journal's times can be added. */
    const gint64 last = G_MAXINT64 / 4;
    return build->window_opened && journal_time > build->origin
               ? MIN(journal_time - build->origin, last)
               : 0;
}

static inline gint64 build_span_end(const Build *build, gint64 journal_start, gint64 duration)
{
    const gint64 most = G_MAXINT64 / 4;
    return build_time(build, MIN(journal_start, most) + CLAMP(duration, 0, most));
}

static inline gint64 build_global_tid(gint64 journal_thread)
{
    return GLOBAL_ID_THIS_HOST | (journal_thread & (GLOBAL_ID_THIS_HOST - 1));
}

/* Valid UTF-8, which other programs' SQLite bindings insist on. */
char *build_text(Cursor bytes);
gint64 build_string_id(Build *build, Cursor bytes);

void build_diagnostic(Build *build, gint64 time, Severity severity, const char *text);
/* A diagnostic that the user is told of when the report is done. */
void build_finding(Build *build, Severity severity, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* A name that the program gave outranks the one that the kernel knows. */
void build_name_thread(Build *build, gint64 journal_thread, const char *name);

/* The end of the recording, if the thread lives on. */
gint64 build_thread_end(Build *build, gint64 journal_thread);

/* The same for its process, also if it was the last to end. These three need threads_part to have
 * finished. */
gint64 build_process_end(Build *build, gint64 journal_thread);
/* Whether any of its life lies in the recording. */
gboolean build_has_process(const Build *build, guint32 pid);
/* Whether it lived on, or lasted until the exit of the last process. */
gboolean build_thread_lasted(Build *build, gint64 journal_thread);

/* Each is listed in builder.c. Most sources need none: record/rows.h writes their rows. */
typedef struct {
    guint64 kinds; /* a bit for each JournalKind that it takes */
    void *(*create)(Build *build);
    void (*add)(void *state, Build *build, JournalRecord *record);
    void (*finish)(void *state, Build *build);
    void (*destroy)(void *state);
} BuildPart;

#define KIND(name) (1ULL << JOURNAL_##name)

extern const BuildPart facts_part, threads_part, processes_part, stacks_part, calls_part, nvtx_part,
    rows_part, lines_part;
