/* The paragraph of `weft why` on how busy the GPUs were. */
#pragma once

#include "analysis/waits/explanation.h"

/* Prints nothing for a program that used none. */
void print_gpu_use(const Explanation *why);
/* Appends a sentence on how to find the lines that launched kernels, if those take much time. */
void add_way_to_launch_sites(GString *text, const Explanation *why);
