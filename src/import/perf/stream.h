/* The records of a perf.data in the order in which they are stored, with compression undone. */
#pragma once

#include "import/perf/format.h"
#include "import/source.h"

/* Records are read into blocks and stay there while they wait for their turn. */
typedef struct Block Block;

/* All zeros is an empty pool. */
typedef struct {
    Block *spare;
    size_t bytes_in_use;
} BlockPool;

void block_pool_clear(BlockPool *pool);
Block *block_ref(Block *block);
void block_unref(Block *block);

typedef struct {
    struct perf_event_header header;
    const guint8 *body; /* in `block`, which lasts until the next call unless it is referenced */
    Block *block;
    guint64 offset; /* in the file; of the compressed record that held its end, if it was in one */
} StoredRecord;

static inline Cursor stored_body(const StoredRecord *record)
{
    return cursor_over(record->body, record->header.size - sizeof record->header);
}

typedef struct PerfStream PerfStream;

/* What is left of `source`. */
PerfStream *perf_stream_of_source(BlockPool *pool, Source *source);
/* Takes `fd`. A section of size 0 reaches the end of the file. */
PerfStream *perf_stream_of_section(BlockPool *pool, int fd, Section section);
void perf_stream_free(PerfStream *stream);

/* FALSE at the end, and at the first damage. */
gboolean perf_stream_next(PerfStream *stream, StoredRecord *record);
/* Steps over bytes that follow a record and are not counted in its size. `kept` may be NULL. */
gboolean perf_stream_take_payload(PerfStream *stream, guint64 size, GByteArray *kept);
/* Such as "it ends inside the record at offset 4096", or NULL. */
const char *perf_stream_damage(const PerfStream *stream);
