#include "probe/osrt/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "probe/osrt/sockets.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

enum {
    BLOCK_COUNT = 1024,
    /* However many descriptors a thread uses, it checks only so many in a millisecond. */
    CHECKS_IN_MILLISECOND = 4,
    CLOSE_RANGE_ONLY_AT_EXEC = 1 << 2,
    TERMINAL_MULTIPLEXER_MINOR = 2,
};

PROBE_TABLE Descriptor first_descriptors[DESCRIPTORS_IN_BLOCK];
PROBE_TABLE static Descriptor *_Atomic blocks[BLOCK_COUNT];
static _Atomic int highest_used;

Descriptor *later_descriptor(int fd, bool creates)
{
    if ((unsigned)fd >= BLOCK_COUNT * DESCRIPTORS_IN_BLOCK)
        return NULL;
    Descriptor *_Atomic *place = &blocks[fd / DESCRIPTORS_IN_BLOCK];
    Descriptor *block = *place;
    if (!block && creates) {
        Descriptor *made = weft_map_memory(sizeof first_descriptors);
        if (atomic_compare_exchange_strong(place, &block, made))
            block = made;
        else
            weft_unmap_memory(made, sizeof first_descriptors);
        if (fd > highest_used)
            highest_used = fd;
    }
    return block ? &block[fd % DESCRIPTORS_IN_BLOCK] : NULL;
}

/* fstat would make NFS write out the file's dirty pages. */
bool file_identity(int fd, const char *path, FileIdentity *identity)
{
    union {
        struct statx extended;
        struct stat plain;
    } file;
    long result = system_call(SYS_statx, fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                              STATX_TYPE | STATX_INO, &file);
    if (result == 0) {
        const struct statx *x = &file.extended;
        *identity =
            (FileIdentity){(uint64_t)x->stx_dev_major << 32 | x->stx_dev_minor, x->stx_ino,
                           (uint64_t)x->stx_rdev_major << 32 | x->stx_rdev_minor, x->stx_mode};
        return true;
    }
    if ((result != -EPERM && result != -ENOSYS) ||
        system_call(SYS_newfstatat, fd, path, &file, AT_EMPTY_PATH) != 0)
        return false;
#define SPLIT(device) (((device) >> 8 & 0xfff) << 32 | ((device)&0xff) | ((device) >> 12 & 0xfff00))
    *identity = (FileIdentity){SPLIT(file.plain.st_dev), file.plain.st_ino,
                               SPLIT(file.plain.st_rdev), file.plain.st_mode};
    return true;
}

uint32_t descriptor_link(int fd, char *text, uint32_t size)
{
    char path[48];
    text_append_number(text_append(path, "/proc/thread-self/fd/"), fd);
    long length = system_call(SYS_readlinkat, AT_FDCWD, path, text, size);
    return length > 0 ? (uint32_t)length : 0;
}

bool brief_descriptor_begin(BriefDescriptor *brief)
{
    uint64_t all_signals = UINT64_MAX;
    return system_call(SYS_close, -1) == -EBADF &&
           system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &brief->old_signals,
                       sizeof all_signals) == 0;
}

void brief_descriptor_end(BriefDescriptor *brief)
{
    if (brief->fd >= 0)
        system_call(SYS_close, brief->fd);
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &brief->old_signals, 0, sizeof brief->old_signals);
}

/* All eventfds have one inode. Only this file tells them apart. */
static Channel eventfd_channel(int fd)
{
    char path[48], text[256];
    text_append_number(text_append(path, "/proc/thread-self/fdinfo/"), fd);
    BriefDescriptor info;
    if (!brief_descriptor_begin(&info))
        return 0;
    info.fd = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long length = info.fd >= 0 ? system_call(SYS_read, info.fd, text, sizeof text - 1) : 0;
    brief_descriptor_end(&info);
    text[length > 0 ? length : 0] = '\0';
    for (const char *at = text, *id; *at; at++) {
        if ((id = text_after(at, "eventfd-id: ")))
            return key_of(SPACE_EVENTFD, text_number(id), 0);
    }
    return 0;
}

static DescriptorKind identify_anonymous(int fd, Descriptor *descriptor)
{
    static const struct {
        const char *link;
        DescriptorKind kind;
    } kinds[] = {{"anon_inode:[eventfd]", DESCRIPTOR_EVENTFD},
                 {"anon_inode:[signalfd]", DESCRIPTOR_SIGNALFD},
                 {"anon_inode:[timerfd]", DESCRIPTOR_TIMERFD},
                 {"anon_inode:[pidfd]", DESCRIPTOR_PIDFD}};
    char link[32];
    link[descriptor_link(fd, link, sizeof link - 1)] = '\0';
    DescriptorKind kind = DESCRIPTOR_OTHER;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        kind = text_equal(link, kinds[i].link) ? kinds[i].kind : kind;
    if (kind == DESCRIPTOR_EVENTFD)
        descriptor->in = descriptor->out.exact = eventfd_channel(fd);
    return kind;
}

static DescriptorKind identify_device(int fd, Descriptor *descriptor, uint64_t device)
{
    uint32_t number = (uint32_t)device;
    bool is_master = device == ((uint64_t)TTYAUX_MAJOR << 32 | TERMINAL_MULTIPLEXER_MINOR) &&
                     system_call(SYS_ioctl, fd, TIOCGPTN, &number) == 0;
    if (!is_master && device >> 32 != UNIX98_PTY_SLAVE_MAJOR)
        return DESCRIPTOR_DEVICE;
    descriptor->in = key_of(SPACE_TERMINAL, number, is_master);
    descriptor->out.exact = key_of(SPACE_TERMINAL, number, !is_master);
    descriptor->flags |= IS_REACHABLE;
    return DESCRIPTOR_PIPE;
}

static DescriptorKind identify(int fd, Descriptor *descriptor, const FileIdentity *file)
{
    descriptor->device = file->device;
    descriptor->inode = file->inode;
    switch (file->mode & S_IFMT) {
    case 0:
        return identify_anonymous(fd, descriptor);
    case S_IFCHR:
        return identify_device(fd, descriptor, file->special_device);
    case S_IFSOCK:
        socket_identify(fd, descriptor, NULL);
        return DESCRIPTOR_SOCKET;
    default:
        descriptor->in = descriptor->out.exact = key_of(SPACE_INODE, file->device, file->inode);
        return S_ISFIFO(file->mode) ? DESCRIPTOR_PIPE : DESCRIPTOR_FILE;
    }
}

static void clear(Descriptor *descriptor)
{
    descriptor->kind = DESCRIPTOR_UNKNOWN;
    descriptor->generation++;
    descriptor->flags = 0;
    descriptor->name = descriptor->in = descriptor->address = 0;
    descriptor->out = (Destination){0};
    descriptor->stream_mark = NULL;
    descriptor->original = descriptor->watch = 0;
}

Descriptor *descriptor_check(int fd, uint64_t now)
{
    FileIdentity file;
    Descriptor *descriptor =
        fd >= 0 && file_identity(fd, "", &file) ? descriptor_entry(fd, true) : NULL;
    if (!descriptor)
        return NULL;
    if (descriptor->kind && (descriptor->inode != file.inode || descriptor->device != file.device))
        clear(descriptor);
    if (descriptor->epoch != probe_epoch())
        descriptor->name = 0;
    descriptor->epoch = probe_epoch();
    descriptor->checked_at = now;
    descriptor->address = 0;
    if (!descriptor->kind)
        descriptor->kind = identify(fd, descriptor, &file);
    else if (descriptor->kind == DESCRIPTOR_SOCKET && !descriptor->in)
        socket_identify(fd, descriptor, NULL);
    return descriptor;
}

/* A duplicate's mode changes with that of its original, where no wrapper would connect the two. */
void descriptor_learn_mode(int fd, Descriptor *known)
{
    bool can_tell = known->kind == DESCRIPTOR_SOCKET && !known->original;
    long mode = can_tell ? system_call(SYS_fcntl, fd, F_GETFL) : -1;
    known->flags |= MODE_IS_KNOWN | (mode >= 0 && mode & O_NONBLOCK ? NEVER_BLOCKS : 0);
}

Descriptor *descriptor_check_if_due(int fd, Descriptor *known, uint64_t now)
{
    static _Thread_local uint64_t last_check;
    if (known && known->kind && known->epoch == probe_epoch()) {
        if (now - last_check < weft_config->millisecond_ticks / CHECKS_IN_MILLISECOND)
            return known;
        last_check = now;
    }
    return descriptor_check(fd, now);
}

void descriptor_forget(int fd)
{
    Descriptor *descriptor = descriptor_entry(fd, false);
    if (descriptor && (descriptor->kind || descriptor->name || descriptor->original))
        clear(descriptor);
}

void descriptor_duplicated(int from, int to)
{
    const Descriptor *original = descriptor_entry(from, false);
    Descriptor *copy = from == to ? NULL : descriptor_entry(to, true);
    if (!copy)
        return;
    clear(copy);
    uint16_t generation = copy->generation;
    if (original)
        *copy = *original;
    copy->generation = generation;
    copy->stream_mark = NULL;
    copy->watch = 0;
    copy->original = copy->original ?: (uint32_t)from + 1;
}

void descriptor_closes(int fd, uint64_t now, uintptr_t return_address)
{
    const Descriptor *descriptor = descriptor_get(fd, now);
    if (descriptor && !(descriptor->flags & IS_DATAGRAM) && descriptor->kind != DESCRIPTOR_EVENTFD)
        stamp_end(stamp_begin(descriptor->out.exact, STAMP_CLOSED, now, return_address), now);
}

/* Most of a range is not open, so only those that are known are stamped. */
static void range_closes(unsigned first, unsigned last, uint64_t now)
{
    unsigned highest = (unsigned)highest_used | (DESCRIPTORS_IN_BLOCK - 1);
    for (unsigned fd = first; fd <= last && fd <= highest; fd++) {
        const Descriptor *descriptor = descriptor_entry((int)fd, false);
        if (first == last || (descriptor && descriptor->kind))
            descriptor_closes((int)fd, now, 0);
        descriptor_forget((int)fd);
    }
}

/*
 * source_begin also fails in the child of a vfork, which has its parent's memory but descriptors of
 * its own.
 */
void descriptors_before_syscall(long number, long a, long b, long c)
{
#ifdef SYS_dup2
    number = number == SYS_dup2 ? SYS_dup3 : number;
#endif
    bool closes = number == SYS_close || (number == SYS_dup3 && (int)a != (int)b) ||
                  (number == SYS_close_range && !(c & CLOSE_RANGE_ONLY_AT_EXEC));
    uint64_t now = closes ? source_begin() : 0;
    unsigned first = (unsigned)(number == SYS_dup3 ? b : a);
    if (now)
        range_closes(first, number == SYS_close_range ? (unsigned)b : first, now);
}

#define CALLER ((uintptr_t)__builtin_return_address(0))
#define CALL_NEXT(name) ((long (*)(long, long, long, long))NEXT_ADDRESS(name))(a, b, c, d)
#define FOUR_ARGUMENTS long a, long b, long c, long d

#define DEFINE_CREATING(name) \
    INTERPOSE(int, name, (FOUR_ARGUMENTS)) \
    { \
        int fd = (int)CALL_NEXT(name); \
        if (fd >= 0 && source_begin()) \
            descriptor_forget(fd); \
        return fd; \
    }
DEFINE_CREATING(socket)
DEFINE_CREATING(eventfd)
DEFINE_CREATING(timerfd_create)
DEFINE_CREATING(epoll_create)
DEFINE_CREATING(epoll_create1)

#define DEFINE_PIPE(name) \
    INTERPOSE(int, name, (FOUR_ARGUMENTS)) \
    { \
        int result = (int)CALL_NEXT(name); \
        for (int end = 0; end < 2 && result == 0 && source_begin(); end++) \
            descriptor_forget(((const int *)a)[end]); \
        return result; \
    }
DEFINE_PIPE(pipe)
DEFINE_PIPE(pipe2)

#define DEFINE_DUPLICATING(name, replaces) \
    INTERPOSE(int, name, (FOUR_ARGUMENTS)) \
    { \
        uint64_t now = source_begin(); \
        if ((replaces) && now && (int)a != (int)b) \
            descriptor_closes((int)b, now, CALLER); \
        int fd = (int)CALL_NEXT(name); \
        if (fd >= 0 && now) \
            descriptor_duplicated((int)a, fd); \
        return fd; \
    }
DEFINE_DUPLICATING(dup, false)
DEFINE_DUPLICATING(dup2, true)
DEFINE_DUPLICATING(dup3, true)

INTERPOSE(int, closedir, (FOUR_ARGUMENTS))
{
    if (a && source_begin())
        descriptor_forget(descriptor_of_folder((const void *)a));
    return (int)CALL_NEXT(closedir);
}

INTERPOSE(int, close_range, (FOUR_ARGUMENTS))
{
    descriptors_before_syscall(SYS_close_range, a, b, c);
    return (int)CALL_NEXT(close_range);
}

INTERPOSE(void, closefrom, (FOUR_ARGUMENTS))
{
    descriptors_before_syscall(SYS_close_range, a, -1, 0);
    CALL_NEXT(closefrom);
}
