#include "import/perf/header.h"

#include <stdint.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "symbols/module.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"

enum {
    MAX_COUNTERS = 1 << 22,
    UPDATE_OF_NAME = 2,
};

static void free_event(gpointer event)
{
    g_free(((PerfEvent *)event)->name);
    g_free(event);
}

static void free_format(gpointer data)
{
    TracepointFormat *format = data;
    g_free(format->name);
    g_free(format->text);
    g_free(format);
}

void perf_header_init(PerfHeader *header)
{
    *header = (PerfHeader){g_ptr_array_new_with_free_func(free_event),
                           groups_init(sizeof(PerfCounter), NULL),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                           g_hash_table_new_full(NULL, NULL, NULL, free_format)};
}

void perf_header_clear(PerfHeader *header)
{
    g_ptr_array_unref(header->events);
    groups_clear(&header->counters);
    g_hash_table_unref(header->build_ids);
    g_hash_table_unref(header->tracepoints);
    g_free(header->host_name);
    g_free(header->release);
    g_free(header->architecture);
    g_strfreev(header->command);
}

PerfCounter *perf_header_counter(const PerfHeader *header, guint64 id)
{
    guint32 number = key_set_find(&header->counters.keys, KEY_OF((gint64)id));
    return number == KEY_ABSENT ? NULL
                                : &array_index(header->counters.records, PerfCounter, number);
}

const char *perf_header_build_id(const PerfHeader *header, const char *path)
{
    const char *id = g_hash_table_lookup(header->build_ids, path);
    return id && *id ? id : NULL;
}

gboolean perf_header_is_of_this_host(const PerfHeader *header)
{
    struct utsname host;
    return uname(&host) == 0 && g_strcmp0(header->host_name, host.nodename) == 0 &&
           g_strcmp0(header->release, host.release) == 0;
}

/* The struct grows with the kernel, so the file's may be shorter or longer than ours. */
static gboolean add_event(PerfHeader *header, Cursor attributes, Cursor ids)
{
    if (cursor_left(&attributes) < PERF_ATTR_SIZE_VER0 || header->events->len >= MAX_PERF_EVENTS ||
        header->counters.keys.count + cursor_left(&ids) / sizeof(guint64) > MAX_COUNTERS)
        return FALSE;
    PerfEvent *event = g_new0(PerfEvent, 1);
    cursor_read(&attributes, &event->attributes,
                MIN(cursor_left(&attributes), sizeof event->attributes));
    event->number = header->events->len;
    g_ptr_array_add(header->events, event);
    while (cursor_left(&ids) >= sizeof(guint64)) {
        gint64 id = (gint64)cursor_u64(&ids);
        *(PerfCounter *)groups_get(&header->counters, &id, 1) = (PerfCounter){event, -1};
    }
    return TRUE;
}

static char *text_of(Cursor bytes)
{
    const char *start = cursor_left(&bytes) ? (const char *)bytes.at : "";
    return g_utf8_make_valid(start, (gssize)strnlen(start, cursor_left(&bytes)));
}

static char *take_text(Cursor *in)
{
    guint32 size = cursor_u32(in);
    return text_of(cursor_split(in, size));
}

static void replace(char **text, char *with)
{
    g_free(*text);
    *text = with;
}

static void take_command(PerfHeader *header, Cursor *in)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (guint32 count = cursor_u32(in); count && !in->failed; count--) {
        g_autofree char *word = take_text(in);
        g_strv_builder_add(words, word);
    }
    g_strfreev(header->command);
    header->command = g_strv_builder_end(words);
}

static void take_event_names(PerfHeader *header, Cursor *in)
{
    guint32 count = cursor_u32(in), attribute_size = cursor_u32(in);
    for (guint32 i = 0; i < MIN(count, header->events->len); i++) {
        cursor_take(in, attribute_size);
        guint64 id_count = cursor_u32(in);
        g_autofree char *name = take_text(in);
        Cursor ids = cursor_split(in, id_count * sizeof(guint64));
        const PerfCounter *counter =
            id_count ? perf_header_counter(header, cursor_u64(&ids)) : NULL;
        PerfEvent *event = counter ? counter->event : header->events->pdata[i];
        if (!in->failed && *name)
            replace(&event->name, g_steal_pointer(&name));
    }
}

const char *build_id_record_path(Cursor body)
{
    cursor_take(&body, sizeof(guint32) + sizeof(StoredBuildId));
    return cursor_string(&body);
}

static void take_build_id(PerfHeader *header, guint16 misc, Cursor body)
{
    const char *path = build_id_record_path(body);
    StoredBuildId stored;
    cursor_u32(&body);
    cursor_read(&body, &stored, sizeof stored);
    int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (!*path || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    if (mode == PERF_RECORD_MISC_KERNEL && strstr(path, "vmlinux"))
        path = KERNEL_MODULE_PATH;
    size_t size = misc & MISC_BUILD_ID_HAS_SIZE ? stored.size : sizeof stored.bytes;
    char *id = hexadecimal(stored.bytes, MIN(size, sizeof stored.bytes));
    /* Two containers may have different files at one path, and nothing says whose is whose. */
    const char *earlier = g_hash_table_lookup(header->build_ids, path);
    if (earlier && !g_str_equal(earlier, id))
        *id = '\0';
    g_hash_table_insert(header->build_ids, g_strdup(path), id);
}

static void take_build_ids(PerfHeader *header, Cursor *in)
{
    for (struct perf_event_header record; cursor_left(in);) {
        cursor_read(in, &record, sizeof record);
        take_build_id(header, record.misc, cursor_split(in, record.size - sizeof record));
    }
}

static Cursor take_file(Cursor *in)
{
    guint64 size = cursor_u64(in);
    return cursor_split(in, size);
}

/* Each begins "name: sched_switch\nID: 361\n". */
static void take_formats(PerfHeader *header, const char *system, Cursor *in)
{
    for (guint32 count = cursor_u32(in); count && !in->failed; count--) {
        g_autofree char *text = text_of(take_file(in));
        const char *id = strstr(text, "\nID: ");
        if (!id || !g_str_has_prefix(text, "name: "))
            continue;
        const char *name = text + strlen("name: ");
        g_autofree char *whole = g_strdup_printf("%s:%.*s", system, (int)strcspn(name, "\n"), name);
        guint number = g_ascii_strtoull(id + strlen("\nID: "), NULL, 10);
        TracepointFormat format = {g_utf8_make_valid(whole, -1), g_steal_pointer(&text)};
        g_hash_table_insert(header->tracepoints, GUINT_TO_POINTER(number),
                            g_memdup2(&format, sizeof format));
    }
}

/* It is laid out as the start of trace-cmd's trace.dat, version 6. */
static void take_tracing_data(PerfHeader *header, Cursor *in)
{
    const guint8 *magic = cursor_take(in, strlen(TRACING_MAGIC));
    if (!magic || memcmp(magic, TRACING_MAGIC, strlen(TRACING_MAGIC)) != 0)
        cursor_fail(in);
    cursor_string(in);                    /* the version */
    cursor_take(in, 2 + sizeof(guint32)); /* byte order, size of a long, size of a page */
    for (int i = 0; i < 2; i++) {         /* header_page and header_event */
        cursor_string(in);
        take_file(in);
    }
    take_formats(header, "ftrace", in);
    for (guint32 count = cursor_u32(in); count && !in->failed; count--)
        take_formats(header, cursor_string(in), in);
}

void perf_header_take_feature(PerfHeader *header, guint64 feature, Cursor in)
{
    switch (feature) {
    case FEATURE_TRACING_DATA:
        take_tracing_data(header, &in);
        break;
    case FEATURE_BUILD_IDS:
        take_build_ids(header, &in);
        break;
    case FEATURE_HOST_NAME:
        replace(&header->host_name, take_text(&in));
        break;
    case FEATURE_RELEASE:
        replace(&header->release, take_text(&in));
        break;
    case FEATURE_ARCHITECTURE:
        replace(&header->architecture, take_text(&in));
        break;
    case FEATURE_COMMAND:
        take_command(header, &in);
        break;
    case FEATURE_EVENT_NAMES:
        take_event_names(header, &in);
        break;
    case FEATURE_DIRECTORY:
        header->is_directory = TRUE;
        break;
    case FEATURE_CLOCK:
        cursor_u64(&in); /* a version, and which clock it is */
        header->epoch_ns = (gint64)(cursor_u64(&in) % (G_MAXINT64 / 2));
        header->clock_ns = (gint64)(cursor_u64(&in) % (G_MAXINT64 / 4));
        break;
    default:
        break;
    }
    header->damaged_parts += in.failed;
}

static void take_id_index(PerfHeader *header, Cursor *in)
{
    struct {
        guint64 id, index, cpu, tid;
    } entry;
    for (guint64 count = cursor_u64(in); count && cursor_read(in, &entry, sizeof entry); count--) {
        PerfCounter *counter = perf_header_counter(header, entry.id);
        if (counter)
            counter->cpu = (gint32)entry.cpu;
    }
}

static void take_event_update(PerfHeader *header, Cursor *in)
{
    guint64 kind = cursor_u64(in);
    const PerfCounter *counter = perf_header_counter(header, cursor_u64(in));
    if (counter && kind == UPDATE_OF_NAME)
        replace(&counter->event->name, text_of(*in));
}

gboolean perf_header_take_record(PerfHeader *header, struct perf_event_header record, Cursor in)
{
    switch (record.type) {
    case RECORD_ATTRIBUTES: {
        Cursor start = in;
        cursor_u32(&start);
        Cursor attributes = cursor_split(&in, cursor_u32(&start) ?: PERF_ATTR_SIZE_VER0);
        in.failed |= !add_event(header, attributes, in);
        break;
    }
    case RECORD_FEATURE: {
        guint64 feature = cursor_u64(&in);
        perf_header_take_feature(header, feature, in);
        break;
    }
    case RECORD_BUILD_ID:
        take_build_id(header, record.misc, in);
        break;
    case RECORD_ID_INDEX:
        take_id_index(header, &in);
        break;
    case RECORD_EVENT_UPDATE:
        take_event_update(header, &in);
        break;
    case RECORD_THREAD_MAP:
        header->is_cpu_wide = cursor_u64(&in) == 1 && (gint32)cursor_u64(&in) == -1;
        break;
    default:
        return FALSE;
    }
    header->damaged_parts += in.failed;
    return TRUE;
}

/* NULL unless all of it is there. */
static guint8 *read_section(int fd, Section section)
{
    if (section.size > MAX_FEATURE_BYTES || section.offset > G_MAXINT64 / 2)
        return NULL;
    g_autofree guint8 *bytes = g_malloc(section.size + 1);
    return pread(fd, bytes, section.size, (off_t)section.offset) == (ssize_t)section.size
               ? g_steal_pointer(&bytes)
               : NULL;
}

/* Each is followed by the Section that holds its ids. */
static gboolean read_events(PerfHeader *header, int fd, const FileHeader *file, GError **error)
{
    g_autofree guint8 *bytes = read_section(fd, file->attributes);
    Cursor in = cursor_over(bytes, bytes ? file->attributes.size : 0);
    guint64 id_bytes = 0;
    do {
        guint64 offset = file->attributes.offset + header->events->len * file->attribute_size;
        Cursor attributes = cursor_split(&in, file->attribute_size - sizeof(Section));
        Section place;
        cursor_read(&in, &place, sizeof place);
        g_autofree guint8 *ids = read_section(fd, place);
        if (in.failed || !ids || (id_bytes += place.size) > MAX_COUNTERS * sizeof(guint64) ||
            !add_event(header, attributes, cursor_over(ids, place.size)))
            return fail_with(error,
                             "the description of an event at offset %ju is damaged or cut off",
                             (uintmax_t)offset);
    } while (cursor_left(&in));
    return TRUE;
}

static gboolean is_used(guint feature)
{
    return feature <= FEATURE_EVENT_NAMES || feature == FEATURE_DIRECTORY ||
           feature == FEATURE_CLOCK;
}

static void read_features(PerfHeader *header, int fd, const FileHeader *file)
{
    guint64 next = file->data.offset + file->data.size;
    for (guint feature = 0; feature < FEATURE_LIMIT; feature++) {
        if (!(file->features[feature / 64] >> feature % 64 & 1))
            continue;
        Section place = {next, sizeof place};
        next += sizeof place;
        if (!is_used(feature))
            continue;
        g_autofree guint8 *entry = read_section(fd, place);
        if (entry)
            memcpy(&place, entry, sizeof place);
        g_autofree guint8 *bytes = entry ? read_section(fd, place) : NULL;
        if (bytes)
            perf_header_take_feature(header, feature, cursor_over(bytes, place.size));
        header->damaged_parts += !bytes;
    }
}

gboolean perf_header_read_file(PerfHeader *header, int fd, Section *data, GError **error)
{
    FileHeader file;
    ssize_t size = pread(fd, &file, sizeof file, 0);
    if (size != sizeof file)
        return fail_with(error, "it ends inside its header, at offset %zd", MAX(size, 0));
    if (file.size < sizeof file || file.data.offset < sizeof file)
        return fail_with(error, "its header is damaged at offset %zu",
                         file.size < sizeof file ? offsetof(FileHeader, size)
                                                 : offsetof(FileHeader, data));
    *data = file.data;
    if (!read_events(header, fd, &file, error))
        return FALSE;
    if (file.data.size)
        read_features(header, fd, &file);
    else
        header->is_directory = (file.features[0] >> FEATURE_DIRECTORY & 1) != 0;
    return TRUE;
}

char *perf_event_name(const PerfHeader *header, const PerfEvent *event)
{
    static const char *const hardware[] = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
    static const char *const software[] = {"cpu-clock",        "task-clock",     "page-faults",
                                           "context-switches", "cpu-migrations", "minor-faults",
                                           "major-faults"};
    guint32 type = event->attributes.type;
    guint64 config = event->attributes.config;
    const TracepointFormat *format =
        g_hash_table_lookup(header->tracepoints, GUINT_TO_POINTER(config));
    if (event->name && *event->name)
        return g_strdup(event->name);
    if (type == PERF_TYPE_HARDWARE && (guint32)config < G_N_ELEMENTS(hardware))
        return g_strdup(hardware[(guint32)config]);
    if (type == PERF_TYPE_SOFTWARE && config < G_N_ELEMENTS(software))
        return g_strdup(software[config]);
    if (type == PERF_TYPE_TRACEPOINT)
        return format ? g_strdup(format->name)
                      : g_strdup_printf("tracepoint %ju", (uintmax_t)config);
    return g_strdup_printf("event %u:0x%jx", type, (uintmax_t)config);
}
