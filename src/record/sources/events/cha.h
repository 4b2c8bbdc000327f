/*
 * The coherency and home agents of Skylake-X, Cascade Lake and Cooper Lake. libpfm4 supplies the
 * events and umasks. The modifiers are encoded here, because it gets several of them wrong.
 */
#pragma once

#include "record/sources/events/event.h"

#define CHA_FAMILY "skx_unc_cha"

enum {
    CHA_MAX_BOXES = 28,
    CHA_COUNTERS = 4,

    CHA_RXC_OCCUPANCY = 0x11,
    CHA_LLC_LOOKUP = 0x34,
    CHA_TOR_INSERTS = 0x35,
    CHA_TOR_OCCUPANCY = 0x36,
};

static inline guint8 cha_event_code(const EventSpec *event)
{
    return event->attributes.config;
}

static inline gboolean cha_is_tor(guint8 code)
{
    return code == CHA_TOR_INSERTS || code == CHA_TOR_OCCUPANCY;
}

/* Whether `text` begins with the name of these PMUs. */
gboolean cha_is_named(const char *text);
gboolean cha_parse(EventSpec *event, const char *text, GError **error);

/* For the title of a lane: "CHA 3 REQUESTS:READS" for skx_unc_cha3::UNC_C_REQUESTS:READS. */
char *cha_short_name(const EventSpec *event);

/* Other Xeons also have PMUs called uncore_cha_N, with other events. */
gboolean cha_is_box(const Pmu *pmu);
/* This machine's boxes. If it has none, `absence` says why. */
GPtrArray *cha_find_boxes(char **absence);

/* What a modifier means in weft; NULL if `name` is none. */
const char *cha_modifier_meaning(const char *name);
