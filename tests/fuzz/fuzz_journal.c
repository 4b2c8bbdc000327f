/* The input is read as a journal file, and as the records of a chunk whose checksum holds.
 * Those are built, and cut. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers/array.h"
#include "record/build/builder.h"
#include "record/cut/cut.h"

static void build(Cursor records)
{
    static char *path;
    if (!path)
        path = g_strdup_printf("%s/weft-fuzz-%d.sqlite", g_get_tmp_dir(), getpid());
    g_autoptr(Builder) builder = builder_new(path, NULL);
    for (JournalRecord record; journal_record_take(&records, &record);)
        builder_add(builder, &record);
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(g_free);
    /* No content may cost the user the report. */
    if (!builder_finish(builder, findings, NULL))
        abort();
    unlink(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    build(cursor_over(data, size));
    const gint64 times[] = {0, 50000000, CUT_EVERYTHING};
    int copy_fd = memfd_create("copy", 0);
    g_autoptr(Journal) copy = journal_new(copy_fd);
    journal_cut(&(CutRequest){-1, 0, cursor_over(data, size), times[size % 3], size & 4}, copy);
    close(copy_fd);

    int fd = memfd_create("journal", 0);
    if (write(fd, data, size) == (ssize_t)size && journal_check_header(fd, "input", NULL)) {
        JournalReader reader;
        JournalRecord record;
        for (journal_reader_init(&reader, fd); journal_reader_next(&reader, size, &record);)
            ;
        journal_reader_is_at_cut(&reader, size);
        journal_reader_deinit(&reader);
    }
    close(fd);
    return 0;
}
