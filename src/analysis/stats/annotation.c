#include "analysis/stats/annotation.h"

#include "base/containers/arrays.h"
#include "base/error.h"
#include "model/profiles/flat_profiles.h"
#include "model/stacks/sample_types.h"

enum {
    MAX_LINE_BYTES = 1000,
};

static int compare_lines(const void *left, const void *right)
{
    const CodePlace *a = &((const PlaceWeight *)left)->place,
                    *b = &((const PlaceWeight *)right)->place;
    return COMPARE((gintptr)a->file, (gintptr)b->file) ?: COMPARE(a->line, b->line);
}

static void add_tallies(Annotation *annotation, const Profile *profile)
{
    annotation->files = tally_stacks(profile, BY_FILE);
    annotation->lines = tally_stacks(profile, BY_FILE | BY_LINE);
    sort_array(annotation->lines.tallies, compare_lines);
}

static int compare_files(const void *left, const void *right)
{
    const PlaceWeight *a = left, *b = right;
    return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total)
                                     ?: code_place_compare(&a->place, &b->place);
}

/* Otherwise a program that spends its time in libraries, or in waits, would come last. */
static void credit_innermost_files(Array *files, const Profile *profile)
{
    g_auto(Groups) weights = groups_init(sizeof(guint64), NULL);
    foreach(const WeightedStack, sum, profile->sums)
    {
        const Stack *stack = &profile->stacks->stacks[sum->stack];
        const char *path = NULL;
        for (guint32 i = 0; !path && i < stack->depth; i++)
            path = profile->stacks->frames[stack->frames[i]].file;
        *(guint64 *)groups_get(&weights, KEY_OF((gintptr)path)) += sum->weight;
    }
    foreach(PlaceWeight, file, files)
    {
        file->self = *(guint64 *)groups_get(&weights, KEY_OF((gintptr)file->place.file));
    }
    sort_array(files, compare_files);
}

Annotation *annotation_of_profile(const Profile *profile)
{
    Annotation *annotation = g_new0(Annotation, 1);
    add_tallies(annotation, profile);
    credit_innermost_files(annotation->files.tallies, profile);
    return annotation;
}

Annotation *annotation_new(Report *report, TimeWindow window, ProfileKind kind, const char *event,
                           GError **error)
{
    g_autoptr(Annotation) annotation = g_new0(Annotation, 1);
    ProfileQuery query = {window, .with_inlined = TRUE};
    /* Samples and buckets do not add up. In a merge of both, naming an event picks the buckets. */
    annotation->is_flat = kind == PROFILE_OF_CPU && report_flat_profiles(report)->len &&
                          !report_has_chosen_sample_type(report) &&
                          (event || !report_samples(report)->len);
    g_autoptr(Profile) profile = annotation->is_flat ? profile_of_flat_event(report, query, event)
                                                     : profile_of_kind(report, query, kind);
    if (!report_check(report, error))
        return NULL;
    annotation->event =
        kind >= PROFILE_OF_HEAP ? report_intern_printf(report, "the bytes %s", profile->names.phrase)
        : kind != PROFILE_OF_CPU ? "that time"
                                 : profile->names.weight ?: profile->event.name;
    if (event && !report_has_chosen_sample_type(report) &&
        g_strcmp0(event, annotation->event) != 0) {
        (void)fail_usage(error, "%s has no event '%s'%s", report_path(report), event,
                         annotation->is_flat ? "; 'weft stats -r flat_sum:module' lists them" : "");
        return NULL;
    }
    add_tallies(annotation, profile);
    return g_steal_pointer(&annotation);
}

void annotation_free(Annotation *annotation)
{
    if (!annotation)
        return;
    tallies_clear(&annotation->files);
    tallies_clear(&annotation->lines);
    g_free(annotation);
}

const PlaceWeight *annotation_lines(const Annotation *annotation, const char *path, guint *count)
{
    const Array *lines = annotation->lines.tallies;
    guint first = sorted_lower_bound(lines, &(PlaceWeight){{.file = path}}, compare_lines),
          end = first;
    while (end < lines->len && array_index(lines, PlaceWeight, end).place.file == path)
        end++;
    *count = end - first;
    return *count ? &array_index(lines, PlaceWeight, first) : NULL;
}

/* Reads a text line by line. As for compilers, a line ends with LF, CRLF or CR. */
typedef struct {
    const char *rest; /* NULL at the end */
    guint32 number;   /* of the line that `rest` begins with */
} LineReader;

/* FALSE if the text has fewer lines. `line` is not before the reader's place. */
static gboolean read_line(LineReader *reader, ListedLine *line)
{
    while (reader->rest && *reader->rest && reader->number <= line->number) {
        const char *start = reader->rest;
        size_t length = strcspn(start, "\r\n");
        reader->rest += length;
        reader->rest += *reader->rest == '\r';
        reader->rest += *reader->rest == '\n';
        if (reader->number++ == line->number) {
            line->text = start;
            line->length = MIN(length, MAX_LINE_BYTES);
            return TRUE;
        }
    }
    return FALSE;
}

Array *annotation_listing(const PlaceWeight *lines, guint count, const gboolean *picks,
                          guint32 context, const char *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    Array *listing = array_new(sizeof(ListedLine));
    LineReader reader = {text, 1};
    if (text && g_str_has_prefix(text, byte_order_mark))
        reader.rest += strlen(byte_order_mark);

    gint64 next = 0;
    guint tally = 0;
    for (guint i = 0; i < count; i++) {
        if (picks && !picks[i])
            continue;
        gint64 picked = lines[i].place.line, reach = picked ? context : 0;
        next = MAX(next, MAX(picked - reach, MIN(picked, 1)));
        while (next <= picked + reach) {
            ListedLine line = {next};
            while (tally < count && lines[tally].place.line < next)
                tally++;
            if (tally < count && lines[tally].place.line == next)
                line.tally = &lines[tally];
            if (read_line(&reader, &line) || next == picked) {
                array_add(listing, line);
                next++;
            } else if (next < picked) {
                next = picked;
            } else {
                break;
            }
        }
    }
    return listing;
}
