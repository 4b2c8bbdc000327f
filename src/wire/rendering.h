/* The records of the OpenGL and Direct3D 12 probes. Both run work on queues, in order. */
#pragma once

#include "wire/apis.h"

/* Set if nothing is to be timed on the GPU. */
#define UNTIMED_VARIABLE(api) ((api) == API_OPENGL ? "WEFT_OPENGL_UNTIMED" : "WEFT_DX12_UNTIMED")

typedef enum {
    RENDER_CALL = API_RECORD_FIRST_OWN, /* RenderCallRecord. value: the result */
    RENDER_PRESENT,                     /* the same, with the surface as the address */
    RENDER_SHORT_CALL,                  /* a header alone. value: as below */
    RENDER_MARKER,     /* RenderSpanRecord that ends at ticks, or at 0 if instant */
    RENDER_WORKLOAD,   /* RenderSpanRecord in nanoseconds of CLOCK_MONOTONIC_RAW */
    RENDER_GPU_MARKER, /* likewise */
    RENDER_QUEUE,      /* RenderSpanRecord whose text names the GPU */
    RENDER_TROUBLE,    /* RenderTroubleRecord. value: RenderTrouble */
} RenderRecordKind;

enum {
    RENDER_NAME_BYTES = 64,
    RENDER_TEXT_BYTES = 128,
    NO_LIST_TYPE = -1,
};

/*
 * Most calls are brief, return 0, and have the subject and name of the thread's last full record.
 * Their correlation is 0, or the last in a full record that was not. They give their function by
 * a number that a full record has tied to its name, as a frame calls too many for the name slots.
 */
enum {
    NUMBERED_FUNCTIONS = 1 << 12,
    SHORT_CALL_FUNCTION_MASK = NUMBERED_FUNCTIONS - 1,
    SHORT_CALL_CORRELATED = NUMBERED_FUNCTIONS,
    SHORT_CALL_TICKS_SHIFT = 13,
};

typedef struct {
    uint64_t address;     /* of the object */
    uint32_t number;      /* of the context, queue or command list, or 0 */
    uint32_t frame;       /* from 1 */
    uint32_t correlation; /* or 0 */
    int8_t list_type;
    uint8_t name_slot; /* of the function */
    uint16_t function; /* its number, which means nothing from NUMBERED_FUNCTIONS on */
} RenderSubject;

/* The object's name may follow, padded with NULs. */
typedef struct {
    RecordHeader header;
    uint64_t end;
    RenderSubject subject;
} RenderCallRecord;

typedef struct {
    RenderSubject subject;
    uint32_t thread; /* that made the call */
    uint32_t id;     /* KHR_debug's, or a colour */
    uint16_t has_id;
    uint16_t source, type, severity; /* KHR_debug's, or 0 */
    char object_name[RENDER_NAME_BYTES];
    char text[RENDER_TEXT_BYTES];
} RenderLabel;

/* The header has the time of the call that caused it. */
typedef struct {
    RecordHeader header;
    uint64_t start, end;
    RenderLabel label;
} RenderSpanRecord;

typedef enum {
    TROUBLE_NO_TIMER,
    TROUBLE_NO_ROOM,
    TROUBLE_NO_RESULT,
    TROUBLE_BAD_TIME,
    TROUBLE_TOO_DEEP,
    TROUBLE_NOT_WRAPPED,
    TROUBLE_CLOCK_ESTIMATED,
    TROUBLE_COUNT,
} RenderTrouble;

typedef struct {
    RecordHeader header;
    uint64_t count;
} RenderTroubleRecord;
