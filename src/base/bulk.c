#include "base/bulk.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/message.h"
#include "base/scratch.h"
#include "base/threads.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define MEGABYTE ((size_t)1000000)
#define HUGE_PAGE ((size_t)2 << 20)
/* A file whose descriptor is closed cannot grow, so it has this size from the start, as a hole. */
#define CLOSED_FILE_SIZE ((guint64)1 << 39)

enum {
    DEFAULT_LIMIT_MB = 1000,
    LEAST_MAPPED_BYTES = 256 << 10,
    MOST_OPEN_FILES = 128,
    /* From this part of the limit on, a lasting block goes straight to a file. */
    LASTING_PART = 128,
    /* Of the limit. The rest is for the heap, and for the pages of files that are in use. */
    PERCENT_FOR_LARGE_BLOCKS = 52,
    PERCENT_FOR_ALL_BLOCKS = 60,
    PERCENT_RESIDENT = 80,
    PERCENT_FOR_FILES = 50,
    /* One fault may map 2 MB of a cached file, so the resident size can leap. */
    SHORTEST_PAUSE_US = 500,
    LONGEST_PAUSE_US = 50000,
    /* Each look that finds no change lengthens the pause by this part. */
    PAUSE_GROWTH_PART = 16,
};

typedef enum {
    ON_HEAP,
    IN_PAGES,
    IN_FILE,
} Storage;

typedef struct {
    size_t size; /* with this header */
    Storage storage;
    int fd; /* of its file, for as many blocks as can keep one open; else -1 */
    /* The kernel copies at a quarter of its speed to or from an address that is less aligned. */
    char padding[BULK_FILE_OFFSET - 16];
} Header;

G_STATIC_ASSERT(sizeof(Header) == BULK_FILE_OFFSET);

static _Atomic size_t limit, bytes_in_memory;
static atomic_bool cannot_spill;
static atomic_int open_files;

static GMutex files_lock;
static GHashTable *mapped_files; /* sizes by address */
static char *disk_fault_text;

static size_t default_limit(void)
{
    guint64 megabytes = DEFAULT_LIMIT_MB;
    if (g_ascii_string_to_unsigned(g_getenv("WEFT_MEMORY_MB") ?: "", 10, 1, G_MAXUINT32, &megabytes,
                                   NULL))
        return megabytes * MEGABYTE;
    struct rlimit data = {RLIM_INFINITY};
    getrlimit(RLIMIT_DATA, &data);
    return MAX(MIN(megabytes * MEGABYTE, data.rlim_cur / 4 * 3), MEGABYTE);
}

size_t memory_limit(void)
{
    if (!limit)
        limit = default_limit();
    return limit;
}

void memory_set_limit(size_t bytes)
{
    limit = bytes;
}

G_NORETURN static void give_up(size_t size)
{
    message("cannot get %zu MB of memory or address space: %s", size / MEGABYTE + 1,
            g_strerror(errno));
    _exit(EXIT_FAILURE);
}

static void end_on_disk_fault(int signal_number G_GNUC_UNUSED)
{
    G_GNUC_UNUSED gssize written = write(STDERR_FILENO, disk_fault_text, strlen(disk_fault_text));
    _exit(EXIT_FAILURE);
}

static void let_go_of_pages(void *start, void *size, void *unused G_GNUC_UNUSED)
{
    madvise(start, GPOINTER_TO_SIZE(size), MADV_DONTNEED);
}

/* The pages stay in the page cache, but are the kernel's to reclaim first, and no longer ours. */
static void *keep_resident_size_down(void *unused G_GNUC_UNUSED)
{
    ask_for_prompt_wakeups();
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    size_t page = sysconf(_SC_PAGESIZE), before = 0;
    gulong pause = SHORTEST_PAUSE_US;
    for (char text[128] = ""; pread(fd, text, sizeof text - 1, 0) > 0; g_usleep(pause)) {
        char *rest = text + strcspn(text, " ");
        size_t resident = g_ascii_strtoull(rest, &rest, 10) * page;
        size_t of_files = g_ascii_strtoull(rest, NULL, 10) * page, most = memory_limit();
        if (of_files > (resident > most / 100 * PERCENT_RESIDENT
                            ? most / 16
                            : most / 100 * PERCENT_FOR_FILES)) {
            g_mutex_lock(&files_lock);
            g_hash_table_foreach(mapped_files, let_go_of_pages, NULL);
            g_mutex_unlock(&files_lock);
        }
        pause = resident == before ? MIN(pause + pause / PAUSE_GROWTH_PART, LONGEST_PAUSE_US)
                                   : SHORTEST_PAUSE_US;
        before = resident;
    }
    return NULL;
}

static void start_watching_files(void)
{
    mapped_files = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) text = g_string_new(isatty(STDERR_FILENO) ? "\r\033[K" : "");
    g_string_append(text, "weft: cannot use a temporary file in ");
    append_printable(text, scratch_folder(), -1);
    disk_fault_text = g_strconcat(text->str, ": the disk is full, or has failed; set TMPDIR to a ",
                                  "folder with more room, or raise --memory-limit\n", NULL);
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = end_on_disk_fault}, NULL);
    /* Signals are for the threads that expect them. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    GThread *thread = g_thread_try_new("weft-memory", keep_resident_size_down, NULL, NULL);
    g_clear_pointer(&thread, g_thread_unref);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void *map_file(int fd, size_t size, int protection)
{
    void *start = mmap(NULL, size, protection, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return NULL;
    g_mutex_lock(&files_lock);
    if (!mapped_files)
        start_watching_files();
    g_hash_table_insert(mapped_files, start, GSIZE_TO_POINTER(size));
    g_mutex_unlock(&files_lock);
    return start;
}

static void *remap_file(void *start, size_t old_size, size_t size)
{
    g_mutex_lock(&files_lock);
    g_hash_table_remove(mapped_files, start);
    start = mremap(start, old_size, size, MREMAP_MAYMOVE);
    if (start == MAP_FAILED)
        give_up(size);
    g_hash_table_insert(mapped_files, start, GSIZE_TO_POINTER(size));
    g_mutex_unlock(&files_lock);
    return start;
}

const void *bulk_map(int fd, size_t size)
{
    return map_file(fd, size, PROT_READ);
}

void bulk_unmap(const void *start)
{
    g_mutex_lock(&files_lock);
    size_t size = GPOINTER_TO_SIZE(g_hash_table_lookup(mapped_files, start));
    g_hash_table_remove(mapped_files, start);
    g_mutex_unlock(&files_lock);
    munmap((void *)start, size);
}

/* Past a limit on file size, using the block then faults as it does on a full disk. */
static gboolean extend_file(int fd, guint64 size)
{
    struct rlimit file_size = {RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &file_size);
    return ftruncate(fd, (off_t)MIN(size, file_size.rlim_cur)) == 0;
}

/* NULL if no file can be made. An answer is then worth more than the limit. */
static Header *new_in_file(size_t size)
{
    g_autoptr(GError) error = NULL;
    int fd = scratch_file_open(&error);
    gboolean stays_open = size >= memory_limit() / LASTING_PART && open_files < MOST_OPEN_FILES;
    Header *header = fd >= 0 && extend_file(fd, stays_open ? size : CLOSED_FILE_SIZE)
                         ? map_file(fd, size, PROT_READ | PROT_WRITE)
                         : NULL;
    if (!header && !atomic_exchange(&cannot_spill, TRUE))
        message("going past the memory limit: %s", error ? error->message : g_strerror(errno));
    if (header)
        header->fd = stays_open ? fd : -1;
    if (header && stays_open)
        open_files++;
    else if (fd >= 0)
        close(fd);
    return header;
}

static Header *resize_in_file(Header *header, size_t size)
{
    /* It never shrinks, which would wait for the disk. */
    if (header->fd >= 0 && size > header->size)
        extend_file(header->fd, size);
    return remap_file(header, header->size, size);
}

static Header *resize_pages(Header *header, size_t size)
{
    header = header ? mremap(header, header->size, size, MREMAP_MAYMOVE)
                    : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (header == MAP_FAILED)
        give_up(size);
    /* Faults on small pages would take a third of the time that it takes to fill them. */
    if (size % HUGE_PAGE == 0)
        madvise(header, size, MADV_HUGEPAGE);
    return header;
}

static Storage storage_for(const Header *old, size_t size, gboolean lasts)
{
    if ((old && old->storage == IN_FILE) ||
        (lasts && size >= memory_limit() / LASTING_PART && !cannot_spill))
        return IN_FILE;
    size_t most = memory_limit(), after = bytes_in_memory + size - (old ? old->size : 0);
    size_t percent = size > most / 256 ? PERCENT_FOR_LARGE_BLOCKS : PERCENT_FOR_ALL_BLOCKS;
    if (after > most / 100 * percent && size >= MIN(LEAST_MAPPED_BYTES, most / 256) &&
        (!old || size > old->size) && !cannot_spill)
        return IN_FILE;
    return size >= LEAST_MAPPED_BYTES ? IN_PAGES : ON_HEAP;
}

static Header *header_of(const void *block)
{
    return block ? (Header *)block - 1 : NULL;
}

static void *finish_block(Header *header, size_t size, Storage storage)
{
    *header = (Header){size, storage, storage == IN_FILE ? header->fd : -1};
    bytes_in_memory += storage == IN_FILE ? 0 : size;
    return header + 1;
}

/* Only on the heap is it not all zeros. */
static void *new_block(size_t size, Storage storage)
{
    Header *spilled = storage == IN_FILE ? new_in_file(size) : NULL;
    if (spilled)
        return finish_block(spilled, size, IN_FILE);
    return storage == ON_HEAP ? finish_block(g_malloc(size), size, ON_HEAP)
                              : finish_block(resize_pages(NULL, size), size, IN_PAGES);
}

static void *resize(void *block, size_t wanted, gboolean lasts)
{
    Header *old = header_of(block);
    size_t size = sizeof(Header) + wanted;
    if (size >= 4 * HUGE_PAGE)
        size = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    Storage storage = storage_for(old, size, lasts);
    if (old && old->storage == storage) {
        bytes_in_memory -= storage == IN_FILE ? 0 : old->size;
        return finish_block(storage == IN_FILE    ? resize_in_file(old, size)
                            : storage == IN_PAGES ? resize_pages(old, size)
                                                  : g_realloc(old, size),
                            size, storage);
    }
    void *moved = new_block(size, storage);
    if (old)
        memcpy(moved, block, MIN(old->size, size) - sizeof(Header));
    bulk_free(block);
    return moved;
}

void *bulk_resize(void *block, size_t size)
{
    return resize(block, size, FALSE);
}

void *bulk_resize_lasting(void *block, size_t size)
{
    return resize(block, size, TRUE);
}

void *bulk_zeros(size_t size)
{
    void *block = bulk_resize(NULL, size);
    return header_of(block)->storage == ON_HEAP ? memset(block, 0, size) : block;
}

void bulk_free(void *block)
{
    Header *header = header_of(block);
    if (!header)
        return;
    if (header->storage == IN_FILE) {
        int fd = header->fd;
        bulk_unmap(header);
        if (fd >= 0) {
            close(fd);
            open_files--;
        }
        return;
    }
    bytes_in_memory -= header->size;
    if (header->storage == IN_PAGES)
        munmap(header, header->size);
    else
        g_free(header);
}

size_t bulk_grown_count(size_t needed, size_t element_size)
{
    return needed + (needed * element_size < 4 * HUGE_PAGE ? needed : needed / 8) + 2;
}

gboolean bulk_is_spilled(const void *block)
{
    return block && header_of(block)->storage == IN_FILE;
}

void bulk_will_change(const void *place)
{
    const char *at = place, *stretch = at - (guintptr)at % BULK_STRETCH;
    const char *first = NULL, *end = NULL;
    g_mutex_lock(&files_lock);
    GHashTableIter files;
    if (mapped_files)
        g_hash_table_iter_init(&files, mapped_files);
    for (void *start, *size;
         mapped_files && !first && g_hash_table_iter_next(&files, &start, &size);) {
        if ((guintptr)at - (guintptr)start < GPOINTER_TO_SIZE(size)) {
            first = MAX(stretch, (const char *)start);
            end = MIN(stretch + BULK_STRETCH, (const char *)start + GPOINTER_TO_SIZE(size));
        }
    }
    g_mutex_unlock(&files_lock);
    /* Only pages that are not yet mapped are made writable together. */
    if (first && madvise((void *)first, end - first, MADV_DONTNEED) == 0)
        madvise((void *)first, end - first, MADV_POPULATE_WRITE);
}

int bulk_file(const void *block)
{
    return header_of(block)->fd;
}
