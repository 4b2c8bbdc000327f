/* What a frame is called where stacks are merged by name. */
#pragma once

#include "model/stacks.h"

/*
 * Its symbol; else "0x159c0 in liblzma.so.5" if its function's start is known; else
 * "[liblzma.so.5]", so that a module's single instructions add up. It is interned.
 */
const char *frame_label(Report *report, const Frame *frame);
