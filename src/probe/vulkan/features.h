/* Detects and enables the extensions and features that the layer needs of a driver. */
#pragma once

#include "probe/vulkan/chain.h"
#include "probe/vulkan/device.h"

/* What a changed create info points to. All zeros at first. */
typedef struct {
    Vector extensions;
    ChainCopies *copies;
    VkPhysicalDeviceHostQueryResetFeatures host_reset;
    const char *clock_function, *reset_function;
} Additions;

void additions_clear(Additions *additions);

/* These change `info`, which is a copy of the program's. */
void features_enable_on_instance(Instance *instance, VkInstanceCreateInfo *info,
                                 Additions *additions);
void features_enable_on_device(const Instance *instance, VkPhysicalDevice gpu, Device *device,
                               VkDeviceCreateInfo *info, Additions *additions);
/* Once the device is made. */
void features_find_functions(Device *device, const Additions *additions);
