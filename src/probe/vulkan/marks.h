/*
 * A MarkList says where the ranges in a stream of commands begin and end, and which timestamp query
 * stands at each such place. A command buffer has one. Executing it, from a primary buffer or in a
 * submit, appends its list to another, which then keeps its queries from being reused.
 */
#pragma once

#include "probe/vulkan/device.h"

typedef enum {
    MARK_WORK_BEGIN, /* of one command buffer, or of those that share a render pass */
    MARK_WORK_END,
    MARK_PASS_BEGIN,
    MARK_PASS_END,
    MARK_LABEL_BEGIN,
    MARK_LABEL_END,
    MARK_LABEL_INSERT,
    MARK_QUEUE_LABEL_BEGIN,
    MARK_QUEUE_LABEL_END,
    MARK_QUEUE_LABEL_INSERT,
} MarkKind;

#define NO_STAMP UINT32_MAX

typedef struct {
    MarkKind kind;
    Command command;
    uint32_t text;
    union {
        uint32_t color;
        uint32_t buffer_count; /* of MARK_WORK_END */
    };
    uint32_t stamp; /* its place in `stamps`, or NO_STAMP if none could be written there */
} Mark;

/* One or more neighbouring queries. */
typedef struct {
    VkQueryPool pool;
    uint32_t first, count;
} Queries;

typedef struct {
    _Atomic uint32_t references;
    bool is_incomplete;     /* memory ran out */
    uint32_t first_waiting; /* the marks from here on get the next stamp */
    Vector marks;
    Vector stamps; /* Queries; the time is in the first of each */
    Vector texts;
    Vector blocks; /* the Queries that it owns */
    Queries unused;
    Vector parts; /* the lists that were appended */
} MarkList;

MarkList *marks_new(void);
void marks_release(Device *device, MarkList *list);
/* Only for the one holder of a reference. */
void marks_reset(Device *device, MarkList *list);

/* `mark.text` and `mark.stamp` are filled in. */
void marks_add(MarkList *list, Mark mark, const char *text);

static inline bool marks_are_waiting(const MarkList *list)
{
    return list->first_waiting < list->marks.count;
}

/* The place of a new stamp of `width` queries, for the caller to write, or NO_STAMP. */
uint32_t marks_new_stamp(Device *device, MarkList *list, uint32_t width);
void marks_assign_stamp(MarkList *list, uint32_t stamp);
/* The waiting marks of `list` must have been given their timestamp. */
void marks_append(MarkList *list, MarkList *part);

void marks_write_stamp(const Device *device, VkCommandBuffer buffer, const MarkList *list,
                       uint32_t stamp);

/* A run of timestamps that one command can copy: adjacent, and all but the last one query wide. */
typedef struct {
    Queries queries;
    uint32_t stamp_count;
} StampRun;
StampRun marks_run(const MarkList *list, uint32_t first);

void query_pools_destroy(Device *device);
