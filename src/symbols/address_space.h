/*
 * The executable mappings of a process. A space that is shared is never changed, so an unwinding
 * thread that holds a reference sees the process as it was when the stack was taken.
 */
#pragma once

#include "symbols/module.h"

typedef struct {
    guint64 start;
    guint64 end;
    guint64 offset;
    Module *module;       /* NULL for anonymous memory */
    guint32 recorded_pid; /* for the recorder's use */
} Mapping;

typedef struct {
    gint references;
    guint64 version;      /* of these mappings; no other space, and no later state, has the same */
    Module *generated;    /* stands for all of its anonymous memory */
    Array *mappings;      /* in order, and apart */
    gboolean is_recorded; /* for the recorder's use; any change clears it */
} AddressSpace;

/* Starts as a copy of `parent`, which may be NULL. */
AddressSpace *address_space_new(guint32 pid, const AddressSpace *parent);
AddressSpace *address_space_ref(AddressSpace *space);
void address_space_unref(AddressSpace *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressSpace, address_space_unref)

/* Replaces whatever was there. `*space` becomes a copy first if it is shared. */
void address_space_map(AddressSpace **space, const Mapping *mapping);
/* Copies of the mappings that have a part between `start` and `end`, in order. */
Array *address_space_overlaps(const AddressSpace *space, guint64 start, guint64 end);
const Mapping *address_space_find(const AddressSpace *space, guint64 address);
