/*
 * What perf adds to the kernel's records, by tools/perf/Documentation/perf.data-file-format.txt.
 *
 *     file   FileHeader, attributes, records, then a Section for each feature, and the features
 *     pipe   the magic, the number 16, then records, the first of which describe the rest
 */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>

#define PERF_MAGIC "PERFILE2"
#define PERF_MAGIC_SWAPPED "2ELIFREP"
#define PERF_MAGIC_OLD "PERFFILE"

typedef struct {
    guint64 offset, size;
} Section;

typedef struct {
    char magic[8];
    guint64 size, attribute_size;
    Section attributes, data, event_types;
    guint64 features[4];
} FileHeader;

enum {
    PIPE_HEADER_BYTES = 16,
};

enum {
    RECORD_DEFERRED_CALLCHAIN = 22, /* the kernel's, but newer than most of its headers */
    FIRST_RECORD_OF_PERF = 64,
    RECORD_ATTRIBUTES = 64,
    RECORD_EVENT_TYPE,
    RECORD_TRACING_DATA,
    RECORD_BUILD_ID,
    RECORD_FINISHED_ROUND,
    RECORD_ID_INDEX,
    RECORD_AUXTRACE_INFO,
    RECORD_AUXTRACE,
    RECORD_AUXTRACE_ERROR,
    RECORD_THREAD_MAP,
    RECORD_CPU_MAP,
    RECORD_STAT_CONFIG,
    RECORD_STAT,
    RECORD_STAT_ROUND,
    RECORD_EVENT_UPDATE,
    RECORD_TIME_CONVERSION,
    RECORD_FEATURE,
    RECORD_COMPRESSED,
    RECORD_FINISHED_INIT,
    RECORD_COMPRESSED_PADDED,
    /* A higher type is taken for damage, and a lower unknown one for a later version's. */
    RECORD_TYPE_LIMIT = 128,
};

enum {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST_NAME = 3,
    FEATURE_RELEASE = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCK = 29,
    FEATURE_LIMIT = 256,
};

/* Bits of a record's `misc` that perf, or a recent kernel, gives a meaning. */
enum {
    MISC_BUILD_ID_HAS_SIZE = 1 << 15,
    MISC_LOST_TO_A_FILTER = 1 << 15,
};

/* As a BUILD_ID record holds it. */
typedef struct {
    guint8 bytes[20], size, reserved[3];
} StoredBuildId;
