#include "model/events/span_list.h"

#include "base/containers/arrays.h"
#include "base/parallel.h"
#include "report/read/archives.h"

SpanList span_list_init(const Report *report, size_t span_size)
{
    return (SpanList){report_lasting_array(report, span_size), array_new(sizeof(gint64))};
}

void span_list_clear(SpanList *list)
{
    array_unref(list->spans);
    array_unref(list->block_ends);
}

void span_list_transfer(Archive *archive, SpanList *list, size_t span_size)
{
    archive_array(archive, &list->spans, span_size);
    archive_array(archive, &list->block_ends, sizeof(gint64));
}

typedef struct {
    void (*read)(EventScan *part, Array *spans, void *data);
    void *data;
    Array **parts;
} Reading;

static void read_part(EventScan *part, guint index, void *data)
{
    const Reading *reading = data;
    reading->read(part, reading->parts[index], reading->data);
    sort_by_time(reading->parts[index]);
}

void span_list_read(SpanList *list, EventScan *scan,
                    void (*read)(EventScan *part, Array *spans, void *data), void *data)
{
    guint count = event_scan_part_count(scan);
    g_autofree Array **parts = g_new(Array *, count);
    for (guint i = 0; i < count; i++)
        parts[i] = i == 0 && !list->spans->len ? list->spans : array_new(list->spans->element_size);
    event_scan_in_parallel(scan, read_part, &(Reading){read, data, parts});
    for (guint i = parts[0] == list->spans; i < count; i++)
        array_merge_by_time(list->spans, parts[i]);
}

/* A block goes with the share that its first span is in. */
static void find_block_ends(size_t first, size_t end, void *data)
{
    const SpanList *list = data;
    for (size_t block = (first + SPAN_BLOCK - 1) / SPAN_BLOCK; block * SPAN_BLOCK < end; block++) {
        gint64 latest = G_MININT64;
        for (size_t i = block * SPAN_BLOCK; i < MIN((block + 1) * SPAN_BLOCK, list->spans->len);
             i++)
            latest = MAX(latest, span_list_times(list, i)[1]);
        array_index(list->block_ends, gint64, block) = latest;
    }
}

void span_list_finish(SpanList *list)
{
    array_set_size(list->block_ends, (list->spans->len + (size_t)SPAN_BLOCK - 1) / SPAN_BLOCK);
    run_on_shares(list->spans->len, find_block_ends, list);
}
