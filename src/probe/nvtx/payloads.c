#include "probe/nvtx/payloads.h"

#include "probe/nvtx/json.h"

enum {
    TYPE_BUCKETS = 256,
    MAX_ENTRIES = 1024,
    MAX_LENGTH_INDEX = 16, /* an array's length is known only from one of the first entries */
    MAX_NESTING = 4,
};

#define CUT_SHORT ",\"...\":true}"

typedef enum {
    KIND_UNKNOWN,
    KIND_SIGNED,
    KIND_UNSIGNED,
    KIND_REAL,
    KIND_UNREAD, /* only its size is known */
    KIND_TEXT,
    KIND_REGISTERED_TEXT,
    KIND_ENUM,
    KIND_STRUCT,
} Kind;

typedef struct Type Type;

typedef struct {
    const char *name; /* may be NULL */
    const Type *type;
    uint64_t flags, length, offset; /* an enumerator has only its value, as the offset */
} Entry;

struct Type {
    Kind kind;
    size_t size, alignment;
    /* The rest is for registered types. */
    const KeptString *domain;
    uint64_t id;
    const char *name;
    size_t packing, entry_count;
    Entry *entries;
    Type *next;
};

static Type *_Atomic types[TYPE_BUCKETS];
static _Atomic uint64_t dynamic_ids;

#define SCALAR(kind, size) \
    { \
        KIND_##kind, size, size \
    }
/* By NVTX's numbers. */
/* clang-format off */
static const Type predefined[] = {
    [1] = SCALAR(SIGNED, 1), SCALAR(UNSIGNED, 1), SCALAR(SIGNED, 2), SCALAR(UNSIGNED, 2),
    [5] = SCALAR(SIGNED, 4), SCALAR(UNSIGNED, 4), SCALAR(SIGNED, 8), SCALAR(UNSIGNED, 8),
    [9] = SCALAR(SIGNED, 8), SCALAR(UNSIGNED, 8),
    [11] = SCALAR(SIGNED, 1), SCALAR(UNSIGNED, 1), SCALAR(SIGNED, 2), SCALAR(UNSIGNED, 2),
    [15] = SCALAR(SIGNED, 4), SCALAR(UNSIGNED, 4), SCALAR(SIGNED, 8), SCALAR(UNSIGNED, 8),
    [19] = SCALAR(REAL, 4), SCALAR(REAL, 8), SCALAR(UNREAD, 16),
    [22] = SCALAR(UNSIGNED, 8), SCALAR(UNSIGNED, 8),
    [24] = SCALAR(UNSIGNED, 4), SCALAR(UNSIGNED, 1), SCALAR(UNSIGNED, 2), SCALAR(UNSIGNED, 4),
    [32] = SCALAR(UNSIGNED, 1), SCALAR(UNREAD, 16), SCALAR(UNREAD, 16),
    [42] = SCALAR(UNREAD, 2), SCALAR(REAL, 4), SCALAR(REAL, 8), SCALAR(UNREAD, 16),
    [50] = SCALAR(UNREAD, 2), [52] = SCALAR(REAL, 4),
    [68] = SCALAR(UNSIGNED, 4), SCALAR(UNSIGNED, 4), SCALAR(UNSIGNED, 8),
    [71] = SCALAR(UNSIGNED, 4), SCALAR(UNSIGNED, 8), SCALAR(UNSIGNED, 4), SCALAR(UNSIGNED, 8),
    [75] = SCALAR(TEXT, 1), SCALAR(TEXT, 1), [80] = SCALAR(REGISTERED_TEXT, 8),
};
/* clang-format on */
static const Type *const unknown = &predefined[0];

static const Type *find_type(const KeptString *domain, uint64_t id)
{
    if (id < sizeof predefined / sizeof *predefined)
        return &predefined[id];
    for (const Type *type = types[id % TYPE_BUCKETS]; type; type = type->next) {
        if (type->id == id && type->domain == domain)
            return type;
    }
    return unknown;
}

static const char *kept_text(const char *text)
{
    const KeptString *kept = string_keep(text);
    return kept ? kept->text : NULL;
}

static Type *new_type(Type model)
{
    Type *type = lasting_memory(sizeof *type + model.entry_count * sizeof(Entry));
    if (type) {
        *type = model;
        type->entries = (Entry *)(type + 1);
        type->id = model.id >= FIRST_STATIC_SCHEMA && model.id < FIRST_DYNAMIC_SCHEMA
                       ? model.id
                       : FIRST_DYNAMIC_SCHEMA + dynamic_ids++;
    }
    return type;
}

static uint64_t publish(Type *type)
{
    Type *_Atomic *bucket = &types[type->id % TYPE_BUCKETS];
    for (type->next = *bucket; !atomic_compare_exchange_weak(bucket, &type->next, type);)
        ;
    return type->id;
}

/* Whether the payload holds the address of the entry's value. */
static bool is_indirect(const Entry *entry)
{
    return entry->flags & ENTRY_IS_POINTER ||
           (entry->type->kind == KIND_TEXT && !entry->length && !(entry->flags & ENTRY_ARRAY_MASK));
}

static size_t alignment_of(const Type *schema, const Entry *entry)
{
    size_t natural = is_indirect(entry) ? sizeof(void *) : entry->type->alignment ?: 1;
    return schema->packing && schema->packing < natural ? schema->packing : natural;
}

uint64_t PayloadSchemaRegister(const KeptString *domain, const SchemaAttributes *attributes)
{
    if (!attributes || !attributes->entries)
        return 0;
    uint64_t given = attributes->given;
    size_t count = 0, most = given & SCHEMA_HAS_ENTRY_COUNT ? attributes->entry_count : 0;
    while (count < MAX_ENTRIES && (!most || count < most) && attributes->entries[count].type)
        count++;
    bool is_struct = attributes->type == SCHEMA_STATIC || attributes->type == SCHEMA_DYNAMIC;
    Type *schema = new_type((Type){
        is_struct ? KIND_STRUCT : KIND_UNREAD, given & SCHEMA_HAS_SIZE ? attributes->size : 0, 1,
        domain, given & SCHEMA_HAS_ID ? attributes->id : 0,
        given & SCHEMA_HAS_NAME ? kept_text(attributes->name) : NULL,
        given & SCHEMA_HAS_ALIGNMENT ? attributes->alignment : 0, count});
    for (size_t i = 0; schema && i < count; i++) {
        const SchemaEntry *entry = &attributes->entries[i];
        schema->entries[i] = (Entry){kept_text(entry->name), find_type(domain, entry->type),
                                     entry->flags, entry->length, entry->offset};
        size_t alignment = alignment_of(schema, &schema->entries[i]);
        schema->alignment = alignment > schema->alignment ? alignment : schema->alignment;
    }
    return schema ? publish(schema) : 0;
}

uint64_t PayloadEnumRegister(const KeptString *domain, const EnumAttributes *attributes)
{
    if (!attributes || !attributes->entries || !attributes->size || attributes->size > 8)
        return 0;
    size_t count = 0, most = attributes->given & ENUM_HAS_ENTRY_COUNT ? attributes->entry_count : 0;
    while (count < MAX_ENTRIES && (!most || count < most) && attributes->entries[count].name)
        count++;
    Type *type = new_type((Type){KIND_ENUM, attributes->size, attributes->size, domain,
                                 attributes->given & ENUM_HAS_ID ? attributes->id : 0,
                                 .entry_count = count});
    for (size_t i = 0; type && i < count; i++)
        type->entries[i] =
            (Entry){kept_text(attributes->entries[i].name), .offset = attributes->entries[i].value};
    return type ? publish(type) : 0;
}

typedef struct {
    Json json;
    char *name;
    unsigned depth;
} Output;

static uint64_t read_bits(const uint8_t *bytes, size_t size, bool is_signed)
{
    uint64_t bits = 0;
    size = size < sizeof bits ? size : sizeof bits;
    arch_copy(&bits, bytes, size);
    unsigned unused = 64 - 8 * size;
    return is_signed && size ? (uint64_t)((int64_t)(bits << unused) >> unused) : bits;
}

static void write_text(Output *out, const Entry *entry, const char *text, size_t limit)
{
    json_string(&out->json, text, limit);
    if (entry->flags & ENTRY_IS_MESSAGE) {
        size_t length =
            text_length(text, limit < PAYLOAD_TEXT_BYTES ? limit : PAYLOAD_TEXT_BYTES - 1);
        arch_copy(out->name, text, length);
        out->name[length] = '\0';
    }
}

static __attribute__((noinline)) void write_text_at(Output *out, const Entry *entry,
                                                    uintptr_t address)
{
    char text[PAYLOAD_TEXT_BYTES];
    size_t length = weft_read_memory(text, (const void *)address, sizeof text);
    if (length)
        write_text(out, entry, text, length);
    else
        json_raw(&out->json, "null");
}

static void write_enum(Json *json, const Type *type, const uint8_t *bytes)
{
    for (const Entry *entry = type->entries; entry < type->entries + type->entry_count; entry++) {
        if (entry->name && read_bits(bytes, type->size, false) ==
                               read_bits((const uint8_t *)&entry->offset, type->size, false)) {
            json_string(json, entry->name, SIZE_MAX);
            return;
        }
    }
    json_integer(json, read_bits(bytes, type->size, false), false);
}

static void write_members(Output *out, const Type *schema, const uint8_t *bytes, size_t size);

static void write_value(Output *out, const Entry *entry, const uint8_t *bytes)
{
    const Type *type = entry->type;
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } value = {read_bits(bytes, type->size, type->kind == KIND_SIGNED)};
    if (type->kind == KIND_SIGNED || type->kind == KIND_UNSIGNED) {
        json_integer(&out->json, value.bits, type->kind == KIND_SIGNED);
    } else if (type->kind == KIND_REAL) {
        bool is_narrow = type->size == sizeof value.narrow;
        json_real(&out->json, is_narrow ? value.narrow : value.wide, is_narrow ? 7 : 15);
    } else if (type->kind == KIND_ENUM) {
        write_enum(&out->json, type, bytes);
    } else if (type->kind == KIND_REGISTERED_TEXT && value.bits) {
        write_text_at(out, entry, value.bits + offsetof(KeptString, text));
    } else if (type->kind == KIND_STRUCT && out->depth < MAX_NESTING) {
        json_raw(&out->json, "{");
        out->depth++;
        write_members(out, type, bytes, type->size);
        out->depth--;
        json_raw(&out->json, "}");
    } else {
        json_raw(&out->json, "null");
    }
}

static bool is_array(const Entry *entry)
{
    return entry->flags & ENTRY_ARRAY_MASK || entry->type->kind == KIND_TEXT;
}

static void write_entry(Output *out, const Entry *entry, const uint8_t *bytes, size_t count)
{
    bool is_text = entry->type->kind == KIND_TEXT;
    if (is_indirect(entry) && is_text) {
        write_text_at(out, entry, read_bits(bytes, sizeof(void *), false));
    } else if (is_indirect(entry)) {
        json_integer(&out->json, read_bits(bytes, sizeof(void *), false), false);
    } else if (is_text) {
        write_text(out, entry, (const char *)bytes, count);
    } else if (is_array(entry)) {
        json_raw(&out->json, "[");
        for (size_t i = 0; i < count && !out->json.is_full; i++) {
            json_raw(&out->json, i ? "," : "");
            write_value(out, entry, bytes + i * entry->type->size);
        }
        json_raw(&out->json, "]");
    } else {
        write_value(out, entry, bytes);
    }
}

/* How many values the entry has, and how many bytes. FALSE if that is unknown, or beyond `room`. */
static bool measure(const Entry *entry, const uint8_t *bytes, size_t room, const uint64_t *earlier,
                    size_t *count, size_t *size)
{
    size_t each = is_indirect(entry) ? sizeof(void *) : entry->type->size;
    uint64_t array = entry->flags & ENTRY_ARRAY_MASK;
    if (!each || entry->flags & ENTRY_IS_OFFSET)
        return false;
    size_t most = room / each, terminator = 0;
    if (is_indirect(entry) || !is_array(entry)) {
        *count = 1;
    } else if (array == ENTRY_ARRAY_ZERO_TERMINATED) {
        for (*count = 0; *count < most && read_bits(bytes + *count * each, each, false);)
            ++*count;
        terminator = 1;
    } else if (array == ENTRY_ARRAY_LENGTH_INDEX && entry->length < MAX_LENGTH_INDEX) {
        *count = earlier[entry->length];
    } else if (array <= ENTRY_ARRAY_FIXED) {
        *count = entry->length;
    } else {
        return false;
    }
    *size = (*count + terminator) * each;
    return *count <= most && *count + terminator <= most;
}

static void write_members(Output *out, const Type *schema, const uint8_t *bytes, size_t size)
{
    uint64_t earlier[MAX_LENGTH_INDEX] = {0};
    size_t end = 0; /* of the entry before, or SIZE_MAX if that is unknown */
    for (size_t i = 0; i < schema->entry_count && !out->json.is_full; i++) {
        const Entry *entry = &schema->entries[i];
        size_t alignment = alignment_of(schema, entry), count = 0, length = 0;
        size_t offset = entry->offset ?: (end + alignment - 1) / alignment * alignment;
        if ((!entry->offset && end == SIZE_MAX) || offset > size ||
            !measure(entry, bytes + offset, size - offset, earlier, &count, &length)) {
            end = SIZE_MAX;
            continue;
        }
        end = offset + length;
        if (i < MAX_LENGTH_INDEX)
            earlier[i] = read_bits(bytes + offset, length, false);
        if (entry->flags & ENTRY_IS_HIDDEN)
            continue;
        char *before = out->json.at, number[24];
        text_append_number(number, i);
        json_raw(&out->json, before[-1] == '{' ? "" : ",");
        json_string(&out->json, entry->name ?: number, SIZE_MAX);
        json_raw(&out->json, ":");
        write_entry(out, entry, bytes + offset, count);
        if (out->json.is_full && !out->depth)
            out->json.at = before;
    }
}

void payloads_describe(const KeptString *domain, const PayloadData *payloads, size_t count,
                       PayloadText *text)
{
    char *members = text_append(text->json, "{");
    Output out = {{members, text->json + sizeof text->json - sizeof CUT_SHORT}, text->name};
    const char *schema_name = NULL;
    text->name[0] = '\0';
    for (const PayloadData *data = payloads; data < payloads + count; data++) {
        const Type *type = find_type(domain, data->schema);
        Entry only = {"value", type, .length = data->size};
        if (type->kind == KIND_TEXT && data->size == SIZE_MAX)
            only.flags = ENTRY_ARRAY_ZERO_TERMINATED;
        const Type wrapper = {.entry_count = 1, .entries = &only};
        if (data->bytes && data->size)
            write_members(&out, type->kind == KIND_STRUCT ? type : &wrapper, data->bytes,
                          data->size);
        schema_name = schema_name ?: type->name;
    }
    if (out.json.is_full)
        text_append(out.json.at, &CUT_SHORT[out.json.at == members]);
    else
        text_append(out.json.at == members ? text->json : out.json.at,
                    out.json.at == members ? "" : "}");
    if (!text->name[0] && schema_name && text_length(schema_name, SIZE_MAX) < sizeof text->name)
        text_append(text->name, schema_name);
}
