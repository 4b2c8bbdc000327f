#include "record/core/run_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/error.h"
#include "base/permissions.h"
#include "record/journal/journal.h"
#include "report/read/lookup.h"

/* `*at` is just past the %, and is moved past what follows it. */
static gboolean expand_one(GString *out, const char **at, GError **error)
{
    char letter = *(*at)++;
    const char *brace = letter == 'q' && **at == '{' ? strchr(*at, '}') : NULL;
    if (letter == 'p') {
        g_string_append_printf(out, "%d", getpid());
    } else if (letter == 'h') {
        g_string_append(out, g_get_host_name());
    } else if (letter == '%') {
        g_string_append_c(out, '%');
    } else if (brace) {
        g_autofree char *variable = g_strndup(*at + 1, brace - *at - 1);
        if (!g_getenv(variable))
            return fail_usage(error, "the output's name uses %s, which is not set", variable);
        g_string_append(out, g_getenv(variable));
        *at = brace + 1;
    } else {
        return fail_usage(error, "the output's name may use %%p, %%h, %%q{VAR} and %%%% only");
    }
    return TRUE;
}

/* The name without patterns or a suffix. */
static char *stem_of(const char *name, GError **error)
{
    g_autoptr(GString) stem = g_string_new(NULL);
    for (const char *at = name; *at;) {
        if (*at++ != '%')
            g_string_append_c(stem, at[-1]);
        else if (!expand_one(stem, &at, error))
            return NULL;
    }
    g_autofree char *bare = report_stem(stem->str);
    if (!*bare || g_str_has_suffix(bare, "/")) {
        (void)fail_usage(error, "'%s' does not name a file", name);
        return NULL;
    }
    return g_steal_pointer(&bare);
}

/* Where the file system has no locks, a running recording cannot be told from a dead one. */
static gboolean lock_journal(const RunFiles *files, GError **error)
{
    return flock(files->journal_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           fail_with(error,
                     "%s belongs to a recording that is still running. The ranks of a job need a "
                     "name each, as in -o r.%%q{OMPI_COMM_WORLD_RANK}",
                     files->journal_path);
}

static gboolean claim_report(RunFiles *files, const char *stem, gboolean overwrite, GError **error)
{
    g_autofree char *path = g_strconcat(stem, REPORT_SUFFIX, NULL);
    files->report = output_file_new(path, overwrite, error);
    if (files->report)
        files->report->must_last = TRUE;
    return files->report != NULL;
}

static gboolean open_journal(RunFiles *files, GError **error)
{
    files->journal_fd = open(files->journal_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return files->journal_fd >= 0 ? lock_journal(files, error)
                                  : fail_errno(error, "cannot read %s", files->journal_path);
}

static gboolean create_journal(RunFiles *files, const char *stem, gboolean overwrite,
                               GError **error)
{
    if (overwrite && access(files->journal_path, F_OK) == 0) {
        if (!open_journal(files, error))
            return FALSE;
        run_files_remove_journal(files);
        close(files->journal_fd);
    }
    files->journal_fd = open(files->journal_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (files->journal_fd >= 0)
        return lock_journal(files, error);
    if (errno != EEXIST)
        return fail_errno(error, "cannot write %s", files->journal_path);
    return open_journal(files, error) &&
           fail_with(error,
                     "%s holds an earlier run; 'weft recover %s' makes it a report, and "
                     "--force-overwrite true discards it",
                     files->journal_path, stem);
}

static RunFiles *files_for(char *journal_path)
{
    RunFiles *files = g_new0(RunFiles, 1);
    files->journal_path = journal_path;
    files->journal_fd = -1;
    return files;
}

static RunFiles *create_named(const char *stem, gboolean overwrite, GError **error)
{
    g_autoptr(RunFiles) files = files_for(journal_path_of(stem));
    gboolean claimed = claim_report(files, stem, overwrite, error) &&
                       create_journal(files, stem, overwrite, error);
    return claimed ? g_steal_pointer(&files) : NULL;
}

static gboolean is_taken(const char *stem)
{
    g_autofree char *report = g_strconcat(stem, REPORT_SUFFIX, NULL);
    g_autofree char *journal = journal_path_of(stem);
    return access(journal, F_OK) == 0 || access(report, F_OK) == 0;
}

char *run_files_report_path(const char *name, GError **error)
{
    g_autofree char *stem = name ? stem_of(name, error) : NULL;
    for (guint number = 1; !name && (!stem || is_taken(stem)); number++) {
        g_free(stem);
        stem = g_strdup_printf("report%u", number);
    }
    return stem ? g_strconcat(stem, REPORT_SUFFIX, NULL) : NULL;
}

RunFiles *run_files_create_at(const char *path, gboolean overwrite, GError **error)
{
    g_autofree char *stem = report_stem(path);
    return create_named(stem, overwrite, error);
}

RunFiles *run_files_create(const char *name, gboolean overwrite, GError **error)
{
    if (name) {
        g_autofree char *stem = stem_of(name, error);
        return stem ? create_named(stem, overwrite, error) : NULL;
    }
    for (guint number = 1;; number++) {
        g_autofree char *stem = g_strdup_printf("report%u", number);
        RunFiles *files = is_taken(stem) ? NULL : create_named(stem, FALSE, error);
        /* Another run may have taken the name at the same moment. */
        if (files || (*error && !is_taken(stem)))
            return files;
        g_clear_error(error);
    }
}

RunFiles *run_files_reopen(const char *name, gboolean overwrite, GError **error)
{
    g_autofree char *stem = stem_of(name, error);
    if (!stem)
        return NULL;
    gboolean is_path = g_str_has_suffix(name, JOURNAL_SUFFIX);
    g_autofree char *beside = g_strconcat(stem, JOURNAL_SUFFIX, NULL);
    g_autoptr(RunFiles) files = files_for(
        is_path ? g_steal_pointer(&beside) : journal_find(stem) ?: journal_path_of(stem));
    permissions_note_input(files->journal_path);
    if (!open_journal(files, error) || !claim_report(files, stem, overwrite, error))
        return NULL;
    output_file_remove_leftovers(files->report);
    return g_steal_pointer(&files);
}

static gboolean copy_start(int from, int to, guint64 size)
{
    for (off_t done = 0; (guint64)done < size;) {
        if (sendfile(to, from, &done, size - done) <= 0)
            return FALSE;
    }
    return TRUE;
}

/* Returns the copy's path, or NULL. */
static char *copy_journal(const RunFiles *files, const char *folder, guint64 size, Cursor unwritten)
{
    g_autofree char *name = g_path_get_basename(files->journal_path);
    int stem_length = (int)(strlen(name) - strlen(JOURNAL_SUFFIX));
    g_autofree char *path =
        g_strdup_printf("%s/%.*s-XXXXXX" JOURNAL_SUFFIX, folder, MIN(stem_length, 200), name);
    int fd = g_mkstemp_full(path, O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return NULL;
    gboolean is_whole =
        copy_start(files->journal_fd, fd, size) && journal_append_to(fd, size, unwritten);
    if (close(fd) == 0 && is_whole)
        return g_steal_pointer(&path);
    unlink(path);
    return NULL;
}

char *run_files_keep_journal(RunFiles *files, guint64 size, Cursor unwritten)
{
    const char *path = files->journal_path;
    gboolean exists = access(path, F_OK) == 0;
    if (exists && journal_append_to(files->journal_fd, size, unwritten))
        return g_strdup_printf("the run is kept, and 'weft recover %s' tries again", path);
    const char *const folders[] = {g_get_tmp_dir(), "/var/tmp"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *copy = copy_journal(files, folders[i], size, unwritten);
        /* The start stays where it is too, since that folder may not outlast a job. */
        if (copy)
            return g_strdup_printf(
                "the run is kept in another folder, and 'weft recover %s' makes it "
                "a report",
                copy);
    }
    if (!exists)
        return g_strdup("the journal was removed and no other can be written, so the run is lost");
    return g_strdup_printf("the end of the run is lost, and 'weft recover %s' gives its start",
                           path);
}

OutputFile *run_files_next_journal(const RunFiles *files, GError **error)
{
    OutputFile *next = output_file_new(files->journal_path, TRUE, error);
    if (next)
        next->usual_mode = 0600;
    return next;
}

gboolean run_files_replace_journal(RunFiles *files, OutputFile *next, int fd, GError **error)
{
    gboolean is_named = output_file_commit(next, error);
    close(files->journal_fd);
    files->journal_fd = fd;
    return is_named;
}

void run_files_remove_journal(RunFiles *files)
{
    unlink(files->journal_path);
}

void run_files_free(RunFiles *files)
{
    if (!files)
        return;
    output_file_free(files->report);
    if (files->journal_fd >= 0)
        close(files->journal_fd);
    g_free(files->journal_path);
    g_free(files);
}
