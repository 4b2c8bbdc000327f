/* The input is a program that is about to be started: an ELF file, a script or neither. */
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "wire/loadable.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const SessionConfig config = {.core_path = "/"};
    int fd = memfd_create("program", MFD_CLOEXEC);
    g_assert_true(write(fd, data, size) == (ssize_t)size);
    Loadable found = loadable_check(&config, (Executable){fd, ""});
    g_assert_true(found.exists && found.gap < GAP_COUNT);
    close(fd);
    return 0;
}
