/* Asks the driver how long each pipeline and stage took to create, and whether its cache had it. */
#include "probe/vulkan/chain.h"
#include "probe/vulkan/hooks.h"

enum {
    /* A pipeline library's count of stages may be one that the driver is to ignore. */
    MAX_STAGES = 1 << 16,
};

/* The create infos of one call, which may be of any kind of pipeline. */
typedef struct {
    const void *infos;
    size_t info_size;
    uint32_t count;
    size_t stage_count_offset; /* in an info; 0 if each has one stage */
    void *memory;              /* the layer's copies, with their feedback */
    size_t memory_size;
} Creation;

typedef struct {
    VkPipelineCreationFeedbackCreateInfo info;
    VkPipelineCreationFeedback pipeline;
} FeedbackRequest;

static VkBaseInStructure *info_at(const Creation *creation, uint32_t index)
{
    return (VkBaseInStructure *)((const char *)creation->infos + index * creation->info_size);
}

static uint32_t stage_count(const Creation *creation, uint32_t index)
{
    const char *info = (char *)info_at(creation, index);
    return creation->stage_count_offset ? *(const uint32_t *)(info + creation->stage_count_offset)
                                        : 1;
}

static const VkPipelineCreationFeedbackCreateInfo *request_at(const Creation *creation,
                                                              uint32_t index)
{
    return chain_find(info_at(creation, index)->pNext,
                      VK_STRUCTURE_TYPE_PIPELINE_CREATION_FEEDBACK_CREATE_INFO);
}

/* Where the program asks for feedback itself, its request is left in place and read afterwards. */
static void ask_for_feedback(const Device *device, Creation *creation)
{
    if (!device->gives_feedback) {
        records_write_gap(VULKAN_GAP_NO_FEEDBACK);
        return;
    }
    size_t infos_size = creation->count * creation->info_size, size = infos_size;
    for (uint32_t i = 0; i < creation->count; i++) {
        if (stage_count(creation, i) > MAX_STAGES)
            return;
        size +=
            sizeof(FeedbackRequest) + stage_count(creation, i) * sizeof(VkPipelineCreationFeedback);
    }
    char *memory = heap_allocate(size);
    if (!memory)
        return;
    arch_copy(memory, creation->infos, infos_size);
    creation->infos = creation->memory = memory;
    creation->memory_size = size;

    FeedbackRequest *request = (FeedbackRequest *)(memory + infos_size);
    for (uint32_t i = 0; i < creation->count; i++) {
        if (request_at(creation, i))
            continue;
        VkBaseInStructure *info = info_at(creation, i);
        VkPipelineCreationFeedback *stages = (VkPipelineCreationFeedback *)(request + 1);
        request->info = (VkPipelineCreationFeedbackCreateInfo){
            VK_STRUCTURE_TYPE_PIPELINE_CREATION_FEEDBACK_CREATE_INFO, info->pNext,
            &request->pipeline, stage_count(creation, i), stages};
        info->pNext = (VkBaseInStructure *)&request->info;
        request = (FeedbackRequest *)(stages + stage_count(creation, i));
    }
}

/* Without the valid bit, the other members are undefined. */
static void write_feedback(const VkPipelineCreationFeedback *feedback, bool is_stage)
{
    bool is_valid = feedback->flags & VK_PIPELINE_CREATION_FEEDBACK_VALID_BIT;
    VulkanFeedbackRecord record = {HEADER(VULKAN_RECORD_FEEDBACK, 0, source_begin()),
                                   is_valid ? feedback->duration : 0,
                                   is_valid ? feedback->flags : 0, is_stage};
    records_write(&record.header, sizeof record, NULL);
}

/* Must directly follow the traced call. */
static VkResult record_feedback(Creation *creation, const VkPipeline *made, VkResult result)
{
    for (uint32_t i = 0; creation->memory && i < creation->count; i++) {
        const VkPipelineCreationFeedbackCreateInfo *request = request_at(creation, i);
        if (!made[i])
            continue;
        write_feedback(request->pPipelineCreationFeedback, false);
        for (uint32_t stage = 0; stage < request->pipelineStageCreationFeedbackCount; stage++)
            write_feedback(&request->pPipelineStageCreationFeedbacks[stage], true);
    }
    heap_free(creation->memory, creation->memory_size);
    return result;
}

#define HOOK_CREATE_PIPELINES(name, Info, stage_count_offset) \
    VkResult hook_##name(VkDevice handle, VkPipelineCache cache, uint32_t count, \
                         const Info *infos, const VkAllocationCallbacks *allocator, \
                         VkPipeline *made) \
    { \
        Creation creation = {infos, sizeof *infos, count, stage_count_offset}; \
        ask_for_feedback(device_of(handle), &creation); \
        return record_feedback( \
            &creation, made, \
            traced_##name(handle, cache, count, creation.infos, allocator, made)); \
    }
HOOK_CREATE_PIPELINES(vkCreateComputePipelines, VkComputePipelineCreateInfo, 0)
HOOK_CREATE_PIPELINES(vkCreateGraphicsPipelines, VkGraphicsPipelineCreateInfo,
                      offsetof(VkGraphicsPipelineCreateInfo, stageCount))
HOOK_CREATE_PIPELINES(vkCreateRayTracingPipelinesNV, VkRayTracingPipelineCreateInfoNV,
                      offsetof(VkRayTracingPipelineCreateInfoNV, stageCount))

VkResult hook_vkCreateRayTracingPipelinesKHR(VkDevice handle, VkDeferredOperationKHR deferral,
                                             VkPipelineCache cache, uint32_t count,
                                             const VkRayTracingPipelineCreateInfoKHR *infos,
                                             const VkAllocationCallbacks *allocator,
                                             VkPipeline *made)
{
    Creation creation = {infos, sizeof *infos, count,
                         offsetof(VkRayTracingPipelineCreateInfoKHR, stageCount)};
    /* A deferred creation reads its infos after the call has returned. */
    if (!deferral)
        ask_for_feedback(device_of(handle), &creation);
    return record_feedback(&creation, made,
                           traced_vkCreateRayTracingPipelinesKHR(handle, deferral, cache, count,
                                                                 creation.infos, allocator, made));
}
