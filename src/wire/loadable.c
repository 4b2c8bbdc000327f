#include "wire/loadable.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/arch.h"

/* A loader lists the versions that it defines. Since 2.34, dlsym and the like have that one. */
#if __GLIBC_PREREQ(2, 34)
#define NEEDED_VERSION "GLIBC_2.34"
#else
#define NEEDED_VERSION "GLIBC_PRIVATE"
#endif

enum {
    MOST_NESTED_SCRIPTS = 4,
    /* The checks run on the program's stack, which may be small, so files are read in pieces. */
    PIECE_BYTES = 512,
    /* A script's first line; in most programs also the segments, up to that of the loader's path.
     */
    HEAD_BYTES = 256,
    /* A loader's version names lie within so many bytes of its start. */
    LOADER_HEAD_BYTES = 16384,
    STATUS_BYTES = 1 << 20,
    NAMESPACE_COOKIE_OPTION = 71, /* SO_NETNS_COOKIE, which older headers lack */
};

/* What follows the first `part` in the `size` bytes of `text`, or NULL. */
static const char *find_end(const char *text, long size, const char *part)
{
    for (long at = 0; at < size; at++) {
        long matched = 0;
        while (part[matched] && at + matched < size && text[at + matched] == part[matched])
            matched++;
        if (!part[matched])
            return text + at + matched;
    }
    return NULL;
}

/* The number that follows `word` within the first `limit` bytes of a file, or -1 without `word`. */
static __attribute__((noinline)) long search_file(long fd, long limit, const char *word)
{
    const long overlap = 64;
    char text[2 * PIECE_BYTES];
    for (long offset = 0; offset < limit; offset += (long)sizeof text - overlap) {
        long size = system_call(SYS_pread64, fd, text, sizeof text, offset);
        bool is_last = size < (long)sizeof text;
        const char *end = find_end(text, is_last ? size : size - overlap / 2, word);
        long number = end ? 0 : -1;
        for (; end && end < text + size && *end >= '0' && *end <= '9' && number < INT_MAX; end++)
            number = number * 10 + *end - '0';
        if (end || is_last)
            return number;
    }
    return -1;
}

static long open_to_read(int folder, const char *path)
{
    return system_call(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

uint32_t loadable_filter_count(void)
{
    long fd = open_to_read(AT_FDCWD, "/proc/thread-self/status");
    if (fd < 0)
        return 0;
    /* Before Linux 5.9 there is only the mode. */
    long mode = search_file(fd, STATUS_BYTES, "\nSeccomp:\t");
    long count = mode > 0 ? search_file(fd, STATUS_BYTES, "\nSeccomp_filters:\t") : 0;
    system_call(SYS_close, fd);
    return count < 0 ? 1 : (uint32_t)count;
}

uint64_t loadable_network_namespace(void)
{
    uint64_t cookie = 0;
    socklen_t size = sizeof cookie;
    long fd = system_call(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
    if (fd < 0)
        return 0;
    system_call(SYS_getsockopt, fd, SOL_SOCKET, NAMESPACE_COOKIE_OPTION, &cookie, &size);
    system_call(SYS_close, fd);
    return cookie;
}

uint64_t loadable_memory_allowance(void)
{
    struct rlimit space = {RLIM_INFINITY}, data = {RLIM_INFINITY};
    system_call(SYS_prlimit64, 0, RLIMIT_AS, NULL, &space);
    system_call(SYS_prlimit64, 0, RLIMIT_DATA, NULL, &data);
    rlim_t limit = space.rlim_cur < data.rlim_cur ? space.rlim_cur : data.rlim_cur;
    return limit == RLIM_INFINITY ? UINT64_MAX : limit / MEMORY_LIMIT_PARTS;
}

static long check_mount(long fd)
{
    struct statfs mount = {0};
    system_call(SYS_fstatfs, fd, &mount);
    system_call(SYS_close, fd);
    return mount.f_flags & ST_NOEXEC ? -EACCES : 0;
}

static Gap gap_of_process(const SessionConfig *config)
{
    /* `access` leaves out the capabilities that exec will drop, and `open` obeys Landlock. */
    long result = system_call(SYS_faccessat, AT_FDCWD, config->core_path, R_OK);
    if (result == 0 && (result = open_to_read(AT_FDCWD, config->core_path)) >= 0)
        result = check_mount(result);
    if (result == -EACCES || result == -EPERM)
        return GAP_FOLDER_DENIED;
    if (result < 0 && result != -EMFILE && result != -ENFILE)
        return GAP_FOLDER_ABSENT;
    if (loadable_memory_allowance() < LEAST_MAPPED_BYTES)
        return GAP_MEMORY_LIMIT;
    /* The recorder's socket has no file, so it belongs to one namespace. */
    uint64_t network = config->network_namespace ? loadable_network_namespace() : 0;
    return network && network != config->network_namespace ? GAP_NETWORK_NAMESPACE : GAP_NONE;
}

static bool is_our_loader(const SessionConfig *config, const char *path)
{
    struct stat file = {0};
    return system_call(SYS_newfstatat, AT_FDCWD, path, &file, 0) == 0 &&
           file.st_dev == config->loader_device && file.st_ino == config->loader_inode;
}

static Gap gap_of_other_loader(const char *path, long length)
{
    if (find_end(path, length, "ld-musl"))
        return GAP_MUSL;
    long fd = open_to_read(AT_FDCWD, path);
    if (fd < 0)
        return GAP_NONE;
    bool is_new_enough = search_file(fd, LOADER_HEAD_BYTES, NEEDED_VERSION) >= 0;
    system_call(SYS_close, fd);
    return is_new_enough ? GAP_NONE : GAP_OTHER_LOADER;
}

/* A program that names no loader is static, or is a loader itself. */
static Gap gap_without_loader(long fd)
{
    if (search_file(fd, LOADER_HEAD_BYTES, "GLIBC_PRIVATE") < 0)
        return GAP_STATIC;
    return search_file(fd, LOADER_HEAD_BYTES, NEEDED_VERSION) < 0 ? GAP_OTHER_LOADER : GAP_NONE;
}

/* `header` is the start of the file's first HEAD_BYTES. */
static __attribute__((noinline)) Gap gap_of_elf(const SessionConfig *config, long fd,
                                                const Elf64_Ehdr *header, bool *has_our_loader)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return GAP_32_BIT;
    if (header->e_machine != ARCH_ELF_MACHINE)
        return GAP_OTHER_PROCESSOR;
    for (uint64_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment = {0};
        uint64_t offset = header->e_phoff + i * sizeof segment;
        if (offset <= HEAD_BYTES - sizeof segment)
            arch_copy(&segment, (const char *)header + offset, sizeof segment);
        else
            system_call(SYS_pread64, fd, &segment, sizeof segment, offset);
        if (segment.p_type != PT_INTERP)
            continue;
        char path[PIECE_BYTES];
        long length = system_call(SYS_pread64, fd, path, sizeof path, segment.p_offset);
        if (length <= 0 || segment.p_filesz > (uint64_t)length)
            return GAP_OTHER_LOADER;
        path[length - 1] = '\0';
        *has_our_loader = is_our_loader(config, path);
        return *has_our_loader ? GAP_NONE : gap_of_other_loader(path, (long)segment.p_filesz);
    }
    return gap_without_loader(fd);
}

/* Cuts the interpreter's path out of a script's first line. */
static const char *interpreter_in(char *line)
{
    while (*line == ' ' || *line == '\t')
        line++;
    char *end = line;
    while (*end && *end != ' ' && *end != '\t' && *end != '\n')
        end++;
    *end = '\0';
    return line;
}

static bool changes_user(const struct stat *file)
{
    return (file->st_mode & S_ISUID && file->st_uid != (uid_t)system_call(SYS_getuid)) ||
           (file->st_mode & S_ISGID && file->st_gid != (gid_t)system_call(SYS_getgid));
}

/* A file that may be run but not read passes. The way in which LD_PRELOAD is written covers it. */
static bool check_file(const SessionConfig *config, int folder, const char *path, int depth,
                       Loadable *found)
{
    struct stat file = {0};
    if (system_call(SYS_newfstatat, folder, path, &file, *path ? 0 : AT_EMPTY_PATH) != 0 ||
        !S_ISREG(file.st_mode) || !(file.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return false;
    union {
        Elf64_Ehdr elf;
        char text[HEAD_BYTES + 1];
    } head = {.text = {0}};
    long fd = *path ? open_to_read(folder, path) : folder;
    if (fd >= 0)
        system_call(SYS_pread64, fd, &head, sizeof head.text - 1, 0);
    if (find_end(head.text, SELFMAG, ELFMAG))
        found->gap = gap_of_elf(config, fd, &head.elf, &found->has_our_loader);
    if (fd >= 0 && *path)
        system_call(SYS_close, fd);
    if (find_end(head.text, 2, "#!") && depth < MOST_NESTED_SCRIPTS)
        check_file(config, AT_FDCWD, interpreter_in(head.text + 2), depth + 1, found);
    else if (!found->gap && changes_user(&file))
        found->gap = GAP_SETUID;
    return true;
}

static size_t length_up_to(const char *text, char end)
{
    size_t length = 0;
    while (text[length] && text[length] != end)
        length++;
    return length;
}

/* Not inlined, so that each path leaves the stack again. */
static __attribute__((noinline)) bool check_in_folder(const SessionConfig *config,
                                                      const char *folder, size_t length,
                                                      const char *name, Loadable *found)
{
    size_t name_size = length_up_to(name, '\0') + 1;
    if (length + 1 + name_size > PATH_MAX)
        return false;
    char *path = __builtin_alloca(length + 1 + name_size);
    path[0] = path[length] = '/';
    arch_copy(path, folder, length);
    arch_copy(path + length + !!length, name, name_size);
    return check_file(config, AT_FDCWD, path, 0, found);
}

static bool search_for_file(const SessionConfig *config, const char *name, const char *folders,
                            Loadable *found)
{
    for (const char *next = folders;; next++) {
        size_t length = length_up_to(next, ':');
        if (check_in_folder(config, next, length, name, found))
            return true;
        next += length;
        if (!*next)
            return false;
    }
}

Loadable loadable_check(const SessionConfig *config, Executable program)
{
    bool is_searched = program.search != NULL;
    for (const char *at = program.path; *at; at++)
        is_searched &= *at != '/';
    Loadable found = {0};
    found.exists = is_searched ? search_for_file(config, program.path, program.search, &found)
                               : check_file(config, program.folder, program.path, 0, &found);
    /* A spawn may change its folder first, so even a file that is not found may come to run. */
    if (!gap_forbids_variables(found.gap))
        found.gap = gap_of_process(config) ?: found.gap;
    /* The search passes over a file that this user may not run, which only the kernel knows. */
    found.has_our_loader &= !found.gap && !is_searched;
    return found;
}

static bool is_same_name(const char *a, const char *b)
{
    size_t at = 0;
    while (at < GAP_NAME_BYTES - 1 && a[at] && a[at] == b[at])
        at++;
    return at == GAP_NAME_BYTES - 1 || a[at] == b[at];
}

_Atomic int32_t *loadable_note_gap(SessionControl *control, Gap gap, const char *path)
{
    if (!gap) {
        control->programs_started++;
        return &control->programs_started;
    }
    const char *name = path;
    for (const char *at = path; *at; at++)
        name = *at == '/' ? at + 1 : name;
    GapNames *list = &control->gaps[gap];
    uint32_t index = 0;
    while (index < GAP_NAMES && !(*name && is_same_name(name, list->names[index].name)))
        index++;
    if (index == GAP_NAMES && (index = list->used++) >= GAP_NAMES)
        return NULL;
    for (size_t at = 0; at < GAP_NAME_BYTES - 1 && name[at]; at++)
        list->names[index].name[at] = name[at];
    list->names[index].count++;
    return &list->names[index].count;
}
