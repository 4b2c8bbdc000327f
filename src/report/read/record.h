/* What both decoders of rows know. https://www.sqlite.org/fileformat2.html#record_format */
#pragma once

#include "base/cursor.h"
#include "report/read/value.h"

enum {
    /* Buffers are this much longer than their content, so cells are read in whole words. */
    SLACK = 80,
    SERIAL_REAL = 7,
    SERIAL_ONE = 9,
    SERIAL_FIRST_STRING = 12,
};

/* Where one requested value lies in a record. */
typedef struct {
    guint32 offset;
    guint32 serial_type;
} Place;

/* Where the decoding of a page has got to. */
typedef struct {
    const guint8 *page;
    const guint8 *next_offset, *offsets_end;
    ScanValue *out;
    /* Cells that overlap could make a page yield far more text than it holds. */
    size_t room;
} Cells;

static inline size_t cell_offset(const guint8 *bytes)
{
    guint16 offset;
    memcpy(&offset, bytes, sizeof offset);
    return GUINT16_FROM_BE(offset);
}

static inline guint32 size_of_value(guint32 serial_type)
{
    static const guint8 sizes[SERIAL_FIRST_STRING] = {0, 1, 2, 3, 4, 6, 8, 8};
    return serial_type < SERIAL_FIRST_STRING ? sizes[serial_type]
                                             : (serial_type - SERIAL_FIRST_STRING) / 2;
}

static inline guint64 load_be64(const guint8 *bytes)
{
    guint64 word;
    memcpy(&word, bytes, sizeof word);
    return GUINT64_FROM_BE(word);
}

/* What leaves an integer of each serial type, from the eight bytes at its start. */
static const guint8 shift_of_type[SERIAL_FIRST_STRING] = {0, 56, 48, 40, 32, 16};

/* Finds the first `count` values, if each number in the header is one byte. Else FALSE. */
static inline gboolean locate_values_quickly(Cursor record, Place *places, size_t count)
{
    const guint8 *header = cursor_take(&(Cursor){record.at, record.end}, 1);
    if (!header || !header[0] || header[0] > cursor_left(&record))
        return FALSE;
    guint32 offset = header[0], all_bits = header[0];
    for (size_t i = 0; i < count; i++) {
        guint32 type = 1 + i < header[0] ? header[1 + i] : 0;
        places[i] = (Place){offset, type};
        offset += size_of_value(type);
        all_bits |= type;
    }
    return all_bits < 0x80 && offset <= cursor_left(&record);
}
