/* The routes under /api/, apart from HTTP. web/src/api.ts declares what each returns. */
#pragma once

#include "analysis/timeline/timeline.h"
#include "server/answers.h"

typedef struct {
    guint status;
    const char *content_type;
    GString *body;
} Reply;

Reply reply_text(guint status, const char *text);

typedef struct {
    Report *report;
    Answers answers;
    Timeline *timeline;
    GMutex analysis_lock;
    char *last_subject; /* the report or the route of the latest analysis */
    int requests_under_way;
} Api;

/* Starts to index the report, which must outlive the result. */
Api *api_new(Report *report, Answers answers);
void api_free(Api *api);
/* Whether it is indexing or answering. */
gboolean api_is_busy(Api *api);

/* Any thread may call this. `parameters` maps names to texts or to NULL. */
Reply api_answer(Api *api, const char *route, GHashTable *parameters);
