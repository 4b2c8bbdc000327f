/* Source text with the samples of each line beside it, for the terminal and the viewer. */
#pragma once

#include "analysis/timeline/profile_kinds.h"
#include "model/profiles/stack_tally.h"

typedef struct {
    const char *event; /* what was sampled; NULL for a recording's CPU time */
    gboolean is_flat;  /* it has inlined calls, but no callers */
    Tallies files;     /* heaviest first; one without a file stands for code without source */
    Tallies lines;     /* by file, then line */
} Annotation;

/* `event` picks among those of a flat profile; NULL is the first that has samples. */
Annotation *annotation_new(Report *report, TimeWindow window, ProfileKind kind, const char *event,
                           GError **error);
/* Here a file's `self` includes what it calls that has no source. */
Annotation *annotation_of_profile(const Profile *profile);
void annotation_free(Annotation *annotation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Annotation, annotation_free)

/* The tallies of one file's lines, in order. `path` is one of `files`. */
const PlaceWeight *annotation_lines(const Annotation *annotation, const char *path, guint *count);

typedef struct {
    guint32 number;           /* 0 for the code that has no line */
    const PlaceWeight *tally; /* NULL without samples */
    const char *text;         /* NULL if unknown; has no NUL at its end */
    size_t length;
} ListedLine;

/*
 * ListedLines for the lines that `picks` has a TRUE for (all, if it is NULL) and for `context`
 * lines around each. They point into `text`, which may be NULL. Very long lines are cut.
 */
Array *annotation_listing(const PlaceWeight *lines, guint count, const gboolean *picks,
                          guint32 context, const char *text);
