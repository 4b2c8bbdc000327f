/* All of a pprof profile but its samples, which refer to these and may come before them. */
#pragma once

#include "base/containers/arrays.h"
#include "import/pprof/fields.h"
#include "pprof.pb-c.h"

typedef struct {
    Cursor bytes;                 /* of the fields that are whole */
    gboolean is_whole;            /* or else the next is damaged or cut */
    guint64 numbers[FIELD_LIMIT]; /* the fields that are plain numbers */
    guint64 unknown_fields;
    GPtrArray *strings;
    GStringChunk *texts;
    Array *sample_types; /* Pprof__ValueType, with only `type` and `unit` */
    Pprof__ValueType period_type;
    Groups mappings, locations, functions; /* the Cursor of each one's message, by its id */
} PprofTables;

void pprof_tables_init(PprofTables *tables, Cursor bytes);
void pprof_tables_clear(PprofTables *tables);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PprofTables, pprof_tables_clear)

/* Valid UTF-8; "" if there is none. */
const char *pprof_string(const PprofTables *tables, gint64 index);

/* Go writes the strings last, so a profile that is cut between two of them shows only by this. */
gboolean pprof_lacks_strings(const PprofTables *tables);

/* NULL if `bytes` are no such message. */
void *pprof_unpack(const ProtobufCMessageDescriptor *kind, Cursor bytes);
/* The same for the one with that id. */
void *pprof_find(const Groups *table, const ProtobufCMessageDescriptor *kind, guint64 id);

static inline void pprof_free(void *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__ValueType, pprof_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__Sample, pprof_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__Mapping, pprof_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__Location, pprof_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__Function, pprof_free)
