/* Codes rows as journal/row_code.h says. It is inline, so that each caller gets code for its table.
 */
#pragma once

#include "record/journal/format.h"
#include "record/journal/row_code.h"

typedef struct {
    RowType type;
    union {
        gint64 number;
        double real;
        const char *text;
    };
} RowValue;

enum {
    /* Small, because the builder can be interrupted only between records. */
    ROWS_RECORD_BYTES = 4096,
    ROW_MAX_NUMBERS_BYTES = MAX_VARINT_BYTES + ROW_MAX_COLUMNS * (1 + MAX_VARINT_BYTES),
};

/* The tail of one record, as it grows. It always has room for the numbers of another row. */
typedef struct {
    guint8 *bytes;
    size_t size;
    size_t room;
    RowValue last[ROW_MAX_COLUMNS];
} RowCoder;

RowCoder *row_coder_new(void);
void row_coder_free(RowCoder *coder);
/* Empties it for the next record. */
void row_coder_restart(RowCoder *coder);

/* May move the bytes. Returns the place after the text. */
guint8 *row_coder_put_text(RowCoder *coder, const guint8 *out, const char *text);

/* The columns that `given` has no bit for stay as in the row before. */
G_ALWAYS_INLINE static inline void row_coder_add_some(RowCoder *coder, const RowValue *row,
                                                      size_t count, guint64 given)
{
    /* The mask is known last, so it gets all the bytes that it could need. */
    size_t mask_bytes = (count + 6) / 7;
    guint8 *out = coder->bytes + coder->size + mask_bytes;
    guint64 changed = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++) {
        RowValue *last = &coder->last[i];
        /* For a text `last` holds no address, so a text always differs. */
        if (!(given >> i & 1) || (row[i].type == last->type && row[i].number == last->number))
            continue;
        changed |= 1ULL << i;
        *out++ = row[i].type;
        gboolean is_text = row[i].type == ROW_TEXT;
        out = G_UNLIKELY(is_text)
                  ? row_coder_put_text(coder, out, row[i].text)
                  : put_signed(out, (gint64)((guint64)row[i].number - last->number));
        last->type = row[i].type;
        last->number = is_text ? 0 : row[i].number;
    }
    guint8 *mask = coder->bytes + coder->size;
    for (size_t i = 0; i < mask_bytes; i++)
        mask[i] = (changed >> 7 * i & 0x7f) | (i + 1 < mask_bytes ? 0x80 : 0);
    coder->size = out - coder->bytes;
}

G_ALWAYS_INLINE static inline void row_coder_add(RowCoder *coder, const RowValue *row, size_t count)
{
    row_coder_add_some(coder, row, count, G_MAXUINT64);
}

/* The record's last row again, with other times in its first two columns. */
static inline void row_coder_repeat(RowCoder *coder, gint64 start, gint64 end)
{
    guint64 last_start = coder->last[0].number, last_end = coder->last[1].number;
    guint8 *bytes = coder->bytes, *out = bytes + coder->size;
    coder->last[0].number = start;
    coder->last[1].number = end;
    *out++ = 1 << 0 | 1 << 1;
    *out++ = ROW_TIME;
    out = put_signed(out, (gint64)(start - last_start));
    *out++ = ROW_TIME;
    coder->size = put_signed(out, (gint64)(end - last_end)) - bytes;
}
