/* The list of traced interfaces, and their states for the run, each process and each thread. */
#pragma once

#include "record/sources/apis/api.h"

extern const TracedApi *const traced_apis[API_COUNT];

/* Whether --trace takes this word for one of them. */
gboolean apis_know_trace(const char *name);

typedef struct {
    gboolean any_on;
    void *runs[API_COUNT];  /* NULL for those that are off */
    GHashTable *namespaced; /* each ApiProcess that is in a pid namespace, by its `system_pid` */
} ApiRun;

typedef struct {
    const ApiRun *run;
    void *states[API_COUNT];
    /* Only in a pid namespace, where the process and its threads have other ids than ours. */
    guint32 system_pid, own_pid;
    GHashTable *outer_tids; /* by their own ids */
} ApiProcess;

void apis_start(ApiRun *run, ApiLaunch *launch);
gboolean apis_hold_events(const ApiRun *run, const Recording *recording);
void apis_finish(ApiRun *run, Recording *recording);

/* For each thread that takes a ring, while /proc may still know it. Returns our id for it. */
guint32 apis_meet_thread(ApiProcess *process, guint32 system_pid, guint32 own_pid, guint32 own_tid);
/* Our id for the thread that the process calls `own_tid`, or 0 if it ended before it was seen. */
guint32 apis_outer_tid(ApiProcess *process, guint32 own_tid, gboolean has_ended);

gboolean apis_decode(Decoder *decoder, const RecordHeader *header, gint64 time, Cursor *body);
void apis_end_pass(ApiProcess *process, Recording *recording, guint32 pid, gint64 time);
void apis_end_thread(Decoder *decoder, gint64 time);
void apis_end_process(ApiProcess *process, Recording *recording, guint32 pid, gint64 time);
