/*
 * --capture-output: a process that passes the program's output on and sends weft a copy. It is not
 * a thread of weft's, so the program keeps its output if weft is killed.
 */
#pragma once

#include "record/core/source.h"

extern const SourceType relay_source;
