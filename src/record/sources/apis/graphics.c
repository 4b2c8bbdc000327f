#include "record/sources/apis/graphics.h"

/* A frame ends where its present does, so one that the window cuts short would make a false frame.
 * Each capture range has surfaces of its own, so that no frame is made of the gap between two. */
void graphics_add_present(ApiContext *context, int call_class, gint64 start, gint64 end,
                          guint64 surface)
{
    const Window *window = &context->recording->window;
    const Stretch *stretch = window_at(window, end);
    if (!stretch)
        return;
    guint64 range = window_stretch_number(window, stretch);
    ROWS_ADD(context->rows, WEFT_PRESENTS, .start = row_time(MAX(start, stretch->open)),
             .end = row_time(end), .eventClass = row_int(call_class),
             .globalTid = row_int(context->global_tid),
             .surfaceId = row_int((gint64)(surface + (range << 48))));
}

void graphics_add_queue(ApiContext *context, int call_class, RowValue number, guint32 gpu,
                        const char *name, const char *device_name)
{
    Rows *rows = context->rows;
    ROWS_ADD(rows, WEFT_GRAPHICS_QUEUES, .eventClass = row_int(call_class),
             .globalPid = row_int(global_pid(context->id.pid)), .contextId = number,
             .gpu = row_int(gpu), .nameId = rows_string(rows, name),
             .deviceNameId = rows_string(rows, *device_name ? device_name : NULL));
}
