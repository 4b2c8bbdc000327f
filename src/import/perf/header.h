/* What a perf.data says of its recording. A file has it in sections, and a pipe in records. */
#pragma once

#include "base/containers/arrays.h"
#include "base/cursor.h"
#include "import/perf/format.h"

enum {
    MAX_PERF_EVENTS = 1 << 14,
    MAX_FEATURE_BYTES = 64 << 20,
};

typedef struct {
    struct perf_event_attr attributes;
    guint number; /* from 0 */
    char *name;   /* NULL if the file does not say */
} PerfEvent;

/* An event as it was opened for one CPU or thread. Records name it by its id. */
typedef struct {
    PerfEvent *event;
    gint32 cpu; /* -1 if unknown */
} PerfCounter;

typedef struct {
    char *name; /* "system:event" */
    char *text; /* of its format file */
} TracepointFormat;

typedef struct {
    GPtrArray *events;
    Groups counters;
    GHashTable *build_ids;   /* in hexadecimal, by path; "" if a path has several */
    GHashTable *tracepoints; /* TracepointFormat, by id */
    char *host_name, *release, *architecture;
    GStrv command;             /* perf's own; NULL if unknown */
    gint64 epoch_ns, clock_ns; /* one moment on both clocks; zeros if unknown */
    gboolean is_directory;     /* most records are in files beside this one */
    gboolean is_cpu_wide;      /* it recorded CPUs, and not chosen threads */
    guint damaged_parts;       /* features and descriptive records that could not be read */
} PerfHeader;

void perf_header_init(PerfHeader *header);
void perf_header_clear(PerfHeader *header);

/* Sets `data` to where the records are. Its size is 0 if perf never finished the file. */
gboolean perf_header_read_file(PerfHeader *header, int fd, Section *data, GError **error);
/* FALSE if a record of that type describes nothing. */
gboolean perf_header_take_record(PerfHeader *header, struct perf_event_header record, Cursor body);
void perf_header_take_feature(PerfHeader *header, guint64 feature, Cursor bytes);

/* NULL if there is none. It is valid until the header takes a record. */
PerfCounter *perf_header_counter(const PerfHeader *header, guint64 id);
/* NULL unless it lists just one for that path. */
const char *perf_header_build_id(const PerfHeader *header, const char *path);
/* Whether the recording was made under this host's name and kernel release. */
gboolean perf_header_is_of_this_host(const PerfHeader *header);
/* The path in the body of a BUILD_ID record. */
const char *build_id_record_path(Cursor body);
/* As perf names it, or failing that from its attributes. The caller frees it. */
char *perf_event_name(const PerfHeader *header, const PerfEvent *event);
