#include "base/cache/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/containers/sorting.h"
#include "base/error.h"
#include "base/output_file.h"
#include "base/scratch.h"

#define RECORD_SUFFIX ".record"
#define ENTRY_NAME "^[0-9a-f]{32}(\\" RECORD_SUFFIX "|\\.[0-9]+)?$"
#define SECOND ((gint64)1000000000)
/* A file can change twice within one tick of its clock, and keep its times. */
#define FINE_TICK (SECOND / 50)
#define COARSE_TICK (2 * SECOND)

enum {
    NAME_LENGTH = 32,
    DEFAULT_LIMIT_MB = 50000,
    PART_OF_FREE_SPACE = 2,
    CHECKED_AT_ONCE = 1 << 18,
    LEAST_SEALED_BYTES = 1 << 22,
};

/* The lines of a record. Each input has two, from the source on: its path and its identity. */
enum {
    LINE_KIND,
    LINE_CHECKSUM,
    LINE_SEAL,
    LINE_ANNEXES, /* their seals, with a comma after each */
    LINE_SOURCE,
};

/* OutputFile is for one thread at a time. */
static GMutex writing;

char *cache_folder(void)
{
    return g_build_filename(user_cache_folder(), "weft", NULL);
}

char *cache_of_kernel_symbols(void)
{
    const char *folder = geteuid() == 0 ? "/run" : g_getenv("XDG_RUNTIME_DIR");
    return folder && *folder == '/' ? g_build_filename(folder, "weft-kernel-symbols", NULL) : NULL;
}

guint64 cache_limit(void)
{
    guint64 megabytes = DEFAULT_LIMIT_MB;
    g_ascii_string_to_unsigned(g_getenv("WEFT_CACHE_MB") ?: "", 10, 0, G_MAXUINT32, &megabytes,
                               NULL);
    return megabytes * 1000000;
}

static gint64 nanoseconds(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static char *identity_of(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return g_strdup("absent");
    return g_strdup_printf("%ju %ju %jd %jd %jd", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
                           (intmax_t)file.st_size, (intmax_t)nanoseconds(file.st_ctim),
                           (intmax_t)nanoseconds(file.st_mtim));
}

/* From when on any change to the file will show in its identity. */
static gint64 settled_at(const char *path)
{
    struct stat file;
    return stat(path, &file) != 0
               ? 0
               : nanoseconds(file.st_ctim) + (file.st_ctim.tv_nsec ? FINE_TICK : COARSE_TICK);
}

/* Another build of weft may derive something else, and so may one that seeks symbols elsewhere. */
static char *entry_path(const char *folder, const char *kind, const char *source)
{
    g_autofree char *program = identity_of("/proc/self/exe"), *file = identity_of(source);
    g_autofree char *key = g_strjoin("\n", kind, program, file, g_getenv("HOME") ?: "",
                                     g_getenv("PERF_BUILDID_DIR"), NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    return g_strdup_printf("%s/%.*s", folder, NAME_LENGTH, digest);
}

static gboolean check_private(const char *folder, GError **error)
{
    struct stat status;
    if (stat(folder, &status) != 0)
        return fail_errno(error, "cannot use the cache folder %s", folder);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return fail_with(error, "cannot use %s as the cache: it is not a folder of your own",
                         folder);
    return !(status.st_mode & (S_IRWXG | S_IRWXO)) ||
           chmod(folder, status.st_mode & S_IRWXU) == 0 ||
           fail_with(error, "cannot use %s as the cache: it is open to other users", folder);
}

/* -1 unless it is a plain file of this user's. */
static int open_own(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (fd < 0 ||
        (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid()))
        return fd;
    close(fd);
    return -1;
}

static char *checksum_of(int fd)
{
    g_autofree char *buffer = g_malloc(CHECKED_AT_ONCE);
    guint32 sum = 0;
    off_t size = 0;
    for (gssize count; (count = pread(fd, buffer, CHECKED_AT_ONCE, size)) > 0; size += count)
        sum = libdeflate_crc32(sum, buffer, count);
    return g_strdup_printf("%jd %08x", (intmax_t)size, sum);
}

/* Its lines, or NULL unless it is whole and all its inputs are as they were. */
static GStrv read_current_record(const char *entry)
{
    g_autofree char *path = g_strconcat(entry, RECORD_SUFFIX, NULL);
    int fd = open_own(path);
    g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, FALSE, NULL);
    if (fd >= 0)
        close(fd);
    g_autofree char *text =
        file ? g_strndup(g_mapped_file_get_contents(file), g_mapped_file_get_length(file)) : NULL;
    if (!text || !g_str_has_suffix(text, "\nend"))
        return NULL;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    guint count = g_strv_length(lines) - 1;
    if (count < LINE_SOURCE + 2 || (count - LINE_SOURCE) % 2)
        return NULL;
    for (guint i = LINE_SOURCE; i < count; i += 2) {
        char *input = g_uri_unescape_string(lines[i], NULL) ?: g_strdup("");
        g_free(lines[i]);
        lines[i] = input;
        g_autofree char *identity = identity_of(input);
        if (!g_str_equal(identity, lines[i + 1]))
            return NULL;
    }
    return g_steal_pointer(&lines);
}

static void append_input(GString *record, const char *path, const char *identity)
{
    g_string_append_uri_escaped(record, path, "/ ", TRUE);
    g_string_append_printf(record, "\n%s\n", identity);
}

/* Their lines of a record. NULL if one is unknown, or may have changed since `start`. */
static char *list_inputs(const GPtrArray *inputs, gint64 start)
{
    g_autoptr(GString) record = g_string_new(NULL);
    for (guint i = 0; i < inputs->len; i++) {
        if (!inputs->pdata[i])
            return NULL;
        g_autofree char *folder = g_get_current_dir(), *identity = identity_of(inputs->pdata[i]);
        if (settled_at(inputs->pdata[i]) > start)
            return NULL;
        g_autofree char *path = g_path_is_absolute(inputs->pdata[i])
                                    ? g_strdup(inputs->pdata[i])
                                    : g_build_filename(folder, inputs->pdata[i], NULL);
        append_input(record, path, identity);
    }
    return g_strdup(record->str);
}

static OutputFile *private_file_new(const char *path)
{
    OutputFile *file = output_file_new(path, TRUE, NULL);
    if (file)
        file->usual_mode = S_IRUSR | S_IWUSR;
    return file;
}

/*
 * While this stays the same, so does the content: any write changes its identity, and only a crash
 * of the system can lose what was written. A large entry then need not be read to be trusted.
 */
static char *seal_of(int fd, off_t least_size)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd), *boot = NULL;
    g_autofree char *identity = identity_of(path);
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_size >= least_size &&
                   g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL)
               ? g_strjoin(" ", g_strchomp(boot), identity, NULL)
               : NULL;
}

static void write_record(const char *entry, int fd, const char *kind, const char *checksum,
                         const char *annexes, const char *inputs)
{
    g_autofree char *path = g_strconcat(entry, RECORD_SUFFIX, NULL),
                    *seal = seal_of(fd, LEAST_SEALED_BYTES);
    g_autofree char *text = g_strdup_printf("%s\n%s\n%s\n%s\n%send", kind, checksum,
                                            seal ?: "unsealed", annexes, inputs);
    g_autoptr(OutputFile) file = private_file_new(path);
    if (file && write(file->fd, text, strlen(text)) == (gssize)strlen(text))
        output_file_commit(file, NULL);
}

static void seal_again(const char *entry, int fd, GStrv record)
{
    g_autoptr(GString) inputs = g_string_new(NULL);
    for (char **line = record + LINE_SOURCE; line[1]; line += 2)
        append_input(inputs, line[0], line[1]);
    g_mutex_lock(&writing);
    write_record(entry, fd, record[LINE_KIND], record[LINE_CHECKSUM], record[LINE_ANNEXES],
                 inputs->str);
    g_mutex_unlock(&writing);
}

static char *annex_path(const char *entry, guint number)
{
    return g_strdup_printf("%s.%u", entry, number);
}

/* FALSE if it cannot be sealed. */
static gboolean append_seal(GString *seals, int fd)
{
    g_autofree char *seal = seal_of(fd, 0);
    g_string_append_printf(seals, "%s,", seal ?: "");
    return seal != NULL;
}

/* It may leave some in `annexes` even if it fails. */
static gboolean open_annexes(const char *entry, const char *seals, Array *annexes)
{
    g_autoptr(GString) found = g_string_new(NULL);
    while (annexes && found->len < strlen(seals)) {
        g_autofree char *path = annex_path(entry, annexes->len);
        int fd = open_own(path);
        if (fd < 0)
            return FALSE;
        append_seal(found, fd);
        array_add(annexes, fd);
    }
    return g_str_equal(found->str, seals);
}

/* Their seals, or NULL. */
static char *link_annexes(const char *entry, const Array *annexes)
{
    g_autoptr(GString) seals = g_string_new(NULL);
    for (guint i = 0; annexes && i < annexes->len; i++) {
        int fd = array_index(annexes, int, i);
        g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd),
                        *path = annex_path(entry, i);
        unlink(path);
        if (linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) != 0 ||
            !append_seal(seals, fd))
            return NULL;
    }
    return g_strdup(seals->str);
}

static int open_entry(const char *entry, Array *annexes)
{
    g_auto(GStrv) record = read_current_record(entry);
    int fd = record && open_annexes(entry, record[LINE_ANNEXES], annexes) ? open_own(entry) : -1;
    if (fd < 0)
        return -1;
    g_autofree char *seal = seal_of(fd, LEAST_SEALED_BYTES),
                    *path = g_strconcat(entry, RECORD_SUFFIX, NULL);
    g_autofree char *checksum = g_strcmp0(seal, record[LINE_SEAL]) == 0 ? NULL : checksum_of(fd);
    if (checksum && !g_str_equal(checksum, record[LINE_CHECKSUM])) {
        close(fd);
        return -1;
    }
    if (checksum && seal)
        seal_again(entry, fd, record);
    /* The record's time is that of the last use. */
    utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
    return fd;
}

static int make_entry(const char *entry, const char *kind, const char *source, CacheMaker make,
                      void *data, const Array *annexes, GError **error)
{
    g_mutex_lock(&writing);
    OutputFile *content = private_file_new(entry);
    g_mutex_unlock(&writing);
    if (!content)
        return -1;
    gint64 unsettled = settled_at(source) - g_get_real_time() * 1000;
    if (unsettled > 0 && unsettled <= FINE_TICK)
        g_usleep(unsettled / 1000 + 1);
    gint64 start = g_get_real_time() * 1000;
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(inputs, g_strdup(source));
    CacheOutcome outcome = make(content->temporary_path, inputs, data, error);
    if (outcome == CACHE_CANNOT_WRITE)
        g_clear_error(error);
    int fd = outcome == CACHE_MADE ? fcntl(content->fd, F_DUPFD_CLOEXEC, 0) : -1;
    g_autofree char *folder = g_path_get_dirname(entry), *now = entry_path(folder, kind, source);
    g_autofree char *listed =
        fd >= 0 && g_str_equal(now, entry) && (guint64)lseek(fd, 0, SEEK_END) <= cache_limit()
            ? list_inputs(inputs, start)
            : NULL;
    g_autofree char *checksum = listed ? checksum_of(fd) : NULL;
    g_mutex_lock(&writing);
    g_autofree char *seals = listed ? link_annexes(entry, annexes) : NULL;
    if (seals && output_file_commit(content, NULL))
        write_record(entry, fd, kind, checksum, seals, listed);
    output_file_free(content);
    g_autoptr(Array) items = cache_trim(cache_limit(), NULL);
    g_mutex_unlock(&writing);
    return fd;
}

static gboolean is_usable(const char *folder)
{
    return cache_limit() && g_mkdir_with_parents(folder, S_IRWXU) == 0 &&
           check_private(folder, NULL);
}

/* A link cannot leave its mount, and only trying tells. */
static void *try_link(void *unused G_GNUC_UNUSED)
{
    g_autofree char *folder = cache_folder();
    int fd = is_usable(folder) ? scratch_file_open(NULL) : -1;
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = g_strdup_printf("%s/%0*d.%u", folder, NAME_LENGTH, 0, g_random_int());
    gboolean is_linked = fd >= 0 && linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    if (is_linked)
        unlink(path);
    if (fd >= 0)
        close(fd);
    return GINT_TO_POINTER(is_linked);
}

static gboolean has_room(const char *folder, guint64 size)
{
    struct statvfs disk;
    struct rlimit file_size;
    return statvfs(folder, &disk) == 0 &&
           size <= (guint64)disk.f_bavail * disk.f_frsize / PART_OF_FREE_SPACE &&
           getrlimit(RLIMIT_FSIZE, &file_size) == 0 && size <= file_size.rlim_cur;
}

gboolean cache_takes_scratch_files(guint64 size)
{
    static GOnce once = G_ONCE_INIT;
    return has_room(scratch_folder(), size) && g_once(&once, try_link, NULL);
}

int cache_find(const char *kind, const char *source, Array *annexes)
{
    g_autofree char *folder = cache_folder(), *entry = entry_path(folder, kind, source);
    return is_usable(folder) ? open_entry(entry, annexes) : -1;
}

int cache_add(const char *kind, const char *source, guint64 size, CacheMaker make, void *data,
              const Array *annexes)
{
    g_autofree char *folder = cache_folder(), *entry = entry_path(folder, kind, source);
    guint64 whole = size;
    foreach(const int, annex, annexes) whole += lseek(*annex, 0, SEEK_END);
    gboolean fits = is_usable(folder) && whole <= cache_limit() && has_room(folder, size);
    return fits ? make_entry(entry, kind, source, make, data, annexes, NULL) : -1;
}

int cache_open(const char *kind, const char *source, CacheMaker make, void *data, GError **error)
{
    g_autofree char *folder = cache_folder(), *entry = entry_path(folder, kind, source);
    g_autoptr(GError) failure = NULL;
    int fd = -1;
    if (is_usable(folder) && (fd = open_entry(entry, NULL)) < 0)
        fd = make_entry(entry, kind, source, make, data, NULL, &failure);
    if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    else if (fd < 0 && (fd = scratch_file_open(error)) >= 0) {
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
        g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(g_free);
        if (make(path, inputs, data, error) != CACHE_MADE) {
            close(fd);
            return -1;
        }
    }
    return fd;
}

void cache_add_inputs_of(const char *kind, const char *source, GPtrArray *inputs)
{
    g_autofree char *folder = cache_folder(), *entry = entry_path(folder, kind, source);
    g_auto(GStrv) record = read_current_record(entry);
    if (!record)
        g_ptr_array_add(inputs, NULL);
    for (guint i = LINE_SOURCE + 2; record && record[i + 1]; i += 2)
        g_ptr_array_add(inputs, g_strdup(record[i]));
}

static void item_clear(void *data)
{
    CacheItem *item = data;
    g_free(item->name);
    g_free(item->source);
}

static int compare_uses(const void *left, const void *right)
{
    const CacheItem *a = left, *b = right;
    return (a->last_used < b->last_used) - (a->last_used > b->last_used);
}

static gboolean remove_entry(const char *folder, const char *name, GError **error)
{
    g_autofree char *entry = g_build_filename(folder, name, NULL);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *file; files && (file = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, file, NULL);
        if (g_str_has_prefix(file, name) &&
            g_regex_match_simple(ENTRY_NAME, file, G_REGEX_RAW, 0) && unlink(path) != 0 &&
            errno != ENOENT)
            return fail_errno(error, "cannot remove %s", entry);
    }
    return TRUE;
}

static guint64 size_of_annexes(const char *entry)
{
    struct stat status;
    guint64 size = 0;
    for (guint number = 0;; number++) {
        g_autofree char *path = annex_path(entry, number);
        if (lstat(path, &status) != 0)
            return size;
        size += status.st_size;
    }
}

/* A stale entry has no source. Files that are not weft's are left out. */
static Array *list_items(const char *folder)
{
    Array *items = array_new(sizeof(CacheItem));
    array_set_clear_func(items, item_clear);
    g_autoptr(GRegex) pattern = g_regex_new(ENTRY_NAME, G_REGEX_RAW, 0, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *file; files && (file = g_dir_read_name(files));) {
        g_autofree char *name = g_strndup(file, NAME_LENGTH);
        if (!g_regex_match(pattern, file, 0, NULL) || g_hash_table_contains(seen, name))
            continue;
        g_hash_table_add(seen, name);
        g_autofree char *entry = g_build_filename(folder, name, NULL);
        CacheItem item = {g_steal_pointer(&name)};
        g_autofree char *record_path = g_strconcat(entry, RECORD_SUFFIX, NULL);
        struct stat status, use;
        g_auto(GStrv) record = lstat(entry, &status) == 0 && lstat(record_path, &use) == 0
                                   ? read_current_record(entry)
                                   : NULL;
        if (record)
            item = (CacheItem){item.name, g_strdup(record[LINE_SOURCE]),
                               status.st_size + size_of_annexes(entry), nanoseconds(use.st_mtim)};
        array_add(items, item);
    }
    sort_array(items, compare_uses);
    return items;
}

Array *cache_trim(guint64 limit, GError **error)
{
    g_autofree char *folder = cache_folder();
    if (g_file_test(folder, G_FILE_TEST_EXISTS) && !check_private(folder, error))
        return NULL;
    g_autoptr(Array) items = list_items(folder);
    guint64 used = 0;
    for (guint i = 0; i < items->len; i++)
        used += array_index(items, CacheItem, i).size;
    /* The cache must not be what fills the disk. */
    struct statvfs disk;
    if (statvfs(folder, &disk) == 0)
        limit = MIN(limit, (used + (guint64)disk.f_bavail * disk.f_frsize) / PART_OF_FREE_SPACE);
    while (items->len) {
        const CacheItem *oldest = &array_index(items, CacheItem, items->len - 1);
        if (oldest->source && limit && used <= limit)
            break;
        if (!remove_entry(folder, oldest->name, error))
            return NULL;
        used -= oldest->size;
        array_set_size(items, items->len - 1);
    }
    return g_steal_pointer(&items);
}
