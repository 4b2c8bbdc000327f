/* What is added to a command list as the program records it. One thread does that at a time. */
#pragma once

#include "probe/dx12/stamps.h"
#include "probe/rendering/queue.h"

/* The `timing` of a list's Object. */
typedef struct {
    ID3D12GraphicsCommandList *list;
    TimestampRef ref;          /* of its last recording; without a store if that is not timed */
    RenderTrouble why_untimed; /* in that case */
    bool is_open;
    uint16_t marker_stamps[MAX_MARKER_DEPTH]; /* 0 for none, as a list's own comes first */
    Markers markers;
} List;

void list_begin(Object *object, ID3D12GraphicsCommandList *list, ID3D12CommandAllocator *allocator);
void list_close(List *list);
void list_free(List *list);

/* The place for the marker, or NULL. */
SavedCall *list_push_marker(List *list);
void list_pop_marker(List *list);

/* NULL if the allocator has been reset or released since. */
ListRecording *ref_recording(const TimestampRef *ref);
