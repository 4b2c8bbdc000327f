/* What mask.c takes for a secret: the names, the shapes of tokens, and the flags of clients. */
#pragma once

#include <glib.h>

typedef struct {
    const char *start, *end;
} TextSpan;

static inline size_t span_length(TextSpan span)
{
    return span.end - span.start;
}

/* Whether `span` is one of the lower-case words of `list`, which spaces divide, in any case. */
gboolean span_is_one_of(TextSpan span, const char *list);

/* How strongly a name suggests that its value is a secret. */
typedef enum {
    NAME_PLAIN,
    NAME_ABOUT_SECRET, /* --token-file, --sort-key: only a value that looks random is one */
    NAME_MAY_COUNT,    /* --token-budget, TOKEN_PROD: a number is none */
    NAME_SECRET,
    NAME_PASSWORD,
} NameKind;

NameKind secret_name_kind(TextSpan name);
/* Whether an option such as --no-password takes no value. */
gboolean option_is_switch(TextSpan name);
gboolean value_is_secret(TextSpan value, NameKind kind);
gboolean value_looks_random(TextSpan value);

/* The secret part of the well-known token that begins at `text`, or an empty span. */
TextSpan known_token_at(const char *text);

typedef enum {
    FLAG_VALUE_ATTACHED, /* -pVALUE only: after a space comes something else */
    FLAG_VALUE_ANYWHERE,
    FLAG_VALUE_WITH_USER, /* USER:PASSWORD, or with a comma or a percent sign */
} FlagValue;

typedef struct {
    const char *programs;
    const char *letters;  /* of the short flags that take a secret */
    const char *switches; /* letters that may come before them in one word */
    const char *words;    /* long flags and subcommands that take one */
    FlagValue value;
    gboolean runs_another; /* so that later flags are not its own */
} Client;

/* At most 32, and then one without `programs`. */
extern const Client secret_taking_clients[];
