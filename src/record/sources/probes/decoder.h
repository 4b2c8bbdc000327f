/* Turns one thread's ring records into journal records. It trusts none of them. */
#pragma once

#include "record/sources/apis/thread_state.h"
#include "record/sources/probes/nvtx_stream.h"

typedef enum {
    DECODED_ALL,
    DECODED_TO_WRAP,
    DECODED_TO_DAMAGE,
} DecodeResult;

/* When the first of these records was written, or `otherwise`. */
gint64 decoder_first_time(const Decoder *decoder, Cursor records, gint64 otherwise);
DecodeResult decoder_run(Decoder *decoder, Cursor records);
/* Reads the ranges that the thread holds, if the ring has been decoded up to `position`. */
void decoder_take_held_ranges(Decoder *decoder, const RingHeader *ring, guint32 position);
/* The thread's, which is made when it is first needed. */
PythonDecoder *decoder_python(Decoder *decoder);
/* Passes on any new name that the thread's Python records have given it. */
void decoder_take_python_name(Decoder *decoder);
/* After records were passed over, among which an era may have begun. */
void decoder_skip_to_now(Decoder *decoder);
void decoder_deinit(Decoder *decoder);

/* Puts the names that Call records refer to in the journal. */
void decoder_write_call_names(Journal *journal);

/* A stretch of weft's own work in one of the program's threads. */
void overhead_add(Recording *recording, gint64 thread, const char *reason, gint64 start,
                  gint64 end);
