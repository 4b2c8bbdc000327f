/*
 * Finding a frame pointer that is missing. /proc gives a blocked thread's stack pointer and no
 * other register, and a function that keeps a frame pointer has unwind rules that count from that.
 *
 * Each place in the stack is tried for it. Earlier calls have left return addresses there that lead
 * to the root as well as the true one does, so a place counts only on further evidence.
 */
#pragma once

#include "symbols/unwinder.h"

/* unwinder_run, for input that lacks the frame pointer. The unwinder must be one that may wait. */
void frame_scan_run(Unwinder *unwinder, const AddressSpace *space, const UnwindInput *input,
                    Backtrace *backtrace);

/* If the rules at `site` need the frame pointer and it is missing, sets it as the prologue would.
 */
void frame_scan_guess(CodeSite *site, Registers *registers);
