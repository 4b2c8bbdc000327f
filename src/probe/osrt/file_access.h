/* The names of files, and the totals of the calls on each. All of it needs `file_access` on. */
#pragma once

#include "probe/osrt/descriptors.h"
#include "wire/io_records.h"

/* These return a name as wire/io_records.h has it, whose text has been sent; or 0. */
uint64_t name_of_path(int folder, const char *path);
uint64_t name_of_socket(const void *socket_name, uint32_t size);
uint64_t name_of_descriptor(int fd, Descriptor *descriptor);

PROBE_INLINE uint64_t descriptor_name(int fd, Descriptor *descriptor)
{
    return likely(descriptor->name) || !weft_config->file_access
               ? descriptor->name
               : name_of_descriptor(fd, descriptor);
}

/* A call this long may have waited. It is recorded by itself, with what it waited for. */
PROBE_INLINE bool is_slow(Span call)
{
    enum {
        SLOW_CALLS_IN_MILLISECOND = 20
    };
    return (call.end - call.start) * SLOW_CALLS_IN_MILLISECOND >= weft_config->millisecond_ticks;
}

void count_file_call(OsCall function, uint64_t name, uint64_t start, uint64_t end, uint64_t bytes);
/* Calls that a stream's buffer served, which no wrapper timed. Each moved a byte. */
void count_unseen_calls(OsCall function, uint64_t name, uint64_t now, uint64_t count);
