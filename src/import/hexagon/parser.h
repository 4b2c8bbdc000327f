/* One line of a :full dump, as an event. */
#pragma once

#include "import/hexagon/event.h"

enum {
    MAX_UNKNOWN_TAGS = 1000,
};

typedef enum {
    LINE_EVENT,
    LINE_BLANK, /* or a comment */
    LINE_TEXT,  /* such as a title */
    LINE_MALFORMED,
} LineKind;

/* What an event's last field says about whether its line may have been cut. */
typedef struct {
    guint digits;        /* if that is an address, else 0 */
    guint fewest_digits; /* of all addresses before it, or 0 */
    gboolean is_unknown_choice;
} LineEnding;

typedef struct Parser Parser;

Parser *parser_new(gint64 last_cycle_allowed);
void parser_free(Parser *parser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parser, parser_free)

/*
 * `line[length]` must be NUL. Fills all of `event` but its file and line; the caller frees its
 * text. An unknown event without CY leaves `event->cycle` as it was.
 */
LineKind parser_read(Parser *parser, const char *line, size_t length, HexagonEvent *event);

/* About the line that was read last. */
const char *parser_problem(const Parser *parser);
LineEnding parser_ending(const Parser *parser);

const char *parser_tag_name(const Parser *parser, guint tag);
