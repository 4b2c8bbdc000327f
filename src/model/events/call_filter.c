#include "model/events/call_filter.h"

CallFilter call_filter_new(Report *report, const char *pattern)
{
    return (CallFilter){report, g_regex_new(pattern, G_REGEX_RAW, 0, NULL),
                        .matches = g_ptr_array_new()};
}

void call_filter_clear(CallFilter *filter)
{
    g_regex_unref(filter->pattern);
    key_set_clear(&filter->names);
    g_ptr_array_unref(filter->matches);
}

const char *call_filter_match(CallFilter *filter, const char *name)
{
    guint32 number = key_set_add(&filter->names, KEY_OF((gintptr)name));
    if (number == filter->matches->len) {
        g_autoptr(GMatchInfo) match = NULL;
        g_autofree char *group = name && g_regex_match(filter->pattern, name, 0, &match)
                                     ? g_match_info_fetch(match, 1)
                                     : NULL;
        g_ptr_array_add(filter->matches,
                        group ? (char *)report_intern(filter->report, group) : NULL);
    }
    return filter->matches->pdata[number];
}
