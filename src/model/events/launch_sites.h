/* The program's own line that launched GPU work, from the backtrace of its call. */
#pragma once

#include "base/containers/arrays.h"
#include "model/events/gpu_work.h"

typedef struct {
    const Stacks *stacks;
    Groups known;
} LaunchSites;

LaunchSites launch_sites_init(Report *report);
void launch_sites_clear(LaunchSites *sites);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LaunchSites, launch_sites_clear)

/* It lies outside CUDA's libraries, PyTorch and nvcc's stubs. NULL without a backtrace. */
const Frame *launch_site_of(LaunchSites *sites, const GpuOperation *operation);
