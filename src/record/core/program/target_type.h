/* What differs between a program that weft launches and processes that it attaches to. */
#pragma once

#include "record/core/loop.h"
#include "record/core/program/signals.h"

/* `prepare`, `release`, `before_end` and `after_end` may be NULL. */
typedef struct {
    /* Before any file or source exists. It gives `target` its command, and keeps all three. */
    void *(*create)(Target *target, Loop *loop, Signals *signals, GError **error);
    /* The sources have been created, and no thread has. After this, `target` has its pid. */
    gboolean (*prepare)(void *state, GError **error);
    /* The recording has begun. */
    gboolean (*release)(void *state, GError **error);

    /* After each pass: whether any of its processes is left. */
    gboolean (*remains)(void *state);
    /* `signals` has something to read. */
    void (*take_signals)(void *state);

    /* The last pass is about to be taken. */
    void (*before_end)(void *state);
    /* The journal is complete, and the report is about to be written. */
    void (*after_end)(void *state);
    /*
     * Frees it, and returns the status for weft to exit with, or minus a signal to die of. If it
     * was released, this waits for whatever weft must outlive.
     */
    int (*close)(void *state, gboolean has_report);
} TargetType;

extern const TargetType launched_target, attached_target;
