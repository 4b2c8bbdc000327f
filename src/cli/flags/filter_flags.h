/* The --filter flags, which narrow a command to a part of the recording. */
#pragma once

#include "cli/flags/flags.h"
#include "model/filter/filter.h"

/* Each is a text, at its offset in a Filter. */
extern const Flag filter_flags[];

/* The one of them that the viewer takes too. */
#define FRAMES_FLAG(offset) \
    { \
        "frames", 0, FLAG_TEXT, offset, "python|native", \
            "native shows the interpreter's C frames in place of Python's (python)" \
    }

/* For the commands that show one profile. */
#define EVENT_FLAG(offset) \
    { \
        "event", 0, FLAG_TEXT, offset, "NAME", \
            "Which event or sample type to show, of an imported profile that has several" \
    }

static inline char **filter_value(const Filter *filter, const Flag *flag)
{
    return (char **)((const char *)filter + flag->offset);
}

/* To end "FILE has no ...": a phrase with a space before it, or "" without a filter. */
const char *filter_phrase(const Filter *filter);

/* Opens the report at `path`, and finds the part of it that the flags allow. */
Report *filter_open(const Filter *filter, const char *path, TimeWindow *window, GError **error);
/* The same for one or more files, such as those of a job's ranks, which are merged to be read. */
Report *filter_open_as_one(const Filter *filter, const char *const *paths, TimeWindow *window,
                           GError **error);
