/* Annotated source. A request can only choose among the files that sampled frames are in. */
#include "analysis/stats/annotation.h"
#include "model/stacks/source_files.h"
#include "server/routes.h"

enum {
    MAX_FILES = 500,
    /* A longer file is shown only around its sampled lines. */
    MAX_LINES = 5000,
    CONTEXT_LINES = 20,
};

static json_t *json_of_line(const ListedLine *line)
{
    PlaceWeight tally = line->tally ? *line->tally : (PlaceWeight){0};
    return json_pack(
        "[IIIoo]", (json_int_t)line->number, (json_int_t)tally.self, (json_int_t)tally.total,
        line->text ? json_of_owned_text(g_strndup(line->text, line->length)) : json_null(),
        json_of_text(tally.function));
}

static guint count_lines(const char *text)
{
    guint count = 0;
    for (; text && (text = strpbrk(text, "\r\n")); text += 1 + (text[0] == '\r' && text[1] == '\n'))
        count++;
    return count;
}

static json_t *json_of_listing(Report *report, const Annotation *annotation, const char *path)
{
    guint count;
    const PlaceWeight *tallies = annotation_lines(annotation, path, &count);
    g_auto(SourceFile) source = source_file_find(report, path);
    g_autoptr(GArray) listing = annotation_listing(
        tallies, count, NULL, count_lines(source.text) < MAX_LINES ? MAX_LINES : CONTEXT_LINES,
        source.text);
    json_t *lines = json_array();
    for (guint i = 0; i < listing->len; i++)
        json_array_append_new(lines, json_of_line(&g_array_index(listing, ListedLine, i)));
    return json_pack("{so so so}", "path", json_of_text(path), "note", json_of_text(source.note),
                     "lines", lines);
}

/* Lists the files, and shows the one that is asked for if it is among them, or else the first. */
json_t *route_source(Request *request)
{
    Report *report = request->report;
    TimeWindow window = request_window(request);
    g_auto(GStrv) kinds = g_strsplit(PROFILE_KIND_CHOICES, "|", -1);
    ProfileKind kind = request_choice(request, "stacks", (const char **)kinds);
    const char *wanted = request_text(request, "file"), *chosen = NULL;
    g_autoptr(Annotation) annotation =
        request->error ? NULL : annotation_new(report, window, kind, NULL, &request->error);
    if (!annotation)
        return NULL;

    json_t *files = json_array();
    for (guint i = 0; i < annotation->files.tallies->len; i++) {
        const PlaceWeight *file = &g_array_index(annotation->files.tallies, PlaceWeight, i);
        const char *path = file->place.file;
        if (!path)
            continue;
        if (!chosen || strcmp(path, wanted) == 0)
            chosen = path;
        if (json_array_size(files) < MAX_FILES || chosen == path)
            json_array_append_new(files, json_pack("{so sI sI}", "path", json_of_text(path), "self",
                                                   (json_int_t)file->self, "total",
                                                   (json_int_t)file->total));
    }
    gboolean has_lines = report_has_rows(report, "WEFT_FRAME_LINES");
    return json_pack(
        "{sI ss so so so so}", "total", (json_int_t)annotation->files.all, "unit",
        kind >= PROFILE_OF_HEAP ? "byte" : "sample", "event", json_of_text(annotation->event),
        "advice", json_of_text(has_lines ? NULL : no_source_lines_advice(report)), "files", files,
        "listing", chosen ? json_of_listing(report, annotation, chosen) : json_null());
}
