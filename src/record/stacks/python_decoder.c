#include "record/stacks/python_decoder.h"

#include "wire/python_reader.h"

typedef struct {
    guint64 key;
    PythonCode *code; /* NULL for code that is the interpreter's own */
} KnownCode;

typedef struct {
    Array *frames;
    guint64 sp; /* 0 once they have been taken */
    gboolean is_cut, doubts_collection;
} PendingStack;

struct PythonDecoder {
    PythonCodes *codes;
    GHashTable *known;
    /* A pass may end between the records of a stack, and then find the thread blocked. */
    PendingStack sent, read;
    char *name;
    gboolean name_is_new;
};

PythonDecoder *python_decoder_new(PythonCodes *codes)
{
    PythonDecoder *decoder = g_new0(PythonDecoder, 1);
    decoder->codes = codes;
    decoder->known = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    decoder->sent.frames = array_new(sizeof(PythonFrame));
    decoder->read.frames = array_new(sizeof(PythonFrame));
    return decoder;
}

void python_decoder_free(PythonDecoder *decoder)
{
    g_hash_table_unref(decoder->known);
    array_unref(decoder->sent.frames);
    array_unref(decoder->read.frames);
    g_free(decoder->name);
    g_free(decoder);
}

/* Python keeps the bytes of a path that are not UTF-8 as surrogates. */
static char *take_text(Cursor *body, PythonText text)
{
    Cursor in = cursor_split(body, text.bytes);
    GString *out = g_string_sized_new(text.bytes);
    while (cursor_left(&in)) {
        gunichar next = text.width == 4   ? cursor_u32(&in)
                        : text.width == 2 ? cursor_u16(&in)
                                          : cursor_u8(&in);
        if (next >= 0xdc80 && next <= 0xdcff)
            g_string_append_c(out, (char)next);
        else
            g_string_append_unichar(out, next && g_unichar_validate(next) ? next : 0xfffd);
    }
    return g_string_free(out, FALSE);
}

#define READ_REST(body, record) \
    cursor_read(body, &(record).header + 1, sizeof(record) - sizeof(RecordHeader))

static gboolean add_code(PythonDecoder *decoder, const RecordHeader *header, Cursor *body)
{
    PythonCodeRecord record;
    if (!READ_REST(body, record))
        return FALSE;
    g_autofree char *name = take_text(body, record.name);
    g_autofree char *file = take_text(body, record.file);
    const guint8 *shared = cursor_take(body, record.line_table_bytes);
    if (body->failed)
        return FALSE;
    /* The program could change the ring while the table is being hashed. */
    g_autofree guint8 *table = g_memdup2(shared, record.line_table_bytes);
    LineTable lines = {header->small, record.first_line, table, record.line_table_bytes};
    /* From 3.13 on, a call of a class goes through such a frame to the real __init__. */
    gboolean is_shim = g_str_equal(name, "__init__") && g_str_equal(file, name);
    KnownCode known = {record.key,
                       is_shim ? NULL : python_codes_add(decoder->codes, name, file, lines)};
    g_hash_table_add(decoder->known, g_memdup2(&known, sizeof known));
    return TRUE;
}

static void append(PendingStack *stack, CodeSite *site, guint32 entry)
{
    array_append(stack->frames, &(PythonFrame){site, entry}, 1);
}

static gboolean add_stack(PythonDecoder *decoder, const RecordHeader *header, Cursor *body,
                          PendingStack *stack)
{
    guint64 sp = cursor_u64(body);
    decoder->read.sp = 0;
    *stack =
        (PendingStack){array_set_size(stack->frames, 0), 0, header->small & PYTHON_STACK_IS_CUT};
    if (header->value > MAX_PYTHON_FRAMES)
        return FALSE;
    gboolean is_collecting = header->small & PYTHON_STACK_IS_COLLECTING;
    stack->doubts_collection = is_collecting && header->small & PYTHON_STACK_HAS_NO_GIL;
    if (is_collecting)
        append(stack, python_codes_label(decoder->codes, "[garbage collection]"), NOT_AN_ENTRY);
    for (guint32 i = 0; i < header->value; i++) {
        PythonFrameRecord frame;
        if (!cursor_read(body, &frame, sizeof frame))
            return FALSE;
        const KnownCode *known = g_hash_table_lookup(decoder->known, &frame.key);
        if (known && known->code)
            append(stack, python_code_site(known->code, frame.offset), frame.entry);
        /* The innermost frame may be half built. Any other that is unknown leaves a hole. */
        stack->is_cut |= !known && i > 0;
    }
    stack->sp = sp;
    return !body->failed;
}

static gboolean add_name(PythonDecoder *decoder, Cursor *body)
{
    PythonThreadNameRecord record;
    if (!READ_REST(body, record))
        return FALSE;
    char *name = take_text(body, record.name);
    decoder->name_is_new |= !body->failed && g_strcmp0(name, decoder->name) != 0;
    g_free(decoder->name);
    decoder->name = name;
    return !body->failed;
}

static gboolean add(PythonDecoder *decoder, const RecordHeader *header, Cursor *body,
                    PendingStack *stack)
{
    return header->kind == RECORD_PYTHON_CODE    ? add_code(decoder, header, body)
           : header->kind == RECORD_PYTHON_STACK ? add_stack(decoder, header, body, stack)
                                                 : add_name(decoder, body);
}

gboolean python_decoder_add(PythonDecoder *decoder, const RecordHeader *header, Cursor *body)
{
    return add(decoder, header, body, &decoder->sent);
}

PythonStack python_decoder_take_stack(PythonDecoder *decoder, guint64 sp)
{
    PendingStack *stack = !decoder || !sp          ? NULL
                          : decoder->read.sp == sp ? &decoder->read
                          : decoder->sent.sp == sp ? &decoder->sent
                                                   : NULL;
    if (!stack)
        return (PythonStack){0};
    stack->sp = 0;
    return (PythonStack){(PythonFrame *)stack->frames->data, stack->frames->len, stack->is_cut,
                         stack->doubts_collection};
}

const char *python_decoder_take_name(PythonDecoder *decoder)
{
    if (!decoder || !decoder->name_is_new)
        return NULL;
    decoder->name_is_new = FALSE;
    return decoder->name;
}

/* Reading from outside. Each record is decoded as soon as it is written. */

typedef struct {
    PythonReader reader;
    PythonRuntime runtime;
    PythonDecoder *decoder;
    pid_t tid;
    guint64
        record[(sizeof(PythonCodeRecord) + 2 * MAX_PYTHON_TEXT_BYTES + MAX_LINE_TABLE_BYTES) / 8];
} OutsideReader;

static size_t gather(PythonReader *reader, void *to, const struct iovec *pieces, size_t count)
{
    struct iovec all = {to, 0};
    for (size_t i = 0; i < count; i++)
        all.iov_len += pieces[i].iov_len;
    ssize_t copied = process_vm_readv(((OutsideReader *)reader)->tid, &all, 1, pieces, count, 0);
    return MAX(copied, 0);
}

static bool is_known(PythonReader *reader, uint64_t key)
{
    return g_hash_table_contains(((OutsideReader *)reader)->decoder->known, &key);
}

static void make_known(PythonReader *reader G_GNUC_UNUSED, uint64_t key G_GNUC_UNUSED)
{
}

static void *reserve(PythonReader *reader, uint32_t size)
{
    OutsideReader *outside = (OutsideReader *)reader;
    return size <= sizeof outside->record ? outside->record : NULL;
}

static void commit(PythonReader *reader, uint32_t size)
{
    OutsideReader *outside = (OutsideReader *)reader;
    Cursor body = cursor_over(outside->record, size);
    RecordHeader header;
    cursor_read(&body, &header, sizeof header);
    add(outside->decoder, &header, &body, &outside->decoder->read);
}

void python_decoder_read(PythonDecoder *decoder, guint32 system_tid, const PythonRuntime *runtime,
                         PythonThread thread, guint64 sp, gboolean with_name)
{
    static const PythonReaderCalls calls = {gather, is_known, make_known, reserve, commit};
    static OutsideReader outside;
    outside.reader.calls = &calls;
    outside.runtime = *runtime; /* which the program can change */
    outside.reader.runtime = &outside.runtime;
    decoder->read.sp = 0;
    if (outside.decoder != decoder)
        outside.reader.used_pages = 0; /* they are another thread's */
    outside.decoder = decoder;
    outside.tid = (pid_t)system_tid;
    if (python_write_stack(&outside.reader, thread, sp) && with_name)
        python_write_thread_name(&outside.reader);
}
