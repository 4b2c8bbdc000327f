/* What is known of one thread while its ring is decoded, by probes/decoder.c and by each interface.
 */
#pragma once

#include "record/sources/apis/apis.h"
#include "record/stacks/python_decoder.h"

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
    struct NvtxStream *nvtx;
    PythonDecoder *python;               /* NULL until the thread has sent Python frames */
    const PythonRuntime *python_runtime; /* these two are set anew in each pass */
    PythonThread python_thread;
    SlotName *names; /* by slot; NULL until there is one */
    ApiContext *apis[API_COUNT];
    Cursor *following; /* while a record is decoded; a busy source may take more of its own */
    guint64
        held_since; /* these two say which of the thread's held ranges have been read in place */
    guint32 held_taken;
    gboolean is_previewing; /* the record is a tally that the thread still holds */
};

/* Sets the stack of `input`, which has its registers, from a probe's copy. */
void decoder_take_stack(UnwindInput *input, Cursor copy);
/* A job that unwinds from a traced call; the caller sets its kind and event. */
StackJob decoder_call_job(const Decoder *decoder, const CallSite *site, Cursor stack, gint64 time);
