/* Calls to cuBLAS, cuDNN and NCCL. */
#include "record/sources/apis/api.h"
#include "wire/cuda.h"

enum {
    CLASS_CUDNN = 28,
    CLASS_CUBLAS = 29,
};

static const char *const traces[] = {"cublas", "cudnn", "nccl", NULL};

static void start(void *run G_GNUC_UNUSED, ApiLaunch *launch)
{
    for (const char *const *name = traces; *name; name++) {
        if (options_trace(launch->options, *name))
            api_preload_probe(launch, *name, "that probe");
    }
}

static void add_nccl_call(ApiContext *context, const ApiCall *call, const NcclDetails *details)
{
    ROWS_ADD(context->rows, WEFT_NCCL_EVENTS, row_time(call->start), row_time(call->end),
             row_int(context->global_tid), call->name,
             row_int_if(details->has_result != 0, call->result),
             row_int_if(details->bytes >= 0, details->bytes),
             row_int_if(details->peer >= 0, details->peer),
             row_int_if(details->communicator != 0, (gint64)details->communicator));
}

static gboolean decode(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body)
{
    ApiCall call;
    NcclDetails details;
    if (header->small != API_RECORD_CALL || !api_take_call(context, header, time, body, &call) ||
        call.id >= LIBRARY_COUNT ||
        (call.id == LIBRARY_NCCL && !cursor_read(body, &details, sizeof details)))
        return FALSE;
    if (!api_clip(context, &call.start, &call.end))
        return TRUE;
    if (call.id == LIBRARY_NCCL) {
        add_nccl_call(context, &call, &details);
        return TRUE;
    }
    gboolean is_cublas = call.id == LIBRARY_CUBLAS;
    /* The two tables have the same columns. */
    rows_add(context->rows, is_cublas ? TABLE_CUBLAS_EVENTS : TABLE_CUDNN_EVENTS,
             &(RowOf_CUBLAS_EVENTS){row_time(call.start), row_time(call.end),
                                    row_int(is_cublas ? CLASS_CUBLAS : CLASS_CUDNN),
                                    row_int(context->global_tid), call.name});
    return TRUE;
}

const TracedApi cuda_libraries_api = {.traces = traces, .start = start, .decode = decode};
