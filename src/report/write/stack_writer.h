/*
 * Writes modules, frames and stacks to weft's dense tables, for recordings, imports and merges
 * alike. The caller numbers each kind from 1. Set `writer`, and the rest to zeros.
 */
#pragma once

#include "report/write/writer.h"

typedef struct {
    ReportWriter *writer;
    gint64 position_count;
    gboolean has_stacks[STACK_SOURCE_COUNT];
    gboolean has_broken_stacks;
} StackWriter;

typedef struct {
    gint64 id;
    gint64 path_id; /* in StringIds */
} WrittenModule;

/* `build_id` may be NULL or empty. */
WrittenModule stack_writer_add_module(StackWriter *stacks, gint64 id, const char *path,
                                      const char *build_id);

/* The values of ENUM_STACK_UNWIND_METHOD that weft uses. */
typedef enum {
    NOT_UNWOUND = 0,
    UNWOUND_BY_FRAME_POINTER = 1,
    UNWOUND_BY_KERNEL = 5,
    UNWOUND_BY_DWARF = 6,
} UnwindMethod;

typedef struct {
    WrittenModule module;
    const char *name; /* any bytes; NULL or empty if it has no symbol */
    gboolean has_addresses;
    guint64 address_in_process, address_in_file, function_start;
    UnwindMethod method;
    FrameRole role;
} FrameToWrite;

void stack_writer_add_frame(StackWriter *stacks, gint64 id, FrameToWrite frame);

/* In a stack, the frame that says that it could not be followed further. */
#define BROKEN_FRAME_ID 0

/* `frame_ids` has the innermost first. */
void stack_writer_add_stack(StackWriter *stacks, gint64 id, gint64 source, const gint64 *frame_ids,
                            size_t depth);

/* Adds Nsight's callchain tables, as views. `has_samples` is whether WEFT_SAMPLES has rows. */
void stack_writer_finish(StackWriter *stacks, gboolean has_samples);
