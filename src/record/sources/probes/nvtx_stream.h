/* One ring's NVTX events on their way into the journal. */
#pragma once

#include "record/core/recording.h"
#include "record/journal/nvtx_code.h"

typedef struct NvtxStream NvtxStream;

NvtxStream *nvtx_stream_new(Recording *recording, gint64 thread);
void nvtx_stream_free(NvtxStream *stream);

/* `slot` is less than NAME_SLOTS. */
void nvtx_stream_name(NvtxStream *stream, guint8 slot, const void *text, size_t length);
/* Its slot is less than NAME_SLOTS, or NO_NAME_SLOT. */
void nvtx_stream_event(NvtxStream *stream, const NvtxEvent *event);
/* A push from before the window, which has no slot. */
void nvtx_stream_add_early(NvtxStream *stream, const NvtxEvent *push, const char *name,
                           size_t length);
/* Takes short records for as long as nothing else is needed for them. FALSE if it took none. */
gboolean nvtx_stream_take_plain(NvtxStream *stream, guint64 era, Cursor *records);
/* Must follow each run of calls, before another stream is used. */
void nvtx_stream_flush(NvtxStream *stream);
/* Says that the thread was alive at `time`, and that all its events until then have been given. */
void nvtx_stream_catch_up(NvtxStream *stream, gint64 time);
/* The same, when the thread has ended or its process runs another program. */
void nvtx_stream_end(NvtxStream *stream, gint64 time);
