/* One value of a scanned row. */
#pragma once

#include <math.h>
#include <stdint.h>

#include "base/value.h"

/* A column can hold any type whatever its declaration, so every member is always safe to read. */
typedef struct {
    gint64 integer;   /* 0 for NULL and text; a real is truncated */
    const char *text; /* NUL-terminated, not always UTF-8; NULL unless it is text or a blob */
    double real;      /* 0 unless it is a real */
    guint32 length;   /* of the text */
    ValueType type;
} ScanValue;

static inline gboolean scan_is_null(const ScanValue *value)
{
    return value->type == VALUE_NULL;
}

static inline double scan_number(const ScanValue *value)
{
    return value->type == VALUE_REAL ? value->real : (double)value->integer;
}

static inline ScanValue scan_value_of_real(double real)
{
    if (isnan(real))
        return (ScanValue){0};
    gint64 truncated = real >= 0x1p63 ? G_MAXINT64 : real <= -0x1p63 ? G_MININT64 : (gint64)real;
    return (ScanValue){.type = VALUE_REAL, .real = real, .integer = truncated};
}
