/* What `weft why` prints. */
#pragma once

#include "analysis/waits/explanation.h"

void print_explanation(const Explanation *explanation);
