/* The list of traced interfaces, and their states for the run, each process and each thread. */
#pragma once

#include "record/sources/apis/api.h"

extern const TracedApi *const traced_apis[API_COUNT];

/* Whether --trace takes this word for one of them. */
gboolean apis_know_trace(const char *name);

typedef struct {
    gboolean any_on;
    void *runs[API_COUNT]; /* NULL for those that are off */
} ApiRun;

typedef struct {
    const ApiRun *run;
    void *states[API_COUNT];
    GHashTable *outer_tids; /* in a pid namespace: of its rings' threads, by their own ids */
} ApiProcess;

void apis_start(ApiRun *run, ApiLaunch *launch);
gboolean apis_hold_events(const ApiRun *run);
void apis_finish(ApiRun *run, Recording *recording);

gboolean apis_decode(Decoder *decoder, const RecordHeader *header, gint64 time, Cursor *body);
void apis_end_pass(ApiProcess *process, Recording *recording, guint32 pid, gint64 time);
void apis_end_thread(Decoder *decoder, gint64 time);
void apis_end_process(ApiProcess *process, Recording *recording, guint32 pid, gint64 time);
