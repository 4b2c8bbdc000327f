/* A lane is what one owner did in one kind of event, such as a thread's NVTX ranges. */
#pragma once

#include "analysis/timeline/labels.h"
#include "analysis/timeline/track.h"
#include "analysis/timeline/usage.h"

/* Spans that would lie deeper share the last track, where they may hide each other. */
#define MAX_DEPTH 4096

/* Each contains the ones after it. They are shown in this order. */
typedef enum {
    GROUP_REPORT,
    GROUP_HOST,
    GROUP_PROCESS,
    GROUP_GPU,
    GROUP_THREAD,
} GroupKind;

/* Who a lane belongs to. */
typedef struct {
    GroupKind kind;
    gint64 global_id; /* of a GPU, that of its process */
    gint64 device;
} Group;

/* What a globalTid or a globalPid names. With no id at all, process 0 stands for the system. */
Group group_of_id(gint64 global_id);
Group group_of_gpu(gint64 global_id, gint64 device);
Group group_parent(Group group);
/* Parents come before their children. */
int group_compare(const Group *a, const Group *b);
/* A name that stays the same between runs, such as "h1.p700.t701". It begins with the parent's. */
char *group_key(Group group);
gboolean group_key_parse(const char *key, Group *group);
gboolean group_contains(Group outer, Group inner);

typedef enum {
    LANE_SPANS, /* a track for each depth */
    LANE_INSTANTS,
    LANE_SAMPLES, /* an event's `row` is its position in report_samples */
    LANE_STACKS,  /* spans by depth, each with the `row` of its first sample */
    LANE_HOLDERS, /* spans that stand for no row */
    LANE_STATES,  /* a track for each StateTrack */
    LANE_COUNTER,
    LANE_USAGE, /* no tracks, only `usage` */
} LaneKind;

typedef enum {
    STATE_RUNNING,
    STATE_PREEMPTED,
    STATE_OFF_CPU,
    STATE_TRACK_COUNT,
} StateTrack;

typedef struct {
    guint id;                 /* its position among the timeline's lanes */
    const TimedTable *tables; /* those of report_timed_tables, which labels refer to */
    Group group;
    LaneKind kind;
    const char *title; /* it and `unit` live as long as the report */
    gint64 stream;     /* which orders a GPU's lanes; -1 if it is of no stream */
    GPtrArray *tracks;
    const Labels *labels; /* shared with other lanes */
    Usage *usage;

    const char *unit; /* for samples of an event, what each stands for */
    double low, high; /* the extremes of a counter or of usage, with 0 between them */
} Lane;

Lane *lane_new(Group group, LaneKind kind, const char *title, const Labels *labels);
void lane_free(Lane *lane);
guint64 lane_event_count(const Lane *lane);

/* One event of the index. */
typedef struct {
    const Lane *lane; /* NULL for none */
    guint32 track;
    guint32 index;
} Place;

static inline const Track *lane_track(const Lane *lane, guint track)
{
    return lane->tracks->pdata[track];
}

static inline Event place_event(Place place)
{
    return track_event(lane_track(place.lane, place.track), place.index);
}

static inline guint32 place_label(Place place)
{
    return track_label(lane_track(place.lane, place.track), place.index);
}

static inline const char *place_name(Place place)
{
    return labels_name(place.lane->labels, place_label(place));
}

static inline const TimedTable *place_table(Place place)
{
    return &place.lane->tables[labels_get(place.lane->labels, place_label(place))->table];
}
