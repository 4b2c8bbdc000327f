#include "export/export.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/output_file.h"
#include "export/export_parts.h"

extern const ExportFormat perfetto_format, chrome_format, pprof_format, folded_format,
    flamegraph_format, hpcrun_flat_format, json_lines_format, plain_sqlite_format;

const ExportFormat *const export_formats[] = {
    &perfetto_format,   &chrome_format,       &pprof_format,
    &folded_format,     &flamegraph_format,   &hpcrun_flat_format,
    &json_lines_format, &plain_sqlite_format, NULL,
};

gboolean export_lacks(const ExportRequest *request, const char *what, GError **error)
{
    return fail_with(error, "%s has no %s%s", report_path(request->report), what,
                     window_is_by_process(request->window) ? " among what the filters leave"
                     : window_is_narrowed(request->window) ? " in that stretch of time"
                                                           : "");
}

void export_note(const ExportRequest *request, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (request->notes)
        g_ptr_array_add(request->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

gboolean export_check_timeless(const ExportRequest *request, GError **error)
{
    return !window_is_narrowed(request->window) ||
           fail_usage(error, "%s holds flat profiles, which have no times to filter by",
                      report_path(request->report));
}

static gboolean write_stream(const ExportFormat *format, const ExportRequest *request, int fd,
                             const char *name, GError **error)
{
    if (fd < 0)
        return fail_errno(error, "cannot write %s", name);
    g_autoptr(Sink) sink = sink_new(fd, name, format->is_gzipped || g_str_has_suffix(name, ".gz"));
    return format->write(request, sink, error) && report_check(request->report, error) &&
           sink_finish(sink, error);
}

static gboolean write_standard_output(const ExportFormat *format, const ExportRequest *request,
                                      GError **error)
{
    if (!format->write)
        return fail_usage(error, "%s cannot go to standard output; give -o a file", format->name);
    if (format->is_binary && isatty(STDOUT_FILENO))
        return fail_usage(error, "%s is binary; give -o a file, or redirect it", format->name);
    return write_stream(format, request, dup(STDOUT_FILENO), "to standard output", error);
}

gboolean export_would_replace_report(const Report *report, const char *path)
{
    struct stat a, b;
    return stat(report_path(report), &a) == 0 && stat(path, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

gboolean export_report(const ExportFormat *format, const ExportRequest *request, const char *path,
                       gboolean overwrite, GError **error)
{
    if (format->make_parts)
        return export_parts(format, request, path, overwrite, error);
    if (strcmp(path, "-") == 0)
        return write_standard_output(format, request, error);
    if (export_would_replace_report(request->report, path))
        return fail_with(error, "%s is the report itself; give -o another name", path);
    if (!format->write && g_str_has_suffix(path, ".gz"))
        return fail_usage(error, "%s cannot be written gzipped; run gzip on it", format->name);

    g_autoptr(OutputFile) file = output_file_new(path, overwrite, error);
    if (!file)
        return FALSE;
    const char *temporary = file->temporary_path;
    gboolean is_written =
        format->write
            ? write_stream(format, request, open(temporary, O_WRONLY | O_CLOEXEC), path, error)
            : format->write_file(request, temporary, error);
    if (!is_written || !output_file_commit(file, error))
        return FALSE;
    g_ptr_array_add(request->written, g_strdup(path));
    return TRUE;
}
