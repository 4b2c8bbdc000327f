/*
 * What some tracks look like on a grid of pixels. It is asked for on every zoom and pan, often
 * through a tunnel, so the answer is binary: one part for each track, in the order asked for.
 *
 * Usage is a little-endian float for each cell. A counter is that, then the same for its peaks.
 * Spans are unsigned LEB128 numbers:
 *
 *     the count of buckets, the position of the first event, how long before the grid it starts
 *     for each bucket:
 *         its count of events
 *         if that is over 1: the longest one's position among them, the others' total duration
 *         the longest one's start, from that of the bucket before
 *         its duration
 *         its style: the flags below, and above them an RGB colour or the hash of its name
 *         if it is named: the name's length in bytes, then the bytes
 */
#include <string.h>

#include "analysis/timeline/search.h"
#include "server/routes.h"

enum {
    STYLE_MATCHES = 1,
    STYLE_NAMED = 2,
    STYLE_OWN_COLOR = 4,
    STYLE_FLAG_BITS = 3,
    STYLE_HASH_BITS = 4,

    MAX_TRACKS = 256,
    CELLS_FOR_A_NAME = 6,
    MAX_NAME_BYTES = 300,
    MAX_NUMBER_BYTES = 10,
    MAX_BUCKET_BYTES = 7 * MAX_NUMBER_BYTES + MAX_NAME_BYTES,
};

typedef struct {
    Grid grid;
    const char *match;
    GString *out;
    /* Room for one track. */
    Bucket *buckets;
    double *means, *peaks;
    char *bytes;
} Encoder;

static inline char *put_number(char *at, guint64 number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    return at;
}

static char *put_label(const Encoder *encoder, char *at, const Labels *labels, const Bucket *bucket)
{
    const Label *label = labels_get(labels, bucket->largest_label);
    const char *name = labels_name(labels, bucket->largest_label);
    double duration = bucket->largest_size;
    /* The finest grid can be stretched over the screen, and then any span may be wide. */
    gboolean is_named =
        duration >= (double)(CELLS_FOR_A_NAME * encoder->grid.step) || encoder->grid.step == 1;
    guint32 style = label->color == NO_COLOR
                        ? label->name_hash % (1 << STYLE_HASH_BITS) << STYLE_FLAG_BITS
                        : (guint32)label->color << STYLE_FLAG_BITS | STYLE_OWN_COLOR;
    if (!*encoder->match || name_matches(name, encoder->match))
        style |= STYLE_MATCHES;
    if (!is_named)
        return put_number(at, style);
    size_t length = strnlen(name, MAX_NAME_BYTES);
    at = put_number(put_number(at, style | STYLE_NAMED), length);
    return mempcpy(at, name, length);
}

static void encode_spans(const Encoder *encoder, const Lane *lane, const Track *track)
{
    const Bucket *buckets = encoder->buckets;
    guint32 count = track_buckets(track, &encoder->grid, encoder->buckets);
    gint64 start = count ? MIN(buckets->largest_start, encoder->grid.start) : encoder->grid.start;
    char *at = put_number(encoder->bytes, count);
    at = put_number(at, count ? buckets->first : 0);
    at = put_number(at, encoder->grid.start - start);
    for (const Bucket *bucket = buckets; bucket < buckets + count; bucket++) {
        at = put_number(at, bucket->count);
        if (bucket->count > 1) {
            at = put_number(at, bucket->largest_index - bucket->first);
            double others = bucket->area + bucket->last_size - bucket->largest_size;
            at = put_number(at, (guint64)MIN(others, TIME_LIMIT));
        }
        at = put_number(at, bucket->largest_start - start);
        at = put_number(at, (guint64)bucket->largest_size);
        at = put_label(encoder, at, lane->labels, bucket);
        start = bucket->largest_start;
    }
    g_string_append_len(encoder->out, encoder->bytes, at - encoder->bytes);
}

static void encode_values(const Encoder *encoder, const double *values)
{
    for (guint32 cell = 0; cell < encoder->grid.count; cell++) {
        union {
            float value;
            guint32 bits;
        } number = {(float)values[cell]};
        number.bits = GUINT32_TO_LE(number.bits);
        g_string_append_len(encoder->out, (const char *)&number, sizeof number);
    }
}

static void encode_track(const Encoder *encoder, const Lane *lane, guint track)
{
    const Grid *grid = &encoder->grid;
    if (lane->kind == LANE_USAGE) {
        usage_means(lane->usage, grid, encoder->means);
        encode_values(encoder, encoder->means);
    } else if (lane->kind == LANE_COUNTER) {
        track_levels(lane_track(lane, track), grid, encoder->means, encoder->peaks);
        encode_values(encoder, encoder->means);
        encode_values(encoder, encoder->peaks);
    } else {
        encode_spans(encoder, lane, lane_track(lane, track));
    }
}

/* Reads "LANE.TRACK". NULL if there is no such track. */
static const Lane *find_track(const GPtrArray *lanes, const char *text, guint64 *track)
{
    g_auto(GStrv) parts = g_strsplit(text, ".", 2);
    guint64 id;
    if (!lanes->len || g_strv_length(parts) != 2 ||
        !g_ascii_string_to_unsigned(parts[0], 10, 0, lanes->len - 1, &id, NULL))
        return NULL;
    const Lane *lane = lanes->pdata[id];
    guint last = lane->kind == LANE_USAGE ? 0 : lane->tracks->len - 1;
    return g_ascii_string_to_unsigned(parts[1], 10, 0, last, track, NULL) ? lane : NULL;
}

GString *route_tracks(Request *request)
{
    Grid grid = request_grid(request);
    g_auto(GStrv) tracks = g_strsplit(request_text(request, "tracks"), ",", -1);
    if (g_strv_length(tracks) > MAX_TRACKS)
        request_refuse(request, "ask for at most %d tracks at a time", MAX_TRACKS);

    g_autofree Bucket *buckets = g_new(Bucket, grid.count + 1);
    g_autofree double *values = g_new(double, 2 * (gsize)grid.count);
    g_autofree char *bytes = g_malloc_n(grid.count + 2, MAX_BUCKET_BYTES);
    Encoder encoder = {grid,
                       request_text(request, "match"),
                       g_string_new(NULL),
                       buckets,
                       values,
                       values + grid.count,
                       bytes};
    for (char **text = tracks; *text && !request->error; text++) {
        guint64 track;
        const Lane *lane = find_track(request->lanes, *text, &track);
        if (lane)
            encode_track(&encoder, lane, track);
        else
            request_refuse(request, "tracks must be a list of LANE.TRACK that exist");
    }
    return encoder.out;
}
