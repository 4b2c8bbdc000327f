/* NVTX's extended payloads: structs that a registered schema describes, which become JSON. */
#pragma once

#include "probe/nvtx/payload_interface.h"
#include "probe/nvtx/strings.h"

enum {
    /* Both are made on the stack. Entries that do not fit are left out. */
    PAYLOAD_JSON_BYTES = 1024,
    PAYLOAD_TEXT_BYTES = 256,
};

typedef struct {
    char json[PAYLOAD_JSON_BYTES]; /* an object, or "" if nothing could be read */
    char name[PAYLOAD_TEXT_BYTES]; /* what the payloads call their event, or "" */
} PayloadText;

/* These two return the id, or 0. A NULL domain is the default one. */
uint64_t PayloadSchemaRegister(const KeptString *domain, const SchemaAttributes *attributes);
uint64_t PayloadEnumRegister(const KeptString *domain, const EnumAttributes *attributes);

void payloads_describe(const KeptString *domain, const PayloadData *payloads, size_t count,
                       PayloadText *text);
