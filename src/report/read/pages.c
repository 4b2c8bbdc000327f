#include "report/read/pages.h"

#include <endian.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/string_append.h"

enum {
    PAGE_INTERIOR = 5,
    PAGE_LEAF = 13,
    FIRST_TABLE_PAGE = 2, /* page 1 is the schema's */
    MAX_TREE_DEPTH = 20,  /* as in SQLite */
    /* A read covers this much, so that it is decoded while still in the processor's cache. */
    BUFFER_BYTES = 256 << 10,
    /* Copying a few pages of other tables costs less than another read. */
    MAX_SKIPPED_PAGES = 3,
    /* Buffers are this much longer than their content, so a cell's head is read in whole words. */
    SLACK = 32,
    MAX_SHAPE_BITS = 10,
    MAX_SHAPE_FIELDS = 13,
    MAX_SHAPE_BYTES = 16,
    SERIAL_REAL = 7,
    SERIAL_FIRST_STRING = 12,
};

/* Where one requested value lies in a record. */
typedef struct {
    guint32 offset;
    guint32 serial_type;
} Place;

/* How to get one requested integer, or NULL, out of a record. A text has its length as `constant`.
 */
typedef struct {
    guint32 offset;
    gint8 shift, mask, constant, type;
} IntegerDecoder;

/* A table's rows have few distinct headers, so what follows from each is remembered. */
typedef struct {
    guint64 header[2];  /* up to the last requested position; all zeros if unused */
    guint32 size;       /* that a record needs to hold those values */
    guint32 odd_fields; /* a bit for each text and rowid, which need more than a decoder */
    IntegerDecoder decoders[MAX_SHAPE_FIELDS];
} RecordLayout;

struct PageReader {
    const PageFile *file;
    const guint32 *leaves, *leaves_end;
    PageField *fields;
    size_t field_count;

    guint8 *buffer;
    guint32 buffer_first, buffer_length; /* in pages */

    Place *places;        /* by position in the record */
    size_t places_needed; /* up to the last requested position */

    guint8 size_of_type[256];
    RecordLayout *layouts; /* NULL if a field holds reals, or the header is long */
    guint shape_bits;
    guint64 header_masks[MAX_SHAPE_BYTES + 1][2]; /* by the length of the header */

    Array *rows;
    GString *texts;        /* of those rows, one after another, each with a NUL */
    GByteArray *spilled;   /* a record that goes on in overflow pages, put together */
    guint32 overflow_left; /* a page belongs to one chain, so no more can be read than exist */
};

static inline guint16 read_be16(Cursor *cursor)
{
    return be16toh(cursor_u16(cursor));
}

static guint32 read_be32(Cursor *cursor)
{
    return be32toh(cursor_u32(cursor));
}

static inline guint64 read_varint(Cursor *cursor)
{
    guint64 value = 0;
    for (int i = 0; i < 8; i++) {
        guint8 byte = cursor_u8(cursor);
        value = value << 7 | (byte & 0x7f);
        if (G_LIKELY(byte < 0x80))
            return value;
    }
    return value << 8 | cursor_u8(cursor);
}

static inline guint32 size_of_value(guint32 serial_type)
{
    static const guint8 sizes[SERIAL_FIRST_STRING] = {0, 1, 2, 3, 4, 6, 8, 8};
    return serial_type < SERIAL_FIRST_STRING ? sizes[serial_type]
                                             : (serial_type - SERIAL_FIRST_STRING) / 2;
}

static gboolean read_pages(const PageFile *file, guint32 first, guint32 count, guint8 *buffer)
{
    size_t size = (size_t)count * file->page_size;
    return first >= FIRST_TABLE_PAGE &&
           pread(file->fd, buffer, size, (off_t)(first - 1) * file->page_size) == (ssize_t)size;
}

typedef struct {
    guint8 type;
    guint16 cell_count;
    guint32 last_child;
    Cursor cell_offsets;
    Cursor whole;
} Page;

static Page page_parse(const PageFile *file, const guint8 *bytes)
{
    Page page = {.whole = cursor_over(bytes, file->usable_size)};
    Cursor header = page.whole;
    page.type = cursor_u8(&header);
    read_be16(&header); /* first free block */
    page.cell_count = read_be16(&header);
    cursor_take(&header, 3); /* start of the content, fragmented bytes */
    if (page.type == PAGE_INTERIOR)
        page.last_child = read_be32(&header);
    page.cell_offsets = cursor_split(&header, 2 * page.cell_count);
    if (header.failed)
        page.type = 0;
    return page;
}

static inline Cursor page_next_cell(Page *page)
{
    Cursor cell = page->whole;
    cursor_take(&cell, read_be16(&page->cell_offsets));
    return cell;
}

static gboolean set_fault(PageFault *fault, guint32 page, const char *what)
{
    *fault = (PageFault){what, page};
    return FALSE;
}

static gboolean add_children(const PageFile *file, Page *page, guint8 *seen, Array *children)
{
    for (guint i = 0; i <= page->cell_count; i++) {
        guint32 child = page->last_child;
        if (i < page->cell_count) {
            Cursor cell = page_next_cell(page);
            child = read_be32(&cell);
        }
        if (child < FIRST_TABLE_PAGE || child > file->page_count ||
            seen[child / 8] & 1 << child % 8)
            return FALSE;
        seen[child / 8] |= 1 << child % 8;
        array_add(children, child);
    }
    return TRUE;
}

/* All leaves are equally deep, so this goes a level at a time and reads only one of them. */
Array *pages_list_leaves(const PageFile *file, guint32 root, PageFault *fault)
{
    g_autofree guint8 *bytes = g_malloc(file->page_size);
    g_autofree guint8 *seen = NULL;
    g_autoptr(Array) level = array_new(sizeof(guint32));
    array_add(level, root);

    for (int depth = 0; !fault->what; depth++) {
        g_autoptr(Array) parents = level;
        level = array_new(sizeof(guint32));
        for (guint i = 0; i < parents->len && !fault->what; i++) {
            guint32 number = array_index(parents, guint32, i);
            Page page = read_pages(file, number, 1, bytes) ? page_parse(file, bytes) : (Page){0};
            if (page.type == PAGE_LEAF && i == 0)
                return g_steal_pointer(&parents);
            if (!seen) {
                seen = g_malloc0(file->page_count / 8 + 1);
                seen[MIN(root, file->page_count) / 8] |= 1 << root % 8;
            }
            if (page.type != PAGE_INTERIOR || depth == MAX_TREE_DEPTH)
                set_fault(fault, number, "is not a page of this table");
            else if (!add_children(file, &page, seen, level))
                set_fault(fault, number, "points to a wrong page");
        }
    }
    return array_new(sizeof(guint32));
}

gboolean pages_begin_with_a_row(const PageFile *file, guint32 root)
{
    g_autofree guint8 *bytes = g_malloc(file->page_size);
    for (guint32 depth = 0, number = root; depth <= MAX_TREE_DEPTH; depth++) {
        Page page = read_pages(file, number, 1, bytes) ? page_parse(file, bytes) : (Page){0};
        if (page.type != PAGE_INTERIOR || !page.cell_count)
            return page.type == PAGE_LEAF && page.cell_count;
        Cursor cell = page_next_cell(&page);
        number = read_be32(&cell);
    }
    return FALSE;
}

static void prepare_shapes(PageReader *reader)
{
    size_t header_bytes = 1 + reader->places_needed;
    if (header_bytes > MAX_SHAPE_BYTES || reader->field_count > MAX_SHAPE_FIELDS)
        return;
    for (size_t i = 0; i < reader->field_count; i++) {
        if (reader->fields[i].stores_real)
            return;
    }
    for (size_t length = 0; length <= MAX_SHAPE_BYTES; length++)
        memset(reader->header_masks[length], 0xff, MIN(length, header_bytes));
    reader->shape_bits =
        MIN(4 + g_bit_storage(reader->leaves_end - reader->leaves), MAX_SHAPE_BITS);
    reader->layouts = g_new0(RecordLayout, 1 << reader->shape_bits);
}

void page_reader_seek(PageReader *reader, const guint32 *leaves, size_t leaf_count)
{
    reader->leaves = leaves;
    reader->leaves_end = leaf_count ? leaves + leaf_count : leaves;
}

PageReader *page_reader_new(const PageFile *file, const guint32 *leaves, size_t leaf_count,
                            const PageField *fields, size_t field_count)
{
    PageReader *reader = g_new0(PageReader, 1);
    reader->file = file;
    page_reader_seek(reader, leaves, leaf_count);
    reader->fields = g_memdup2(fields, field_count * sizeof *fields);
    reader->field_count = field_count;
    for (size_t i = 0; i < field_count; i++)
        reader->places_needed = MAX((int)reader->places_needed, fields[i].position + 1);
    reader->places = g_new0(Place, reader->places_needed + 1);
    for (guint32 type = 0; type < G_N_ELEMENTS(reader->size_of_type); type++)
        reader->size_of_type[type] = size_of_value(type);
    prepare_shapes(reader);
    size_t most_read = leaf_count * (1 + MAX_SKIPPED_PAGES) * file->page_size;
    reader->buffer = g_malloc0(MIN(most_read, BUFFER_BYTES) + SLACK);
    reader->rows = array_sized_new(sizeof(ScanValue), 1);
    reader->texts = g_string_new(NULL);
    reader->spilled = g_byte_array_new();
    reader->overflow_left = file->page_count;
    return reader;
}

void page_reader_free(PageReader *reader)
{
    if (!reader)
        return;
    g_free(reader->fields);
    g_free(reader->places);
    g_free(reader->layouts);
    g_free(reader->buffer);
    array_unref(reader->rows);
    g_string_free(reader->texts, TRUE);
    g_byte_array_unref(reader->spilled);
    g_free(reader);
}

/* The bytes of the next leaf. One read also fetches those that follow it closely. */
static const guint8 *fetch_leaf(PageReader *reader)
{
    const PageFile *file = reader->file;
    guint32 number = *reader->leaves;
    if (number - reader->buffer_first >= reader->buffer_length) {
        guint32 last = number;
        for (const guint32 *next = reader->leaves + 1;
             next < reader->leaves_end && *next - last - 1 <= MAX_SKIPPED_PAGES &&
             *next - number < BUFFER_BYTES / file->page_size;
             next++)
            last = *next;
        if (!read_pages(file, number, last - number + 1, reader->buffer))
            return NULL;
        reader->buffer_first = number;
        reader->buffer_length = last - number + 1;
    }
    return reader->buffer + (size_t)(number - reader->buffer_first) * file->page_size;
}

/* Joins the part of a long record that is in its cell with its overflow pages. */
static Cursor gather_overflow(PageReader *reader, const guint8 *rest, size_t rest_size,
                              guint64 size)
{
    Cursor cell = cursor_over(rest, rest_size);
    const PageFile *file = reader->file;
    guint32 per_page = file->usable_size - 4;
    guint32 least_local = (file->usable_size - 12) * 32 / 255 - 23;
    guint32 local = least_local + (size - least_local) % per_page;
    if (local > file->usable_size - 35)
        local = least_local;
    const guint8 *start = cursor_take(&cell, local);
    guint32 next = read_be32(&cell);
    if (cell.failed || size > G_MAXINT32)
        return (Cursor){.failed = true};

    g_autofree guint8 *bytes = g_malloc(file->page_size);
    GByteArray *record =
        g_byte_array_append(g_byte_array_set_size(reader->spilled, 0), start, local);
    while (record->len < size) {
        if (!reader->overflow_left || !read_pages(file, next, 1, bytes))
            return (Cursor){.failed = true};
        reader->overflow_left--;
        Cursor page = cursor_over(bytes, file->usable_size);
        next = read_be32(&page);
        g_byte_array_append(record, page.at, MIN(per_page, size - record->len));
    }
    g_byte_array_set_size(record, size + SLACK);
    return cursor_over(record->data, size);
}

/* Finds the first `count` values. Any that the record leaves off its end is NULL. */
static gboolean locate_values(const guint8 *bytes, size_t size, Place *places, size_t count)
{
    Cursor record = cursor_over(bytes, size), header = record;
    guint64 offset = read_varint(&header);
    if (header.failed || offset > cursor_left(&record) || record.at + offset < header.at)
        return FALSE;
    header.end = record.at + offset;

    for (size_t i = 0; i < count; i++) {
        guint64 type = cursor_left(&header) ? read_varint(&header) : 0;
        if (type > G_MAXUINT32)
            return FALSE;
        places[i] = (Place){offset, type};
        offset += size_of_value(type);
    }
    return !header.failed && offset <= cursor_left(&record);
}

/* The same for the usual record, where each number in the header is one byte. Else FALSE. */
static inline gboolean locate_values_quickly(Cursor record, Place *places, size_t count,
                                             const guint8 *size_of_type)
{
    const guint8 *header = cursor_take(&(Cursor){record.at, record.end}, 1);
    if (!header || !header[0] || header[0] > cursor_left(&record))
        return FALSE;
    guint32 offset = header[0], all_bits = header[0];
    for (size_t i = 0; i < count; i++) {
        guint32 type = 1 + i < header[0] ? header[1 + i] : 0;
        places[i] = (Place){offset, type};
        offset += size_of_type[type];
        all_bits |= type;
    }
    return all_bits < 0x80 && offset <= cursor_left(&record);
}

static inline guint64 load_be64(const guint8 *bytes)
{
    guint64 word;
    memcpy(&word, bytes, sizeof word);
    return be64toh(word);
}

/* Integers of each width, 0, 1 and NULL are told apart by a table: branches would mispredict. */
static const IntegerDecoder decoder_of_type[SERIAL_FIRST_STRING] = {
    [1] = {0, 56, -1, 0, VALUE_INT}, [2] = {0, 48, -1, 0, VALUE_INT},
    [3] = {0, 40, -1, 0, VALUE_INT}, [4] = {0, 32, -1, 0, VALUE_INT},
    [5] = {0, 16, -1, 0, VALUE_INT}, [6] = {0, 0, -1, 0, VALUE_INT},
    [8] = {0, 0, 0, 0, VALUE_INT},   [9] = {0, 0, 0, 1, VALUE_INT},
};

static inline void follow_recipe(const guint8 *bytes, const IntegerDecoder *decoder, ScanValue *out)
{
    gint64 stored = (gint64)load_be64(bytes + decoder->offset) >> decoder->shift;
    *out =
        (ScanValue){.integer = (stored & decoder->mask) | decoder->constant, .type = decoder->type};
}

static inline void decode_integer(const guint8 *bytes, guint32 serial_type, ScanValue *out)
{
    follow_recipe(bytes, &decoder_of_type[serial_type], out);
}

/* A text gets its pointer once the page is done, since `texts` may yet move. */
static inline void decode_text(GString *texts, const guint8 *bytes, guint32 length, ScanValue *out)
{
    *out = (ScanValue){.type = VALUE_TEXT, .length = length};
    string_append(texts, (const char *)bytes, length);
    g_string_append_c(texts, '\0');
}

static void decode_any(GString *texts, const guint8 *bytes, guint32 serial_type,
                       gboolean stores_real, ScanValue *out)
{
    if (serial_type >= SERIAL_FIRST_STRING) {
        decode_text(texts, bytes, size_of_value(serial_type), out);
    } else if (serial_type == SERIAL_REAL) {
        union {
            guint64 bits;
            double real;
        } word = {load_be64(bytes)};
        *out = scan_value_of_real(word.real);
    } else {
        decode_integer(bytes, serial_type, out);
        if (stores_real && out->type == VALUE_INT)
            *out = scan_value_of_real((double)out->integer);
    }
}

/* FALSE unless the header is of single bytes, and no requested value is a real. */
static gboolean learn_layout(PageReader *reader, Cursor record, const guint64 *header,
                             RecordLayout *layout)
{
    const Place *places = reader->places;
    if (!locate_values_quickly(record, reader->places, reader->places_needed, reader->size_of_type))
        return FALSE;
    RecordLayout learnt = {{header[0], header[1]}, record.at[0]};
    for (size_t i = 0; i < reader->field_count; i++) {
        learnt.odd_fields |= (reader->fields[i].position == FIELD_ROWID) << i;
        if (reader->fields[i].position < 0)
            continue;
        Place place = places[reader->fields[i].position];
        if (place.serial_type == SERIAL_REAL) {
            g_clear_pointer(&reader->layouts, g_free);
            return FALSE;
        }
        gboolean is_text = place.serial_type >= SERIAL_FIRST_STRING;
        learnt.odd_fields |= is_text << i;
        IntegerDecoder of_text = {.constant = (gint8)size_of_value(place.serial_type),
                                  .type = VALUE_TEXT};
        learnt.decoders[i] = is_text ? of_text : decoder_of_type[place.serial_type];
        learnt.decoders[i].offset = place.offset;
        learnt.size = MAX(learnt.size, place.offset + size_of_value(place.serial_type));
    }
    *layout = learnt;
    return TRUE;
}

/* A short record without reals, as nearly all spans are. Returns its size, or 0 for any other. */
static inline size_t decode_by_layout(PageReader *reader, Cursor cell, ScanValue *restrict out)
{
    if (cell.failed)
        return 0;
    size_t size = cell.at[0];
    guint64 rowid_ends = ~load_be64(cell.at + 1) & 0x8080808080808080;
    if (size >= 0x80 || !rowid_ends)
        return 0;
    Cursor head = cursor_split(&cell, 2 + __builtin_clzll(rowid_ends) / 8);
    Cursor record = cursor_split(&cell, size);
    if (cell.failed)
        return 0;

    guint64 header[2];
    memcpy(header, record.at, sizeof header);
    const guint64 *mask = reader->header_masks[MIN(record.at[0], MAX_SHAPE_BYTES)];
    header[0] &= mask[0];
    header[1] &= mask[1];
    guint64 hash = (header[0] + 31 * header[1]) * 0x9e3779b97f4a7c15;
    RecordLayout *layout = &reader->layouts[hash >> (64 - reader->shape_bits)];
    gboolean is_known = layout->header[0] == header[0] && layout->header[1] == header[1];
    if (!header[0] || (G_UNLIKELY(!is_known) && !learn_layout(reader, record, header, layout)) ||
        layout->size > size)
        return 0;
    for (size_t i = 0, count = reader->field_count; i < count; i++)
        follow_recipe(record.at, &layout->decoders[i], &out[i]);
    for (guint32 fields = layout->odd_fields; G_UNLIKELY(fields); fields &= fields - 1) {
        int i = __builtin_ctz(fields);
        if (out[i].type == VALUE_TEXT) {
            decode_text(reader->texts, record.at + layout->decoders[i].offset, out[i].integer,
                        &out[i]);
        } else {
            Cursor number = {head.at + 1, head.end};
            out[i] = (ScanValue){.type = VALUE_INT, .integer = (gint64)read_varint(&number)};
        }
    }
    return size;
}

static gboolean decode_cells(PageReader *reader, Page page, ScanValue *restrict out)
{
    const PageField *fields = reader->fields, *fields_end = fields + reader->field_count;
    Place *restrict places = reader->places;
    size_t place_count = reader->places_needed;
    size_t most_local = reader->file->usable_size - 35;
    /* Cells that overlap could make a page yield far more text than it holds. */
    size_t room = reader->file->usable_size;

    for (guint i = 0; i < page.cell_count; i++) {
        Cursor cell = page_next_cell(&page);
        guint64 size = reader->layouts ? decode_by_layout(reader, cell, out) : 0;
        if (size) {
            if (__builtin_sub_overflow(room, size, &room))
                return FALSE;
            out += reader->field_count;
            continue;
        }
        size = read_varint(&cell);
        gint64 rowid = (gint64)read_varint(&cell);
        gboolean is_local = G_LIKELY(size <= most_local);
        Cursor record = is_local ? cursor_split(&cell, size)
                                 : gather_overflow(reader, cell.at, cursor_left(&cell), size);
        if (cell.failed || !record.at || __builtin_sub_overflow(room, is_local ? size : 0, &room))
            return FALSE;
        if (!locate_values_quickly(record, places, place_count, reader->size_of_type) &&
            !locate_values(record.at, cursor_left(&record), places, place_count))
            return FALSE;

        for (const PageField *field = fields; field < fields_end; field++, out++) {
            if (field->position < 0) {
                gboolean is_rowid = field->position == FIELD_ROWID;
                *out = (ScanValue){.type = is_rowid ? VALUE_INT : VALUE_NULL,
                                   .integer = is_rowid ? rowid : 0};
                continue;
            }
            const guint8 *bytes = record.at + places[field->position].offset;
            guint32 type = places[field->position].serial_type;
            if (G_LIKELY(type < SERIAL_FIRST_STRING && type != SERIAL_REAL && !field->stores_real))
                decode_integer(bytes, type, out);
            else
                decode_any(reader->texts, bytes, type, field->stores_real, out);
        }
    }
    return TRUE;
}

static void point_to_texts(ScanValue *values, const GString *texts)
{
    for (size_t at = 0; at < texts->len; values++) {
        if (values->type == VALUE_TEXT) {
            values->text = texts->str + at;
            at += values->length + 1;
        }
    }
}

const ScanValue *page_reader_next(PageReader *reader, size_t *row_count, PageFault *fault)
{
    if (reader->leaves == reader->leaves_end)
        return NULL;
    const guint8 *bytes = fetch_leaf(reader);
    guint32 number = *reader->leaves++;
    Page page = bytes ? page_parse(reader->file, bytes) : (Page){0};
    if (page.type != PAGE_LEAF) {
        set_fault(fault, number, "is not a page of this table");
        return NULL;
    }

    array_reserve(reader->rows, page.cell_count * reader->field_count);
    g_string_truncate(reader->texts, 0);
    ScanValue *rows = &array_index(reader->rows, ScanValue, 0);
    if (!decode_cells(reader, page, rows)) {
        set_fault(fault, number, "has a malformed row");
        return NULL;
    }
    point_to_texts(rows, reader->texts);
    *row_count = page.cell_count;
    return rows;
}
