/* Advice for programs that use a GPU. */
#pragma once

#include "analysis/waits/advice.h"

/* Rewords the advice on copies, CUDA calls and kernels, and adds some. `use` may be NULL. */
void adapt_advice_to_gpu(Array *list, const Waits *waits, const GpuUse *use, TimeWindow window);
