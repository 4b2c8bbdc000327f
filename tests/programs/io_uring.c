/* Locks 512 KiB through io_uring, and prints the mappings of its parent. */
#include <linux/io_uring.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "support.h"

/* It has the name of liburing's function, by which weft knows that library's users. */
FRAME int io_uring_queue_init(void)
{
    return (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
}

int main(void)
{
    static char buffer[512 << 10];
    int ring = io_uring_queue_init();
    CHECK(ring >= 0);
    struct iovec buffers = {buffer, sizeof buffer};
    CHECK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffers, 1) == 0);
    /* Closing the ring would give it back only after a while. */
    CHECK(syscall(SYS_io_uring_register, ring, IORING_UNREGISTER_BUFFERS, NULL, 0) == 0);

    snprintf(buffer, sizeof buffer, "/proc/%d/maps", getppid());
    FILE *maps = fopen(buffer, "r");
    while (maps && fgets(buffer, sizeof buffer, maps))
        fputs(buffer, stdout);
}
