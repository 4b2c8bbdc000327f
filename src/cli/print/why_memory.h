/* The paragraph of `weft why` on a program that ran out of memory. */
#pragma once

#include "analysis/waits/explanation.h"

/* Prints nothing if it did not. */
void print_out_of_memory(const Explanation *why);
