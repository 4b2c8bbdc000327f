/* The layer's place in the loader's chain: finding functions, and making instances and devices. */
#include "probe/vulkan/command_buffer.h"
#include "probe/vulkan/features.h"
#include "probe/vulkan/hooks.h"
#include "probe/vulkan/queue.h"

DispatchList instances, devices;

void *dispatch_claim(DispatchList *list, size_t size)
{
    HOLD(&list->lock);
    Dispatch *entry = list->newest;
    while (entry && entry->key)
        entry = entry->older;
    if (entry) {
        for (size_t i = offsetof(Dispatch, next); i < size; i++)
            ((char *)entry)[i] = 0;
    } else if ((entry = heap_allocate(size))) {
        entry->older = list->newest;
        list->newest = entry;
    }
    if (entry)
        entry->key = entry; /* which no object has */
    return entry;
}

/* The loader's structures begin alike for instances and devices. A layer may modify them. */
static void *loader_info(const void *chain, VkStructureType type, VkLayerFunction function)
{
    const VkLayerDeviceCreateInfo *info = chain_find(chain, type);
    while (info && info->function != function)
        info = chain_find(info->pNext, type);
    return (void *)info;
}

static VkResult create_instance(const VkInstanceCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkInstance *handle)
{
    VkLayerInstanceCreateInfo *link =
        loader_info(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO, VK_LAYER_LINK_INFO);
    Instance *instance = link ? dispatch_claim(&instances, sizeof *instance) : NULL;
    if (!instance)
        return VK_ERROR_INITIALIZATION_FAILED;
    instance->get_next = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    PFN_vkCreateInstance create =
        (PFN_vkCreateInstance)instance->get_next(NULL, "vkCreateInstance");

    Additions additions = {0};
    VkInstanceCreateInfo extended = *info;
    features_enable_on_instance(instance, &extended, &additions);
    Call call = call_begin(COMMAND_vkCreateInstance, NULL);
    VkResult result = create(&extended, allocator, handle);
    call_end(&call);
    additions_clear(&additions);
    if (result != VK_SUCCESS) {
        instance->dispatch.key = NULL;
        return result;
    }

    instance->handle = *handle;
    for (Command command = 0; command < COMMAND_vkCreateInstance; command++) {
        if (command_is_of_instance(command))
            NEXT_OF(instance)->by_number[command] =
                instance->get_next(*handle, command_name(command));
    }
    instance->list_clocks_khr = (__typeof__(instance->list_clocks_khr))instance->get_next(
        *handle, "vkGetPhysicalDeviceCalibrateableTimeDomainsKHR");
    instance->dispatch.key = dispatch_key(*handle);
    return result;
}

/* The key is cleared first, because a new instance may reuse its address at once. */
void hook_vkDestroyInstance(VkInstance handle, const VkAllocationCallbacks *allocator)
{
    if (!handle)
        return;
    Instance *instance = instance_of(handle);
    PFN_vkDestroyInstance destroy = NEXT_OF(instance)->vkDestroyInstance;
    instance->dispatch.key = NULL;
    TRACE_CALL(COMMAND_vkDestroyInstance, handle);
    destroy(handle, allocator);
}

static void find_next_functions(Device *device, const Instance *instance)
{
    for (Command command = 0; command < COMMAND_vkCreateInstance; command++) {
        if (command_is_of_instance(command))
            continue;
        const char *name = command_name(command);
        PFN_vkVoidFunction next = device->get_next(device->handle, name);
        /* They belong to an instance extension, and the loader asks the instance for them. */
        if (!next && text_contains(name, "DebugUtils"))
            next = instance->get_next(instance->handle, name);
        NEXT_OF(device)->by_number[command] = next;
    }
}

VkResult hook_vkCreateDevice(VkPhysicalDevice gpu, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDevice *handle)
{
    const VkStructureType type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
    VkLayerDeviceCreateInfo *link = loader_info(info->pNext, type, VK_LAYER_LINK_INFO);
    VkLayerDeviceCreateInfo *callback = loader_info(info->pNext, type, VK_LOADER_DATA_CALLBACK);
    Device *device = link ? dispatch_claim(&devices, sizeof *device) : NULL;
    if (!device)
        return VK_ERROR_INITIALIZATION_FAILED;
    const Instance *instance = instance_of(gpu);
    PFN_vkCreateDevice create = (PFN_vkCreateDevice)link->u.pLayerInfo->pfnNextGetInstanceProcAddr(
        instance->handle, "vkCreateDevice");
    device->get_next = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    device->set_loader_data = callback ? callback->u.pfnSetDeviceLoaderData : NULL;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;

    Additions additions = {0};
    VkDeviceCreateInfo extended = *info;
    if (source_begin())
        features_enable_on_device(instance, gpu, device, &extended, &additions);
    Call call = call_begin(COMMAND_vkCreateDevice, gpu);
    VkResult result = create(gpu, &extended, allocator, handle);
    call_end(&call);
    if (result == VK_SUCCESS) {
        device->handle = *handle;
        device->pid = system_call(SYS_getpid);
        find_next_functions(device, instance);
        features_find_functions(device, &additions);
        collect_at_exit();
    }
    additions_clear(&additions);
    device->dispatch.key = result == VK_SUCCESS ? dispatch_key(*handle) : NULL;
    return result;
}

static void forget_device(Device *device)
{
    KEEP_ERRNO;
    HOLD(&devices.lock);
    queues_destroy(device);
    command_buffers_forget(device);
    render_passes_forget(device);
    swapchains_forget(device);
    query_pools_destroy(device);
    device->dispatch.key = NULL;
}

void hook_vkDestroyDevice(VkDevice handle, const VkAllocationCallbacks *allocator)
{
    if (!handle)
        return;
    Device *device = device_of(handle);
    PFN_vkDestroyDevice destroy = NEXT_OF(device)->vkDestroyDevice;
    forget_device(device);
    TRACE_CALL(COMMAND_vkDestroyDevice, handle);
    destroy(handle, allocator);
}

/* Programs test for a function to detect a feature, so one that the driver lacks stays NULL. */
static PFN_vkVoidFunction wrapper_for(PFN_vkVoidFunction next, const char *name)
{
    Command command = command_called(name);
    return next && command < COMMAND_COUNT ? layer_function(command) : next;
}

static PFN_vkVoidFunction get_device_function(VkDevice handle, const char *name)
{
    if (text_equal(name, "vkGetDeviceProcAddr"))
        return (PFN_vkVoidFunction)get_device_function;
    return wrapper_for(device_of(handle)->get_next(handle, name), name);
}

static PFN_vkVoidFunction get_instance_function(VkInstance handle, const char *name)
{
    if (text_equal(name, "vkGetInstanceProcAddr"))
        return (PFN_vkVoidFunction)get_instance_function;
    if (text_equal(name, "vkGetDeviceProcAddr"))
        return (PFN_vkVoidFunction)get_device_function;
    if (text_equal(name, "vkCreateInstance"))
        return (PFN_vkVoidFunction)create_instance;
    /* Layers above ask for this one without an instance. */
    if (text_equal(name, "vkCreateDevice"))
        return (PFN_vkVoidFunction)hook_vkCreateDevice;
    return handle ? wrapper_for(instance_of(handle)->get_next(handle, name), name) : NULL;
}

PROBE_EXPORT VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface)
{
    if (interface->loaderLayerInterfaceVersion < 2)
        return VK_ERROR_INITIALIZATION_FAILED;
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = get_instance_function;
    interface->pfnGetDeviceProcAddr = get_device_function;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}

static void after_fork(void)
{
    heap_reset_after_fork();
    instances.lock = devices.lock = (Lock){0};
}

__attribute__((constructor)) static void on_load(void)
{
    pthread_atfork(NULL, NULL, after_fork);
}
