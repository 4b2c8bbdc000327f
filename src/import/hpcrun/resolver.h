/* Turns the buckets of imported profiles into frames, by the binaries that their modules name. */
#pragma once

#include "import/import.h"
#include "model/profiles/flat_profiles.h"

typedef struct Resolver Resolver;

/* Fails if a --symbols file is no ELF file. */
Resolver *resolver_new(Import *import, GError **error);
void resolver_free(Resolver *resolver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Resolver, resolver_free)

/*
 * Sets the `stack` of each bucket to an id in WEFT_STACKS, and writes the rows behind it.
 * `written` is when the profile's file was, or 0.
 */
void resolver_run(Resolver *resolver, FlatProfile *profile, gint64 written);
/* Notes which modules could not be resolved, and why. */
void resolver_finish(Resolver *resolver);
