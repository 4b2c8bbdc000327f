/* A malloc that calls wrapped functions while it starts, and hangs if one of them allocates. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HEAP_BYTES = 256 << 20,
    HEADER_BYTES = 16,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *next;

void *malloc(size_t size)
{
    pthread_mutex_lock(&lock);
    if (!next) {
        char byte;
        int fd = open("/proc/self/stat", O_RDONLY);
        if (read(fd, &byte, 1) != 1 || close(fd) != 0 || usleep(200) != 0)
            _exit(98);
        next = mmap(NULL, HEAP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    char *block = next + HEADER_BYTES;
    memcpy(next, &size, sizeof size);
    next = block + (size + HEADER_BYTES - 1) / HEADER_BYTES * HEADER_BYTES;
    pthread_mutex_unlock(&lock);
    return block;
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void *realloc(void *old, size_t size)
{
    void *block = malloc(size);
    size_t old_size = 0;
    if (old) {
        memcpy(&old_size, (char *)old - HEADER_BYTES, sizeof old_size);
        memcpy(block, old, old_size < size ? old_size : size);
    }
    return block;
}

void free(void *block)
{
    (void)block;
}

__attribute__((constructor)) static void allocate_before_main(void)
{
    void *volatile block = malloc(1);
    free(block);
}
