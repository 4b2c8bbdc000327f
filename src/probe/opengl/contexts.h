/* Follows which context each thread has current, through GLX and EGL. */
#pragma once

#include "probe/opengl/timer.h"

typedef enum {
    WINDOW_SYSTEM_GLX,
    WINDOW_SYSTEM_EGL,
} WindowSystem;

typedef struct Context {
    struct Context *next;
    _Atomic uint32_t state;
    uint32_t number;
    WindowSystem system;
    void *_Atomic handle;
    void *display;
    GetAddress get_address;
    bool has_reported_no_timer;
    Timer timer;
} Context;

extern __attribute__((visibility("hidden"))) _Thread_local Context *current_context;

/* Call these around a call that may make `handle` current, which may be NULL. */
void contexts_before_switch(void *handle);
void contexts_after_switch(WindowSystem system, void *display, void *handle);

/* Before a call that destroys `handle`, or if that is NULL, all of a display's contexts. */
void contexts_before_destroy(void *display, void *handle);
/* Whatever had this handle before is gone, even if its end went unseen. */
void contexts_after_create(void *handle);
