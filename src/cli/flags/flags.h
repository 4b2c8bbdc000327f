/* Flags in the manner of nsys: booleans take true or false, and lists may repeat. */
#pragma once

#include "cli/command.h"

/* The comment gives the type of `target`. It holds the default, and the caller frees it. */
typedef enum {
    FLAG_SWITCH,   /* gboolean; needs no value */
    FLAG_BOOL,     /* gboolean */
    FLAG_TEXT,     /* char *, NULL until given */
    FLAG_LIST,     /* GStrv, NULL until given; values are split at commas */
    FLAG_REPEATED, /* GStrv, NULL until given; values are kept whole */
    FLAG_COUNT,    /* guint64 */
    FLAG_NUMBER,   /* double, not negative */
    FLAG_CHOICE,   /* int: the position among the words of `value`, which '|' separates */
} FlagKind;

typedef struct {
    const char *name;
    char letter;
    FlagKind kind;
    void *target;
    const char *value; /* how help shows the value; FLAG_BOOL needs none */
    const char *help;  /* NULL hides the flag */
} Flag;

/*
 * Reads `argv` by `flags`, which ends with an empty entry, and returns the operands, or NULL with
 * a usage error. --help prints the help and exits.
 */
GStrv flags_parse(const Command *command, const Flag *flags, char **argv, GError **error);

/* For changing an entry that a macro made. It must be there. */
Flag *flag_named(Flag *flags, const char *name);

/* Finds `text` among `choices`, as for a FLAG_CHOICE called `name`. */
gboolean flag_parse_choice(const char *name, const char *choices, const char *text, int *position,
                           GError **error);

/* How help shows its value; NULL for a switch. */
const char *flag_value_text(const Flag *flag);
/* Such as "-o, --output NAME". The caller frees it. */
char *flag_synopsis(const Flag *flag);

typedef void (*FlagsInspector)(const Flag *flags, void *data);
/*
 * Shows `inspect` the flags of `command`, by running it as far as flags_parse, which then returns
 * NULL with no error. So a command must do nothing before it has parsed its flags.
 */
void flags_inspect(const Command *command, FlagsInspector inspect, void *data);
