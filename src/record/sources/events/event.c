#include "record/sources/events/event.h"

#include "base/error.h"
#include "record/sources/events/cha.h"
#include "record/sources/events/generic.h"
#include "record/sources/events/pfm_event.h"
#include "record/sources/events/terms.h"
#include "record/sources/events/tracefs.h"

enum {
    /* A prime keeps the samples out of step with the program's loops. */
    USUAL_HARDWARE_PERIOD = 100003,
    MOST_PRECISE = 3,
};

void event_free(EventSpec *event)
{
    if (!event)
        return;
    g_free(event->name);
    g_free(event->unit);
    g_free(event->absence);
    g_ptr_array_unref(event->boxes);
    g_free(event);
}

gboolean event_apply_modifiers(EventSpec *event, const char *letters, GError **error)
{
    struct perf_event_attr *attributes = &event->attributes;
    for (const char *letter = letters; *letter; letter++) {
        if (*letter == 'p' && attributes->precise_ip < MOST_PRECISE)
            attributes->precise_ip++;
        else if (!strchr("uk:", *letter))
            return fail_usage(error,
                              "its modifiers are u (user), k (kernel) and p to ppp (precise), "
                              "not '%s'",
                              letters);
    }
    if (strpbrk(letters, "uk")) {
        event->levels_chosen = TRUE;
        attributes->exclude_user = !strchr(letters, 'u');
        attributes->exclude_kernel = !strchr(letters, 'k');
        attributes->exclude_hv = 1;
    }
    return TRUE;
}

gboolean event_is_clock(const EventSpec *event)
{
    return event->attributes.type == PERF_TYPE_SOFTWARE &&
           (event->attributes.config == PERF_COUNT_SW_CPU_CLOCK ||
            event->attributes.config == PERF_COUNT_SW_TASK_CLOCK);
}

static gboolean parse_tracepoint(EventSpec *event, const char *text, GError **error)
{
    g_autoptr(GError) absence = NULL;
    g_autofree char *root = tracefs_find(&absence);
    if (!root)
        return fail_with(error, "it is no event of a PMU, and tracepoints cannot be looked up: %s",
                         absence->message);
    g_autoptr(GPtrArray) found = tracefs_list(root, text);
    if (found->len != 1)
        return fail_usage(error, "%s",
                          found->len ? "it stands for several tracepoints; name each"
                                     : "there is no such event or tracepoint; see 'weft events'");
    guint64 id = 0;
    gboolean ok = tracefs_read_id(root, found->pdata[0], &id, error);
    event->attributes.type = PERF_TYPE_TRACEPOINT;
    event->attributes.config = id;
    event->only_in_kernel = !g_str_has_prefix(text, "syscalls");
    return ok;
}

/* Tracepoints are in lower case, which few of libpfm's events are. */
static gboolean looks_like_tracepoint(const char *text)
{
    return g_regex_match_simple("^[a-z0-9_*-]+[:/][a-zA-Z0-9_*?]+$", text, G_REGEX_RAW, 0);
}

static gboolean begins_with_pmu(const char *text)
{
    g_autofree char *name = g_strndup(text, strcspn(text, "/"));
    g_autoptr(GPtrArray) pmus = pmu_find(name);
    return pmus->len > 0;
}

static gboolean parse(EventSpec *event, const char *text, GError **error)
{
    if (!*text)
        return fail_usage(error, "it is empty");
    if (strchr(text, '/') != strrchr(text, '/'))
        return terms_parse(event, text, error);
    if (cha_is_named(text))
        return cha_parse(event, text, error);
    const char *modifiers = generic_event_find(event, text);
    if (modifiers)
        return event_apply_modifiers(event, modifiers, error);
    if (strchr(text, '/') && (!looks_like_tracepoint(text) || begins_with_pmu(text)))
        return fail_usage(error, "a PMU's terms end with a slash, as in msr/tsc/");
    if (looks_like_tracepoint(text) && !pfm_event_exists(text))
        return parse_tracepoint(event, text, error);
    return pfm_event_parse(event, text, error);
}

EventSpec *event_parse(const char *text, GError **error)
{
    if (strlen(text) > MAX_EVENT_TEXT) {
        (void)fail_usage(error, "an event takes at most %d characters", MAX_EVENT_TEXT);
        return NULL;
    }
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    g_autoptr(EventSpec) event = g_new0(EventSpec, 1);
    event->name = g_strdup(trimmed);
    event->attributes.size = sizeof event->attributes;
    event->scale = 1;
    event->usual_period = USUAL_HARDWARE_PERIOD;
    event->boxes = g_ptr_array_new_with_free_func((GDestroyNotify)pmu_free);
    event->box = EVERY_BOX;
    if (!parse(event, trimmed, error)) {
        g_prefix_error(error, "event '%s': ", trimmed);
        return NULL;
    }
    generic_event_characterize(event);
    return g_steal_pointer(&event);
}

EventSpec *event_parse_with_period(const char *text, guint64 *period, GError **error)
{
    const char *at = strrchr(text, '@');
    if (at && !g_ascii_string_to_unsigned(at + 1, 10, 1, G_MAXINT64, period, NULL)) {
        (void)fail_usage(error, "the period in '%s' must be a whole number from 1 up", text);
        return NULL;
    }
    g_autofree char *name = at ? g_strndup(text, at - text) : g_strdup(text);
    return event_parse(name, error);
}

/* The slash in "sched/sched_switch,faults" opens no terms. */
static gboolean begins_with_tracepoint(const char *list)
{
    g_autofree char *first = g_strstrip(g_strndup(list, strcspn(list, ",")));
    return looks_like_tracepoint(first) && !begins_with_pmu(first);
}

GStrv event_split_list(const char *list)
{
    g_autoptr(GStrvBuilder) items = g_strv_builder_new();
    gboolean in_terms = FALSE;
    for (const char *start = list, *at = list;; at++) {
        in_terms ^= *at == '/' && (in_terms || !begins_with_tracepoint(start));
        if (*at && (*at != ',' || in_terms))
            continue;
        g_autofree char *item = g_strstrip(g_strndup(start, at - start));
        if (*item)
            g_strv_builder_add(items, item);
        if (!*at)
            return g_strv_builder_end(items);
        start = at + 1;
    }
}
