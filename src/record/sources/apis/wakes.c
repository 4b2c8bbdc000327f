/* The objects that OS calls waited for, and the calls that ended those waits. */
#include "record/sources/apis/thread_state.h"
#include "report/wait_objects.h"
#include "wire/waits.h"

/* The probe's number for a kind goes into the report as it is. */
#define SAME_NUMBER(name) G_STATIC_ASSERT((int)SYNC_##name == (int)WAIT_OBJECT_##name);
WAIT_OBJECTS(SAME_NUMBER)
G_STATIC_ASSERT((int)SYNC_KIND_COUNT == (int)WAIT_OBJECT_COUNT);
#define SAME_OUTCOME(name) G_STATIC_ASSERT((int)OUTCOME_##name == (int)WAIT_OUTCOME_##name);
WAIT_OUTCOMES(SAME_OUTCOME)

static void start(void *run G_GNUC_UNUSED, ApiLaunch *launch G_GNUC_UNUSED)
{
}

static gboolean decode(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body)
{
    gint64 object = (gint64)cursor_u64(body);
    guint64 return_address = cursor_u64(body);
    guint64 end_ticks = cursor_u64(body);
    gboolean is_wake = header->small == SYNC_RECORD_WAKE;
    guint32 kind = header->value & 0xff, outcome = header->value >> 8;
    if (body->failed || kind >= SYNC_KIND_COUNT || outcome >= OUTCOME_COUNT ||
        (!is_wake && header->small != SYNC_RECORD_WAIT))
        return FALSE;
    gint64 end = time;
    if (!is_wake && !api_convert_end(context, end_ticks, time, &end))
        return FALSE;
    if (kind == SYNC_JOIN) {
        guint32 tid = apis_outer_tid(context->decoder->process, object, TRUE) ?: (guint32)object;
        object = tasks_thread_id(context->recording->tasks, context->id.pid, tid, end).tid;
    }
    if (!api_clip(context, &time, &end))
        return TRUE;

    G_STATIC_ASSERT(sizeof(RowOf_WEFT_WAKES) < sizeof(RowOf_WEFT_WAITS));
    RowOf_WEFT_WAITS row = {row_time(time), row_int(context->global_tid),
                            row_int(kind),  row_int(object),
                            row_stack(),    .outcome = row_int_if(outcome != 0, outcome)};
    TableId table = is_wake ? TABLE_WEFT_WAKES : TABLE_WEFT_WAITS;
    if (return_address)
        api_add_row_at_address(context, time, return_address, table, &row);
    else
        api_add_row_at(context, time, *body, STACK_SOURCE_OTHER, table, &row);
    return TRUE;
}

const TracedApi wakes_api = {
    .traces = (const char *const[]){"osrt", NULL},
    .start = start,
    .decode = decode,
};
