#include "report/read/string_ids.h"

#include "base/containers/ordering.h"
#include "base/containers/sorting.h"
#include "base/containers/texts.h"
#include "report/read/archives.h"
#include "report/read/scan.h"

#define ARCHIVE_KIND "strings"

enum {
    UNIT = 4, /* of bytes, in which a text's place is given */
    LEAST_PART_OF_MEMORY_ARCHIVED = 256,
};

typedef struct {
    gint64 id;
    guint32 place, hash;
} Row;

typedef struct {
    guint32 hash, place;
} Hashed;

typedef struct {
    guint32 place, first_place;
} Repeat;

/* A hash table would be filled at random, which is slow once it has spilled. These are sorted. */
struct StringIds {
    Array *texts;
    Array *rows;      /* by id */
    Array *by_hash;   /* each distinct text */
    Array *directory; /* where each equal share of the hashes begins there, and the end */
    guint64 seed;
    Archive *archive;
};

static const char *text_at(const StringIds *strings, guint32 place)
{
    return strings->texts->data + (size_t)place * UNIT;
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(((const Row *)left)->id, ((const Row *)right)->id);
}

static int compare_places(const void *left, const void *right)
{
    return COMPARE(((const Repeat *)left)->place, ((const Repeat *)right)->place);
}

static void read_rows(StringIds *strings, Report *report)
{
    g_autoptr(Scan) scan = scan_new(report, "StringIds", "id, value");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (!row[1].text)
            continue;
        size_t length = strlen(row[1].text);
        Row own = {row[0].integer, strings->texts->len,
                   (guint32)hash_of_text(row[1].text, length, strings->seed)};
        char *copy = array_extend(strings->texts, length / UNIT + 1);
        memset(copy + length / UNIT * UNIT, 0, UNIT);
        memcpy(copy, row[1].text, length);
        array_add(strings->rows, own);
    }
}

/* Rows whose text came before are pointed to that. */
static void index_texts(StringIds *strings)
{
    Array *rows = strings->rows, *by_hash = strings->by_hash;
    g_auto(Ordering) ordering = {bulk_new(Ordered, rows->len), rows->len};
    for (guint i = 0; i < rows->len; i++)
        ordering.entries[i] =
            (Ordered){array_index(rows, Row, i).hash, array_index(rows, Row, i).place};
    ordering_sort(&ordering);
    array_reserve(by_hash, rows->len);
    g_autoptr(Array) repeats = array_new(sizeof(Repeat));
    for (guint i = 0, first_alike = 0; i < ordering.count; i++) {
        Hashed next = {(guint32)ordering.entries[i].key, ordering.entries[i].position};
        if (i && ordering.entries[i - 1].key != next.hash)
            first_alike = by_hash->len;
        guint at = first_alike;
        while (at < by_hash->len && strcmp(text_at(strings, array_index(by_hash, Hashed, at).place),
                                           text_at(strings, next.place)) != 0)
            at++;
        if (at == by_hash->len)
            array_add(by_hash, next);
        else
            array_add(repeats, ((Repeat){next.place, array_index(by_hash, Hashed, at).place}));
    }
    sort_array(repeats, compare_places);
    Row *row = (Row *)rows->data;
    foreach(const Repeat, repeat, repeats)
    {
        while (row->place != repeat->place)
            row++;
        row++->place = repeat->first_place;
    }
}

static guint share_of(const StringIds *strings, guint32 hash)
{
    return (guint64)hash * (strings->by_hash->len / 2 + 1) >> 32;
}

static void make_directory(StringIds *strings)
{
    const Array *by_hash = strings->by_hash;
    for (guint32 at = 0; at <= by_hash->len; at++) {
        guint share = at < by_hash->len ? share_of(strings, array_index(by_hash, Hashed, at).hash)
                                        : share_of(strings, G_MAXUINT32) + 1;
        while (strings->directory->len <= share)
            array_add(strings->directory, at);
    }
}

/* Of rows with one id, the first counts. */
static void sort_by_id(Array *rows)
{
    sort_array(rows, compare_ids);
    guint kept = 0;
    for (guint i = 0; i < rows->len; i++) {
        if (kept && array_index(rows, Row, kept - 1).id == array_index(rows, Row, i).id)
            continue;
        if (kept++ < i)
            array_index(rows, Row, kept - 1) = array_index(rows, Row, i);
    }
    array_set_size(rows, kept);
}

static void transfer(Archive *archive, void *data)
{
    StringIds *strings = data;
    archive_value(archive, &strings->seed);
    archive_array(archive, &strings->texts, UNIT);
    archive_array(archive, &strings->rows, sizeof(Row));
    archive_array(archive, &strings->by_hash, sizeof(Hashed));
    archive_array(archive, &strings->directory, sizeof(guint32));
}

StringIds *string_ids_load(Report *report)
{
    StringIds *strings = g_new0(StringIds, 1);
    Archive *archive = report_archive_open(report, ARCHIVE_KIND);
    if (!archive) {
        *strings = (StringIds){array_new(UNIT), array_new(sizeof(Row)), array_new(sizeof(Hashed)),
                               array_new(sizeof(guint32)), key_set_seed};
        read_rows(strings, report);
        index_texts(strings);
        make_directory(strings);
        sort_by_id(strings->rows);
        if ((size_t)strings->texts->len * UNIT < memory_limit() / LEAST_PART_OF_MEMORY_ARCHIVED ||
            !(archive = report_archive_create(report, ARCHIVE_KIND, transfer, strings)))
            return strings;
        string_ids_free(strings);
        strings = g_new0(StringIds, 1);
    }
    strings->archive = archive;
    transfer(archive, strings);
    return strings;
}

void string_ids_free(StringIds *strings)
{
    if (!strings)
        return;
    array_unref(strings->texts);
    array_unref(strings->rows);
    array_unref(strings->by_hash);
    array_unref(strings->directory);
    archive_close(strings->archive);
    g_free(strings);
}

const char *string_ids_get(const StringIds *strings, gint64 id)
{
    const Row *rows = (const Row *)strings->rows->data;
    guint count = strings->rows->len;
    /* Ids mostly have no gaps. */
    guint64 at = count ? (guint64)id - (guint64)rows->id : 0;
    if (at >= count || rows[at].id != id)
        at = sorted_lower_bound(strings->rows, &(Row){id}, compare_ids);
    return at < count && rows[at].id == id ? text_at(strings, rows[at].place) : NULL;
}

const char *string_ids_find(const StringIds *strings, const char *text)
{
    guint32 hash = (guint32)hash_of_text(text, strlen(text), strings->seed);
    const guint32 *bounds = &array_index(strings->directory, guint32, share_of(strings, hash));
    for (guint at = bounds[0]; at < bounds[1]; at++) {
        const Hashed *known = &array_index(strings->by_hash, Hashed, at);
        if (known->hash == hash && strcmp(text_at(strings, known->place), text) == 0)
            return text_at(strings, known->place);
    }
    return NULL;
}
