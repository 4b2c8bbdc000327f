#include "probe/vulkan/features.h"

enum {
    MAX_GPUS = 64,
    MAX_TIME_DOMAINS = 16,
};

void additions_clear(Additions *additions)
{
    vector_clear(&additions->extensions);
    chain_copies_free(&additions->copies);
}

static bool add_extension(Additions *additions, const char *const **names, uint32_t *count,
                          const char *name)
{
    for (uint32_t i = 0; i < *count; i++) {
        if (text_equal((*names)[i], name))
            return true;
    }
    Vector *list = &additions->extensions;
    if (!list->count) {
        void *copy = VECTOR_GROW(const char *, list, *count);
        if (!copy)
            return false;
        arch_copy(copy, *names, *count * sizeof **names);
    }
    bool is_added = VECTOR_ADD(const char *, list, name);
    *names = list->items;
    *count = list->count;
    return is_added;
}

void features_enable_on_instance(Instance *instance, VkInstanceCreateInfo *info,
                                 Additions *additions)
{
    instance->api_version = info->pApplicationInfo ? info->pApplicationInfo->apiVersion : 0;
    /* The device's extensions need this one. The loader hides it from a driver that lacks it. */
    if (instance->api_version < VK_API_VERSION_1_1 && source_begin())
        add_extension(additions, &info->ppEnabledExtensionNames, &info->enabledExtensionCount,
                      VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME);
}

typedef struct {
    const Instance *instance;
    VkPhysicalDevice gpu;
    uint32_t api_version; /* that both the program and the driver have */
    Vector offered;
    VkDeviceCreateInfo *info;
    Additions *additions;
} Request;

static void list_extensions(Request *request)
{
    PFN_vkEnumerateDeviceExtensionProperties list =
        NEXT_OF(request->instance)->vkEnumerateDeviceExtensionProperties;
    uint32_t count = 0;
    list(request->gpu, NULL, &count, NULL);
    VkExtensionProperties *offered = VECTOR_GROW(VkExtensionProperties, &request->offered, count);
    request->offered.count = offered && list(request->gpu, NULL, &count, offered) >= 0 ? count : 0;
}

static bool enable_extension(Request *request, const char *name)
{
    for (uint32_t i = 0; i < request->offered.count; i++) {
        if (text_equal(VECTOR_AT(VkExtensionProperties, &request->offered, i)->extensionName, name))
            return add_extension(request->additions, &request->info->ppEnabledExtensionNames,
                                 &request->info->enabledExtensionCount, name);
    }
    return false;
}

static bool can_read_gpu_clock(const Request *request,
                               PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT list)
{
    VkTimeDomainEXT domains[MAX_TIME_DOMAINS];
    uint32_t count = MAX_TIME_DOMAINS;
    if (!list || list(request->gpu, &count, domains) < 0)
        return false;
    while (count && domains[count - 1] != VK_TIME_DOMAIN_DEVICE_EXT)
        count--;
    return count > 0;
}

static const char *enable_calibrated_timestamps(Request *request)
{
    const Instance *instance = request->instance;
    if (enable_extension(request, "VK_EXT_calibrated_timestamps") &&
        can_read_gpu_clock(request,
                           NEXT_OF(instance)->vkGetPhysicalDeviceCalibrateableTimeDomainsEXT))
        return "vkGetCalibratedTimestampsEXT";
    if (enable_extension(request, "VK_KHR_calibrated_timestamps") &&
        can_read_gpu_clock(request, instance->list_clocks_khr))
        return "vkGetCalibratedTimestampsKHR";
    return NULL;
}

/* The feature comes with its version or extension. It may appear in only one structure. */
static const char *enable_host_reset(Request *request)
{
    bool is_core = request->api_version >= VK_API_VERSION_1_2;
    if (!is_core && !enable_extension(request, VK_EXT_HOST_QUERY_RESET_EXTENSION_NAME))
        return NULL;
    const char *function = is_core ? "vkResetQueryPool" : "vkResetQueryPoolEXT";
    const void **chain = &request->info->pNext;
    Additions *additions = request->additions;
    const VkStructureType own_type = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_QUERY_RESET_FEATURES;
    const void *among_others =
        chain_find(*chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    const void *given = among_others ?: chain_find(*chain, own_type);
    if (!given) {
        additions->host_reset =
            (VkPhysicalDeviceHostQueryResetFeatures){own_type, (void *)*chain, VK_TRUE};
        *chain = &additions->host_reset;
        return function;
    }
    void *copy = chain_make_writable(chain, given, &additions->copies);
    if (copy && among_others)
        ((VkPhysicalDeviceVulkan12Features *)copy)->hostQueryReset = VK_TRUE;
    else if (copy)
        ((VkPhysicalDeviceHostQueryResetFeatures *)copy)->hostQueryReset = VK_TRUE;
    return copy ? function : NULL;
}

static Timing timing_of(Request *request, const QueueFamily *family)
{
    /* Each GPU of a group has its own clock. */
    const VkDeviceGroupDeviceCreateInfo *group =
        chain_find(request->info->pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO);
    if (!family->queue_count || !family->timestamp_bits ||
        (group && group->physicalDeviceCount > 1))
        return TIMING_NONE;
    if (family->flags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT))
        return TIMING_BY_QUEUE;
    Additions *additions = request->additions;
    if (family->flags & VK_QUEUE_TRANSFER_BIT && !additions->reset_function)
        additions->reset_function = enable_host_reset(request);
    return family->flags & VK_QUEUE_TRANSFER_BIT && additions->reset_function ? TIMING_BY_HOST
                                                                              : TIMING_NONE;
}

static void read_queue_families(Request *request, Device *device)
{
    for (uint32_t i = 0; i < request->info->queueCreateInfoCount; i++) {
        const VkDeviceQueueCreateInfo *queues = &request->info->pQueueCreateInfos[i];
        if (queues->queueFamilyIndex < MAX_QUEUE_FAMILIES)
            device->families[queues->queueFamilyIndex].queue_count += queues->queueCount;
    }
    VkQueueFamilyProperties properties[MAX_QUEUE_FAMILIES];
    uint32_t count = MAX_QUEUE_FAMILIES;
    NEXT_OF(request->instance)
        ->vkGetPhysicalDeviceQueueFamilyProperties(request->gpu, &count, properties);
    for (uint32_t i = 0; i < count; i++) {
        QueueFamily *family = &device->families[i];
        family->flags = properties[i].queueFlags;
        family->timestamp_bits = properties[i].timestampValidBits;
        family->timing = device->set_loader_data ? timing_of(request, family) : TIMING_NONE;
    }
}

static uint32_t gpu_number(const Instance *instance, VkPhysicalDevice gpu)
{
    VkPhysicalDevice all[MAX_GPUS];
    uint32_t count = MAX_GPUS;
    if (NEXT_OF(instance)->vkEnumeratePhysicalDevices(instance->handle, &count, all) < 0)
        return 0;
    while (count && all[count - 1] != gpu)
        count--;
    return count ? count - 1 : 0;
}

void features_enable_on_device(const Instance *instance, VkPhysicalDevice gpu, Device *device,
                               VkDeviceCreateInfo *info, Additions *additions)
{
    KEEP_ERRNO;
    VkPhysicalDeviceProperties properties;
    NEXT_OF(instance)->vkGetPhysicalDeviceProperties(gpu, &properties);
    NEXT_OF(instance)->vkGetPhysicalDeviceMemoryProperties(gpu, &device->memory);
    arch_copy(device->name, properties.deviceName, sizeof device->name);
    device->tick_ns = properties.limits.timestampPeriod;
    device->gpu = gpu_number(instance, gpu);

    uint32_t version = properties.apiVersion < instance->api_version ? properties.apiVersion
                                                                     : instance->api_version;
    Request request = {instance, gpu, version, .info = info, .additions = additions};
    list_extensions(&request);
    read_queue_families(&request, device);
    additions->clock_function = enable_calibrated_timestamps(&request);
    device->gives_feedback =
        version >= VK_API_VERSION_1_3 ||
        enable_extension(&request, VK_EXT_PIPELINE_CREATION_FEEDBACK_EXTENSION_NAME);
    vector_clear(&request.offered);
}

void features_find_functions(Device *device, const Additions *additions)
{
    if (additions->clock_function)
        device->read_clock = (PFN_vkGetCalibratedTimestampsEXT)device->get_next(
            device->handle, additions->clock_function);
    if (additions->reset_function)
        device->reset_queries =
            (PFN_vkResetQueryPool)device->get_next(device->handle, additions->reset_function);
    for (QueueFamily *family = device->families; family < device->families + MAX_QUEUE_FAMILIES;
         family++) {
        if (family->timing == TIMING_BY_HOST && !device->reset_queries)
            family->timing = TIMING_NONE;
    }
}
