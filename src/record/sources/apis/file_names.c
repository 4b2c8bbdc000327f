#include "record/sources/apis/file_names.h"

#include <arpa/inet.h>
#include <sys/un.h>

#include "base/mask.h"
#include "wire/io_records.h"

/* A row waits for its file's close no longer than this, so that a crash loses few paths. */
#define LONGEST_DELAY SECOND

enum {
    /* Many times the number that a probe takes the recorder to know. */
    RECENT_NAMES = 4096,
};

typedef struct {
    guint64 last_met; /* as FileNames.meetings counts */
    gint64 id;        /* 0 until it is used */
    gint64 first_use, close;
    char *text;        /* NULL before it has come */
    guint32 segment;   /* of the journal; in a later one, the file gets another row */
    gboolean is_ready; /* its row is yet to be written */
} File;

static void clear_file(void *file)
{
    g_free(((File *)file)->text);
}

static guint32 number_of(FileNames *names, guint64 name)
{
    if (!names->ready)
        *names = (FileNames){groups_init(sizeof(File), clear_file), array_new(sizeof(guint32))};
    guint32 number = key_set_add(&names->files.keys, KEY_OF((gint64)name));
    File *file = array_slot(names->files.records, number);
    names->meetings += !file->last_met;
    file->last_met = names->meetings;
    return number;
}

static File *file_named(FileNames *names, guint64 name)
{
    guint32 number = number_of(names, name);
    return array_slot(names->files.records, number);
}

gint64 file_names_use(FileNames *names, guint64 name, gint64 time, guint32 segment, gint64 *last_id)
{
    guint32 number = number_of(names, name);
    File *file = array_slot(names->files.records, number);
    if (!file->id || (file->segment != segment && !file->is_ready)) {
        file->id = ++*last_id;
        file->is_ready = TRUE;
        file->close = 0;
        file->first_use = time;
        array_add(names->ready, number);
    }
    file->first_use = MIN(file->first_use, time);
    return file->id;
}

void file_names_close(FileNames *names, guint64 name, gint64 time)
{
    File *file = file_named(names, name);
    file->close = MAX(file->close, time);
}

void file_names_set_text(FileNames *names, guint64 name, char *text)
{
    File *file = file_named(names, name);
    if (file->text)
        g_free(text);
    else
        file->text = text;
}

static void write_row(File *file, const ApiContext *context)
{
    const char *text = file->text;
    g_autofree char *masked = mask_text(text && *text ? text : "[unknown]");
    g_autofree char *path = g_utf8_make_valid(masked, -1);
    ROWS_ADD(context->rows, OSRT_FILE_ACCESS_DESCRIPTORS, .fileAccessId = row_int(file->id),
             .processId = row_int(context->id.pid), .openedAt = row_time(file->first_use),
             .closedAt = file->close ? row_time(file->close) : row_int(0),
             .filePath = row_text(path));
    file->is_ready = FALSE;
    file->segment = context->recording->segment;
}

/* Their texts as /proc has them. */
static GHashTable *open_files(guint32 system_pid)
{
    GHashTable *texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *path = g_strdup_printf("/proc/%u/fd", system_pid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *fd; folder && (fd = g_dir_read_name(folder));) {
        g_autofree char *link = g_build_filename(path, fd, NULL);
        char *text = g_file_read_link(link, NULL);
        if (text)
            g_hash_table_add(texts, text);
    }
    return texts;
}

/* A program that runs for ever may meet new files for ever. A probe names one again, unless it is
 * open. */
static void forget_old_names(FileNames *names, const ApiContext *context)
{
    g_autoptr(GHashTable) open = open_files(context->id.pid);
    g_auto(Groups) old = names->files;
    names->files = groups_init(sizeof(File), clear_file);
    array_set_size(names->ready, 0);
    for (guint32 i = 0; i < old.records->len; i++) {
        File *file = &array_index(old.records, File, i);
        const char *text = file->text ?: "/";
        gboolean is_socket = *text != '/' && !g_str_has_prefix(text, "pipe:");
        if (!file->is_ready && names->meetings - file->last_met > RECENT_NAMES && !is_socket &&
            !g_hash_table_contains(open, text))
            continue;
        array_append(names->ready, &names->files.keys.count, file->is_ready);
        *(File *)groups_get(&names->files, key_set_key(&old.keys, i), 1) = *file;
        file->text = NULL;
    }
    names->kept_count = names->files.records->len;
}

void file_names_write(FileNames *names, const ApiContext *context, gint64 time)
{
    guint kept = 0;
    for (guint i = 0; names->ready && i < names->ready->len; i++) {
        guint32 number = array_index(names->ready, guint32, i);
        File *file = &array_index(names->files.records, File, number);
        if (time == G_MAXINT64 || (file->text && (time - file->first_use > LONGEST_DELAY ||
                                                  context->recording->is_reporting)))
            write_row(file, context);
        else
            array_index(names->ready, guint32, kept++) = number;
    }
    if (!names->ready)
        return;
    array_set_size(names->ready, kept);
    const Recording *recording = context->recording;
    if ((recording->options->session.keep_last_ns || recording->window.is_manual) &&
        names->files.records->len > 2 * MAX(names->kept_count, RECENT_NAMES))
        forget_old_names(names, context);
}

void file_names_finish(FileNames *names, const ApiContext *context)
{
    if (!names->ready)
        return;
    file_names_write(names, context, G_MAXINT64);
    groups_clear(&names->files);
    g_clear_pointer(&names->ready, array_unref);
}

char *socket_text(Cursor bytes)
{
    SocketName kind = {0};
    union {
        struct sockaddr plain;
        struct sockaddr_in v4;
        struct sockaddr_un local;
        char room[sizeof(struct sockaddr_un) + 1];
    } address = {.room = ""};
    cursor_read(&bytes, &kind, sizeof kind);
    size_t size = MIN(cursor_left(&bytes), sizeof address.local);
    cursor_read(&bytes, &address, size);
    const char *side = kind.is_accepted ? " (accepted)" : "";

    int family = address.plain.sa_family;
    const char *path = address.room + offsetof(struct sockaddr_un, sun_path);
    if (family == AF_UNIX && size > sizeof(sa_family_t))
        return g_strconcat("unix:", *path ? "" : "@", *path ? path : path + 1, side, NULL);
    if (family != AF_INET && family != AF_INET6)
        return g_strdup(family == AF_UNIX ? "unix:[unnamed]" : "socket:[other]");

    HostAddress host = host_address_of(&address.plain);
    gboolean is_v4 = family == AF_INET || (!host.words[0] && !host.parts[2] && host.bytes[12]);
    char text[INET6_ADDRSTRLEN] = "";
    inet_ntop(is_v4 ? AF_INET : AF_INET6, is_v4 ? &host.parts[3] : host.parts, text, sizeof text);
    return g_strdup_printf(is_v4 ? "%s:%s:%u%s" : "%s:[%s]:%u%s",
                           kind.type == SOCK_DGRAM ? "udp" : "tcp", text,
                           ntohs(address.v4.sin_port), side);
}
