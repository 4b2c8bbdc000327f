/* Five submissions without a window, each with a small and a large fill under labels. */
#include "../programs/vulkan/gpu.h"

enum {
    SMALL_BYTES = 1 << 16,
};

static void fill(VkCommandBuffer commands, VkBuffer buffer, const char *label, VkDeviceSize bytes)
{
    EXTENSION(vkCmdBeginDebugUtilsLabelEXT)
    (commands, INFO(VkDebugUtilsLabelEXT, DEBUG_UTILS_LABEL_EXT, NULL, label));
    vkCmdFillBuffer(commands, buffer, 0, bytes, 7);
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 1,
                         INFO(VkMemoryBarrier, MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                              VK_ACCESS_MEMORY_WRITE_BIT),
                         0, NULL, 0, NULL);
    EXTENSION(vkCmdEndDebugUtilsLabelEXT)(commands);
}

static VkBuffer new_device_buffer(VkDeviceSize bytes)
{
    VkBuffer buffer = MAKE(Buffer, INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = bytes,
                                        .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT));
    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties offered;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    vkGetPhysicalDeviceMemoryProperties(gpu, &offered);
    uint32_t type = 0;
    while (type < offered.memoryTypeCount &&
           !(needs.memoryTypeBits >> type & 1 &&
             offered.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT))
        type++;
    VkDeviceMemory memory;
    OK(vkAllocateMemory(device,
                        INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, NULL, needs.size, type),
                        NULL, &memory));
    OK(vkBindBufferMemory(device, buffer, own((PFN_vkVoidFunction)vkFreeMemory, memory), 0));
    return buffer;
}

/* The argument is the large fill's megabytes. */
int main(int argc, char **argv)
{
    CHECK(argc == 2);
    VkDeviceSize large_bytes = (VkDeviceSize)atoi(argv[1]) << 20;
    open_gpu(false);
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(gpu, &properties);
    puts(properties.deviceName);
    VkBuffer buffer = new_device_buffer(large_bytes);
    VkFence fence = new_fence();
    for (int i = 0; i < 5; i++) {
        VkCommandBuffer commands = begin(0);
        fill(commands, buffer, "small", SMALL_BYTES);
        fill(commands, buffer, "large", large_bytes);
        submit(end(commands), fence);
        await(fence);
    }
    close_gpu();
}
