/* The rows that Vulkan, OpenGL and Direct3D 12 all write. `call_class` tells them apart. */
#pragma once

#include "record/sources/apis/api.h"

/* The times are not yet clipped. */
void graphics_add_present(ApiContext *context, int call_class, gint64 start, gint64 end,
                          guint64 surface);

/* An empty `device_name` is none. */
void graphics_add_queue(ApiContext *context, int call_class, RowValue number, guint32 gpu,
                        const char *name, const char *device_name);
