/* The events of the Hexagon Graphical Profiler's dump, and their fields. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

/* The most frequent come first. Unknown tags are numbered on from TAG_KNOWN_COUNT. */
typedef enum {
    TAG_DC_HIT_R,
    TAG_DC_HIT_W,
    TAG_COF,
    TAG_CALL,
    TAG_DC_MISS_R,
    TAG_DC_MISS_W,
    TAG_PCTR,
    TAG_PCTRM,
    TAG_PCCRM,
    TAG_MEMF,
    TAG_MEMR,
    TAG_MEMW,
    TAG_STAL,
    TAG_L2_HIT_R,
    TAG_L2_HIT_W,
    TAG_L2_HIT_F,
    TAG_L2_MISS_R,
    TAG_L2_MISS_W,
    TAG_L2_MISS_F,
    TAG_SP,
    TAG_ITLB_WRITE,
    TAG_ITLB_MISS,
    TAG_DTLB_WRITE,
    TAG_DTLB_MISS,
    TAG_INTA,
    TAG_INTT,
    TAG_TRAP,
    TAG_RTE,
    TAG_SWTS,
    TAG_HTSC,
    TAG_SWTC,
    TAG_SWTD,
    TAG_STSZ,
    TAG_DLLD,
    TAG_KNOWN_COUNT,
} EventTag;

typedef enum {
    FIELD_DECIMAL,
    FIELD_ADDRESS, /* hexadecimal, 32 bits */
    FIELD_WIDE,    /* hexadecimal, 64 bits */
    FIELD_CHOICE,  /* a word; one that is not listed is kept as text */
    FIELD_TEXT,    /* these come last, and have no value */
} FieldKind;

typedef struct {
    const char *name;
    FieldKind kind;
    const char *const *choices;
    gboolean is_optional;
} EventField;

enum {
    EVENT_MAX_FIELDS = 6,
    NO_HARDWARE_THREAD = -1,
};

typedef struct {
    const char *tag;
    EventField fields[EVENT_MAX_FIELDS + 1]; /* after CY and TH; ends with an empty entry */
} EventType;

extern const EventType hexagon_event_types[TAG_KNOWN_COUNT];

/* The choices of COF's TYPE. */
typedef enum {
    FLOW_ENDLOOP0,
    FLOW_ENDLOOP1,
    FLOW_JUMPR_R31,
    FLOW_JUMPR,
    FLOW_JUMP,
    FLOW_JUMPNEW,
    FLOW_UNKNOWN,
} FlowType;

/* The choices of HTSC's fields. */
typedef enum {
    HARDWARE_OFF,
    HARDWARE_RUN,
    HARDWARE_DEBUG,
    HARDWARE_WAIT,
} HardwareState;

typedef struct {
    gint64 cycle;
    /* In the order of its type's fields. */
    union {
        guint64 values[EVENT_MAX_FIELDS];
        struct {
            guint64 pc, target, type;
        } flow; /* CALL, COF and RTE */
        struct {
            guint64 pc, address;
        } access;
        struct {
            guint64 number, return_address, handler;
        } exception; /* INTT and TRAP; INTA has the number */
        struct {
            guint64 asid, number;
        } thread; /* SWTS */
    };
    /* The fields without a value, as members of a JSON object; then, for SWTS, NAME by itself. */
    char *text;
    guint64 line;
    guint16 file;
    guint16 tag;
    gint16 hardware_thread;
    guint8 filled; /* a bit for each value that it has */
} HexagonEvent;

static inline gboolean event_has_value(const HexagonEvent *event, guint field)
{
    return event->filled >> field & 1;
}

static inline FlowType event_flow_type(const HexagonEvent *change)
{
    return event_has_value(change, 2) ? (FlowType)change->flow.type : FLOW_UNKNOWN;
}

static inline const char *event_thread_name(const HexagonEvent *thread_switch)
{
    return thread_switch->text + strlen(thread_switch->text) + 1;
}
