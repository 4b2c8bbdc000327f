/* Presents are told apart by their surface, which outlasts the swapchains of a resized window. */
#include "probe/vulkan/hooks.h"
#include "probe/vulkan/queue.h"

typedef struct {
    MapEntry entry;
    VkSurfaceKHR surface;
} Swapchain;

VkResult hook_vkCreateSwapchainKHR(VkDevice handle, const VkSwapchainCreateInfoKHR *info,
                                   const VkAllocationCallbacks *allocator, VkSwapchainKHR *made)
{
    VkResult result = traced_vkCreateSwapchainKHR(handle, info, allocator, made);
    Swapchain *swapchain = result == VK_SUCCESS ? HEAP_NEW(Swapchain) : NULL;
    if (!swapchain)
        return result;
    *swapchain = (Swapchain){{.handle = HANDLE_BITS(*made)}, info->surface};
    Device *device = device_of(handle);
    HOLD(&device->lock);
    if (!map_insert(&device->swapchains, &swapchain->entry))
        HEAP_FREE(swapchain);
    return result;
}

void hook_vkDestroySwapchainKHR(VkDevice handle, VkSwapchainKHR swapchain,
                                const VkAllocationCallbacks *allocator)
{
    Device *device = device_of(handle);
    lock_acquire(&device->lock);
    heap_free(map_remove(&device->swapchains, HANDLE_BITS(swapchain)), sizeof(Swapchain));
    lock_release(&device->lock);
    traced_vkDestroySwapchainKHR(handle, swapchain, allocator);
}

void swapchains_forget(Device *device)
{
    for (MapEntry *entry = map_take_all(&device->swapchains), *next; entry; entry = next) {
        next = entry->next;
        heap_free(entry, sizeof(Swapchain));
    }
}

static uint64_t surface_of(Device *device, VkSwapchainKHR handle)
{
    HOLD(&device->lock);
    const Swapchain *swapchain = (Swapchain *)map_find(&device->swapchains, HANDLE_BITS(handle));
    return swapchain ? HANDLE_BITS(swapchain->surface) : HANDLE_BITS(handle);
}

VkResult hook_vkQueuePresentKHR(VkQueue handle, const VkPresentInfoKHR *info)
{
    Device *device = device_of(handle);
    uint64_t start = source_begin();
    VkResult result = NEXT_OF(device)->vkQueuePresentKHR(handle, info);
    VulkanCallRecord record = {HEADER(VULKAN_RECORD_CALL, COMMAND_vkQueuePresentKHR, start),
                               source_begin(), HANDLE_BITS(handle)};
    records_write(&record.header, sizeof record, NULL);
    record.header.small = VULKAN_RECORD_PRESENT;
    for (uint32_t i = 0; i < info->swapchainCount; i++) {
        record.object = surface_of(device, info->pSwapchains[i]);
        if ((info->pResults ? info->pResults[i] : result) >= VK_SUCCESS)
            records_write(&record.header, sizeof record, NULL);
    }
    device_collect(device);
    return result;
}
