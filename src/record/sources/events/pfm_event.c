#include "record/sources/events/pfm_event.h"

#include "base/error.h"
#include "record/sources/events/cha.h"
#include "record/sources/events/pfm.h"

#define ALL_LEVELS (PFM_PLM0 | PFM_PLM3 | PFM_PLMH)

static int find_event(const Pfm *pfm, const char *text)
{
    g_autofree char *name = pfm_name_of(text);
    return pfm->find_event(name);
}

gboolean pfm_event_exists(const char *text)
{
    const Pfm *pfm = pfm_load(NULL);
    return pfm && find_event(pfm, text) >= 0;
}

static gboolean explain_unknown(const Pfm *pfm, const char *name, GError **error)
{
    const char *colons = strstr(name, "::"), *bare = colons ? colons + 2 : name;
    g_autofree char *given_pmu = colons ? g_strndup(name, colons - name) : NULL;
    g_autoptr(Array) pmus = pfm_list_pmus(pfm);
    foreach(const pfm_pmu_info_t, pmu, pmus)
    {
        g_autofree char *there = g_strconcat(pmu->name, "::", bare, NULL);
        if (given_pmu && g_ascii_strcasecmp(given_pmu, pmu->name) == 0)
            return fail_usage(error, "%s has no event %s; see 'weft events %s'", pmu->name, bare,
                              pmu->name);
        if (!given_pmu && pfm->find_event(there) >= 0)
            return fail_with(
                error, "no PMU of this machine has it; 'weft events %s' shows those that do", bare);
    }
    if (given_pmu)
        return fail_usage(error, "there is no PMU %s; see 'weft events --pmus'", given_pmu);
    return fail_usage(error, "there is no such event; see 'weft events'");
}

static const char *broken_rule(int status)
{
    switch (status) {
    case PFM_ERR_UMASK:
    case PFM_ERR_ATTR:
        return "it needs a umask";
    case PFM_ERR_FEATCOMB:
        return "its umasks or modifiers cannot be combined";
    case PFM_ERR_ATTR_VAL:
        return "a modifier's value is missing or out of range";
    case PFM_ERR_ATTR_SET:
        return "a modifier is given twice, with different values";
    default:
        return NULL;
    }
}

gboolean pfm_event_explain(const char *text, int status, GError **error)
{
    const Pfm *pfm = pfm_load(error);
    if (!pfm)
        return FALSE;
    g_autofree char *name = pfm_name_of(text);
    g_auto(GStrv) words = pfm_words_of(text);
    int index = pfm->find_event(name);
    if (index < 0)
        return explain_unknown(pfm, name, error);
    g_autoptr(Array) attributes = pfm_list_attributes(pfm, index, PFM_OS_PERF_EVENT);
    for (char **word = words; *word; word++) {
        if (!pfm_attribute_of(attributes, *word) && !g_ascii_isdigit(**word))
            return fail_usage(error, "it has no umask or modifier '%s'; see 'weft events %s'",
                              *word, name);
    }
    return fail_usage(error, "%s; see 'weft events %s'",
                      broken_rule(status) ?: pfm->strerror(status), name);
}

/* The kernel has no number for an uncore PMU that is absent, so only the registers are known. */
static int encode_registers(const Pfm *pfm, const char *text, struct perf_event_attr *attributes)
{
    uint64_t codes[8] = {0};
    pfm_pmu_encode_arg_t request = {codes, .size = sizeof request, .count = G_N_ELEMENTS(codes)};
    int status = pfm->get_os_event_encoding(text, ALL_LEVELS, PFM_OS_NONE, &request);
    attributes->config = codes[0];
    attributes->config1 = codes[1] | codes[2] << 32;
    return status;
}

static gboolean add_pmu(EventSpec *event, const Pfm *pfm, const char *text, GError **error)
{
    pfm_event_info_t info = {.size = sizeof info};
    pfm_pmu_info_t pmu = {.size = sizeof pmu};
    int index = find_event(pfm, text);
    if (index < 0 || pfm->get_event_info(index, PFM_OS_PERF_EVENT, &info) != PFM_SUCCESS ||
        pfm->get_pmu_info(info.pmu, &pmu) != PFM_SUCCESS)
        return pfm_event_explain(text, PFM_ERR_NOTFOUND, error);
    if (cha_is_named(pmu.name)) {
        g_autofree char *on_every_box = g_strconcat(CHA_FAMILY "*::", text, NULL);
        return cha_parse(event, on_every_box, error);
    }

    struct perf_event_attr attributes = {.size = sizeof attributes};
    pfm_perf_encode_arg_t request = {&attributes, .size = sizeof request};
    int status = pfm->get_os_event_encoding(text, ALL_LEVELS, PFM_OS_PERF_EVENT, &request);
    gboolean is_present = pmu.is_present && status != PFM_ERR_NOTSUPP;
    if (status == PFM_ERR_NOTSUPP)
        status = encode_registers(pfm, text, &attributes);
    if (status != PFM_SUCCESS)
        return pfm_event_explain(text, status, error);

    event->attributes = attributes;
    event->attributes.size = sizeof attributes;
    event->levels_chosen = attributes.exclude_user || attributes.exclude_kernel;
    if (!is_present) {
        event->absence = g_strdup_printf("this machine has no PMU %s (%s)", pmu.name, pmu.desc);
        return TRUE;
    }
    Pmu *box = attributes.type < PERF_TYPE_MAX ? NULL : pmu_of_type(attributes.type);
    if (box && box->cpus->len) {
        /* Uncore PMUs refuse any exclusion, such as libpfm's usual one of guests. */
        event->attributes = (struct perf_event_attr){
            attributes.type, sizeof attributes, attributes.config, .config1 = attributes.config1};
        event->box = box->number;
        g_ptr_array_add(event->boxes, box);
    } else {
        pmu_free(box);
    }
    return TRUE;
}

static gboolean add_family(EventSpec *event, const Pfm *pfm, const char *pattern, const char *rest,
                           GError **error)
{
    const char *absent = NULL;
    g_autoptr(Array) pmus = pfm_list_pmus(pfm);
    foreach(const pfm_pmu_info_t, pmu, pmus)
    {
        g_autofree char *family = pfm_family_name(pmu);
        g_autofree char *text = g_strconcat(pmu->name, rest, NULL);
        if (g_ascii_strcasecmp(family, pattern) != 0)
            continue;
        absent = absent ?: pmu->name;
        if (pmu->is_present && !add_pmu(event, pfm, text, error))
            return FALSE;
        g_clear_pointer(&event->absence, g_free);
    }
    event->box = EVERY_BOX;
    if (event->boxes->len)
        return TRUE;
    g_autofree char *text = g_strconcat(absent ?: pattern, rest, NULL);
    return add_pmu(event, pfm, text, error);
}

gboolean pfm_event_parse(EventSpec *event, const char *text, GError **error)
{
    const Pfm *pfm = pfm_load(error);
    if (!pfm)
        return FALSE;
    const char *star = strstr(text, "*::");
    if (!star)
        return add_pmu(event, pfm, text, error);
    g_autofree char *pattern = g_strndup(text, star + 1 - text);
    return add_family(event, pfm, pattern, star + 1, error);
}
