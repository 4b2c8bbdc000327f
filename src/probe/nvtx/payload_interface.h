/* NVTX's extension for payloads, as far as weft uses it. Tests use the real header against it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PAYLOAD_TYPE_EXTENDED ((int32_t)0xDFBD0009)
#define FIRST_STATIC_SCHEMA ((uint64_t)1 << 24)
#define FIRST_DYNAMIC_SCHEMA ((uint64_t)1 << 32)

enum {
    PAYLOAD_MODULE = 2,
    /* NCCL has the first, and NVTX 3.2 the second. They agree on all that follows. */
    OLDEST_PAYLOAD_LAYOUT = 0x0103,
    NEWEST_PAYLOAD_LAYOUT = 0x0104,
};

/* Each function and its place in the module's table. */
/* clang-format off */
#define PAYLOAD_FUNCTIONS(X) \
    X(PayloadSchemaRegister, 0) X(PayloadEnumRegister, 1) X(MarkPayload, 2) X(RangePushPayload, 3) \
    X(RangePopPayload, 4) X(RangeStartPayload, 5) X(RangeEndPayload, 6) X(DomainIsEnabled, 7)
/* clang-format on */

typedef struct {
    size_t id, slot_count;
    intptr_t *slots;
} ExtensionSegment;

typedef struct {
    uint16_t version, size, module, compatibility;
    size_t segment_count;
    ExtensionSegment *segments;
} ExtensionModule;

typedef struct {
    uint64_t schema;
    size_t size;
    const void *bytes;
} PayloadData;

enum {
    ENTRY_IS_POINTER = 1 << 1,
    ENTRY_IS_OFFSET = 3 << 2,
    ENTRY_ARRAY_MASK = 7 << 4,
    ENTRY_ARRAY_FIXED = 1 << 4,
    ENTRY_ARRAY_ZERO_TERMINATED = 2 << 4,
    ENTRY_ARRAY_LENGTH_INDEX = 3 << 4,
    ENTRY_IS_HIDDEN = 1 << 9,
    ENTRY_IS_MESSAGE = 1 << 10,
};

typedef struct {
    uint64_t flags, type;
    const char *name, *description;
    uint64_t length; /* of an array or a string, or the index of the entry that holds that */
    uint64_t offset;
    const void *semantics, *reserved;
} SchemaEntry;

enum {
    SCHEMA_STATIC = 1,
    SCHEMA_DYNAMIC = 2,

    SCHEMA_HAS_NAME = 1 << 1,
    SCHEMA_HAS_ENTRY_COUNT = 1 << 5,
    SCHEMA_HAS_SIZE = 1 << 6,
    SCHEMA_HAS_ALIGNMENT = 1 << 7,
    SCHEMA_HAS_ID = 1 << 8,
};

typedef struct {
    uint64_t given;
    const char *name;
    uint64_t type, flags;
    const SchemaEntry *entries;
    size_t entry_count, size, alignment;
    uint64_t id;
} SchemaAttributes;

typedef struct {
    const char *name;
    uint64_t value;
    int8_t is_flag;
} EnumEntry;

enum {
    ENUM_HAS_ENTRY_COUNT = 1 << 3,
    ENUM_HAS_ID = 1 << 5,
};

typedef struct {
    uint64_t given;
    const char *name;
    const EnumEntry *entries;
    size_t entry_count, size;
    uint64_t id;
} EnumAttributes;
