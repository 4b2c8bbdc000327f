#include "analysis/timeline/lane.h"

#include <stdint.h>
#include <string.h>

#include "base/containers/sorting.h"
#include "report/schema.h"

enum {
    HOST_SHIFT = 48,
    PID_SHIFT = 24,
};

Group group_of_id(gint64 global_id)
{
    return (Group){global_id_tid(global_id) ? GROUP_THREAD : GROUP_PROCESS,
                   global_id ?: GLOBAL_ID_THIS_HOST};
}

Group group_of_gpu(gint64 global_id, gint64 device)
{
    return (Group){GROUP_GPU, group_of_id(global_id_process(global_id)).global_id, device};
}

Group group_parent(Group group)
{
    switch (group.kind) {
    case GROUP_THREAD:
    case GROUP_GPU:
        return (Group){GROUP_PROCESS, global_id_process(group.global_id)};
    case GROUP_PROCESS:
        return (Group){GROUP_HOST, (guint64)global_id_host(group.global_id) << HOST_SHIFT};
    default:
        return (Group){GROUP_REPORT};
    }
}

int group_compare(const Group *a, const Group *b)
{
    int order = COMPARE((guint64)a->global_id, (guint64)b->global_id);
    order = order ?: COMPARE(a->kind, b->kind);
    return order ?: COMPARE(a->device, b->device);
}

char *group_key(Group group)
{
    GString *key = g_string_new(NULL);
    if (group.kind >= GROUP_HOST)
        g_string_append_printf(key, "h%u", global_id_host(group.global_id));
    if (group.kind >= GROUP_PROCESS)
        g_string_append_printf(key, ".p%u", global_id_pid(group.global_id));
    if (group.kind == GROUP_GPU)
        g_string_append_printf(key, ".g%jd", (intmax_t)group.device);
    if (group.kind == GROUP_THREAD)
        g_string_append_printf(key, ".t%u", global_id_tid(group.global_id));
    return g_string_free(key, FALSE);
}

gboolean group_key_parse(const char *key, Group *group)
{
    g_auto(GStrv) parts = g_strsplit(key, ".", 3);
    guint64 numbers[3] = {0};
    guint count = g_strv_length(parts);
    for (guint i = 0; i < count; i++)
        numbers[i] = *parts[i] ? g_ascii_strtoll(parts[i] + 1, NULL, 10) : 0;

    guint64 process = numbers[0] << HOST_SHIFT | numbers[1] << PID_SHIFT;
    if (count == 3 && *parts[2] == 'g')
        *group = (Group){GROUP_GPU, process, numbers[2]};
    else
        *group = (Group){count == 3 ? GROUP_THREAD : (GroupKind)count, process | numbers[2]};
    /* Whatever is wrong with the text, it then differs from the key of what was read. */
    g_autofree char *proper_key = group_key(*group);
    return strcmp(key, proper_key) == 0;
}

gboolean group_contains(Group outer, Group inner)
{
    while (inner.kind > outer.kind)
        inner = group_parent(inner);
    return group_compare(&outer, &inner) == 0;
}

Lane *lane_new(Group group, LaneKind kind, const char *title, const Labels *labels)
{
    Lane *lane = g_new(Lane, 1);
    *lane = (Lane){.group = group,
                   .kind = kind,
                   .title = title,
                   .stream = -1,
                   .tracks = g_ptr_array_new(),
                   .labels = labels,
                   .unit = ""};
    return lane;
}

void lane_free(Lane *lane)
{
    g_ptr_array_unref(lane->tracks);
    usage_free(lane->usage);
    g_free(lane);
}

guint64 lane_event_count(const Lane *lane)
{
    guint64 count = 0;
    for (guint i = 0; i < lane->tracks->len; i++)
        count += lane_track(lane, i)->count;
    return count;
}
