/* Flags in the manner of nsys: booleans take true or false, and lists may repeat. */
#pragma once

#include <glib.h>

/* The comment gives the type of the member that the flag's value is stored in. */
typedef enum {
    FLAG_SWITCH,   /* gboolean; needs no value */
    FLAG_BOOL,     /* gboolean */
    FLAG_TEXT,     /* char *, NULL until given */
    FLAG_LIST,     /* GStrv, NULL until given; values are split at commas */
    FLAG_REPEATED, /* GStrv, NULL until given; values are kept whole */
    FLAG_COUNT,    /* guint64 */
    FLAG_NUMBER,   /* double, not negative */
    FLAG_CHOICE,   /* int: the position among the words of `value`, which '|' separates */
    /* GPtrArray *, NULL until needed: gains a warning unless `value` lists what was given */
    FLAG_UNSUPPORTED,
    FLAG_MEMORY, /* nothing: it sets the limit of base/bulk.h */
    FLAG_GROUP,  /* the struct of the flags in `group`, which several commands can share */
} FlagKind;

typedef void (*WordVisitor)(const char *word, const char *meaning, void *data);

/* A list of flags ends with an empty entry. If two have the same name, the first is used. */
typedef struct Flag {
    const char *name;
    char letter;
    FlagKind kind;
    size_t offset;     /* of its member in the command's options */
    const char *value; /* how help shows the value; FLAG_BOOL needs none */
    const char *help;  /* NULL hides the flag */
    /* Lists the words that it takes. They are the choices of a FLAG_CHOICE that has no `value`. */
    void (*list_words)(WordVisitor visit, void *data);
    const char *words_title; /* if set, the man page lists them under this heading */
    const struct Flag *group;
    gboolean hides_group; /* another command's help lists them */
} Flag;

/* The offset of a member of the type that the file calls Options. */
#define OPTION(member) offsetof(Options, member)
#define FLAG_GROUP_AT(offset, flags) \
    { \
#flags, 0, FLAG_GROUP, offset, .group = (flags) \
    }

/* For each command that reads reports. */
#define MEMORY_FLAG \
    { \
        "memory-limit", 0, FLAG_MEMORY, 0, "SIZE", \
            "Memory to use, such as 500M or 8G; what does not fit goes to disk (1G)" \
    }

/* A copy in which each group is replaced by its flags, which the functions below need. Free it. */
Flag *flags_expand(const Flag *flags);

typedef struct {
    const char *command; /* for messages */
    gboolean operands_end_flags;
    gboolean wants_help; /* set by the parse, which then stores nothing */
} FlagParse;

/* Stores the values in `options` and returns the operands, or NULL with a usage error. */
GStrv flags_parse(FlagParse *parse, const Flag *flags, char **argv, void *options, GError **error);
/* Frees the texts and lists that flags_parse stored, whether or not it failed. */
void flags_free_values(const Flag *flags, void *options);

/* Finds `text` among `choices`, as for a FLAG_CHOICE called `name`. */
gboolean flag_parse_choice(const char *name, const char *choices, const char *text, int *position,
                           GError **error);

/* How help shows its value; NULL for a switch. */
const char *flag_value_text(const Flag *flag);
/* Such as "-o, --output NAME". The caller frees it. */
char *flag_synopsis(const Flag *flag);
/* Visits each word that it is known to take. */
void flag_list_words(const Flag *flag, WordVisitor visit, void *data);
