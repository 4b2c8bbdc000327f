/* All that depends on the processor. A port supplies a folder like x86_64/. */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/instructions.h"
#include "arch/x86_64/registers.h"
#else
#error "weft has not been ported to this processor"
#endif
