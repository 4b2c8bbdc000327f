#include "model/profiles/hpcrun_layout.h"

#include "base/error.h"

#define VERSION "01.00"
#define LITTLE_ENDIAN_MARK 'l'
#define OLDEST_MAGIC "PAPIRUN"

/* The least that each takes of a file. */
enum {
    MODULE_BYTES = 4 + 8 + 4,
    EVENT_BYTES = 4 + 4 + 8 + 8,
    BUCKET_BYTES = 4 + 8,
};

/* Today's, that of 2004 to 2009, and that of one day in 2009. The body is the same. */
static const char *const magics[] = {FLAT_MAGIC, "HPCRUN____", "HPCRUN_old"};

typedef struct {
    Cursor rest;
    const guint8 *start;
    GStringChunk *texts;
    GError *error; /* the first; after it, all reads give 0 */
} Decoder;

char *flat_escape(const void *bytes, size_t size)
{
    GString *text = g_string_sized_new(size);
    for (const char *at = bytes, *end = at + size; at < end;) {
        gboolean is_plain =
            *at && *at != '\\' && g_unichar_validate(g_utf8_get_char_validated(at, end - at));
        const char *next = is_plain ? g_utf8_next_char(at) : at + 1;
        if (is_plain)
            g_string_append_len(text, at, next - at);
        else
            g_string_append_printf(text, "\\x%02x", (guchar)*at);
        at = next;
    }
    return g_string_free(text, FALSE);
}

GString *flat_unescape(const char *text)
{
    GString *bytes = g_string_new(NULL);
    for (; *text; text++) {
        gboolean is_escape = text[0] == '\\' && text[1] == 'x' && g_ascii_isxdigit(text[2]) &&
                             g_ascii_isxdigit(text[3]);
        char byte =
            is_escape ? g_ascii_xdigit_value(text[2]) << 4 | g_ascii_xdigit_value(text[3]) : *text;
        g_string_append_c(bytes, byte);
        text += is_escape ? 3 : 0;
    }
    return bytes;
}

static size_t matching_bytes(Cursor bytes, const char *text)
{
    size_t count = 0;
    while (text[count] && count < cursor_left(&bytes) && bytes.at[count] == (guchar)text[count])
        count++;
    return count;
}

static gboolean begins_with(Cursor bytes, const char *text)
{
    return matching_bytes(bytes, text) == strlen(text);
}

gboolean flat_recognises(Cursor head)
{
    if (begins_with(head, "HPCRUN") || begins_with(head, OLDEST_MAGIC) ||
        (cursor_left(&head) && matching_bytes(head, FLAT_MAGIC) == cursor_left(&head)))
        return TRUE;
    cursor_take(&head, strlen(FLAT_MAGIC));
    return begins_with(head, VERSION "l");
}

static size_t offset_of(const Decoder *decoder)
{
    return decoder->rest.at - decoder->start;
}

static G_GNUC_PRINTF(3, 4) void refuse(Decoder *decoder, size_t offset, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!decoder->error)
        (void)fail_with(&decoder->error, "at offset %zu, %s", offset, cause);
    cursor_fail(&decoder->rest);
}

static const guint8 *take(Decoder *decoder, size_t size, const char *what)
{
    size_t left = cursor_left(&decoder->rest);
    if (size > left && !decoder->error)
        refuse(decoder, offset_of(decoder),
               "the file is truncated: %s takes %zu byte%s, and %zu %s left", what, size,
               size == 1 ? "" : "s", left, left == 1 ? "is" : "are");
    return cursor_take(&decoder->rest, size);
}

static guint64 take_number(Decoder *decoder, size_t size, const char *what)
{
    const guint8 *bytes = take(decoder, size, what);
    guint64 number = 0;
    if (bytes)
        memcpy(&number, bytes, size);
    return GUINT64_FROM_LE(number);
}

/* A count is never believed beyond what the rest of the file can hold. */
static guint64 take_count(Decoder *decoder, size_t size, size_t item_bytes, const char *what)
{
    size_t offset = offset_of(decoder);
    guint64 count = take_number(decoder, size, what);
    size_t left = cursor_left(&decoder->rest);
    if (count <= left / item_bytes)
        return count;
    refuse(
        decoder, offset,
        "%s is %ju, more than the remaining %zu bytes can hold; the file is truncated or damaged",
        what, (uintmax_t)count, left);
    return 0;
}

static const char *keep_text(Decoder *decoder, size_t offset, size_t size, const char *what)
{
    if (size > FLAT_MAX_TEXT_BYTES)
        refuse(decoder, offset, "%s is %zu, over the limit of 1 MiB", what, size);
    const guint8 *bytes = cursor_take(&decoder->rest, size);
    g_autofree char *text = bytes ? flat_escape(bytes, size) : NULL;
    return g_string_chunk_insert_const(decoder->texts, text ?: "");
}

static const char *take_text(Decoder *decoder, const char *what)
{
    size_t offset = offset_of(decoder);
    return keep_text(decoder, offset, take_count(decoder, 4, 1, what), what);
}

static const char *take_magic(Decoder *decoder)
{
    Cursor head = decoder->rest;
    const char *closest = FLAT_MAGIC;
    for (size_t i = 0; i < G_N_ELEMENTS(magics); i++) {
        if (matching_bytes(head, magics[i]) > matching_bytes(head, closest))
            closest = magics[i];
    }
    size_t matched = matching_bytes(head, closest);
    if (!cursor_left(&head))
        refuse(decoder, 0, "the file is empty, as hpcrun-flat leaves it when a run is killed");
    else if (begins_with(head, OLDEST_MAGIC))
        refuse(decoder, 0, "the magic is " OLDEST_MAGIC ", of 2003, whose layout is not known");
    else if (matched < MIN(strlen(closest), cursor_left(&head)))
        refuse(decoder, 0, "the magic is not %s: byte %zu differs%s", closest, matched,
               begins_with(head, "HPCRUN-profile") ? "; this is a call path profile of hpcrun"
                                                   : "");
    take(decoder, strlen(closest), "the magic");
    return closest;
}

static const char *take_header(Decoder *decoder)
{
    const char *magic = take_magic(decoder);
    size_t offset = offset_of(decoder);
    const guint8 *version = take(decoder, strlen(VERSION), "the version");
    if (version && memcmp(version, VERSION, strlen(VERSION)) != 0) {
        g_autofree char *found = flat_escape(version, strlen(VERSION));
        refuse(decoder, offset, "the version is '%s', and only " VERSION " is known", found);
    }
    offset = offset_of(decoder);
    const guint8 *order = take(decoder, 1, "the byte order");
    if (order && *order != LITTLE_ENDIAN_MARK) {
        g_autofree char *found = flat_escape(order, 1);
        refuse(decoder, offset, "the byte order is '%s', and only 'l' is known", found);
    }
    return magic;
}

static gboolean finish(Decoder *decoder, GError **error)
{
    if (decoder->error)
        g_propagate_error(error, decoder->error);
    return !decoder->error;
}

gboolean flat_check_header(Cursor head, GError **error)
{
    Decoder decoder = {head, head.at};
    take_header(&decoder);
    return finish(&decoder, error);
}

static void take_event(Decoder *decoder, FlatModule *module)
{
    const char *name = take_text(decoder, "the length of an event's name");
    const char *description = take_text(decoder, "the length of an event's description");
    guint64 period = take_number(decoder, 8, "a period");
    Array *buckets = flat_module_add_event(module, name, description, period)->buckets;
    array_set_size(buckets, take_count(decoder, 8, BUCKET_BYTES, "a bucket count"));
    for (guint i = 0; i < buckets->len; i++) {
        guint32 samples = take_number(decoder, 4, "a bucket");
        array_index(buckets, FlatBucket, i) =
            (FlatBucket){take_number(decoder, 8, "a bucket"), samples};
    }
}

static void take_module(Decoder *decoder, FlatProfile *profile)
{
    const char *path = take_text(decoder, "the length of a module's path");
    FlatModule *module =
        flat_profile_add_module(profile, path, take_number(decoder, 8, "a load address"));
    for (guint64 left = take_count(decoder, 4, EVENT_BYTES, "an event count");
         left && !decoder->error; left--)
        take_event(decoder, module);
}

FlatProfile *flat_decode(Cursor file, GStringChunk *texts, GError **error)
{
    Decoder decoder = {file, file.at, texts};
    g_autoptr(FlatProfile) profile = flat_profile_new("", take_header(&decoder));
    size_t offset = offset_of(&decoder);
    guint64 left = take_count(&decoder, 4, MODULE_BYTES, "the module count");
    if (!left)
        refuse(&decoder, offset, "the module count is 0");
    for (; left && !decoder.error; left--)
        take_module(&decoder, profile);
    if (cursor_left(&decoder.rest))
        profile->trailer = keep_text(&decoder, offset_of(&decoder), cursor_left(&decoder.rest),
                                     "the number of bytes after the last module");
    return finish(&decoder, error) ? g_steal_pointer(&profile) : NULL;
}

static void put_number(GString *out, size_t size, guint64 number)
{
    number = GUINT64_TO_LE(number);
    g_string_append_len(out, (const char *)&number, (gssize)size);
}

static void put_text(GString *out, const char *text, gboolean with_length)
{
    g_autoptr(GString) bytes = flat_unescape(text);
    if (with_length)
        put_number(out, 4, bytes->len);
    g_string_append_len(out, bytes->str, (gssize)bytes->len);
}

static void put_event(GString *out, const FlatEvent *event)
{
    put_text(out, event->name, TRUE);
    put_text(out, event->description, TRUE);
    put_number(out, 8, event->period);
    put_number(out, 8, event->buckets->len);
    for (guint i = 0; i < event->buckets->len; i++) {
        const FlatBucket *bucket = &array_index(event->buckets, FlatBucket, i);
        put_number(out, 4, bucket->samples);
        put_number(out, 8, bucket->offset);
    }
}

GBytes *flat_encode(const FlatProfile *profile)
{
    GString *out = g_string_new(profile->magic);
    g_string_append_c(g_string_append(out, VERSION), LITTLE_ENDIAN_MARK);
    put_number(out, 4, profile->modules->len);
    for (guint i = 0; i < profile->modules->len; i++) {
        const FlatModule *module = &array_index(profile->modules, FlatModule, i);
        put_text(out, module->path, TRUE);
        put_number(out, 8, module->load_address);
        put_number(out, 4, module->events->len);
        for (guint event = 0; event < module->events->len; event++)
            put_event(out, &array_index(module->events, FlatEvent, event));
    }
    put_text(out, profile->trailer ?: "", FALSE);
    return g_string_free_to_bytes(out);
}
