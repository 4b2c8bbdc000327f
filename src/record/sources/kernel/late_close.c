#include "record/sources/kernel/late_close.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/containers/sorting.h"

static int compare_fds(const void *left, const void *right)
{
    return COMPARE(*(const int *)left, *(const int *)right);
}

/* glibc has close_range only from 2.34. */
static gboolean close_all_of(guint first, guint last)
{
    return syscall(__NR_close_range, first, last, 0) == 0;
}

/* It keeps no other descriptor, so nobody who reads weft's output waits for it. */
static G_NORETURN void hold_until_released(const Array *kept, int release)
{
    guint next = 0;
    for (guint i = 0; i < kept->len; i++) {
        guint fd = array_index(kept, int, i);
        if (fd > next)
            close_all_of(next, fd - 1);
        next = fd + 1;
    }
    close_all_of(next, G_MAXUINT);
    G_GNUC_UNUSED ssize_t ignored = read(release, &(char){0}, 1);
    _exit(EXIT_SUCCESS);
}

void close_late(Array *fds)
{
    int release[2] = {-1, -1};
    gboolean has_close_range = close_all_of(G_MAXUINT, G_MAXUINT);
    if (fds->len && has_close_range && pipe2(release, O_CLOEXEC) == 0) {
        array_add(fds, release[0]);
        sort_array(fds, compare_fds);
        if (fork() == 0)
            hold_until_released(fds, release[0]);
    }
    for (guint i = 0; i < fds->len; i++)
        close(array_index(fds, int, i));
    if (release[1] >= 0)
        close(release[1]);
}
