#include "record/sources/probes/arrival.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Belongs to no file system that could fill up. Sealed, so that no program can shrink it. */
void *shared_file_new(const char *name, size_t file_size, size_t mapped_size, int *fd)
{
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0)
        return NULL;
    void *start = MAP_FAILED;
    if (fchmod(*fd, 0600) == 0 && ftruncate(*fd, (off_t)file_size) == 0 &&
        fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        start = mmap(NULL, mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (start != MAP_FAILED)
        return start;
    close(*fd);
    *fd = -1;
    return NULL;
}

gboolean shared_file_lock(int fd)
{
    struct flock lock = recorders_lock();
    return fcntl(fd, F_SETLK, &lock) == 0;
}

Arrival *arrival_new(guint32 ring_limit, int *fd)
{
    ArenaHeader *arena = shared_file_new("weft-arena", ring_offset(ring_limit), ring_offset(1), fd);
    if (!arena)
        return NULL;
    Arrival *arrival = g_new0(Arrival, 1);
    arrival->arena = arena;
    arrival->ring_limit = ring_limit;
    return arrival;
}

void arrival_free(Arrival *arrival)
{
    if (!arrival)
        return;
    if (arrival->arena)
        munmap(arrival->arena, ring_offset(1));
    g_free(arrival->name);
    g_free(arrival->maps);
    g_free(arrival);
}
