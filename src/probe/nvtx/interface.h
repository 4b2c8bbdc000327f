/*
 * The part of NVTX's injection interface that weft uses, declared here so that building needs no
 * CUDA toolkit. A test holds it against the real headers where they are installed.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    INJECTION_CALLBACKS_TABLE = 1,
    INJECTION_MODULE_CORE = 1,
    INJECTION_MODULE_DOMAINS = 5,
    INJECTION_NO_LEVEL = -2,
    INJECTION_COLOR_ARGB = 1,
};

enum {
    INJECTION_MESSAGE_NARROW = 1,
    INJECTION_MESSAGE_WIDE,
    INJECTION_MESSAGE_REGISTERED,
};

/* Each function and its place in the module's table. */
/* clang-format off */
#define INJECTION_CORE_FUNCTIONS(X) \
    X(MarkEx, 1) X(MarkA, 2) X(MarkW, 3) X(RangeStartEx, 4) X(RangeStartA, 5) X(RangeStartW, 6) \
    X(RangeEnd, 7) X(RangePushEx, 8) X(RangePushA, 9) X(RangePushW, 10) X(RangePop, 11) \
    X(NameCategoryA, 12) X(NameCategoryW, 13) X(NameOsThreadA, 14) X(NameOsThreadW, 15)

#define INJECTION_DOMAIN_FUNCTIONS(X) \
    X(DomainMarkEx, 1) X(DomainRangeStartEx, 2) X(DomainRangeEnd, 3) X(DomainRangePushEx, 4) \
    X(DomainRangePop, 5) X(DomainNameCategoryA, 8) X(DomainNameCategoryW, 9) \
    X(DomainRegisterStringA, 10) X(DomainRegisterStringW, 11) X(DomainCreateA, 12) \
    X(DomainCreateW, 13) X(DomainDestroy, 14)
/* clang-format on */

typedef struct {
    uint16_t version;
    uint16_t size;
    uint32_t category;
    int32_t color_type;
    uint32_t color;
    int32_t payload_type;
    int32_t payload_count; /* of an extended payload */
    uint64_t payload;
    int32_t message_type;
    const void *message;
} InjectionAttributes;

typedef void (*InjectionFunction)(void);

typedef struct {
    size_t size;
    /* `table` lists the addresses of the program's function pointers. */
    int (*get_module_table)(int module, InjectionFunction ***table, unsigned *size);
} InjectionCallbacks;

typedef const void *(*InjectionGetTable)(uint32_t id);
