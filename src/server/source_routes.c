/* Annotated source. A request can only choose among the files that its frames are in. */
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

static json_t *json_of_listing(Report *report, const Annotation *annotation, const char *path,
                               guint32 line)
{
    guint count;
    const PlaceWeight weightless = {{.file = path, .line = line}};
    const PlaceWeight *tallies = annotation_lines(annotation, path, &count) ?: &weightless;
    count = MAX(count, 1);
    g_auto(SourceFile) source = source_file_find(report, path);
    g_autoptr(Array) listing = annotation_listing(
        tallies, count, NULL, count_lines(source.text) < MAX_LINES ? MAX_LINES : CONTEXT_LINES,
        source.text);
    json_t *lines = json_array();
    for (guint i = 0; i < listing->len; i++)
        json_array_append_new(lines, json_of_line(&array_index(listing, ListedLine, i)));
    return json_pack("{so so so}", "path", json_of_text(path), "note", json_of_text(source.note),
                     "lines", lines);
}

/* The interned path, if any frame of the report is in that file. */
static const char *file_of_a_frame(Report *report, const char *path)
{
    const Stacks *stacks = report_stacks_with_inlined(report, STACKS_OF_OS_CALLS);
    for (guint32 i = 0; *path && i < stacks->frame_count; i++) {
        if (g_strcmp0(stacks->frames[i].file, path) == 0)
            return stacks->frames[i].file;
    }
    return NULL;
}

/* Lists the files, and shows the one that is asked for if it is the report's, or else the first. */
json_t *route_source(Request *request)
{
    Report *report = request->report;
    TreeRequest stacks = request_tree(request);
    guint32 line =
        *request_text(request, "line") ? request_integer(request, "line", 0, G_MAXINT32) : 1;
    if (request->error)
        return NULL;
    stacks.hides_inlined = stacks.shows_interpreter = FALSE;
    gboolean is_flat = stacks.kind == PROFILE_OF_CPU && !report_samples(report)->len;
    g_autoptr(Profile) profile = is_flat ? NULL : call_tree_profile(report, &stacks);
    g_autoptr(Annotation) annotation =
        profile ? annotation_of_profile(profile)
                : annotation_new(report, stacks.window, stacks.kind, NULL, &request->error);
    if (!annotation || !report_check(report, &request->error))
        return NULL;

    const char *wanted = request_text(request, "file"), *chosen = NULL;
    json_t *files = json_array();
    for (guint i = 0; i < annotation->files.tallies->len; i++) {
        const PlaceWeight *file = &array_index(annotation->files.tallies, PlaceWeight, i);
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
    const char *other = g_strcmp0(chosen, wanted) != 0 ? file_of_a_frame(report, wanted) : NULL;
    if (other)
        json_array_append_new(files, json_pack("{so si si}", "path", json_of_text(chosen = other),
                                               "self", 0, "total", 0));
    gboolean has_lines = report_has_rows(report, "WEFT_FRAME_LINES");
    return json_pack("{sI ss so so so so}", "total", (json_int_t)annotation->files.all, "unit",
                     weight_unit_name(profile ? profile->unit : UNIT_SAMPLES), "event",
                     json_of_text(profile ? profile->event.name : annotation->event), "advice",
                     json_of_text(has_lines ? NULL : no_source_lines_advice(report)), "files",
                     files, "listing",
                     chosen ? json_of_listing(report, annotation, chosen, line) : json_null());
}
