#include "wire/python_reader.h"

enum {
    /* The end of a file's name tells it from others where Python has not hashed it. */
    NAME_END_BYTES = 32,
    /* Of a string's state, above text_width_bit. */
    TEXT_WIDTH = 7,
    TEXT_IS_COMPACT = 8,
    TEXT_IS_ASCII = 16,
};

#define NOT_HASHED UINT64_MAX

static struct iovec piece(uint64_t address, size_t size)
{
    return (struct iovec){(void *)address, size};
}

/* Pieces that are not there read as zeros. Returns whether all were. */
static bool gather(PythonReader *reader, void *to, const struct iovec *pieces, size_t count)
{
    bool is_whole = true;
    for (char *next = to; count; pieces++, count--) {
        size_t copied = reader->calls->gather(reader, next, pieces, count);
        for (; count && pieces->iov_len <= copied; pieces++, count--) {
            copied -= pieces->iov_len;
            next += pieces->iov_len;
        }
        if (!count)
            break;
        for (size_t i = 0; i < pieces->iov_len; i++)
            *(volatile char *)next++ = 0;
        is_whole = false;
    }
    return is_whole;
}

/* A thread's frames are mostly where they were the last time, so one call reads nearly all. */
static void read_last_pages(PythonReader *reader)
{
    uint32_t count = 0;
    for (int i = 0; i < PYTHON_CACHED_PAGES; i++) {
        if (reader->used_pages >> i & 1 && reader->page_addresses[i])
            reader->pieces[count++] = piece(reader->page_addresses[i], PYTHON_PAGE_BYTES);
    }
    size_t copied = count ? reader->calls->gather(reader, reader->pages, reader->pieces, count) : 0;
    reader->next_page = copied / PYTHON_PAGE_BYTES;
    reader->used_pages = 0;
    for (uint32_t i = 0; i < PYTHON_CACHED_PAGES; i++)
        reader->page_addresses[i] =
            i < reader->next_page ? (uintptr_t)reader->pieces[i].iov_base : 0;
}

static const char *page_at(PythonReader *reader, uint64_t address)
{
    uint32_t slot = reader->page_addresses[reader->last_page] == address ? reader->last_page : 0;
    while (slot < PYTHON_CACHED_PAGES && reader->page_addresses[slot] != address)
        slot++;
    if (slot == PYTHON_CACHED_PAGES) {
        slot = reader->next_page++ % PYTHON_CACHED_PAGES;
        struct iovec page = piece(address, PYTHON_PAGE_BYTES);
        bool is_there =
            reader->calls->gather(reader, reader->pages[slot], &page, 1) == page.iov_len;
        reader->page_addresses[slot] = is_there ? address : 0;
    }
    reader->last_page = slot;
    reader->used_pages |= 1U << slot;
    return reader->page_addresses[slot] ? (const char *)reader->pages[slot] : NULL;
}

uint64_t python_peek(PythonReader *reader, uint64_t address, size_t size)
{
    size_t offset = address % PYTHON_PAGE_BYTES;
    const char *page =
        address > offset && address % size == 0 ? page_at(reader, address - offset) : NULL;
    reader->failed |= !page;
    if (!page)
        return 0;
    uint64_t word = ((const uint64_t *)page)[offset / 8] >> offset % 8 * 8;
    return size == sizeof word ? word : word & ((1ULL << size * 8) - 1);
}

static struct iovec characters(const PythonLayout *layout, uint64_t object, uint64_t length,
                               uint64_t state, PythonText *text)
{
    state >>= layout->text_width_bit & 31;
    uint16_t width = state & TEXT_WIDTH;
    if (!(state & TEXT_IS_COMPACT) || (width != 1 && width != 2 && width != 4))
        length = 0, width = 1;
    length = length < MAX_PYTHON_TEXT_BYTES / width ? length : MAX_PYTHON_TEXT_BYTES / width;
    *text = (PythonText){length * width, width};
    return piece(object + (state & TEXT_IS_ASCII ? layout->text_ascii : layout->text_wide),
                 text->bytes);
}

struct iovec python_find_text(PythonReader *reader, uint64_t object, PythonText *text)
{
    const PythonLayout *layout = &reader->runtime->layout;
    bool is_text = python_word(reader, object, layout->object_type) == reader->runtime->text_type;
    return characters(layout, object,
                      is_text ? python_word(reader, object, layout->text_length) : 0,
                      python_peek(reader, object + layout->text_state, 4), text);
}

/* Walking the frames. */

static bool is_entry_marker(PythonReader *reader, uint64_t frame)
{
    int32_t owner = reader->runtime->layout.frame_owner;
    return owner && python_peek(reader, frame + owner, 1) >= FIRST_OWNER_OF_ENTRY_FRAMES;
}

static void take_frame(PythonReader *reader, uint64_t frame, uint32_t index)
{
    const PythonLayout *layout = &reader->runtime->layout;
    FoundFrame *found = &reader->found[index];
    found->code = python_untagged(python_word(reader, frame, layout->frame_code));
    found->instruction =
        python_peek(reader, frame + layout->frame_instruction, layout->minor < 11 ? 4 : 8);
    found->bytecode_copy = layout->frame_bytecode_copy
                               ? python_peek(reader, frame + layout->frame_bytecode_copy, 4)
                               : 0;
    bool is_entry = layout->minor < 11 || (layout->frame_is_entry &&
                                           python_peek(reader, frame + layout->frame_is_entry, 1));
    reader->frames[index].entry = is_entry ? ENTRY_AT_UNKNOWN_ADDRESS : NOT_AN_ENTRY;
    reader->root_frame = frame;
}

/* From 3.12 on, each call from C links in a frame that lies on the C stack. */
static uint32_t follow_frames(PythonReader *reader, uint64_t frame)
{
    uint32_t count = 0;
    for (uint32_t steps = 0; frame && !reader->failed; steps++) {
        if (count == MAX_PYTHON_FRAMES || steps == 2 * MAX_PYTHON_FRAMES) {
            reader->failed = true;
        } else if (!is_entry_marker(reader, frame)) {
            take_frame(reader, frame, count);
            count += !reader->failed;
        } else if (count && reader->frames[count - 1].entry == NOT_AN_ENTRY) {
            reader->frames[count - 1].entry = (uint32_t)frame;
        }
        frame = python_word(reader, frame, reader->runtime->layout.frame_previous);
    }
    return count;
}

/* In 3.10 and 3.11 each has a cframe there. The innermost may not have its frame yet. */
static void follow_cframes(PythonReader *reader, uint64_t cframe, uint32_t count, bool is_cut)
{
    int32_t previous = reader->runtime->layout.cframe_previous;
    uint32_t *addresses = (uint32_t *)reader->codes, length = 0, entries = 0;
    _Static_assert(sizeof reader->codes > MAX_PYTHON_FRAMES * sizeof *addresses, "");
    /* The last one is part of the thread's state. */
    for (uint64_t next;
         length <= MAX_PYTHON_FRAMES && (next = python_word(reader, cframe, previous));
         cframe = next)
        addresses[length++] = (uint32_t)cframe;
    for (uint32_t i = 0; i < count; i++)
        entries += reader->frames[i].entry != NOT_AN_ENTRY;
    uint32_t next = !is_cut && length == entries + 1;
    for (uint32_t i = 0; i < count && next < length; i++) {
        if (reader->frames[i].entry != NOT_AN_ENTRY)
            reader->frames[i].entry = addresses[next++];
    }
}

static bool is_collecting(PythonReader *reader, uint64_t state, uint64_t interpreter,
                          bool is_active)
{
    const PythonLayout *layout = &reader->runtime->layout;
    if (!is_active || python_peek(reader, interpreter + layout->interpreter_collecting, 4) != 1)
        return false;
    return layout->thread_status ||
           python_word(reader, reader->runtime->key_address, layout->key_to_gil_holder) == state;
}

/* Their code objects. */

static uint64_t code_word(const uint64_t *code, int32_t offset)
{
    return code[(uint32_t)offset % PYTHON_CODE_BYTES / 8];
}

static int32_t first_line(const PythonLayout *layout, const uint64_t *code)
{
    return (int32_t)(code_word(code, layout->code_first_line) >> (layout->code_first_line & 4) * 8);
}

static bool write_code(PythonReader *reader, const uint64_t *code, uint64_t key)
{
    const PythonLayout *layout = &reader->runtime->layout;
    PythonCodeRecord head = {.key = key, .first_line = first_line(layout, code)};
    uint64_t table = code_word(code, layout->code_lines);
    uint64_t table_bytes = python_word(reader, table, layout->bytes_size);
    head.line_table_bytes = table_bytes < MAX_LINE_TABLE_BYTES ? table_bytes : MAX_LINE_TABLE_BYTES;
    uint64_t name = code_word(code, layout->code_qualified_name ?: layout->code_name);
    struct iovec parts[] = {
        python_find_text(reader, name, &head.name),
        python_find_text(reader, code_word(code, layout->code_file), &head.file),
        piece(table + layout->bytes_data, head.line_table_bytes),
    };
    uint32_t size = sizeof head + head.name.bytes + head.file.bytes + head.line_table_bytes;
    size = (size + 7) & ~7U;
    PythonCodeRecord *record = reader->calls->reserve(reader, size);
    if (!record || !gather(reader, record + 1, parts, 3))
        return false;
    head.header = (RecordHeader){RECORD_PYTHON_CODE, layout->minor, size / 8};
    *record = head;
    reader->calls->commit(reader, size);
    reader->calls->make_known(reader, key);
    return true;
}

static uint64_t mix(uint64_t key, uint64_t word)
{
    key = (key ^ word) * 0x9e3779b97f4a7c15ULL;
    return key ^ key >> 29;
}

/* What is read beside a code object, since its address and its pointers may all be used again. */
typedef struct {
    struct {
        uint64_t length, hash, state;
    } name, file;
    uint64_t table_bytes;
    uint64_t bytecode; /* the thread's own copy */
} Marks;

_Static_assert(PYTHON_BATCH *(sizeof(Marks) + NAME_END_BYTES) <= sizeof((PythonReader *)0)->marks,
               "");

static void gather_marks(PythonReader *reader, const FoundFrame *found, uint32_t count,
                         size_t stride)
{
    const PythonLayout *layout = &reader->runtime->layout;
    struct iovec *next = reader->pieces;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t *code = reader->codes + i * stride;
        uint64_t table = code_word(code, layout->code_lines) + layout->bytes_size;
        uint64_t copies = code_word(code, layout->code_bytecode_copies);
        size_t text_bytes = sizeof((Marks *)0)->name;
        *next++ = piece(code_word(code, layout->code_name) + layout->text_length, text_bytes);
        *next++ = piece(code_word(code, layout->code_file) + layout->text_length, text_bytes);
        *next++ = piece(table, found[i].bytecode_copy ? 8 : 16);
        /* That array has its length first. */
        if (found[i].bytecode_copy)
            *next++ = piece(copies + 8 * (found[i].bytecode_copy + 1ULL), 8);
    }
    gather(reader, reader->marks, reader->pieces, next - reader->pieces);
}

static bool is_same_file(const PythonLayout *layout, const uint64_t *code, size_t stride)
{
    return code_word(code, layout->code_file) == code_word(code - stride, layout->code_file);
}

/* Replaces the hash of each file's name, which Python may not have worked out, with one of ours. */
static void hash_file_names(PythonReader *reader, uint32_t count, size_t stride)
{
    const PythonLayout *layout = &reader->runtime->layout;
    Marks *marks = (Marks *)reader->marks;
    size_t pieces = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t *code = reader->codes + i * stride;
        if (marks[i].file.hash != NOT_HASHED || (i && is_same_file(layout, code, stride)))
            continue;
        PythonText text;
        struct iovec all = characters(layout, code_word(code, layout->code_file),
                                      marks[i].file.length, marks[i].file.state, &text);
        size_t size = all.iov_len < NAME_END_BYTES ? all.iov_len : NAME_END_BYTES;
        reader->pieces[pieces++] = piece((uintptr_t)all.iov_base + all.iov_len - size, size);
    }
    uint8_t *ends = (uint8_t *)(marks + count);
    gather(reader, ends, reader->pieces, pieces);
    const struct iovec *next = reader->pieces;
    for (uint32_t i = 0; i < count; i++) {
        if (marks[i].file.hash != NOT_HASHED)
            continue;
        if (i && is_same_file(layout, reader->codes + i * stride, stride)) {
            marks[i].file.hash = marks[i - 1].file.hash;
            continue;
        }
        for (size_t left = next++->iov_len; left; left--)
            marks[i].file.hash = mix(marks[i].file.hash, *ends++);
    }
}

static uint64_t key_of(const PythonLayout *layout, uint64_t address, const uint64_t *code,
                       const Marks *marks)
{
    uint64_t key = mix(mix(0, address), code_word(code, layout->code_lines));
    key = mix(key, code_word(code, layout->code_qualified_name ?: layout->code_name));
    key = mix(mix(key, (uint32_t)first_line(layout, code)), marks->table_bytes);
    key = mix(mix(key, marks->name.hash), marks->name.length);
    return mix(mix(key, marks->file.hash), marks->file.length) ?: 1;
}

static int32_t offset_of(const PythonLayout *layout, const FoundFrame *found, const Marks *marks)
{
    if (layout->minor < 11)
        return (int32_t)(found->instruction * (layout->minor == 10 ? 2 : 1));
    uint64_t start = found->bytecode_copy ? marks->bytecode : found->code + layout->code_size;
    return found->instruction - start < INT32_MAX ? (int32_t)(found->instruction - start) : -1;
}

/* Gives each frame its key and offset. The key is 0 where the frame has no code object. */
static void identify_batch(PythonReader *reader, uint32_t first, uint32_t count)
{
    const PythonLayout *layout = &reader->runtime->layout;
    const FoundFrame *found = reader->found + first;
    size_t stride = (uint32_t)layout->code_size % PYTHON_CODE_BYTES / 8;
    for (uint32_t i = 0; i < count; i++)
        reader->pieces[i] = piece(found[i].code, stride * 8);
    gather(reader, reader->codes, reader->pieces, count);
    gather_marks(reader, found, count, stride);
    hash_file_names(reader, count, stride);
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t *code = reader->codes + i * stride;
        const Marks *marks = (const Marks *)reader->marks + i;
        uint64_t key = key_of(layout, found[i].code, code, marks);
        bool is_sound = code_word(code, layout->object_type) == reader->runtime->code_type &&
                        (reader->calls->is_known(reader, key) || write_code(reader, code, key));
        reader->frames[first + i].key = is_sound ? key : 0;
        reader->frames[first + i].offset = offset_of(layout, &found[i], marks);
    }
}

static bool write_frames(PythonReader *reader, uint32_t count, uint8_t flags, uint64_t sp)
{
    uint32_t size = sizeof(PythonStackRecord) + count * sizeof *reader->frames;
    PythonStackRecord *record = reader->calls->reserve(reader, size);
    if (!record)
        return false;
    *record = (PythonStackRecord){{RECORD_PYTHON_STACK, flags, size / 8, count}, sp};
    arch_copy(record + 1, reader->frames, count * sizeof *reader->frames);
    reader->calls->commit(reader, size);
    return count > 0 && !(flags & PYTHON_STACK_IS_CUT);
}

bool python_write_stack(PythonReader *reader, PythonThread thread, uint64_t sp)
{
    const PythonLayout *layout = &reader->runtime->layout;
    reader->failed = false;
    read_last_pages(reader);
    /* A state is freed without a word when the interpreter ends. */
    if (python_word(reader, thread.state, layout->thread_id) != thread.id)
        return false;
    uint64_t interpreter = python_word(reader, thread.state, layout->thread_interpreter);
    bool is_active =
        !layout->thread_status ||
        python_peek(reader, thread.state + layout->thread_status, 4) & THREAD_STATUS_ACTIVE;
    uint64_t cframe = python_word(reader, thread.state, layout->thread_cframe);
    uint64_t frame = layout->thread_frame ? python_word(reader, thread.state, layout->thread_frame)
                                          : python_word(reader, cframe, layout->cframe_frame);
    if (!frame)
        return false;
    uint32_t count = follow_frames(reader, frame);
    bool is_cut = reader->failed;
    if (layout->thread_cframe && !layout->frame_owner)
        follow_cframes(reader, cframe, count, is_cut);
    uint8_t flags = is_cut ? PYTHON_STACK_IS_CUT : 0;
    flags |= layout->is_free_threaded ? PYTHON_STACK_HAS_NO_GIL : 0;
    flags |= is_collecting(reader, thread.state, interpreter, is_active)
                 ? PYTHON_STACK_IS_COLLECTING
                 : 0;
    for (uint32_t first = 0; first < count; first += PYTHON_BATCH)
        identify_batch(reader, first, count - first < PYTHON_BATCH ? count - first : PYTHON_BATCH);
    return write_frames(reader, count, flags, sp);
}
