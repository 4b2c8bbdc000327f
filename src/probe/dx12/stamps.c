#include "probe/dx12/stamps.h"

#include "probe/rendering/thunks.h"

enum {
    TYPES_KNOWN = 0x80,
    NO_FAMILY = -1,
};

static TimestampStore *_Atomic all_stores;

/* The Vulkan queue family behind a type of queue, if that has timestamps. */
static int64_t timed_family(ID3D12Device *device, D3D12_COMMAND_LIST_TYPE type)
{
    PFN_vkd3d_get_vk_queue_family_index family_of =
        next_definition("vkd3d_get_vk_queue_family_index");
    ID3D12CommandQueue *queue = NULL;
    D3D12_COMMAND_QUEUE_DESC description = {.Type = type};
    if (!family_of || FAILED(ID3D12Device_CreateCommandQueue(
                          device, &description, &IID_ID3D12CommandQueue, (void **)&queue)))
        return NO_FAMILY;
    UINT64 frequency = 0;
    bool is_timed = SUCCEEDED(ID3D12CommandQueue_GetTimestampFrequency(queue, &frequency));
    int64_t family = is_timed && frequency ? (int64_t)family_of(queue) : NO_FAMILY;
    ID3D12CommandQueue_Release(queue);
    return family;
}

/* A Vulkan queue that can only copy may neither reset queries nor copy their results. */
static uint8_t find_timed_types(ID3D12Device *device)
{
    int64_t direct = timed_family(device, D3D12_COMMAND_LIST_TYPE_DIRECT);
    int64_t compute = timed_family(device, D3D12_COMMAND_LIST_TYPE_COMPUTE);
    int64_t copy = timed_family(device, D3D12_COMMAND_LIST_TYPE_COPY);
    return TYPES_KNOWN | (direct != NO_FAMILY) << D3D12_COMMAND_LIST_TYPE_DIRECT |
           (compute != NO_FAMILY) << D3D12_COMMAND_LIST_TYPE_COMPUTE |
           (copy != NO_FAMILY && (copy == direct || copy == compute))
               << D3D12_COMMAND_LIST_TYPE_COPY;
}

static bool can_time(ID3D12Device *device, D3D12_COMMAND_LIST_TYPE type)
{
    Object *object = object_find(device);
    if (!object || !workloads_are_wanted() || (unsigned)type > D3D12_COMMAND_LIST_TYPE_COPY)
        return false;
    if (!object->timed_types)
        object->timed_types = find_timed_types(device);
    return object->timed_types >> type & 1;
}

static TimestampStore *take_store(void)
{
    for (TimestampStore *store = all_stores; store; store = store->next) {
        if (!store->in_use && !atomic_exchange(&store->in_use, true))
            return store;
    }
    TimestampStore *store = weft_map_memory(sizeof *store);
    if (store) {
        store->in_use = true;
        store->next = all_stores;
        while (!atomic_compare_exchange_weak(&all_stores, &store->next, store))
            continue;
    }
    return store;
}

static bool create_objects(TimestampStore *store)
{
    D3D12_QUERY_HEAP_DESC heap = {D3D12_QUERY_HEAP_TYPE_TIMESTAMP, STORE_STAMPS};
    D3D12_HEAP_PROPERTIES memory = {.Type = D3D12_HEAP_TYPE_READBACK};
    D3D12_RESOURCE_DESC buffer = {
        .Dimension = D3D12_RESOURCE_DIMENSION_BUFFER,
        .Width = STORE_STAMPS * sizeof *store->times,
        .Height = 1,
        .DepthOrArraySize = 1,
        .MipLevels = 1,
        .SampleDesc.Count = 1,
        .Layout = D3D12_TEXTURE_LAYOUT_ROW_MAJOR,
    };
    return SUCCEEDED(ID3D12Device_CreateQueryHeap(store->device, &heap, &IID_ID3D12QueryHeap,
                                                  (void **)&store->heap)) &&
           SUCCEEDED(ID3D12Device_CreateCommittedResource(
               store->device, &memory, D3D12_HEAP_FLAG_NONE, &buffer,
               D3D12_RESOURCE_STATE_COPY_DEST, NULL, &IID_ID3D12Resource,
               (void **)&store->buffer)) &&
           SUCCEEDED(ID3D12Resource_Map(store->buffer, 0, NULL, (void **)&store->times));
}

static int references_to_device(const TimestampStore *store)
{
    return (store->heap != NULL) + (store->buffer != NULL);
}

TimestampStore *store_new(ID3D12CommandAllocator *allocator, D3D12_COMMAND_LIST_TYPE type)
{
    ID3D12Device *device = NULL;
    if (FAILED(ID3D12CommandAllocator_GetDevice(allocator, &IID_ID3D12Device, (void **)&device)))
        return NULL;
    ID3D12Device_Release(device);
    TimestampStore *store = can_time(device, type) ? take_store() : NULL;
    if (!store)
        return NULL;
    store->device = device;
    bool is_whole = create_objects(store);
    /* Programs check the device's count of references. The allocator's keeps it alive for us. */
    for (int i = references_to_device(store); i > 0; i--)
        ID3D12Device_Release(device);
    if (is_whole)
        return store;
    store_free(store);
    return NULL;
}

void store_rewind(TimestampStore *store)
{
    store->generation++;
    store->stamp_count = store->recording_count = store->range_count = 0;
}

void store_free(TimestampStore *store)
{
    store_rewind(store);
    for (int i = references_to_device(store); i > 0; i--)
        ID3D12Device_AddRef(store->device);
    if (store->heap)
        ID3D12QueryHeap_Release(store->heap);
    if (store->buffer)
        ID3D12Resource_Release(store->buffer);
    store->heap = NULL;
    store->buffer = NULL;
    store->in_use = false;
}

/* One is always kept for the end of the list. */
bool store_has_room(const TimestampStore *store)
{
    return store->stamp_count + 2 <= STORE_STAMPS;
}

uint16_t store_stamp(TimestampStore *store, ID3D12GraphicsCommandList *list)
{
    ID3D12GraphicsCommandList_EndQuery(list, store->heap, D3D12_QUERY_TYPE_TIMESTAMP,
                                       store->stamp_count);
    return store->stamp_count++;
}

void store_finish(TimestampStore *store, ListRecording *recording, ID3D12GraphicsCommandList *list)
{
    store_stamp(store, list);
    recording->stamp_count = store->stamp_count - recording->first_stamp;
    recording->range_count = store->range_count - recording->first_range;
    ID3D12GraphicsCommandList_ResolveQueryData(
        list, store->heap, D3D12_QUERY_TYPE_TIMESTAMP, recording->first_stamp,
        recording->stamp_count, store->buffer, recording->first_stamp * sizeof *store->times);
}
