#include "report/read/pages.h"

#include <endian.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/string_append.h"
#include "report/read/runs.h"

enum {
    CACHE_LINE = 64,
    PAGE_INTERIOR = 5,
    PAGE_LEAF = 13,
    FIRST_TABLE_PAGE = 2, /* page 1 is the schema's */
    MAX_TREE_DEPTH = 20,  /* as in SQLite */
    /* A read covers this much, so that it is decoded while still in the processor's cache. */
    BUFFER_BYTES = 256 << 10,
    /* Copying a few pages of other tables costs less than another read. */
    MAX_SKIPPED_PAGES = 3,
};

struct PageReader {
    const PageFile *file;
    const guint32 *leaves, *leaves_end;
    PageField *fields;
    size_t field_count;

    guint8 *buffer;
    guint32 buffer_first, buffer_length; /* in pages */

    Place *places;        /* by position in the record */
    size_t places_needed; /* up to the last requested position */

    RunDecoder *runs; /* NULL if these fields cannot have one */

    Array *rows;
    GString *texts;      /* of those rows that were in no run, one after another, each with a NUL */
    GByteArray *spilled; /* a record that goes on in overflow pages, put together */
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
    reader->runs = run_decoder_new(reader->fields, field_count, file->usable_size, leaf_count);
    size_t most_read = leaf_count * (1 + MAX_SKIPPED_PAGES) * file->page_size;
    /* On AMD's processors, the kernel copies to any other address at a quarter of the speed. */
    reader->buffer = g_aligned_alloc0(1, MIN(most_read, BUFFER_BYTES) + SLACK, CACHE_LINE);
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
    run_decoder_free(reader->runs);
    g_aligned_free(reader->buffer);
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

static inline void decode_integer(const guint8 *bytes, guint32 serial_type, ScanValue *out)
{
    gint64 stored = (gint64)load_be64(bytes) >> shift_of_type[serial_type];
    *out = (ScanValue){.integer = size_of_value(serial_type) ? stored : serial_type == SERIAL_ONE,
                       .type = serial_type && serial_type <= SERIAL_ONE ? VALUE_INT : VALUE_NULL};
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

static gboolean decode_any_cell(PageReader *reader, Cells *cells)
{
    Place *restrict places = reader->places;
    size_t place_count = reader->places_needed;
    Cursor cell = cursor_over(cells->page, reader->file->usable_size);
    cursor_take(&cell, cell_offset(cells->next_offset));
    guint64 size = read_varint(&cell);
    gint64 rowid = (gint64)read_varint(&cell);
    gboolean is_local = G_LIKELY(size <= reader->file->usable_size - 35);
    Cursor record = is_local ? cursor_split(&cell, size)
                             : gather_overflow(reader, cell.at, cursor_left(&cell), size);
    if (cell.failed || !record.at ||
        __builtin_sub_overflow(cells->room, is_local ? size : 0, &cells->room))
        return FALSE;
    if (!locate_values_quickly(record, places, place_count) &&
        !locate_values(record.at, cursor_left(&record), places, place_count))
        return FALSE;

    ScanValue *restrict out = cells->out;
    const PageField *fields_end = reader->fields + reader->field_count;
    for (const PageField *field = reader->fields; field < fields_end; field++, out++) {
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
    cells->out = out;
    cells->next_offset += 2;
    return TRUE;
}

static gboolean decode_cells(PageReader *reader, Page page, ScanValue *out)
{
    Cells cells = {page.whole.at, page.cell_offsets.at, page.cell_offsets.end, out,
                   reader->file->usable_size};
    if (reader->runs)
        run_decoder_begin_page(reader->runs);
    while (cells.next_offset < cells.offsets_end) {
        if (!(reader->runs && run_decoder_next(reader->runs, &cells)) &&
            !decode_any_cell(reader, &cells))
            return FALSE;
    }
    return TRUE;
}

static void point_to_texts(ScanValue *values, const GString *texts)
{
    for (size_t at = 0; at < texts->len; values++) {
        if (values->type == VALUE_TEXT && !values->text) {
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
