/*
 * Splits a pprof profile into its outermost fields, for protobuf-c to unpack one at a time. So a
 * profile is never held twice, and damage has an offset and spares what came before it.
 */
#pragma once

#include <glib.h>

#include "base/cursor.h"

/* Of the message Profile in export/proto/pprof.proto. */
typedef enum {
    FIELD_SAMPLE_TYPE = 1,
    FIELD_SAMPLE,
    FIELD_MAPPING,
    FIELD_LOCATION,
    FIELD_FUNCTION,
    FIELD_STRING,
    FIELD_DROP_FRAMES,
    FIELD_KEEP_FRAMES,
    FIELD_TIME,
    FIELD_DURATION,
    FIELD_PERIOD_TYPE,
    FIELD_PERIOD,
    FIELD_COMMENT,
    FIELD_DEFAULT_TYPE,
    FIELD_DOCUMENTATION,
    FIELD_LIMIT,
} FieldNumber;

typedef struct {
    guint64 number;
    guint64 value; /* if it is a number */
    Cursor bytes;  /* if it is a message or a text */
    const guint8 *start;
} Field;

/* FALSE at the end, and at damage, which makes `in` fail. */
gboolean field_take(Cursor *in, Field *field);
/* A profile has no magic number, so this goes by how its first fields fit together. */
gboolean pprof_recognises(Cursor head);
