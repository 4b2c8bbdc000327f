/* Follows executed command lists until their timestamps arrive. Any thread may call these. */
#pragma once

#include "probe/dx12/lists.h"

/* The `timing` of a queue's Object. These functions accept NULL for it. */
typedef struct CommandQueue CommandQueue;

CommandQueue *command_queue_new(ID3D12CommandQueue *queue);
void command_queue_free(CommandQueue *queue);

/* Before the lists are executed by the call that `origin` describes. */
void command_queue_execute(CommandQueue *queue, const SavedCall *origin, uint32_t count,
                           ID3D12CommandList *const *lists);
void command_queue_push_marker(CommandQueue *queue, const SavedCall *marker);
void command_queue_pop_marker(CommandQueue *queue);

/* Writes the rows of all lists that have finished, without waiting. */
void command_queues_collect(void);
/* The same, and then nothing reads the store's timestamps any more. */
void command_queues_forget(TimestampStore *store);
