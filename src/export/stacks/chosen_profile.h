/* What the stack formats write: the profile that a request asks for, with its frames' labels. */
#pragma once

#include "export/export.h"
#include "model/profiles/profile.h"

/* With sums for each thread. Fails if the report has no such stacks. */
Profile *choose_profile(const ExportRequest *request, GError **error);

/* Lists the frames of one sum after another. */
typedef struct {
    const Profile *profile;
    const char **labels; /* for each frame, once it is met */
    Array *frames;
} FrameLister;

FrameLister frame_lister_init(const Profile *profile);
void frame_lister_clear(FrameLister *lister);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FrameLister, frame_lister_clear)

/* The Frames by frame_label, outermost first, at least one; valid until the next call. */
const Array *list_frames(FrameLister *lister, const WeightedStack *sum);

/* The thread's name, else the process's, else its id; in a flat profile, the module's. Interned. */
const char *profile_root_label(const Profile *profile, const WeightedStack *sum);
