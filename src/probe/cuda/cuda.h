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
    void *library, *subscriber;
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
/* Loans count up from 1. */
uint64_t buffers_last_loan(void);
size_t buffers_still_lent(uint64_t last_loan);
uint64_t buffers_returned(void);
void buffers_count_dropped(void);

/* flushing.c: until the GPU has finished the work queued so far, or `timeout_ns` has passed. */
void flushing_collect(uint64_t timeout_ns);
/* Flushes in the background, and for the last time at exit. `stop` is for a program that runs on.
 */
void flushing_start(void (*stop)(void));
/* For when CUPTI has shut itself down. */
void flushing_abandon(void);
/* Flushes for the last time now, and stops. */
void flushing_give_way(void);
/* Takes back the buffers that CUPTI has asked for since. */
void flushing_reclaim(void);

/* handover.c */
void handover_prepare(void);

/* redirect.c. It fills in the last two, unless the library lacks the function. */
typedef struct {
    const char *name;
    void *replacement, *original;
    uintptr_t *symbol_value;
} Redirection;

void redirect_functions(void *library, Redirection *list, size_t count);

/* unified_memory.c */
void unified_memory_start(void);
void unified_memory_enable(bool is_last_chance);
void unified_memory_stop(void);

/* calls.c */
void calls_start(void);
void calls_on_callback(uint32_t domain, uint32_t id, const CuptiCallbackData *data);
void calls_send_activity(Writer *writer, const CuptiAPI *call);

/* graphs.c */
bool graphs_are_traced_by_node(void);
void graphs_start(void);
void graphs_on_callback(uint32_t id, const CuptiResourceData *resource);
/* The graph that an executable graph was made from, or 0. */
uint32_t graph_of_executable(uint32_t executable);
