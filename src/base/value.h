/* A value in a row, whether of a report's table or of a result. */
#pragma once

#include <glib.h>
#include <string.h>

typedef enum {
    VALUE_NULL,
    VALUE_INT,
    VALUE_REAL,
    VALUE_TEXT,
} ValueType;

/* All zeros is NULL, so a row names only the columns that it fills. */
typedef struct {
    ValueType type;
    guint32 length; /* of the text */
    union {
        gint64 integer;
        double real;
        const char *text; /* borrowed, and any bytes: whoever shows it escapes it */
    };
} Value;

static inline Value value_int(gint64 value)
{
    return (Value){.type = VALUE_INT, .integer = value};
}

static inline Value value_int_if(gboolean present, gint64 value)
{
    return present ? value_int(value) : (Value){0};
}

static inline Value value_real(double value)
{
    return (Value){.type = VALUE_REAL, .real = value};
}

static inline Value value_percent(double part, double whole)
{
    return value_real(whole != 0 ? 100 * part / whole : 0);
}

/* A null pointer gives NULL. */
static inline Value value_text(const char *text)
{
    return text ? (Value){.type = VALUE_TEXT, .length = strlen(text), .text = text} : (Value){0};
}

/* 0 unless it holds a number. */
static inline double value_number(Value value)
{
    return value.type == VALUE_INT    ? (double)value.integer
           : value.type == VALUE_REAL ? value.real
                                      : 0;
}
