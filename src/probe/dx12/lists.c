#include "probe/dx12/lists.h"

ListRecording *ref_recording(const TimestampRef *ref)
{
    TimestampStore *store = ref->store;
    return store && store->generation == ref->serial ? &store->recordings[ref->index] : NULL;
}

static TimestampStore *store_of(ID3D12CommandAllocator *allocator, D3D12_COMMAND_LIST_TYPE type)
{
    Object *object = object_find(allocator);
    if (!object || object->kind != OBJECT_ALLOCATOR)
        return NULL;
    if (!object->timing)
        object->timing = store_new(allocator, type);
    return object->timing;
}

void list_begin(Object *object, ID3D12GraphicsCommandList *commands,
                ID3D12CommandAllocator *allocator)
{
    if (!object->timing)
        object->timing = weft_map_memory(sizeof(List));
    List *list = object->timing;
    if (!list)
        return;
    TimestampStore *store = source_begin() ? store_of(allocator, object->list_type) : NULL;
    list->list = commands;
    list->is_open = true;
    list->ref = (TimestampRef){0};
    list->why_untimed = store ? TROUBLE_NO_ROOM : TROUBLE_NO_TIMER;
    if (!store || !store_has_room(store))
        return;
    list->ref = (TimestampRef){store, store->generation, store->recording_count++};
    store->recordings[list->ref.index] =
        (ListRecording){store_stamp(store, commands), .first_range = store->range_count};
}

static TimestampStore *store_with_room(const List *list)
{
    if (!list->is_open || !ref_recording(&list->ref))
        return NULL;
    bool has_room = store_has_room(list->ref.store);
    write_trouble(TROUBLE_NO_ROOM, !has_room);
    return has_room ? list->ref.store : NULL;
}

SavedCall *list_push_marker(List *list)
{
    SavedCall *marker = markers_push(&list->markers);
    if (marker) {
        TimestampStore *store = store_with_room(list);
        list->marker_stamps[list->markers.depth - 1] = store ? store_stamp(store, list->list) : 0;
    }
    return marker;
}

void list_pop_marker(List *list)
{
    const SavedCall *marker = markers_pop(&list->markers);
    uint16_t first_stamp = marker ? list->marker_stamps[list->markers.depth] : 0;
    TimestampStore *store = first_stamp ? store_with_room(list) : NULL;
    if (store)
        store->ranges[store->range_count++] =
            (Range){*marker, first_stamp, store_stamp(store, list->list)};
}

void list_close(List *list)
{
    while (list->markers.depth)
        list_pop_marker(list);
    ListRecording *recording = list->is_open ? ref_recording(&list->ref) : NULL;
    if (recording)
        store_finish(list->ref.store, recording, list->list);
    list->is_open = false;
}

void list_free(List *list)
{
    weft_unmap_memory(list, sizeof *list);
}
