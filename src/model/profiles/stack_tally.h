/* A profile added up by where in the code they were: by module, function, file or line. */
#pragma once

#include "model/profiles/profile.h"

#define UNRESOLVED_NAME "[unresolved]"
#define NO_SOURCE_NAME "[no source]"

/* What tells two places apart. */
typedef enum {
    BY_MODULE = 1 << 0,
    BY_FUNCTION = 1 << 1,
    BY_ADDRESS = 1 << 2, /* with BY_FUNCTION: also instructions outside any known function */
    BY_FILE = 1 << 3,
    BY_LINE = 1 << 4, /* with BY_FILE; code without a file goes by its function */
} PlaceKind;

/* What the kind leaves out is NULL or 0. */
typedef struct {
    const char *module, *function, *file;
    guint32 line;
} CodePlace;

CodePlace code_place(const Report *report, const Frame *frame, PlaceKind kind);
#define CODE_PLACE_KEY(place) \
    (gintptr)(place).module, (gintptr)(place).function, (gintptr)(place).file, (place).line
int code_place_compare(const CodePlace *a, const CodePlace *b);

typedef struct {
    CodePlace place;
    guint64 self;
    guint64 total;                     /* recursion counts once */
    const char *function;              /* that was there in the heaviest stack */
    guint64 second_self, second_total; /* of the stacks' second weights */
} PlaceWeight;

typedef struct {
    Array *tallies; /* those with any samples, by self and then total, heaviest first */
    guint64 all, without_stack, cut_short;
} Tallies;

Tallies tally_stacks(const Profile *profile, PlaceKind kind);
void tallies_clear(Tallies *tallies);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tallies, tallies_clear)

/* Why a report has no source lines, and how to get them. */
const char *no_source_lines_advice(const Report *report);
