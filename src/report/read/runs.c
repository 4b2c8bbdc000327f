#include "report/read/runs.h"

enum {
    MAX_LAYOUT_BITS = 10,
    MAX_FIELDS = 32,
    MAX_HEADER_WORDS = 5,
    MAX_HEADER_BYTES = 8 * MAX_HEADER_WORDS,
    /* A text whose serial type is one byte is shorter than this. */
    SHORT_TEXT_BYTES = 64,
    MAX_RUN = 256,
};

#define VARINT_GOES_ON ((guint64)0x8080808080808080)

/*
 * How to get one requested value out of a record without a branch, which would mispredict. Its
 * integer is the eight bytes at `offset`, shifted right. NULL, 0 and 1 take no room in a record,
 * so they are shifted out of its header.
 */
typedef struct {
    guint8 offset, shift;
    guint8 text_offset;
    struct {
        guint32 length;
        ValueType type;
    } tail; /* of the ScanValue */
} FieldDecoder;

G_STATIC_ASSERT(offsetof(ScanValue, real) == offsetof(ScanValue, text) + sizeof(char *));
G_STATIC_ASSERT(offsetof(ScanValue, type) == offsetof(ScanValue, length) + sizeof(guint32));

/* A table's rows have few distinct headers, so what follows from each is remembered. */
typedef struct {
    guint64 header[MAX_HEADER_WORDS]; /* up to the last requested position */
    guint32 size;                     /* that a record needs to hold those values; 0 if unused */
    guint32 odd_fields; /* a bit for each text and rowid, which need more than a decoder */
    FieldDecoder decoders[];
} RecordLayout;

struct RunDecoder {
    const PageField *fields;
    size_t field_count, usable_size;
    Place places[MAX_HEADER_BYTES];
    size_t places_needed; /* up to the last requested position */
    gboolean has_met_reals;

    size_t header_words;
    guint64 header_masks[MAX_HEADER_BYTES + 1][MAX_HEADER_WORDS]; /* by the header's length */
    char *layouts;
    /* These take a layout's offset from the top of a hash. */
    guint64 slot_mask;
    guint slot_shift;

    char *short_texts, *short_texts_end; /* of the page, each with a NUL */
};

RunDecoder *run_decoder_new(const PageField *fields, size_t field_count, size_t usable_size,
                            size_t leaf_count)
{
    int header_bytes = 1;
    for (size_t i = 0; i < field_count; i++) {
        header_bytes = MAX(header_bytes, 2 + fields[i].position);
        if (fields[i].stores_real || header_bytes > MAX_HEADER_BYTES || i == MAX_FIELDS)
            return NULL;
    }
    RunDecoder *runs = g_new(RunDecoder, 1);
    *runs = (RunDecoder){fields, field_count, usable_size, .places_needed = header_bytes - 1,
                         .header_words = (header_bytes + 7) / 8};
    for (int length = 0; length <= MAX_HEADER_BYTES; length++)
        memset(runs->header_masks[length], 0xff, CLAMP(length, 1, header_bytes));
    guint count_bits = MIN(4 + g_bit_storage(leaf_count), MAX_LAYOUT_BITS);
    guint size_bits = g_bit_storage(sizeof(RecordLayout) + field_count * sizeof(FieldDecoder) - 1);
    runs->slot_mask = (((guint64)1 << count_bits) - 1) << size_bits;
    runs->slot_shift = 64 - count_bits - size_bits;
    runs->layouts = g_malloc0((size_t)1 << (count_bits + size_bits));
    /* Every field may be the same text, and a text's NUL takes the place of its serial type. */
    runs->short_texts = g_malloc(field_count * usable_size + SHORT_TEXT_BYTES);
    return runs;
}

void run_decoder_free(RunDecoder *runs)
{
    if (!runs)
        return;
    g_free(runs->layouts);
    g_free(runs->short_texts);
    g_free(runs);
}

void run_decoder_begin_page(RunDecoder *runs)
{
    runs->short_texts_end = runs->short_texts;
}

/* A record that leaves NULLs off its end has a shorter header. */
static inline const guint64 *header_mask(const RunDecoder *runs, const guint8 *record)
{
    return runs->header_masks[MIN(record[0], MAX_HEADER_BYTES)];
}

static FieldDecoder decoder_for(int position, Place place)
{
    /* The header's first byte is below 128. */
    FieldDecoder decoder = {.shift = 63};
    guint32 type = place.serial_type, size = size_of_value(type);
    if (type >= SERIAL_FIRST_STRING)
        return (FieldDecoder){0, 63, place.offset, {size, VALUE_TEXT}};
    if (type == SERIAL_ONE)
        decoder = (FieldDecoder){1 + position, 59}; /* 9 >> 3 */
    else if (size)
        decoder = (FieldDecoder){place.offset, shift_of_type[type]};
    decoder.tail.type = type && type <= SERIAL_ONE ? VALUE_INT : VALUE_NULL;
    return decoder;
}

/* FALSE unless the header is of single bytes, and no requested value is a real. */
static gboolean learn_layout(RunDecoder *runs, const guint8 *record, size_t size,
                             RecordLayout *layout)
{
    const Place *places = runs->places;
    if (!locate_values_quickly(cursor_over(record, size), runs->places, runs->places_needed))
        return FALSE;
    guint32 needed = record[0];
    *layout = (RecordLayout){0};
    for (size_t i = 0; i < runs->field_count; i++) {
        int position = runs->fields[i].position;
        Place place = position >= 0 ? places[position] : (Place){0};
        if (place.serial_type == SERIAL_REAL) {
            runs->has_met_reals = TRUE;
            return FALSE;
        }
        gboolean is_odd = position == FIELD_ROWID || place.serial_type >= SERIAL_FIRST_STRING;
        layout->odd_fields |= (guint32)is_odd << i;
        layout->decoders[i] = decoder_for(position, place);
        needed = MAX(needed, place.offset + size_of_value(place.serial_type));
    }
    memcpy(layout->header, record, sizeof layout->header);
    for (size_t i = 0; i < MAX_HEADER_WORDS; i++)
        layout->header[i] &= header_mask(runs, record)[i];
    layout->size = needed;
    return TRUE;
}

static inline guint64 load_word(const guint8 *bytes)
{
    guint64 word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Where the record's layout is, if it is known. `difference` is then 0. */
G_ALWAYS_INLINE static inline RecordLayout *
find_layout(const RunDecoder *runs, const guint8 *record, size_t header_words, guint64 *difference)
{
    guint64 header[MAX_HEADER_WORDS], hash = 0;
#pragma GCC unroll 5
    for (size_t i = 0; i < header_words; i++) {
        header[i] = load_word(record + 8 * i) & header_mask(runs, record)[i];
        hash += header[i] * (0x9e3779b97f4a7c15 + i * 0x632be59bd9b4e01a);
    }
    RecordLayout *layout =
        (RecordLayout *)(runs->layouts + (hash >> runs->slot_shift & runs->slot_mask));
    *difference = 0;
#pragma GCC unroll 5
    for (size_t i = 0; i < header_words; i++)
        *difference |= header[i] ^ layout->header[i];
    return layout;
}

/* The varint of `length` bytes, at most eight, with which `word` begins. */
static inline gint64 join_varint(guint64 word, size_t length)
{
    word = word >> (64 - 8 * length) & 0x7f7f7f7f7f7f7f7f;
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (gint64)((word & 0x0fffffff) | word >> 32 << 28);
}

/*
 * Consecutive records whose layouts are known, and whose rowids are equally long. Each step goes
 * over the whole run, because the processor overlaps many turns of a short loop, and few of a long.
 */
typedef struct {
    size_t count, rowid_length;
    guint32 odd_fields;
    struct {
        const guint8 *record;
        const RecordLayout *layout;
    } rows[MAX_RUN];
} Run;

/* Of the first cell. FALSE if it cannot begin a run. */
static gboolean begin_run(RunDecoder *runs, const Cells *cells, Run *run)
{
    size_t offset = cell_offset(cells->next_offset), usable_size = runs->usable_size;
    if (offset >= usable_size)
        return FALSE;
    const guint8 *cell = cells->page + offset;
    guint64 rowid_ends = ~load_be64(cell + 1) & VARINT_GOES_ON, difference;
    if (cell[0] >= 0x80 || !rowid_ends)
        return FALSE;
    run->rowid_length = 1 + __builtin_clzll(rowid_ends) / 8;
    if (run->rowid_length == 8 || offset + 1 + run->rowid_length + cell[0] > usable_size)
        return FALSE;
    const guint8 *record = cell + 1 + run->rowid_length;
    RecordLayout *layout = find_layout(runs, record, MAX_HEADER_WORDS, &difference);
    return (!difference && layout->size) || learn_layout(runs, record, cell[0], layout);
}

G_ALWAYS_INLINE static inline void extend_run(const RunDecoder *restrict runs, Cells *cells,
                                              Run *restrict run, size_t header_words)
{
    const guint8 *page = cells->page, *offsets = cells->next_offset;
    size_t head_length = 1 + run->rowid_length, count = 0, total_size = 0;
    size_t most = MIN((cells->offsets_end - offsets) / 2, MAX_RUN);
    size_t last_end = runs->usable_size - head_length;
    /* Of a cell's first bytes, only those of its rowid go on, and not the last of them. */
    guint64 head_mask = GUINT64_TO_BE(VARINT_GOES_ON << 8 * (8 - head_length));
    guint64 head_bits = GUINT64_TO_BE(VARINT_GOES_ON << 8 * (9 - head_length) & G_MAXINT64);
    guint32 odd_fields = 0;
    for (; count < most; count++) {
        size_t offset = cell_offset(offsets + 2 * count);
        if (G_UNLIKELY(offset > last_end))
            break;
        const guint8 *cell = page + offset, *record = cell + head_length;
        size_t size = cell[0];
        guint64 difference;
        const RecordLayout *layout = find_layout(runs, record, header_words, &difference);
        /* An unused layout's size wraps around. */
        if (G_UNLIKELY((load_word(cell) & head_mask) != head_bits || offset + size > last_end ||
                       difference || (size_t)layout->size - 1 >= size))
            break;
        run->rows[count].record = record;
        run->rows[count].layout = layout;
        odd_fields |= layout->odd_fields;
        total_size += size;
    }
    run->count = total_size <= cells->room ? count : 0;
    run->odd_fields = odd_fields;
    cells->room -= run->count ? total_size : 0;
}

G_ALWAYS_INLINE static inline void decode_integers(const Run *run, ScanValue *restrict out,
                                                   size_t field_count)
{
    for (size_t row = 0, count = run->count; row < count; row++) {
        const guint8 *record = run->rows[row].record;
        const FieldDecoder *decoder = run->rows[row].layout->decoders;
#pragma GCC unroll 8
        for (size_t i = 0; i < field_count; i++, decoder++, out++) {
            out->integer = (gint64)load_be64(record + decoder->offset) >> decoder->shift;
            memset((char *)out + offsetof(ScanValue, text), 0, sizeof out->text + sizeof out->real);
            memcpy((char *)out + offsetof(ScanValue, length), &decoder->tail, sizeof decoder->tail);
        }
    }
}

static void decode_rowids(const Run *run, ScanValue *restrict out, size_t field_count)
{
    size_t length = run->rowid_length;
    for (size_t row = 0, count = run->count; row < count; row++, out += field_count) {
        out->integer = join_varint(load_be64(run->rows[row].record - length), length);
        out->type = VALUE_INT;
    }
}

static void decode_short_texts(RunDecoder *runs, const Run *run, size_t field,
                               ScanValue *restrict out)
{
    char *restrict text = runs->short_texts_end;
    size_t field_count = runs->field_count, half = SHORT_TEXT_BYTES / 2;
    for (size_t row = 0, count = run->count; row < count; row++, out += field_count) {
        FieldDecoder decoder = run->rows[row].layout->decoders[field];
        if (decoder.tail.type != VALUE_TEXT)
            continue;
        const guint8 *stored = run->rows[row].record + decoder.text_offset;
        out->text = memcpy(text, stored, half);
        if (decoder.tail.length > half)
            memcpy(text + half, stored + half, half);
        text += decoder.tail.length;
        *text++ = '\0';
    }
    runs->short_texts_end = text;
}

/* The compiler makes a loop for each of the usual sizes, and unrolls it. */
gboolean run_decoder_next(RunDecoder *runs, Cells *cells)
{
    Run run;
    if (runs->has_met_reals || !begin_run(runs, cells, &run))
        return FALSE;
    if (runs->header_words == 1)
        extend_run(runs, cells, &run, 1);
    else if (runs->header_words == 2)
        extend_run(runs, cells, &run, 2);
    else
        extend_run(runs, cells, &run, MAX_HEADER_WORDS);

#define WITH_FIELDS(count) \
    case count: \
        decode_integers(&run, cells->out, count); \
        break
    switch (runs->field_count) {
        WITH_FIELDS(3);
        WITH_FIELDS(4);
        WITH_FIELDS(5);
        WITH_FIELDS(6);
        WITH_FIELDS(7);
        WITH_FIELDS(8);
    default:
        decode_integers(&run, cells->out, runs->field_count);
    }
    for (guint32 fields = run.odd_fields; fields; fields &= fields - 1) {
        size_t field = __builtin_ctz(fields);
        if (runs->fields[field].position == FIELD_ROWID)
            decode_rowids(&run, cells->out + field, runs->field_count);
        else
            decode_short_texts(runs, &run, field, cells->out + field);
    }
    cells->next_offset += 2 * run.count;
    cells->out += run.count * runs->field_count;
    return run.count > 0;
}
