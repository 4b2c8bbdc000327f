#include "server/request.h"

#include <string.h>

#include "base/error.h"

enum {
    MAX_CELLS = 4096,
};

void request_refuse(Request *request, const char *format, ...)
{
    if (request->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    request->error = g_error_new_valist(WEFT_ERROR, WEFT_ERROR_USAGE, format, arguments);
    va_end(arguments);
}

const char *request_text(const Request *request, const char *name)
{
    return g_hash_table_lookup(request->parameters, name) ?: "";
}

gint64 request_integer(Request *request, const char *name, gint64 least, gint64 most)
{
    gint64 value = least;
    if (least > most)
        request_refuse(request, "there is no such %s", name);
    else if (!g_ascii_string_to_signed(request_text(request, name), 10, least, most, &value, NULL))
        request_refuse(request, "%s must be a whole number from %jd to %jd", name, (intmax_t)least,
                       (intmax_t)most);
    return value;
}

guint request_choice(Request *request, const char *name, const char *const *choices)
{
    const char *text = request_text(request, name);
    for (guint i = 0; choices[i]; i++) {
        if (!*text || strcmp(text, choices[i]) == 0)
            return i;
    }
    g_autofree char *list = g_strjoinv(" or ", (char **)choices);
    request_refuse(request, "%s must be %s", name, list);
    return 0;
}

TimeWindow request_window(Request *request)
{
    TimeWindow window = ALL_TIME;
    if (*request_text(request, "from"))
        window.start = request_integer(request, "from", G_MININT64, G_MAXINT64);
    if (*request_text(request, "to"))
        window.end = request_integer(request, "to", window.start, G_MAXINT64);
    return window;
}

Grid request_grid(Request *request)
{
    Grid grid;
    grid.start = request_integer(request, "start", -4 * TIME_LIMIT, TIME_LIMIT);
    grid.count = request_integer(request, "cells", 1, MAX_CELLS);
    grid.step = request_integer(request, "step", 1, 16 * TIME_LIMIT / grid.count);
    return grid;
}

Array *request_groups(Request *request)
{
    Array *groups = array_new(sizeof(Group));
    g_auto(GStrv) keys = g_strsplit(request_text(request, "groups"), ",", -1);
    for (char **key = keys; *key; key++) {
        Group group;
        if (group_key_parse(*key, &group))
            array_add(groups, group);
        else
            request_refuse(request, "groups must be a list of groups' keys");
    }
    return groups;
}

Place request_place(Request *request)
{
    gint64 id = request_integer(request, "lane", 0, (gint64)request->lanes->len - 1);
    if (request->error)
        return (Place){0};
    Place place = {request->lanes->pdata[id]};
    place.track = request_integer(request, "track", 0, (gint64)place.lane->tracks->len - 1);
    if (request->error)
        return (Place){0};
    gint64 count = lane_track(place.lane, place.track)->count;
    place.index = request_integer(request, "index", 0, count - 1);
    return request->error ? (Place){0} : place;
}
