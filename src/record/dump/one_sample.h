/* The registers and the stack of a running thread, which only a perf sample gives without a stop.
 */
#pragma once

#include "symbols/unwinder.h"

typedef struct {
    int fd;
    void *ring; /* NULL while none is asked for */
} OneSample;

/* It comes once the thread has run a little, and `fd` is then readable. FALSE sets errno. */
gboolean one_sample_ask(OneSample *sample, guint32 tid);
/* FALSE if it has not come. `input` points into the sample. */
gboolean one_sample_read(const OneSample *sample, UnwindInput *input);
void one_sample_close(OneSample *sample);
