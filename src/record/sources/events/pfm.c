#include "record/sources/events/pfm.h"

#include <dlfcn.h>

#include "base/error.h"

#define LIBRARY "libpfm.so.4"
#define ENCODE_INACTIVE "LIBPFM_ENCODE_INACTIVE"

enum {
    /* A later library knows more PMUs than the header did. */
    PMU_LIMIT = 2 * PFM_PMU_MAX,
};

static gboolean load(Pfm *pfm, GError **error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (!library)
        return fail_with(error, "it needs libpfm4, which is not installed (%s)", dlerror());
#define PFM_LOOK_UP(name) \
    if (!(pfm->name = dlsym(library, "pfm_" #name))) \
        return fail_with(error, LIBRARY " lacks pfm_" #name);
    PFM_FUNCTIONS(PFM_LOOK_UP)

    /* The program must not inherit the variable. */
    gboolean was_set = g_getenv(ENCODE_INACTIVE) != NULL;
    g_setenv(ENCODE_INACTIVE, "1", FALSE);
    int status = pfm->initialize();
    if (!was_set)
        g_unsetenv(ENCODE_INACTIVE);
    return status == PFM_SUCCESS ||
           fail_with(error, "libpfm4 did not start: %s", pfm->strerror(status));
}

const Pfm *pfm_load(GError **error)
{
    static Pfm pfm;
    static gboolean is_loaded;
    is_loaded = is_loaded || load(&pfm, error);
    return is_loaded ? &pfm : NULL;
}

Array *pfm_list_pmus(const Pfm *pfm)
{
    Array *pmus = array_new(sizeof(pfm_pmu_info_t));
    for (int id = 0; id < PMU_LIMIT; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm->get_pmu_info(id, &pmu) == PFM_SUCCESS)
            array_add(pmus, pmu);
    }
    return pmus;
}

Array *pfm_list_attributes(const Pfm *pfm, int event, pfm_os_t os)
{
    Array *attributes = array_new(sizeof(pfm_event_attr_info_t));
    pfm_event_info_t info = {.size = sizeof info};
    pfm->get_event_info(event, os, &info);
    for (int i = 0; i < info.nattrs; i++) {
        pfm_event_attr_info_t attribute = {.size = sizeof attribute};
        if (pfm->get_event_attr_info(event, i, os, &attribute) == PFM_SUCCESS)
            array_add(attributes, attribute);
    }
    return attributes;
}

const pfm_event_attr_info_t *pfm_attribute_of(const Array *attributes, const char *word)
{
    size_t length = strcspn(word, "=");
    for (guint i = 0; i < attributes->len; i++) {
        const pfm_event_attr_info_t *known = &array_index(attributes, pfm_event_attr_info_t, i);
        if (g_ascii_strncasecmp(known->name, word, length) == 0 && !known->name[length])
            return known;
    }
    return NULL;
}

static const char *end_of_name(const char *text)
{
    const char *event = strstr(text, "::") ? strstr(text, "::") + 2 : text;
    return event + strcspn(event, ":.");
}

char *pfm_name_of(const char *text)
{
    return g_strndup(text, end_of_name(text) - text);
}

GStrv pfm_words_of(const char *text)
{
    const char *end = end_of_name(text);
    return g_strsplit_set(*end ? end + 1 : "", ":.", -1);
}

char *pfm_family_name(const pfm_pmu_info_t *pmu)
{
    size_t length = strlen(pmu->name);
    gboolean is_box = pmu->type == PFM_PMU_TYPE_UNCORE && strstr(pmu->name, "_unc_");
    while (is_box && g_ascii_isdigit(pmu->name[length - 1]))
        length--;
    return g_strdup_printf("%.*s%s", (int)length, pmu->name, pmu->name[length] ? "*" : "");
}
