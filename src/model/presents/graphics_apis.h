/* The graphics APIs' tables, and what their functions do to a frame. */
#pragma once

#include "model/events/events.h"

typedef struct {
    const char *name;
    int event_class; /* of its calls */
    const char *calls;
    const char *workloads, *markers; /* on the GPU; both may be NULL */
} GraphicsApi;

/* Ends with an empty entry. */
extern const GraphicsApi graphics_apis[];

/* For a CallFilter. A present is also a wait. */
#define PRESENT_NAMES \
    "vkQueuePresentKHR|(glX|egl|wgl)SwapBuffers\\w*|(IDXGISwapChain\\d*::)?Present1?"
#define PRESENT_CALLS "^(" PRESENT_NAMES ")$"
#define WAITING_CALLS \
    "^(" PRESENT_NAMES "|vk(WaitFor(Fences|Present\\w+)|WaitSemaphores\\w*|(Queue|Device)WaitIdle" \
    "|AcquireNextImage\\w+)|glFinish|e?glClientWaitSync\\w*|(glX|egl)Wait(GL|X|Client|Native|" \
    "For\\w+)" \
    "|vkd3d_wait_event)$"
#define COMPILING_CALLS \
    "^(vkCreate(\\w+Pipelines\\w*|ShaderModule|ShadersEXT)|gl(CompileShader|LinkProgram" \
    "|ProgramBinary|CreateShaderProgram|SpecializeShader)\\w*|(\\w+::)?Create(\\w*PipelineState" \
    "|StateObject))$"
#define SLEEPING_CALLS "^((clock_)?nanosleep|u?sleep|thrd_sleep)$"
