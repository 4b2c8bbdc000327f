/* All that depends on the processor. A port supplies a folder like x86_64/. */
#pragma once

/* The target of a jump that only the running program knows. */
#define ARCH_ANYWHERE UINT64_MAX

#if defined(__x86_64__)
#include "arch/x86_64/branches.h"
#include "arch/x86_64/instructions.h"
#include "arch/x86_64/registers.h"
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#include "arch/aarch64/branches.h"
#include "arch/aarch64/instructions.h"
#include "arch/aarch64/registers.h"
#else
#error "weft has not been ported to this processor"
#endif

/* Otherwise a call pushes its return address, and a frame record ends its frame. */
#define ARCH_HAS_LINK_REGISTER ((int)REGISTER_RETURN != (int)REGISTER_IP)
