/* Imports bytes as a file, and reads the result as a command would. */
#pragma once

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "import/import.h"
#include "model/profiles/stack_tally.h"

/* Whatever is imported must be a report that reads without fault. */
static inline gboolean import_bytes(const void *bytes, size_t size)
{
    int fd = memfd_create("input", 0);
    g_autofree char *input = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *output = g_strdup_printf("%s/weft-fuzz-%d.sqlite", g_get_tmp_dir(), getpid());
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    gboolean is_imported =
        write(fd, bytes, size) == (ssize_t)size &&
        import_report(&(ImportRequest){(const char *[]){input, NULL}}, output, TRUE, notes, NULL);
    if (is_imported) {
        g_autoptr(Report) report = report_open(output, NULL);
        g_autoptr(Profile) profile = profile_of_samples(report, (ProfileQuery){ALL_TIME, TRUE});
        g_auto(Tallies) tallies = tally_stacks(profile, BY_FUNCTION);
        if (!tallies.tallies || !report_check(report, NULL))
            abort();
    }
    unlink(output);
    close(fd);
    return is_imported;
}
