/*
 * What each of the process's descriptors refers to. The kernel is asked at a descriptor's first
 * use. The wrappers of the calls that close and create descriptors keep the answer current, and
 * since no wrapper sees every such call, it is checked again every few milliseconds.
 */
#pragma once

#include "probe/osrt/stamps.h"

typedef enum {
    DESCRIPTOR_UNKNOWN, /* the kernel has not been asked */
    DESCRIPTOR_FILE,
    DESCRIPTOR_DEVICE,
    DESCRIPTOR_PIPE, /* or pseudo-terminal */
    DESCRIPTOR_SOCKET,
    DESCRIPTOR_EVENTFD,
    DESCRIPTOR_SIGNALFD,
    DESCRIPTOR_TIMERFD,
    DESCRIPTOR_PIDFD,
    DESCRIPTOR_OTHER,
} DescriptorKind;

enum {
    IS_DATAGRAM = 1 << 0,
    IS_ACCEPTED = 1 << 1,
    IS_BOUND = 1 << 2,
    IS_REMOTE = 1 << 3,    /* its peer is on another host */
    IS_REACHABLE = 1 << 4, /* a program outside the recording may hold its other end */
    USES_CHARACTERS = 1 << 5,
    MODE_IS_KNOWN = 1 << 6,
    NEVER_BLOCKS = 1 << 7,
};

/* Where a send goes. One to a local address may also reach a socket that is bound to all of them.
 */
typedef struct {
    Channel exact, any;
} Destination;

/* Threads share these without a lock. They can disagree only about one that is being replaced. */
typedef struct {
    uint32_t epoch;      /* in which it was named */
    uint16_t generation; /* counts the things that it has referred to */
    uint8_t kind;        /* DescriptorKind */
    uint8_t flags;
    uint64_t checked_at; /* ticks */
    uint64_t name;       /* see wire/io_records.h; 0 if it has none yet */
    Channel in;
    Destination out;
    const char *stream_mark; /* where the last traced call left the buffer of its FILE */
    uint64_t device, inode;
    uint64_t address;  /* the hash of the one that `out` is for, if a send named it */
    uint32_t original; /* 1 plus the descriptor that it is a duplicate of, or 0 */
    uint32_t watch;    /* 1 plus its latest entry among epoll's watches, or 0 */
} Descriptor;

enum {
    DESCRIPTORS_IN_BLOCK = 256,
};
extern Descriptor first_descriptors[DESCRIPTORS_IN_BLOCK];

Descriptor *later_descriptor(int fd, bool creates);
/* Its entry as it stands, or NULL. */
PROBE_INLINE Descriptor *descriptor_entry(int fd, bool creates)
{
    return likely((unsigned)fd < DESCRIPTORS_IN_BLOCK) ? &first_descriptors[fd]
                                                       : later_descriptor(fd, creates);
}

/* Asks the kernel. NULL if it is not open. */
Descriptor *descriptor_check(int fd, uint64_t now);
Descriptor *descriptor_check_if_due(int fd, Descriptor *known, uint64_t now);

/* NULL if it is not open. */
PROBE_INLINE Descriptor *descriptor_get(int fd, uint64_t now)
{
    enum {
        TRUSTED_MS = 4
    };
    Descriptor *known = descriptor_entry(fd, false);
    if (likely(known && known->kind && known->epoch == probe_epoch() &&
               (int64_t)(now - known->checked_at) <
                   (int64_t)(TRUSTED_MS * weft_config->millisecond_ticks)))
        return known;
    return descriptor_check_if_due(fd, known, now);
}

void descriptor_learn_mode(int fd, Descriptor *known);

/* The kernel is asked once, until fcntl or ioctl changes the mode. */
PROBE_INLINE bool descriptor_never_blocks(int fd, Descriptor *known)
{
    if (unlikely(!(known->flags & MODE_IS_KNOWN)))
        descriptor_learn_mode(fd, known);
    return known->flags & NEVER_BLOCKS;
}

PROBE_INLINE void descriptor_forget_mode(int fd)
{
    Descriptor *known = descriptor_entry(fd, false);
    if (known)
        known->flags &= ~(MODE_IS_KNOWN | NEVER_BLOCKS);
}

/* glibc's DIR begins with it. */
PROBE_INLINE int descriptor_of_folder(const void *folder)
{
    return *(const int *)folder;
}

/* Its entry in /proc/self/fd, without a NUL. Returns the length, which is 0 on failure. */
uint32_t descriptor_link(int fd, char *text, uint32_t size);

/* It has been closed, or refers to something new. */
void descriptor_forget(int fd);
void descriptor_duplicated(int from, int to);
/* Stamps it as closed. It may not be open. */
void descriptor_closes(int fd, uint64_t now, uintptr_t return_address);
/* Follows the calls that programs make through syscall(), before they are made. */
void descriptors_before_syscall(long number, long a, long b, long c);

typedef struct {
    uint64_t device, inode, special_device;
    uint32_t mode;
} FileIdentity;

/* With an empty path, of the descriptor itself. It never waits for a network file system. */
bool file_identity(int fd, const char *path, FileIdentity *identity);

/* A descriptor of our own, for a moment. Signals are held back, so that no handler sees it. */
typedef struct {
    long fd;
    uint64_t old_signals;
} BriefDescriptor;

/* Call it before opening `fd`. False if it could not be closed again. */
bool brief_descriptor_begin(BriefDescriptor *brief);
void brief_descriptor_end(BriefDescriptor *brief);
