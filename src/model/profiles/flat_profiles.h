/* hpcrun-flat profiles in memory. Texts are escaped as in the WEFT_FLAT_ tables, and borrowed. */
#pragma once

#include "report/read/reader.h"

typedef struct {
    guint64 offset;
    guint32 samples;
    guint32 stack; /* in a report's profile: in report_stacks(report, STACKS_OF_SAMPLES) */
} FlatBucket;

typedef struct {
    const char *name;
    const char *description;
    guint64 period;
    Array *buckets;
} FlatEvent;

typedef struct {
    const char *path;
    guint64 load_address;
    Array *events;
} FlatModule;

typedef struct {
    const char *name;
    const char *magic;
    const char *trailer; /* or NULL */
    Array *modules;
} FlatProfile;

FlatProfile *flat_profile_new(const char *name, const char *magic);
void flat_profile_free(FlatProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FlatProfile, flat_profile_free)

/* What they return is valid until the next is added to the same parent. */
FlatModule *flat_profile_add_module(FlatProfile *profile, const char *path, guint64 load_address);
FlatEvent *flat_module_add_event(FlatModule *module, const char *name, const char *description,
                                 guint64 period);

/* The FlatProfiles that were imported into the report, in order. Names are interned. */
const GPtrArray *report_flat_profiles(Report *report);
