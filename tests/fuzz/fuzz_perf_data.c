/*
 * The input is imported as a perf.data. Since few inputs get past the header, its bytes also fill a
 * pipe of well-framed records, whose fields may make no sense.
 */
#include <zlib.h>

#include "base/containers/array.h"
#include "import/perf/format.h"
#include "imported.h"

#define FORMAT \
    "name: sched_switch\nID: 1\nformat:\n" \
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n" \
    "\tfield:__data_loc char[] comm;\toffset:0;\tsize:4;\tsigned:0;\n" \
    "\tfield:char tag[4];\toffset:8;\tsize:4;\tsigned:0;\n" \
    "\tfield:pid_t next_pid;\toffset:4;\tsize:4;\tsigned:1;\n\nprint fmt: \"x\"\n"

enum {
    RUN_BYTES = 8192,
};

static void append_record(GByteArray *file, guint32 type, guint16 misc, const void *body,
                          size_t size)
{
    struct perf_event_header header = {type, misc, sizeof header + size};
    g_byte_array_append(g_byte_array_append(file, (guint8 *)&header, sizeof header), body, size);
}

static void append_tracing_data(GByteArray *file, Cursor *choices)
{
    static const char start[] = "\x17\x08\x44tracing0.6\0\0\x08\0\0\0\0"
                                "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                                "\0\0\0\0\1\0\0\0sched\0\1\0\0\0";
    char format[] = FORMAT;
    guint64 length = strlen(format), size = sizeof start - 1 + sizeof length + length;
    guint16 place = cursor_u16(choices) % (2 * length);
    if (place < length)
        format[place] = (char)cursor_u8(choices);
    append_record(file, RECORD_TRACING_DATA, 0, &size, sizeof size);
    g_byte_array_append(file, (const guint8 *)start, sizeof start - 1);
    g_byte_array_append(file, (guint8 *)&length, sizeof length);
    g_byte_array_append(file, (guint8 *)format, length);
}

static void append_event(GByteArray *file, Cursor *choices, guint64 id, guint64 shared_fields)
{
    struct {
        struct perf_event_attr attributes;
        guint64 id;
    } event = {{.type = cursor_u8(choices) % 3, .size = sizeof event.attributes}, id};
    event.attributes.config = cursor_u8(choices) % 3;
    event.attributes.sample_period = cursor_u8(choices);
    event.attributes.sample_type = shared_fields | (cursor_u16(choices) & 0x3fb9);
    event.attributes.read_format = cursor_u8(choices);
    event.attributes.branch_sample_type = cursor_u32(choices);
    event.attributes.sample_regs_user = cursor_u8(choices) % 2 ? 0xff0fff : cursor_u8(choices);
    event.attributes.freq = cursor_u8(choices) % 2;
    event.attributes.context_switch = cursor_u8(choices) % 2;
    event.attributes.sample_id_all = 1;
    append_record(file, RECORD_ATTRIBUTES, 0, &event, sizeof event);
}

/* Small numbers make counts and ids that fit, and the rest are paths, markers and extremes. */
static guint64 choose_word(Cursor *choices)
{
    static const char texts[][8] = {"[vdso]", "//anon", "/bin/sh", "/none"};
    static const guint64 special[] = {
        PERF_CONTEXT_KERNEL, PERF_CONTEXT_USER, G_MAXUINT64, 1ULL << 63,
        0x100000001,         0x200000001,       0x200000002, 0x4000};
    guint8 choice = cursor_u8(choices);
    guint64 word = choice < 160   ? choice % 4U
                   : choice < 232 ? special[choice % 8]
                                  : cursor_u64(choices);
    if (choice >= 216 && choice < 232)
        memcpy(&word, texts[choice % 4], sizeof word);
    return word;
}

static void append_any_record(GByteArray *file, Cursor *choices)
{
    guint8 kind = cursor_u8(choices);
    guint32 type = kind < 128   ? PERF_RECORD_SAMPLE
                   : kind < 248 ? 1 + kind % 22U
                                : 67 + cursor_u8(choices) % 14U;
    guint64 words[48];
    size_t count = cursor_u8(choices) % G_N_ELEMENTS(words);
    for (size_t i = 0; i < count; i++)
        words[i] = choose_word(choices);
    append_record(file, type == RECORD_AUXTRACE ? RECORD_FINISHED_ROUND : type,
                  cursor_u16(choices) & 0xe003, words, count * sizeof *words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GByteArray) file = g_byte_array_new();
    g_byte_array_append(g_byte_array_append(file, (const guint8 *)PERF_MAGIC, 8), data, size);
    import_bytes(file->data, file->len);

    /* An import takes a while to set up, so it gets many records. */
    guint8 bytes[RUN_BYTES];
    g_autoptr(GRand) chance = g_rand_new_with_seed(crc32(0, data, size));
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = i < size ? data[i] : g_rand_int(chance);
    Cursor choices = cursor_over(bytes, sizeof bytes);
    g_byte_array_append(g_byte_array_set_size(file, 8), (guint8 *)&(guint64){PIPE_HEADER_BYTES}, 8);
    guint64 fields = cursor_u8(&choices) & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID);
    for (guint64 id = 1; id < 4; id++)
        append_event(file, &choices, id, fields);
    append_tracing_data(file, &choices);
    append_record(file, RECORD_THREAD_MAP, 0, (guint64[]){1, choose_word(&choices) - 1}, 16);
    while (cursor_left(&choices))
        append_any_record(file, &choices);
    import_bytes(file->data, file->len);
    return 0;
}
