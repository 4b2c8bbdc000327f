/* The bytes of an hpcrun-flat file; docs/hpcrun-flat.md has the layout. */
#pragma once

#include "base/cursor.h"
#include "model/profiles/flat_profiles.h"

#define FLAT_MAGIC "HPCRUN-FLAT_______"

enum {
    FLAT_BUCKET_SPAN = 4,
    FLAT_MAX_TEXT_BYTES = 1 << 20,
};

/* Also TRUE for what only nearly is one, so that it gets a precise refusal. */
gboolean flat_recognises(Cursor head);

/* Messages begin with the offset of the fault. */
gboolean flat_check_header(Cursor head, GError **error);
/* The profile's texts are put in `texts`. */
FlatProfile *flat_decode(Cursor file, GStringChunk *texts, GError **error);
GBytes *flat_encode(const FlatProfile *profile);

/* Between any bytes and the UTF-8 text that stands for them. */
char *flat_escape(const void *bytes, size_t size);
GString *flat_unescape(const char *text);
