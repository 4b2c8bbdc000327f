#include "probe/vulkan/chain.h"

struct ChainCopies {
    ChainCopies *next;
    size_t size;
    VkBaseInStructure structure[];
};

const void *chain_find(const void *chain, VkStructureType type)
{
    const VkBaseInStructure *structure = chain;
    while (structure && structure->sType != type)
        structure = structure->pNext;
    return structure;
}

static size_t structure_size(VkStructureType type)
{
#define SIZE_ROW(type_value, Type) {type_value, sizeof(Type)},
    static const struct {
        VkStructureType type;
        uint32_t size;
    } sizes[] = {VULKAN_CHAINED_STRUCTURES(SIZE_ROW) SIZE_ROW(
        VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO, VkLayerDeviceCreateInfo)};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        if (sizes[i].type == type)
            return sizes[i].size;
    }
    return 0;
}

void *chain_make_writable(const void **chain, const void *wanted, ChainCopies **copies)
{
    VkBaseInStructure head = {.pNext = *chain};
    for (VkBaseInStructure *last = &head; last->pNext;) {
        const VkBaseInStructure *original = last->pNext;
        size_t size = structure_size(original->sType);
        ChainCopies *copy = size ? heap_allocate(sizeof *copy + size) : NULL;
        if (!copy)
            break;
        *copy = (ChainCopies){*copies, sizeof *copy + size};
        *copies = copy;
        arch_copy(copy->structure, original, size);
        last->pNext = copy->structure;
        last = copy->structure;
        if (original == wanted) {
            *chain = head.pNext;
            return last;
        }
    }
    return NULL;
}

void chain_copies_free(ChainCopies **copies)
{
    while (*copies) {
        ChainCopies *copy = *copies;
        *copies = copy->next;
        heap_free(copy, copy->size);
    }
}
