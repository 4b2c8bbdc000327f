/* Numbers, texts and tables as bytes, for a spool or for another process of the same build. */
#pragma once

#include "analysis/table.h"
#include "base/cursor.h"

static inline Cursor packet_cursor(const GString *packet)
{
    return cursor_over(packet->str, packet->len);
}

static inline void pack_number(GString *packet, guint64 number)
{
    g_string_append_len(packet, (const char *)&number, sizeof number);
}

/* Unpacked texts point into the packet. A text may be NULL. */
void pack_text(GString *packet, const char *text);
const char *unpack_text(Cursor *cursor);

void pack_texts(GString *packet, const char *const *texts, size_t count);
/* Copies them to the end of `texts`. */
void unpack_texts(Cursor *cursor, GPtrArray *texts);

void pack_cells(GString *packet, const Value *cells, size_t count);
void unpack_cells(Cursor *cursor, Value *cells, size_t count);

/* Its columns and rows, without its note. */
void pack_table(GString *packet, const Table *table);
Table *unpack_table(Cursor *cursor);
