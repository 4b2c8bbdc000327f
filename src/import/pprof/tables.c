#include "import/pprof/tables.h"

enum {
    /* Unpacked, a message may take twenty times its size. */
    MAX_MESSAGE_BYTES = 1 << 20,
};

void *pprof_unpack(const ProtobufCMessageDescriptor *kind, Cursor bytes)
{
    return cursor_left(&bytes) > MAX_MESSAGE_BYTES
               ? NULL
               : protobuf_c_message_unpack(kind, NULL, cursor_left(&bytes), bytes.at);
}

void *pprof_find(const Groups *table, const ProtobufCMessageDescriptor *kind, guint64 id)
{
    guint32 number = key_set_find(&table->keys, KEY_OF((gint64)id));
    return number == KEY_ABSENT ? NULL
                                : pprof_unpack(kind, array_index(table->records, Cursor, number));
}

const char *pprof_string(const PprofTables *tables, gint64 index)
{
    return (guint64)index < tables->strings->len ? tables->strings->pdata[index] : "";
}

gboolean pprof_lacks_strings(const PprofTables *tables)
{
    foreach(const Cursor, bytes, tables->functions.records)
    {
        g_autoptr(Pprof__Function) function = pprof_unpack(&pprof__function__descriptor, *bytes);
        if ((guint64)MAX(function->name, function->filename) >= tables->strings->len)
            return TRUE;
    }
    return FALSE;
}

static gboolean take_value_type(Cursor bytes, Pprof__ValueType *type)
{
    g_autoptr(Pprof__ValueType) unpacked = pprof_unpack(&pprof__value_type__descriptor, bytes);
    if (unpacked)
        *type = (Pprof__ValueType){.type = unpacked->type, .unit = unpacked->unit};
    return unpacked != NULL;
}

/* The id is the first field of each of these messages. */
static gboolean add_by_id(Groups *table, const ProtobufCMessageDescriptor *kind, Cursor bytes)
{
    ProtobufCMessage *message = pprof_unpack(kind, bytes);
    if (!message)
        return FALSE;
    gint64 id = G_STRUCT_MEMBER(gint64, message, kind->fields[0].offset);
    *(Cursor *)groups_get(table, &id, 1) = bytes;
    pprof_free(message);
    return TRUE;
}

static void add_string(PprofTables *tables, Cursor bytes)
{
    size_t length = cursor_left(&bytes);
    g_autofree char *text =
        length ? g_utf8_make_valid((const char *)bytes.at, (gssize)length) : NULL;
    g_ptr_array_add(tables->strings, text ? g_string_chunk_insert(tables->texts, text) : "");
}

static gboolean take_field(PprofTables *tables, const Field *field)
{
    Pprof__ValueType type;
    switch (field->number) {
    case FIELD_SAMPLE_TYPE:
        return take_value_type(field->bytes, &type) && array_add(tables->sample_types, type);
    case FIELD_PERIOD_TYPE:
        return take_value_type(field->bytes, &tables->period_type);
    case FIELD_MAPPING:
        return add_by_id(&tables->mappings, &pprof__mapping__descriptor, field->bytes);
    case FIELD_LOCATION:
        return add_by_id(&tables->locations, &pprof__location__descriptor, field->bytes);
    case FIELD_FUNCTION:
        return add_by_id(&tables->functions, &pprof__function__descriptor, field->bytes);
    case FIELD_STRING:
        add_string(tables, field->bytes);
        return TRUE;
    default:
        if (field->number < FIELD_LIMIT)
            tables->numbers[field->number] = field->value;
        tables->unknown_fields += field->number >= FIELD_LIMIT;
        return TRUE;
    }
}

void pprof_tables_init(PprofTables *tables, Cursor bytes)
{
    *tables = (PprofTables){
        bytes,
        .strings = g_ptr_array_new(),
        .texts = g_string_chunk_new(1 << 16),
        .sample_types = array_new(sizeof(Pprof__ValueType)),
        .mappings = groups_init(sizeof(Cursor), NULL),
        .locations = groups_init(sizeof(Cursor), NULL),
        .functions = groups_init(sizeof(Cursor), NULL),
    };
    Field field;
    while (field_take(&bytes, &field) && take_field(tables, &field))
        ;
    tables->is_whole = field.start == bytes.end;
    tables->bytes.end = field.start;
}

void pprof_tables_clear(PprofTables *tables)
{
    g_ptr_array_unref(tables->strings);
    g_string_chunk_free(tables->texts);
    array_unref(tables->sample_types);
    groups_clear(&tables->mappings);
    groups_clear(&tables->locations);
    groups_clear(&tables->functions);
}
