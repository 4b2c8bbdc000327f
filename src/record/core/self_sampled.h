/*
 * The Python threads that sample themselves, whose time perf's samples would count twice. Those are
 * left out. Only they show the kernel's frames, so these are kept for the thread's own sample of
 * the same system call or fault.
 */
#pragma once

#include "record/stacks/unwinding.h"

typedef struct SelfSampled SelfSampled;

SelfSampled *self_sampled_new(Unwinding *unwinding);
void self_sampled_free(SelfSampled *threads);

/* Each thread is noted again in each pass, before the kernel's records are read. */
void self_sampled_begin_pass(SelfSampled *threads);
void self_sampled_note(SelfSampled *threads, guint32 system_tid, gint64 since, gint64 until,
                       gboolean covers_kernel);

/* Whether this sample of perf's is to be left out. */
gboolean self_sampled_replaces(SelfSampled *threads, const StackJob *sample);
/* Unwinds a thread's own sample of its time in the kernel. */
void self_sampled_add_kernel_time(SelfSampled *threads, guint32 system_tid, const StackJob *sample);
