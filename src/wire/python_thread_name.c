/* Finds `self._name` in the frame of threading.Thread._bootstrap, where each such thread begins. */
#include "wire/python_reader.h"

enum {
    MAX_ATTRIBUTES = 64,
    MAX_THREAD_NAME_BYTES = 256,
    GENERAL_KEYS = 0, /* the kind whose entries begin with a hash, as all do before 3.11 */
};

typedef struct {
    uint64_t keys;
    uint64_t values; /* 0 if they are in the keys' entries */
} Attributes;

static bool text_ends_with(PythonReader *reader, uint64_t object, const char *end, size_t length,
                           bool is_all)
{
    PythonText text;
    uintptr_t start = (uintptr_t)python_find_text(reader, object, &text).iov_base;
    bool matches = text.width == 1 && (is_all ? text.bytes == length : text.bytes >= length);
    for (size_t i = 0; matches && i < length; i++)
        matches = python_peek(reader, start + text.bytes - length + i, 1) == (uint8_t)end[i];
    return matches;
}

#define TEXT_IS(reader, object, text) text_ends_with(reader, object, text, sizeof(text) - 1, true)
#define TEXT_ENDS(reader, object, end) text_ends_with(reader, object, end, sizeof(end) - 1, false)

/* From 3.11 on, an object has no dict until one is asked for, and shares its class's keys. */
static Attributes attributes_of(PythonReader *reader, uint64_t object)
{
    const PythonLayout *layout = &reader->runtime->layout;
    uint64_t type = python_word(reader, object, layout->object_type);
    int32_t place =
        layout->object_dict ?: (int32_t)python_word(reader, type, layout->type_dict_offset);
    uint64_t dict = python_word(reader, object, place);
    if (dict && dict % 2 == 0)
        return (Attributes){python_word(reader, dict, layout->dict_keys),
                            python_word(reader, dict, layout->dict_values)};
    uint64_t values = layout->object_values ? python_word(reader, object, layout->object_values)
                      : dict                ? dict + 1 /* 3.12 marks them so */
                                            : object + python_word(reader, type, layout->type_size);
    return (Attributes){python_word(reader, type, layout->type_shared_keys), values};
}

static uint64_t index_bytes(PythonReader *reader, uint64_t keys)
{
    const PythonLayout *layout = &reader->runtime->layout;
    if (layout->keys_kind)
        return 1ULL << (python_peek(reader, keys + layout->keys_size, 1) & 31);
    uint64_t slots = python_word(reader, keys, layout->keys_size);
    return slots > UINT8_MAX ? 2 * slots : slots;
}

static uint64_t find_name(PythonReader *reader, Attributes attributes)
{
    const PythonLayout *layout = &reader->runtime->layout;
    uint64_t keys = attributes.keys, count = python_word(reader, keys, layout->keys_count);
    bool has_hashes =
        !layout->keys_kind || python_peek(reader, keys + layout->keys_kind, 1) == GENERAL_KEYS;
    uint64_t entry = keys + layout->keys_indices + index_bytes(reader, keys) + (has_hashes ? 8 : 0);
    for (int32_t i = 0; i < MAX_ATTRIBUTES && (uint64_t)i < count && !reader->failed; i++) {
        uint64_t key = python_word(reader, entry, 0);
        if (key && TEXT_IS(reader, key, "_name"))
            return attributes.values
                       ? python_word(reader, attributes.values + layout->values_items, 8 * i)
                       : python_word(reader, entry, 8);
        entry += has_hashes ? 24 : 16;
    }
    return 0;
}

bool python_write_thread_name(PythonReader *reader)
{
    const PythonLayout *layout = &reader->runtime->layout;
    reader->failed = false;
    uint64_t code = python_untagged(python_word(reader, reader->root_frame, layout->frame_code));
    if (!TEXT_IS(reader, python_word(reader, code, layout->code_name), "_bootstrap") ||
        !TEXT_ENDS(reader, python_word(reader, code, layout->code_file), "/threading.py"))
        return false;
    uint64_t self = python_untagged(python_word(reader, reader->root_frame, layout->frame_locals));
    PythonText name;
    struct iovec characters =
        python_find_text(reader, find_name(reader, attributes_of(reader, self)), &name);
    name.bytes = characters.iov_len =
        name.bytes < MAX_THREAD_NAME_BYTES ? name.bytes : MAX_THREAD_NAME_BYTES;
    uint32_t size = (sizeof(PythonThreadNameRecord) + name.bytes + 7) & ~7U;
    PythonThreadNameRecord *record =
        name.bytes && !reader->failed ? reader->calls->reserve(reader, size) : NULL;
    if (!record || reader->calls->gather(reader, record + 1, &characters, 1) != name.bytes)
        return false;
    *record = (PythonThreadNameRecord){{RECORD_PYTHON_THREAD_NAME, 0, size / 8}, name};
    reader->calls->commit(reader, size);
    return true;
}
