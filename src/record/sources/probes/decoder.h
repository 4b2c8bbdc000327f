/* Turns one thread's ring records into journal records. It trusts none of them. */
#pragma once

#include "record/sources/apis/apis.h"
#include "record/sources/probes/nvtx_stream.h"

typedef struct {
    char *text;
    RowValue id; /* NULL until it is used */
} SlotName;

struct Decoder {
    Recording *recording;
    TaskId id;
    SystemId system_id;
    gboolean leaf_only; /* samples are to have no backtrace */
    ApiProcess *process;
    guint64 era; /* the high half of a short record's ticks */
    NvtxStream *nvtx;
    SlotName *names; /* by slot; NULL until there is one */
    ApiContext *apis[API_COUNT];
    Cursor *following; /* while a record is decoded; a busy source may take more of its own */
};

typedef enum {
    DECODED_ALL,
    DECODED_TO_WRAP,
    DECODED_TO_DAMAGE,
} DecodeResult;

/* When the first of these records was written, or `otherwise`. */
gint64 decoder_first_time(const Decoder *decoder, Cursor records, gint64 otherwise);
DecodeResult decoder_run(Decoder *decoder, Cursor records);
/* After records were passed over, among which an era may have begun. */
void decoder_skip_to_now(Decoder *decoder);
void decoder_deinit(Decoder *decoder);

/* FALSE for ticks that cannot be true. An end before `start` becomes `start`. */
gboolean decoder_convert_end(const Decoder *decoder, guint64 ticks, gint64 start, gint64 *end);
/* Puts the names that Call records refer to in the journal. */
void decoder_write_call_names(Journal *journal);
/* A job that unwinds from a traced call; the caller sets its kind and event. */
StackJob decoder_call_job(const Decoder *decoder, const CallSite *site, Cursor stack, gint64 time);
