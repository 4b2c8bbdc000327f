/* The tracks of a trace, made as events need them. */
#include "export/trace/parts.h"
#include "model/mpi/messages.h"
#include "model/names.h"

/* Viewers know no hosts: they would merge two threads that have the same id. */
static guint32 claim_id(Trace *trace, TraceTrackKind kind, guint32 wanted)
{
    guint32 known = trace->taken_ids.count;
    gboolean is_free = wanted && key_set_add(&trace->taken_ids, KEY_OF(kind, wanted)) == known;
    return is_free ? wanted : trace->next_made_up_id++;
}

static TraceTrack *add_track(Trace *trace, const gint64 *key, size_t key_length,
                             TraceTrackKind kind, const TraceTrack *parent, const char *name)
{
    TraceTrack *track = g_new(TraceTrack, 1);
    *track = (TraceTrack){.number = key_set_insert(&trace->track_keys, key, key_length),
                          .kind = kind,
                          .parent = parent,
                          .pid = parent ? parent->pid : 0,
                          .tid = kind == TRACE_LANE ? trace->next_made_up_id++ : 0,
                          .name = g_utf8_make_valid(name, -1)};
    g_ptr_array_add(trace->tracks, track);
    return track;
}

void trace_track_free(void *track)
{
    g_free(((TraceTrack *)track)->name);
    g_free(track);
}

static TraceTrack *find_track(const Trace *trace, const gint64 *key, size_t key_length)
{
    guint32 number = key_set_find(&trace->track_keys, key, key_length);
    return number == KEY_ABSENT ? NULL : trace->tracks->pdata[number];
}

static TraceTrack *process_track(Trace *trace, gint64 global_id)
{
    gint64 process = global_id_process(global_id);
    TraceTrack *track = find_track(trace, KEY_OF(TRACE_PROCESS, process));
    if (track)
        return track;
    const char *name = report_process_name(trace->report, process);
    gint64 rank = report_rank(trace->report, process);
    if (rank >= 0)
        name =
            report_intern_printf(trace->report, "Rank %jd: %s", (intmax_t)rank, name ?: "Process");
    track = add_track(trace, KEY_OF(TRACE_PROCESS, process), TRACE_PROCESS, NULL,
                      name
                          ?: global_id_pid(process) ? "Process"
                                                    : "System");
    track->pid = claim_id(trace, TRACE_PROCESS, global_id_pid(process));
    return track;
}

static TraceTrack *thread_track(Trace *trace, gint64 thread)
{
    TraceTrack *track = find_track(trace, KEY_OF(TRACE_THREAD, thread));
    if (track)
        return track;
    const TraceTrack *process = process_track(trace, thread);
    track = add_track(trace, KEY_OF(TRACE_THREAD, thread), TRACE_THREAD, process,
                      report_thread_name(trace->report, thread) ?: "Thread");
    track->tid = claim_id(trace, TRACE_THREAD, global_id_tid(thread));
    return track;
}

static char *lane_name(Trace *trace, TraceOwner owner, const TraceTrack *parent, const char *label)
{
    if (owner.kind == OWNER_PROCESS)
        return g_strdup(label);
    if (owner.kind == OWNER_THREAD)
        return g_strdup_printf("%s %u: %s", parent->name, parent->tid, label);

    GString *name = g_string_new(NULL);
    const char *model = report_gpu_name(trace->report, owner.global_id, owner.device);
    g_string_printf(name, "GPU %jd", (intmax_t)owner.device);
    if (model)
        g_string_append_printf(name, " (%s)", model);
    if (owner.kind == OWNER_STREAM)
        g_string_append_printf(name, " stream %jd", (intmax_t)owner.stream);
    if (label)
        g_string_append_printf(name, ": %s", label);
    return g_string_free(name, FALSE);
}

static TraceTrack *child_track(Trace *trace, TraceTrackKind kind, TraceOwner owner,
                               const char *label)
{
    const TraceTrack *parent = owner.kind == OWNER_THREAD ? thread_track(trace, owner.global_id)
                                                          : process_track(trace, owner.global_id);
    const gint64 key[] = {kind,         parent->number, owner.kind,
                          owner.device, owner.stream,   label ? trace_intern(trace, label) : -1L};
    TraceTrack *track = find_track(trace, key, G_N_ELEMENTS(key));
    if (track)
        return track;
    g_autofree char *name = lane_name(trace, owner, parent, label);
    return add_track(trace, key, G_N_ELEMENTS(key), kind, parent, name);
}

guint32 trace_track(Trace *trace, TraceOwner owner, const char *label)
{
    if (owner.kind == OWNER_THREAD && !label)
        return thread_track(trace, owner.global_id)->number;
    return child_track(trace, TRACE_LANE, owner, label)->number;
}

guint32 trace_counter_track(Trace *trace, TraceOwner owner, const char *label, const char *unit)
{
    TraceTrack *track = child_track(trace, TRACE_COUNTER, owner, label);
    track->unit = unit ? trace_text(trace, trace_intern(trace, unit)) : NULL;
    return track->number;
}

guint32 trace_overflow_track(Trace *trace, const TraceTrack *crowded)
{
    /* Perfetto draws siblings that share a name as one track. */
    gboolean is_lane = crowded->kind == TRACE_LANE;
    g_autofree char *name =
        is_lane ? g_strdup(crowded->name)
                : lane_name(trace, (TraceOwner){OWNER_THREAD}, crowded, "Overlapping");
    return add_track(trace, KEY_OF(trace->tracks->len), TRACE_LANE,
                     is_lane ? crowded->parent : crowded, name)
        ->number;
}
