/* --gpu-metrics-devices */
#pragma once

#include "record/core/source.h"

extern const SourceType gpu_metrics_source;
