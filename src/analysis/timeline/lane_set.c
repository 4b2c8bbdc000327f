#include "analysis/timeline/lane_set.h"

#include "model/stacks/sample_types.h"
#include "report/read/archives.h"

LaneSet *lane_set_new(Report *report)
{
    LaneSet *set = g_atomic_rc_box_new(LaneSet);
    *set = (LaneSet){report, g_ptr_array_new_with_free_func((GDestroyNotify)lane_free),
                     g_ptr_array_new_with_free_func((GDestroyNotify)labels_free), block_pool_new()};
    return set;
}

LaneSet *lane_set_ref(LaneSet *set)
{
    return g_atomic_rc_box_acquire(set);
}

static void clear_set(void *data)
{
    LaneSet *set = data;
    g_ptr_array_unref(set->lanes);
    g_ptr_array_unref(set->labels);
    block_pool_free(set->pool);
    archive_close(set->archive);
}

void lane_set_unref(LaneSet *set)
{
    g_atomic_rc_box_release_full(set, clear_set);
}

Labels *lane_set_add_labels(LaneSet *set)
{
    Labels *labels = labels_new();
    g_ptr_array_add(set->labels, labels);
    return labels;
}

/* What lanes point to is numbered as it passes, so that a pointer can be kept as its number. */
typedef struct {
    Archive *archive;
    KeySet pointers;
} Transfer;

static void number_pointer(Transfer *transfer, const void *pointer)
{
    key_set_insert(&transfer->pointers, KEY_OF((gintptr)pointer));
}

static void *transfer_pointer(Transfer *transfer, const void *pointer)
{
    guint32 number = key_set_find(&transfer->pointers, KEY_OF((gintptr)pointer));
    archive_value(transfer->archive, &number);
    return number >= transfer->pointers.count
               ? NULL
               : (void *)(gintptr)*key_set_key(&transfer->pointers, number);
}

static void transfer_length(Archive *archive, GPtrArray *array)
{
    guint length = array->len;
    archive_value(archive, &length);
    if (archive_is_reading(archive))
        g_ptr_array_set_size(array, (gint)length);
}

/* The tracks are the first ones of earlier lanes. */
static void transfer_usage(Transfer *transfer, Usage **usage)
{
    archive_usage(transfer->archive, usage);
    GPtrArray *tracks = (*usage)->tracks;
    transfer_length(transfer->archive, tracks);
    for (guint i = 0; i < tracks->len; i++) {
        Track *track = transfer_pointer(transfer, tracks->pdata[i]);
        if (archive_is_reading(transfer->archive))
            tracks->pdata[i] = track;
    }
}

static void transfer_lane(Transfer *transfer, LaneSet *set, Lane *place)
{
    Archive *archive = transfer->archive;
    /* Other threads may be reading a lane that is being written. */
    Lane lane = *place;
    archive_value(archive, &lane.group);
    archive_value(archive, &lane.kind);
    archive_value(archive, &lane.stream);
    archive_value(archive, &lane.low);
    archive_value(archive, &lane.high);
    archive_name(archive, set->report, &lane.title);
    archive_name(archive, set->report, &lane.unit);
    lane.labels = transfer_pointer(transfer, lane.labels);
    transfer_length(archive, lane.tracks);
    for (guint i = 0; i < lane.tracks->len; i++)
        archive_track_sizes(archive, set->pool, (Track **)&lane.tracks->pdata[i]);
    if (lane.tracks->len)
        number_pointer(transfer, lane_track(&lane, 0));
    if (lane.kind == LANE_USAGE)
        transfer_usage(transfer, &lane.usage);
    if (archive_is_reading(archive))
        *place = lane;
}

static void transfer_set(Archive *archive, void *data)
{
    LaneSet *set = data;
    Transfer transfer = {archive};
    archive_value(archive, &set->events_read);
    archive_value(archive, &set->events_out_of_range);
    archive_value(archive, &set->extent.start);
    archive_value(archive, &set->extent.end);
    archive_value(archive, &set->has_python);
    transfer_length(archive, set->labels);
    for (guint i = 0; i < set->labels->len; i++) {
        archive_labels(archive, (Labels **)&set->labels->pdata[i]);
        number_pointer(&transfer, set->labels->pdata[i]);
    }
    transfer_length(archive, set->lanes);
    for (guint i = 0; i < set->lanes->len; i++) {
        if (archive_is_reading(archive))
            set->lanes->pdata[i] = lane_new((Group){0}, LANE_SPANS, NULL, NULL);
        transfer_lane(&transfer, set, set->lanes->pdata[i]);
    }
    key_set_clear(&transfer.pointers);
    for (guint i = 0; i < set->lanes->len; i++) {
        const GPtrArray *tracks = ((const Lane *)set->lanes->pdata[i])->tracks;
        for (guint depth = 0; depth < tracks->len; depth++)
            archive_track_content(archive, tracks->pdata[depth]);
    }
}

static LaneSet *read_set(Report *report, Archive *archive)
{
    if (!archive)
        return NULL;
    LaneSet *set = lane_set_new(report);
    set->archive = archive;
    transfer_set(archive, set);
    return set;
}

char *timeline_archive_kind(Report *report, const char *what)
{
    GString *kind = g_string_new(what);
    if (report_hides_python_frames(report))
        g_string_append(kind, ", native frames");
    if (report_has_chosen_sample_type(report))
        g_string_append_printf(kind, ", event %td",
                               report_shown_sample_type(report) -
                                   (const SampleType *)report_sample_types(report)->data);
    return g_string_free(kind, FALSE);
}

LaneSet *lane_set_open(Report *report)
{
    g_autofree char *kind = timeline_archive_kind(report, "timeline");
    return read_set(report, report_archive_open(report, kind));
}

LaneSet *lane_set_store(LaneSet *set)
{
    g_autofree char *kind = timeline_archive_kind(set->report, "timeline");
    return read_set(set->report, report_archive_create(set->report, kind, transfer_set, set));
}
