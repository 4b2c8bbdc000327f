/* A tracepoint with every kind of field, in which the threads below 100 are the program's. */
#pragma once

#include <jansson.h>

#include "record/sources/kernel/tracepoint_type.h"

#define MADE_FIELD(declaration, offset, size, is_signed) \
    "\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

/* clang-format off */
static const char made_format[] =
    "name: made\nID: 7\nformat:\n"
    MADE_FIELD("unsigned short common_type", 0, 2, 0)
    MADE_FIELD("unsigned char common_flags", 2, 1, 0)
    MADE_FIELD("unsigned char common_preempt_count", 3, 1, 0)
    MADE_FIELD("int common_pid", 4, 4, 1)
    "\n"
    MADE_FIELD("char next_comm[4]", 8, 4, 0)
    MADE_FIELD("pid_t next_pid", 12, 4, 1)
    MADE_FIELD("char comm[4]", 16, 4, 0)
    MADE_FIELD("short level", 20, 2, 1)
    MADE_FIELD("__u8 address[2]", 22, 2, 0)
    MADE_FIELD("void * pointer", 24, 8, 0)
    MADE_FIELD("__data_loc char[] path", 32, 4, 0)
    MADE_FIELD("__rel_loc char[] near", 36, 4, 0)
    MADE_FIELD("unsigned long words[2]", 40, 16, 0)
    MADE_FIELD("char rest[]", 64, 0, 0)
    "\nprint fmt: \"%s\", __not_known_yet(REC->level)\n";
/* clang-format on */

static gboolean is_below_100(void *data G_GNUC_UNUSED, gint32 *tid)
{
    return *tid > 0 && *tid < 100;
}

/* NULL if the result is no JSON. */
static inline json_t *decode_made_tracepoint(const void *record, size_t size)
{
    static TracepointType *type;
    type = type ?: tracepoint_type_new("test:made", made_format, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    tracepoint_append_json(text, type, cursor_over(record, size), 3, (ThreadJudge){is_below_100});
    return json_loadb(text->str, text->len, 0, NULL);
}
