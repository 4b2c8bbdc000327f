#include "probe/osrt/file_access.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "probe/osrt/sockets.h"

enum {
    REMEMBERED_NAMES = 512,
    /* A tally covers no longer than this, so that a part of the run can have totals of its own. */
    TALLY_MS = 10,
};

static _Atomic uint32_t folder_changes;

/* The folder that the recorder takes this thread's relative paths from. */
static _Thread_local struct {
    uint32_t ring, generation;
    int fd;
    uint64_t name;
} sent_folder;

static uint64_t hash_name(uint64_t folder, const void *bytes, size_t size)
{
    return key_mix_bytes(key_mix(SPACE_NAME, folder), bytes, size) & ~NAME_SPARE_BITS;
}

static bool is_news(uint64_t name)
{
    PROBE_TABLE static _Atomic uint64_t sent[REMEMBERED_NAMES];
    _Atomic uint64_t *entry = &sent[(name >> 32) % REMEMBERED_NAMES];
    uint64_t in_this_process = name + probe_epoch();
    if (atomic_load_explicit(entry, memory_order_relaxed) == in_this_process)
        return false;
    atomic_store_explicit(entry, in_this_process, memory_order_relaxed);
    return true;
}

static FileNameRecord *reserve_name(Writer *writer, uint32_t size)
{
    return writer_reserve(writer, sizeof(FileNameRecord) + ((size + 7) & ~7U));
}

static void commit_name(Writer *writer, FileNameRecord *record, uint8_t form, uint64_t name,
                        uint32_t size)
{
    uint32_t whole = sizeof *record + ((size + 7) & ~7U);
    *record = (FileNameRecord){record_header(RECORD_API + API_IO, form, whole, size, probe_ticks()),
                               name};
    writer_commit(writer, whole);
}

static uint64_t send_name(Writer *writer, uint8_t form, uint64_t base, const void *bytes,
                          uint32_t size)
{
    uint64_t name = hash_name(base, bytes, size);
    FileNameRecord *record = is_news(name) ? reserve_name(writer, size) : NULL;
    if (record) {
        arch_copy(record + 1, bytes, size);
        commit_name(writer, record, form, name, size);
    }
    return name;
}

/* The kernel writes it straight into the ring: a signal's stack may have no room for a path. */
static uint64_t send_link(Writer *writer, uint8_t form, int fd)
{
    FileNameRecord *record = reserve_name(writer, PATH_MAX);
    if (!record)
        return 0;
    char *text = (char *)(record + 1);
    long size = fd == AT_FDCWD ? system_call(SYS_getcwd, text, PATH_MAX) - 1
                               : descriptor_link(fd, text, PATH_MAX);
    size = size > 0 ? size : 0;
    uint64_t name = hash_name(0, text, size);
    if (form == IO_RECORD_FOLDER || is_news(name))
        commit_name(writer, record, form, name, size);
    return name;
}

static uint64_t send_folder(Writer *writer, int fd, uint32_t generation)
{
    if (sent_folder.ring != writer->name_generation || sent_folder.fd != fd ||
        sent_folder.generation != generation) {
        sent_folder.ring = 0;
        sent_folder.name = send_link(writer, IO_RECORD_FOLDER, fd);
        sent_folder.fd = fd;
        sent_folder.generation = generation;
        sent_folder.ring = sent_folder.name ? writer->name_generation : 0;
    }
    return sent_folder.name;
}

uint64_t name_of_path(int folder, const char *path)
{
    bool is_relative = *path != '/';
    const Descriptor *open_folder =
        is_relative && folder != AT_FDCWD ? descriptor_get(folder, probe_ticks()) : NULL;
    Writer *writer = writer_enter();
    if (!writer)
        return 0;
    uint32_t generation = open_folder ? open_folder->generation : folder_changes;
    uint64_t base = is_relative ? send_folder(writer, folder, generation) : 0;
    uint64_t name = send_name(writer, IO_RECORD_PATH, base, path, text_length(path, PATH_MAX));
    writer_leave(writer);
    return name;
}

uint64_t name_of_socket(const void *socket_name, uint32_t size)
{
    Writer *writer = writer_enter();
    if (!writer)
        return 0;
    uint64_t name = send_name(writer, IO_RECORD_SOCKET, 0, socket_name, size);
    writer_leave(writer);
    return name;
}

/* What /proc would say, which takes it twenty times as long. */
static uint64_t send_name_if_anonymous_pipe(Writer *writer, int fd, const Descriptor *descriptor)
{
    struct statfs system = {0};
    if (descriptor->kind != DESCRIPTOR_PIPE || descriptor->device >> 32 ||
        system_call(SYS_fstatfs, fd, &system) != 0 || system.f_type != PIPEFS_MAGIC)
        return 0;
    char text[32];
    char *end =
        text_append(text_append_number(text_append(text, "pipe:["), descriptor->inode), "]");
    return send_name(writer, IO_RECORD_TEXT, 0, text, end - text);
}

uint64_t name_of_descriptor(int fd, Descriptor *descriptor)
{
    if (descriptor->kind == DESCRIPTOR_SOCKET)
        return descriptor->name = socket_name(fd, descriptor, NULL);
    Writer *writer = writer_enter();
    if (!writer)
        return 0;
    descriptor->name = send_name_if_anonymous_pipe(writer, fd, descriptor)
                           ?: send_link(writer, IO_RECORD_TEXT, fd);
    writer_leave(writer);
    return descriptor->name;
}

PROBE_INLINE void begin_tally(FileCallsRecord *tally, OsCall function, uint64_t name, Span call,
                              uint64_t count, uint64_t bytes)
{
    *tally = (FileCallsRecord){
        record_header(RECORD_API + API_IO, IO_RECORD_CALLS, sizeof *tally, function, call.start),
        name,
        call.end,
        call.end - call.start,
        count,
        bytes,
        atomic_load_explicit(weft_capture_edges, memory_order_relaxed)};
}

static __attribute__((noinline)) void replace_tally(Writer *writer, FileCallsRecord *tally,
                                                    OsCall function, uint64_t name, Span call,
                                                    uint64_t count, uint64_t bytes)
{
    bool stands_alone = is_slow(call);
    FileCallsRecord *record =
        stands_alone || tally->header.kind ? writer_reserve(writer, sizeof *record) : NULL;
    if (record) {
        if (stands_alone)
            begin_tally(record, function, name, call, count, bytes);
        else
            *record = *tally;
        writer_commit(writer, sizeof *record);
    }
    if (!stands_alone)
        begin_tally(tally, function, name, call, count, bytes);
}

PROBE_INLINE bool is_for(const FileCallsRecord *tally, OsCall function, uint64_t name)
{
    return tally->name == name && tally->header.value == function;
}

PROBE_INLINE void count(OsCall function, uint64_t name, Span call, uint64_t count, uint64_t bytes)
{
    Writer *writer = likely(call.start < probe_off_since()) ? writer_enter() : NULL;
    if (unlikely(!writer))
        return;
    uint32_t place = ((name >> 32) + function * 0x9e3779b9ULL) * 0x85ebca6b >> 20;
    FileCallsRecord *tally = (FileCallsRecord *)&writer->ring->tallies[place % RING_TALLIES];
    FileCallsRecord *other = (FileCallsRecord *)&writer->ring->tallies[(place ^ 1) % RING_TALLIES];
    if (!is_for(tally, function, name) &&
        (is_for(other, function, name) || other->end < tally->end))
        tally = other;
    if (likely(is_for(tally, function, name) && !is_slow(call) &&
               call.end - tally->header.time < TALLY_MS * weft_config->millisecond_ticks &&
               tally->capture_edges ==
                   atomic_load_explicit(weft_capture_edges, memory_order_relaxed))) {
        tally->end = call.end;
        tally->time_in_calls += call.end - call.start;
        tally->call_count += count;
        tally->bytes += bytes;
    } else {
        replace_tally(writer, tally, function, name, call, count, bytes);
    }
    writer_leave(writer);
}

void count_file_call(OsCall function, uint64_t name, uint64_t start, uint64_t end, uint64_t bytes)
{
    count(function, name, (Span){start, end}, 1, bytes);
}

void count_unseen_calls(OsCall function, uint64_t name, uint64_t now, uint64_t calls)
{
    count(function, name, (Span){now, now}, calls, calls);
}

INTERPOSE(int, chdir, (const char *path))
{
    int result = NEXT(chdir)(path);
    folder_changes++;
    return result;
}

INTERPOSE(int, fchdir, (int fd))
{
    int result = NEXT(fchdir)(fd);
    folder_changes++;
    return result;
}
