/*
 * What the files of the CUDA probe share. The driver loads it while CUDA starts, so unlike the
 * preloaded probes it may use libc to set itself up.
 */
#pragma once

#include "probe/cuda/interface.h"
#include "probe/source.h"
#include "wire/cuda.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MILLISECOND_NS 1000000ULL

#define FUNCTION_MEMBER(name, parameters) CuptiResult(*name) parameters;
typedef struct {
    REQUIRED_FUNCTIONS(FUNCTION_MEMBER)
    OPTIONAL_FUNCTIONS(FUNCTION_MEMBER)
    uint32_t version;
    const char *path;
    void *subscriber;
} Cupti;

extern Cupti cupti;

/* library.c: finds a CUPTI that works and subscribes to it, or tells the recorder why not. */
bool cupti_connect(CuptiCallback *callback);
const char *cupti_message(CuptiResult result);

/* records.c. `text` may be NULL. */
void send_news(CudaNews news, uint64_t number, const char *text);
void send_failure(CudaNews news, const char *subject, CuptiResult result);
void send_activities(uint8_t *buffer, size_t used);

/* buffers.c */
CuptiResult buffers_register(void);
/* FALSE in a child of fork, which has a copy of CUPTI's state but no right to it. */
bool buffers_are_ours(void);
/* Flushes until the GPU has finished the work queued so far, or `timeout_ns` has passed. */
void buffers_collect(uint64_t timeout_ns);
/* Flushes in the background, and for the last time at exit. `stop` is for a program that runs on.
 */
void flushing_start(void (*stop)(void));
/* For when CUPTI has shut itself down. */
void flushing_abandon(void);

/* calls.c */
void calls_start(void);
void calls_on_callback(uint32_t domain, uint32_t id, const CuptiCallbackData *data);
void calls_send_activity(Writer *writer, const CuptiAPI *call);

/* graphs.c */
void graphs_start(void);
void graphs_on_callback(uint32_t id, const CuptiResourceData *resource);
/* The graph that an executable graph was made from, or 0. */
uint32_t graph_of_executable(uint32_t executable);
