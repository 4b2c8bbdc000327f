#include "probe/nvtx/strings.h"

#include "probe/probe.h"

enum {
    BUCKET_COUNT = 4096,
    BLOCK_BYTES = 128 << 10,
};

typedef struct {
    _Atomic size_t used;
} Block;

static KeptString *_Atomic buckets[BUCKET_COUNT];
static Block *_Atomic current_block;

void *lasting_memory(size_t size)
{
    size = (size + 7) & ~(size_t)7;
    Block *block = current_block;
    size_t offset = block ? atomic_fetch_add(&block->used, size) : BLOCK_BYTES;
    if (offset + size <= BLOCK_BYTES)
        return (char *)block + offset;
    block = weft_map_memory(BLOCK_BYTES);
    if (!block)
        return NULL;
    block->used = sizeof *block + size;
    current_block = block;
    return block + 1;
}

KeptString *string_keep(const char *text)
{
    if (!text)
        return NULL;
    size_t length = text_length(text, MAX_NAME_BYTES);
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * 16777619U;
    hash += !hash;

    KeptString *_Atomic *bucket = &buckets[hash % BUCKET_COUNT];
    KeptString *first = *bucket;
    for (KeptString *kept = first; kept; kept = kept->next) {
        if (kept->hash == hash && text_equal(kept->text, text))
            return kept;
    }
    KeptString *kept = lasting_memory(sizeof *kept + length + 1);
    if (!kept)
        return NULL;
    kept->hash = hash;
    arch_copy(kept->text, text, length);
    do
        kept->next = first;
    while (!atomic_compare_exchange_weak(bucket, &first, kept));
    return kept;
}

/* libc's converters follow the locale and may allocate. */
const char *string_from_wide(const wchar_t *wide, char *buffer)
{
    if (!wide)
        return NULL;
    char *out = buffer;
    for (; *wide && out + 4 < buffer + WIDE_NAME_BYTES; wide++) {
        uint32_t code = (uint32_t)*wide;
        if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
            code = 0xfffd;
        int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        *out++ = (char)((following ? 0xff80U >> following : 0) | code >> 6 * following);
        while (following--)
            *out++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    }
    *out = '\0';
    return buffer;
}
