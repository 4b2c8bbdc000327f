/* What the report holds: how far the index has got, and the tree of groups and lanes. */
#include <string.h>

#include "base/containers/sorting.h"
#include "base/message.h"
#include "model/lacks/lacks.h"
#include "model/lacks/unrecorded.h"
#include "model/mpi/messages.h"
#include "model/names.h"
#include "model/processes/processes.h"
#include "model/stacks/sample_types.h"
#include "server/routes.h"

json_t *route_status(Request *request)
{
    TimelineStatus status = timeline_status(request->timeline);
    json_t *problems = json_array();
    g_autoptr(GError) damage = NULL;
    if (!report_check(request->report, &damage))
        json_array_append_new(problems, json_of_text(damage->message));
    if (status.events_out_of_range)
        json_array_append_new(problems,
                              json_sprintf("Events over 52 days from the start are left out: %ju",
                                           (uintmax_t)status.events_out_of_range));
    return json_pack("{sb sI si so}", "indexing", !status.is_complete, "eventsRead",
                     (json_int_t)status.events_read, "laneCount", status.lane_count, "problems",
                     problems);
}

/* weft stores the command whole, and Nsight word by word. */
static char *recorded_command(Report *report)
{
    GString *command = g_string_new(NULL);
    g_autoptr(Scan) scan = scan_new(report, "META_DATA_CAPTURE", "name, value");
    for (const ScanValue *row; (row = scan_next(scan));) {
        const char *name = row[0].text ?: "";
        if (row[1].text &&
            (strcmp(name, "COMMAND") == 0 || strcmp(name, "PROCESS_0:COMMAND") == 0 ||
             g_str_has_prefix(name, "PROCESS_0:ARGUMENT_")))
            g_string_append_printf(command, "%s%s", command->len ? " " : "", row[1].text);
    }
    return g_string_free(command, FALSE);
}

static json_t *json_of_group(Report *report, Group group, json_t *parent, gboolean is_indexed)
{
    static const char *const kinds[] = {[GROUP_HOST] = "host",
                                        [GROUP_PROCESS] = "process",
                                        [GROUP_GPU] = "gpu",
                                        [GROUP_THREAD] = "thread"};
    gint64 id = group.global_id;
    json_t *name, *detail;
    if (group.kind == GROUP_HOST) {
        const char *host = report_host_name(report, id);
        name = host ? json_of_text(host) : json_sprintf("Host %u", global_id_host(id));
        detail = json_string("");
    } else if (group.kind == GROUP_GPU) {
        name = json_sprintf("GPU %jd", (intmax_t)group.device);
        detail = json_of_text(report_gpu_name(report, id, group.device) ?: "");
    } else if (group.kind == GROUP_THREAD) {
        /* The first paint does not wait for names that only an export's NVTX_EVENTS holds. */
        const char *known =
            is_indexed ? report_thread_name(report, id) : report_listed_thread_name(report, id);
        name = json_of_text(known ?: "Thread");
        detail = json_sprintf("%u", report_tid(report, id));
    } else if (report_rank(report, id) >= 0) {
        name = json_sprintf("Rank %jd", (intmax_t)report_rank(report, id));
        detail = json_of_owned_text(g_strdup_printf(
            "%s %u", report_process_name(report, id) ?: "Process", report_pid(report, id)));
    } else {
        name = json_of_text(!global_id_pid(id)                ? "System"
                            : report_process_name(report, id) ? report_process_label(report, id)
                                                              : "Process");
        detail = global_id_pid(id) ? json_sprintf("%u", report_pid(report, id)) : json_string("");
    }
    return json_pack("{so so ss so so}", "key", json_of_owned_text(group_key(group)), "parent",
                     parent, "kind", kinds[group.kind], "name", name, "detail", detail);
}

static json_t *json_of_lane(const Lane *lane, json_t *group)
{
    static const char *const kinds[] = {
        [LANE_SPANS] = "spans",   [LANE_INSTANTS] = "instants", [LANE_SAMPLES] = "samples",
        [LANE_STATES] = "states", [LANE_COUNTER] = "counter",   [LANE_USAGE] = "usage",
        [LANE_STACKS] = "stacks", [LANE_HOLDERS] = "holders"};
    return json_pack("{si so so ss si sI so sf sf}", "id", lane->id, "group", group, "label",
                     json_of_text(lane->title), "kind", kinds[lane->kind], "tracks",
                     lane->tracks->len, "events", (json_int_t)lane_event_count(lane), "unit",
                     json_of_text(lane->unit), "low", lane->low, "high", lane->high);
}

typedef struct {
    Report *report;
    GString *groups;
    gboolean shows_hosts;
    gboolean is_indexed;
    size_t count;
    /* Lanes come in order of group, so only the latest group of each kind can come again. */
    struct {
        Group group;
        size_t position;
    } latest[GROUP_THREAD + 1];
} GroupList;

/* Its position in the list, to which it and its parents are added if they are new. */
static json_t *list_group(GroupList *list, Group group)
{
    if (group.kind == GROUP_REPORT || (group.kind == GROUP_HOST && !list->shows_hosts))
        return json_null();
    if (group_compare(&list->latest[group.kind].group, &group) != 0) {
        json_t *parent = list_group(list, group_parent(group));
        list->latest[group.kind].group = group;
        list->latest[group.kind].position = list->count++;
        json_write_item(list->groups, json_of_group(list->report, group, parent, list->is_indexed));
    }
    return json_integer(list->latest[group.kind].position);
}

typedef struct {
    Report *report;
    guint64 *host_leads; /* by host: the complement of its lowest rank, or 0 if it has none */
} RankOrder;

static guint64 *find_host_leads(Report *report, const GPtrArray *lanes)
{
    guint64 *leads = g_new0(guint64, global_id_host(-1) + 1);
    for (guint i = 0; i < lanes->len; i++) {
        Group group = ((const Lane *)lanes->pdata[i])->group;
        guint64 *lead = &leads[global_id_host(group.global_id)];
        if (group.kind >= GROUP_PROCESS)
            *lead = MAX(*lead, ~(guint64)report_rank(report, group.global_id));
    }
    return leads;
}

/* MPI ranks come in order, and before the processes that started them. So do their hosts. */
static int compare_ranks(const RankOrder *ranks, const Group *a, const Group *b)
{
    if (a->kind == GROUP_REPORT || b->kind == GROUP_REPORT)
        return 0;
    guint host_a = global_id_host(a->global_id), host_b = global_id_host(b->global_id);
    if (host_a != host_b)
        return COMPARE(ranks->host_leads[host_b], ranks->host_leads[host_a]);
    if (a->kind < GROUP_PROCESS || b->kind < GROUP_PROCESS)
        return 0;
    return COMPARE((guint64)report_rank(ranks->report, a->global_id),
                   (guint64)report_rank(ranks->report, b->global_id));
}

static int compare_lanes(const void *left, const void *right, void *ranks)
{
    const Lane *a = *(Lane *const *)left, *b = *(Lane *const *)right;
    int order = compare_ranks(ranks, &a->group, &b->group) ?: group_compare(&a->group, &b->group);
    order = order ?: COMPARE(a->stream, b->stream);
    return order ?: COMPARE(a->id, b->id);
}

static gboolean has_several_hosts(const GPtrArray *lanes)
{
    gint64 host = -1;
    for (guint i = 0; i < lanes->len; i++) {
        Group group = ((const Lane *)lanes->pdata[i])->group;
        if (group.kind == GROUP_REPORT)
            continue;
        if (host >= 0 && host != global_id_host(group.global_id))
            return TRUE;
        host = global_id_host(group.global_id);
    }
    return FALSE;
}

static json_t *json_of_lacks(Report *report)
{
    json_t *list = json_array();
    g_auto(GStrv) lines = lacks_describe(report_lacks(report));
    g_autofree char *own_name = g_strconcat(report_path(report), ": ", NULL);
    for (char **line = lines; *line; line++) {
        /* The page's title names the file already. */
        g_autoptr(GString) text = g_string_new(NULL);
        append_printable(text, *line + (g_str_has_prefix(*line, own_name) ? strlen(own_name) : 0),
                         -1);
        json_array_append_new(list, json_of_text(text->str));
    }
    return list;
}

/* The one that is shown has no key, and one that only the timeline has cannot be asked for. */
static json_t *json_of_sample_types(Report *report)
{
    json_t *list = json_array();
    const Array *types = report_sample_types(report);
    for (guint i = 0; i < types->len; i++) {
        const SampleType *type = &array_index(types, SampleType, i);
        gboolean is_shown = type == report_shown_sample_type(report);
        g_autofree char *key = is_shown ? g_strdup("") : g_strdup_printf("type-%u", i);
        if (is_shown || sample_type_has_values(report, type))
            json_array_append_new(list, json_pack("[so]", key, json_of_text(type->name)));
    }
    return list;
}

GString *route_outline(Request *request)
{
    Report *report = request->report;
    g_autoptr(GPtrArray) sorted = g_ptr_array_copy((GPtrArray *)request->lanes, NULL, NULL);
    g_autofree guint64 *host_leads = find_host_leads(report, sorted);
    g_ptr_array_sort_with_data(sorted, compare_lanes, &(RankOrder){report, host_leads});
    TimelineStatus status = timeline_status(request->timeline);
    TimeWindow bounds = status.bounds;
    GString *text = g_string_new(NULL);
    json_write(text,
               json_pack("{so so sb sI sI so so sb sb sb}", "title",
                         json_of_owned_text(g_path_get_basename(report_path(report))), "command",
                         json_of_owned_text(recorded_command(report)), "isFlat",
                         report_has_rows(report, "WEFT_FLAT_PROFILES"), "start",
                         (json_int_t)bounds.start, "end", (json_int_t)bounds.end, "lacks",
                         json_of_lacks(report), "sampleTypes", json_of_sample_types(report),
                         "hasPython", status.has_python, "hasDiff", request->answers->diff != NULL,
                         "isTimeless", (report_unrecorded(report) & UNRECORDED_TIMES) != 0));

    /* The two long lists go in before its closing brace. */
    g_string_append(g_string_truncate(text, text->len - 1), ",\"lanes\":[");
    g_autoptr(GString) groups = g_string_new("[");
    GroupList list = {report, groups, has_several_hosts(sorted), status.is_complete};
    for (guint i = 0; i < sorted->len; i++) {
        const Lane *lane = sorted->pdata[i];
        json_write_item(text, json_of_lane(lane, list_group(&list, lane->group)));
    }
    g_string_append_printf(text, "],\"groups\":%s]}", groups->str);
    return text;
}
