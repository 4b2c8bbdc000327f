#include "import/pprof/fields.h"

#include "pprof.pb-c.h"
#include "record/journal/format.h"

enum {
    WIRE_TYPE_BITS = 3,
    FIELDS_THAT_CONVINCE = 3,
    FIELDS_LOOKED_AT = 64,
};

static gboolean has_bytes(guint64 number)
{
    return number <= FIELD_STRING || number == FIELD_PERIOD_TYPE;
}

gboolean field_take(Cursor *in, Field *field)
{
    *field = (Field){.start = in->at};
    if (!cursor_left(in))
        return FALSE;
    guint64 tag = take_varint(in), wire_type = tag & ((1 << WIRE_TYPE_BITS) - 1);
    field->number = tag >> WIRE_TYPE_BITS;
    if (wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
        field->value = take_varint(in);
    else if (wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        field->bytes = cursor_split(in, take_varint(in));
    else if (wire_type == PROTOBUF_C_WIRE_TYPE_64BIT || wire_type == PROTOBUF_C_WIRE_TYPE_32BIT)
        cursor_take(in, wire_type == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4);
    else
        cursor_fail(in);
    guint64 expected = has_bytes(field->number) ? PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED
                                                : PROTOBUF_C_WIRE_TYPE_VARINT;
    if (!field->number ||
        (field->number < FIELD_LIMIT && field->number != FIELD_COMMENT && wire_type != expected))
        cursor_fail(in);
    return !in->failed;
}

/* Perfetto's traces also begin with field 1, but theirs holds more than a type and a unit. */
static gboolean is_value_type(Cursor bytes)
{
    Pprof__ValueType *type = pprof__value_type__unpack(NULL, cursor_left(&bytes), bytes.at);
    gboolean is_one = type && !type->base.n_unknown_fields;
    if (type)
        pprof__value_type__free_unpacked(type, NULL);
    return is_one;
}

gboolean pprof_recognises(Cursor head)
{
    guint count = 0;
    gboolean has_landmark = FALSE, has_string = FALSE;
    for (Field field; count < FIELDS_LOOKED_AT && field_take(&head, &field); count++) {
        gboolean is_type = field.number == FIELD_SAMPLE_TYPE || field.number == FIELD_PERIOD_TYPE;
        gboolean is_first_string = field.number == FIELD_STRING && !has_string;
        if (field.number >= FIELD_LIMIT || (is_type && !is_value_type(field.bytes)) ||
            (is_first_string && cursor_left(&field.bytes)))
            break;
        has_string |= is_first_string;
        has_landmark |= is_type || is_first_string;
    }
    return count == FIELDS_LOOKED_AT || (has_landmark && count >= FIELDS_THAT_CONVINCE);
}
