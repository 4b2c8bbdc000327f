#include "model/events/launch_sites.h"

#include "model/stacks/python_frames.h"

LaunchSites launch_sites_init(Report *report)
{
    return (LaunchSites){report_stacks(report, STACKS_OF_CUDA_CALLS),
                         groups_init(sizeof(const Frame *), NULL)};
}

void launch_sites_clear(LaunchSites *sites)
{
    groups_clear(&sites->known);
}

static gboolean is_in_gpu_library(const Frame *frame)
{
    static const char *const modules[] = {"libcublas",   "libcudnn",  "libcufft",    "libcusparse",
                                          "libcusolver", "libcurand", "libcutensor", "libnccl",
                                          "libnpp",      "libnvjpeg", "libnvinfer",  "libtorch",
                                          "libc10"};
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++) {
        if (g_str_has_prefix(frame_module_name(frame), modules[i]))
            return TRUE;
    }
    return FALSE;
}

static gboolean is_in_namespace(const char *function, const char *prefix)
{
    const char *at = strstr(function, prefix);
    return at && (at == function || at[-1] == ' ') && !memchr(function, '(', at - function);
}

/* For each kernel, nvcc makes a stub and a host function that has the kernel's own name. */
static gboolean only_passes_on(const Frame *frame, const GpuTask *task)
{
    const char *function = frame->function;
    if (frame->is_python)
        return FALSE;
    return frame->is_marker || frame_is_system(frame) || is_in_gpu_library(frame) ||
           strstr(function, "__device_stub_") || function == task->name ||
           (task->kind == GPU_KERNEL && function == task->kernel.short_name) ||
           is_in_namespace(function, "thrust::") || is_in_namespace(function, "cub::") ||
           is_in_namespace(function, "cutlass::") ||
           (frame->file && g_str_has_prefix(frame->file, "/usr/local/cuda"));
}

/* Of the frame and the calls that are inlined in it, the innermost that is the program's. */
static const Frame *own_part(const Frame *frame, const GpuTask *task)
{
    for (guint32 i = 0; i < frame->inlined_count; i++) {
        if (!only_passes_on(&frame->inlined[i], task))
            return &frame->inlined[i];
    }
    return only_passes_on(frame, task) ? NULL : frame;
}

static const Frame *find_site(const Stacks *stacks, guint32 stack, const GpuTask *task)
{
    const Frame *site = NULL;
    for (guint32 depth = 0; !site && depth < stacks->stacks[stack].depth;) {
        const Frame *frame = stacks->stacks[stack].has_python
                                 ? python_next_users_frame(stacks, stack, &depth)
                                 : stacks_frame(stacks, stack, depth++);
        if (!frame)
            break;
        site = own_part(frame, task);
    }
    return site ?: stacks_own_caller(stacks, stack);
}

const Frame *launch_site_of(LaunchSites *sites, const GpuOperation *operation)
{
    const CudaCall *call = operation->call;
    guint32 stack =
        call && call->callchain != GPU_UNKNOWN ? stacks_find(sites->stacks, call->callchain) : 0;
    if (!stack)
        return NULL;
    const Frame **site = groups_get(&sites->known, KEY_OF(stack, (gintptr)operation->task->name));
    return *site = *site ?: find_site(sites->stacks, stack, operation->task);
}
