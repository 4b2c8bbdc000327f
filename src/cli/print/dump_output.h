/* What `weft dump` prints. */
#pragma once

#include "record/dump/dump.h"

typedef enum {
    SHOW_PYTHON,
    SHOW_NATIVE,
    SHOW_ALL,
} FramesShown;

void print_dump(const Dump *dump, FramesShown shown);
void print_dump_json(const Dump *dump);

/* Such as "a mutex that thread 7 holds", masked. NULL if its call says all that is known. */
char *describe_awaited(const DumpThread *thread);
