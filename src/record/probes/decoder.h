/* Turns one thread's ring records into journal records. It trusts none of them. */
#pragma once

#include "record/probes/nvtx_stream.h"

typedef struct {
    Recording *recording;
    TaskId id;
    gboolean leaf_only; /* samples are to have no backtrace */
    NvtxStream *nvtx;
} Decoder;

typedef enum {
    DECODED_ALL,
    DECODED_TO_WRAP,
    DECODED_TO_DAMAGE,
} DecodeResult;

DecodeResult decoder_run(Decoder *decoder, Cursor records);
void decoder_deinit(Decoder *decoder);

/* Puts the names that Call records refer to in the journal. */
void decoder_write_call_names(Journal *journal);
/* A job that unwinds from a traced call; the caller sets its kind and event. */
StackJob decoder_call_job(const Decoder *decoder, const CallSite *site, Cursor stack, gint64 time);
