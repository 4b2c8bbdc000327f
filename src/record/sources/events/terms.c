#include "record/sources/events/terms.h"

#include <math.h>

#include "base/error.h"
#include "record/sources/events/cha.h"

static __u64 *register_called(struct perf_event_attr *attributes, const char *name)
{
    return g_str_equal(name, "config")    ? &attributes->config
           : g_str_equal(name, "config1") ? &attributes->config1
           : g_str_equal(name, "config2") ? &attributes->config2
                                          : NULL;
}

gboolean terms_deposit(struct perf_event_attr *attributes, const char *format, guint64 value,
                       GError **error)
{
    g_auto(GStrv) parts = g_strsplit(format, ":", 2);
    __u64 *target = parts[0] && parts[1] ? register_called(attributes, parts[0]) : NULL;
    g_autoptr(Array) bits = target ? parse_ranges(parts[1], 63) : NULL;
    if (!bits)
        return fail_with(error, "weft does not know the format '%s'", format);
    if (bits->len < 64 && value >> bits->len)
        return fail_usage(error, "%#" G_GINT64_MODIFIER "x does not fit its %u bits", value,
                          bits->len);
    for (guint i = 0; i < bits->len; i++) {
        int bit = array_index(bits, int, i);
        *target = (*target & ~((guint64)1 << bit)) | (value >> i & 1) << bit;
    }
    return TRUE;
}

static gboolean refuse_term(const Pmu *pmu, const char *term, GError **error)
{
    g_autoptr(GPtrArray) formats = pmu_list_files(pmu, "format");
    g_ptr_array_add(formats, g_strdup("config"));
    g_autofree char *known = g_strjoinv(", ", (char **)formats->pdata);
    return fail_usage(error, "%s has no term or event '%s'; its terms are %s", pmu->name, term,
                      known);
}

static gboolean apply_term(EventSpec *event, const Pmu *pmu, const char *term, const char *text,
                           GError **error)
{
    if (g_str_equal(term, "name") && *text) {
        g_free(event->name);
        event->name = g_strdup(text);
        return TRUE;
    }
    g_autofree char *format = register_called(&event->attributes, term)
                                  ? g_strconcat(term, ":0-63", NULL)
                                  : pmu_read(pmu, "format", term);
    guint64 value;
    if (!format)
        return refuse_term(pmu, term, error);
    if (!parse_event_number(text, &value))
        return fail_usage(error, "%s takes a whole number, not '%s'", term, text);
    if (terms_deposit(&event->attributes, format, value, error))
        return TRUE;
    g_prefix_error(error, "%s: ", term);
    return FALSE;
}

static void take_unit(EventSpec *event, const Pmu *pmu, const char *alias)
{
    g_autofree char *unit_file = g_strconcat(alias, ".unit", NULL);
    g_autofree char *scale_file = g_strconcat(alias, ".scale", NULL);
    g_autofree char *scale_text = pmu_read(pmu, "events", scale_file);
    double scale = g_ascii_strtod(scale_text ?: "1", NULL);
    event->scale = isfinite(scale) && scale > 0 ? scale : 1;
    g_free(event->unit);
    event->unit = pmu_read(pmu, "events", unit_file);
}

static gboolean apply_terms(EventSpec *event, const Pmu *pmu, const char *list,
                            gboolean with_aliases, GError **error)
{
    g_auto(GStrv) terms = g_strsplit(list, ",", -1);
    for (char **term = terms; *term; term++) {
        g_auto(GStrv) parts = g_strsplit(*term, "=", 2);
        if (!parts[0])
            continue;
        const char *name = g_strstrip(parts[0]), *value = parts[1] ? g_strstrip(parts[1]) : NULL;
        g_autofree char *lower = g_ascii_strdown(name, -1);
        g_autofree char *alias = with_aliases && !value ? pmu_read(pmu, "events", lower) : NULL;
        /* An alias leaves "?" for what the user must add. */
        if (!with_aliases && g_strcmp0(value, "?") == 0)
            continue;
        if (alias)
            take_unit(event, pmu, lower);
        if (alias ? !apply_terms(event, pmu, alias, FALSE, error)
                  : !apply_term(event, pmu, lower, value ?: "1", error))
            return FALSE;
    }
    return TRUE;
}

static gboolean are_boxes_of_one_kind(const Pmu *a, const Pmu *b)
{
    if (a->number < 0 || b->number < 0 || !a->cpus->len || !b->cpus->len)
        return FALSE;
    ptrdiff_t length = strrchr(a->name, '_') - a->name;
    return strrchr(b->name, '_') - b->name == length && strncmp(a->name, b->name, length) == 0;
}

gboolean terms_parse(EventSpec *event, const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 3);
    g_autoptr(GPtrArray) pmus = pmu_find(parts[0]);
    if (!pmus->len)
        return fail_with(error, "this machine has no PMU '%s'; 'weft events --pmus' lists its PMUs",
                         parts[0]);
    const Pmu *first = pmus->pdata[0];
    for (guint i = 1; i < pmus->len; i++) {
        const Pmu *other = pmus->pdata[i];
        if (!are_boxes_of_one_kind(first, other))
            return fail_usage(error, "'%s' names PMUs of different kinds, %s and %s", parts[0],
                              first->name, other->name);
    }
    if (!*parts[1])
        return fail_usage(error, "it has no terms between its slashes");
    event->attributes.type = first->type;
    if (!apply_terms(event, first, parts[1], TRUE, error) ||
        !event_apply_modifiers(event, parts[2], error))
        return FALSE;
    if (!first->cpus->len)
        return TRUE;
    if (*parts[2])
        return fail_usage(error, "%s counts for a whole socket, so it takes no '%s'", first->name,
                          parts[2]);
    event->is_cha = cha_is_box(first);
    if (g_ascii_isdigit(parts[0][strlen(parts[0]) - 1]) && pmus->len == 1)
        event->box = first->number;
    g_ptr_array_extend_and_steal(event->boxes, g_steal_pointer(&pmus));
    return TRUE;
}
