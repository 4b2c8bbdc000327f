#include "cli/print/event_catalog.h"

#include <fnmatch.h>

#include "record/sources/events/cha.h"
#include "record/sources/events/generic.h"
#include "record/sources/events/pfm.h"
#include "record/sources/events/sets.h"
#include "record/sources/events/tracefs.h"
#include "record/sources/kernel/perf_call.h"

#define NOT_IN_LIBPFM (-1)

typedef struct {
    const char *name, *kind, *description;
    gboolean is_here;
    gboolean is_exact;
    int pfm_index;
    const EventSet *set;
} Entry;

typedef struct {
    const CatalogQuery *query;
    char *whole; /* the pattern, less any umasks */
    char *glob;
    const Pfm *pfm;
    Array *entries;
    gboolean has_exact;
} Search;

static gboolean can_count(const char *text)
{
    g_autoptr(EventSpec) event = event_parse(text, NULL);
    return event && perf_try_counter(event, NULL);
}

static gboolean pmu_is_here(const pfm_pmu_info_t *pmu)
{
    if (cha_is_named(pmu->name)) {
        g_autofree char *absence = NULL;
        g_autoptr(GPtrArray) boxes = cha_find_boxes(&absence);
        return boxes->len > 0;
    }
    /* libpfm goes by the processor's model, which a virtual machine has without its counters. */
    return pmu->is_present && (pmu->type != PFM_PMU_TYPE_CORE || can_count("cycles"));
}

/* `name` may be NULL. */
static gboolean is_found(const Search *search, const char *name, Entry *entry)
{
    if (!name || !search->glob)
        return name != NULL;
    entry->is_exact |= g_ascii_strcasecmp(search->whole, name) == 0 ||
                       g_ascii_strcasecmp(search->query->pattern, name) == 0;
    return entry->is_exact || fnmatch(search->glob, name, FNM_CASEFOLD) == 0;
}

static void add_entry(Search *search, Entry entry)
{
    entry.name = g_intern_string(entry.name);
    entry.description = g_intern_string(entry.description);
    search->has_exact |= entry.is_exact;
    array_add(search->entries, entry);
}

static void find_generic_events(Search *search)
{
    foreach(const GenericEvent, event, generic_events())
    {
        g_autofree char *description =
            g_strconcat(event->description, event->other_name ? "; also called " : NULL,
                        event->other_name, NULL);
        Entry entry = {event->name, event->type == PERF_TYPE_SOFTWARE ? "software" : "hardware",
                       description, .pfm_index = NOT_IN_LIBPFM};
        gboolean by_other_name = is_found(search, event->other_name, &entry);
        if (!is_found(search, event->name, &entry) && !by_other_name)
            continue;
        entry.is_here = can_count(event->name);
        add_entry(search, entry);
    }
}

static void find_sets(Search *search)
{
    for (const EventSet *set = event_sets; set->name; set++) {
        Entry entry = {set->name, "set", set->description, .pfm_index = NOT_IN_LIBPFM, .set = set};
        if (!is_found(search, set->name, &entry))
            continue;
        entry.is_here = can_count(set->events[0]);
        add_entry(search, entry);
    }
}

static void find_kernel_aliases(Search *search)
{
    g_autoptr(GPtrArray) pmus = pmu_find("*");
    for (guint i = 0; i < pmus->len; i++) {
        const Pmu *pmu = pmus->pdata[i];
        g_autoptr(GPtrArray) files = pmu_list_files(pmu, "events");
        for (guint j = 0; j < files->len; j++) {
            const char *alias = files->pdata[j];
            g_autofree char *name = g_strconcat(pmu->name, "/", alias, "/", NULL);
            g_autofree char *terms = pmu_read(pmu, "events", alias);
            Entry entry = {name, "kernel", terms, .pfm_index = NOT_IN_LIBPFM};
            if (strchr(alias, '.') || !is_found(search, name, &entry))
                continue;
            entry.is_here = can_count(name);
            add_entry(search, entry);
        }
    }
}

static void find_tracepoints(Search *search)
{
    g_autofree char *root = search->glob ? tracefs_find(NULL) : NULL;
    g_autoptr(GPtrArray) names = root ? tracefs_list(root, "*/*") : NULL;
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *with_slash = g_strdelimit(g_strdup(names->pdata[i]), ":", '/');
        Entry entry = {names->pdata[i], "tracepoint", .is_here = TRUE, .pfm_index = NOT_IN_LIBPFM};
        gboolean by_other_name = is_found(search, with_slash, &entry);
        if (is_found(search, entry.name, &entry) || by_other_name)
            add_entry(search, entry);
    }
}

static void find_pmu_events(Search *search, const pfm_pmu_info_t *pmu, const char *shown_as)
{
    const Pfm *pfm = search->pfm;
    gboolean is_here = pmu_is_here(pmu);
    if (!search->glob && !is_here)
        return;
    for (int index = pmu->first_event; index >= 0; index = pfm->get_event_next(index)) {
        pfm_event_info_t event = {.size = sizeof event};
        if (pfm->get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
            continue;
        g_autofree char *name = g_strconcat(shown_as, "::", event.name, NULL);
        Entry entry = {name, pmu->type == PFM_PMU_TYPE_CORE ? "core" : "uncore", event.desc,
                       is_here, .pfm_index = index};
        gboolean by_other_name = is_found(search, event.name, &entry);
        if (is_found(search, name, &entry) || by_other_name)
            add_entry(search, entry);
    }
}

static gboolean is_hardware(const pfm_pmu_info_t *pmu)
{
    return pmu->type != PFM_PMU_TYPE_OS_GENERIC;
}

/* The boxes of a family have the same events, so they are listed once unless one is named. */
static void find_libpfm_events(Search *search)
{
    g_autoptr(Array) pmus = pfm_list_pmus(search->pfm);
    g_autoptr(GHashTable) families = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *pattern = search->query->pattern ?: "";
    g_autofree char *named = g_strndup(pattern, strcspn(pattern, ":"));
    foreach(const pfm_pmu_info_t, pmu, pmus)
    {
        if (is_hardware(pmu) && g_ascii_strcasecmp(pmu->name, named) == 0) {
            find_pmu_events(search, pmu, pmu->name);
            return;
        }
    }
    foreach(const pfm_pmu_info_t, pmu, pmus)
    {
        char *family = pfm_family_name(pmu);
        if (g_hash_table_add(families, family) && is_hardware(pmu))
            find_pmu_events(search, pmu, family);
    }
}

static void add_detail(Table *table, const Search *search, const Entry *entry, const char *word,
                       const char *kind, const char *description)
{
    g_autofree char *name =
        g_strconcat(search->query->for_reading ? "  " : entry->name, word, NULL);
    TABLE_ADD(table, value_text(name), value_text(kind), (Value){0}, value_text(description));
}

static void add_attributes(Table *table, const Search *search, const Entry *entry)
{
    gboolean is_cha = cha_is_named(entry->name);
    g_autoptr(Array) attributes = pfm_list_attributes(search->pfm, entry->pfm_index,
                                                      is_cha ? PFM_OS_NONE : PFM_OS_PERF_EVENT);
    foreach(const pfm_event_attr_info_t, one, attributes)
    {
        gboolean is_umask = one->type == PFM_ATTR_UMASK;
        g_autofree char *word =
            g_strconcat(":", one->name, one->type == PFM_ATTR_MOD_INTEGER ? "=N" : "", NULL);
        const char *meaning = is_cha && !is_umask ? cha_modifier_meaning(one->name) : NULL;
        add_detail(table, search, entry, word,
                   !is_umask     ? "modifier"
                   : one->is_dfl ? "default umask"
                                 : "umask",
                   meaning ?: one->desc);
    }
}

static void add_details(Table *table, const Search *search, const Entry *entry)
{
    if (entry->pfm_index != NOT_IN_LIBPFM)
        add_attributes(table, search, entry);
    for (int i = 0; entry->set && entry->set->events[i]; i++)
        add_detail(table, search, entry, "", "event", entry->set->events[i]);
    for (int i = 0; entry->set && entry->set->metrics[i].name; i++) {
        const SetMetric *metric = &entry->set->metrics[i];
        g_autofree char *text = g_strdup_printf("%s (%s)", metric->name, metric->unit);
        add_detail(table, search, entry, "", "metric", text);
    }
}

static void add_row(Table *table, const Search *search, const Entry *entry, gboolean in_detail)
{
    const char *text = entry->description ?: "", *stop = strstr(text, ". ");
    gboolean is_cut = stop && search->query->for_reading;
    g_autofree char *description = is_cut ? g_strndup(text, stop - text) : g_strdup(text);
    TABLE_ADD(table, value_text(entry->name), value_text(entry->kind),
              value_text(entry->is_here ? "yes" : "no"), value_text(description));
    if (in_detail)
        add_details(table, search, entry);
}

/* What a person who asked for one event wants to read after its table. */
static void explain_entry(Table *table, const Entry *entry)
{
    g_autoptr(GError) refusal = NULL;
    g_autoptr(EventSpec) event =
        entry->is_here ? NULL : event_parse(entry->set ? entry->set->events[0] : entry->name, NULL);
    if (event)
        perf_try_counter(event, &refusal);
    gboolean was_cut = entry->description && strstr(entry->description, ". ");
    if (was_cut || refusal)
        table_set_note(table, "%s%s%s%s", was_cut ? entry->description : "",
                       was_cut && refusal ? " " : "", refusal ? "It cannot be counted: " : "",
                       refusal ? refusal->message : "");
}

Table *catalog_of_events(const CatalogQuery *query)
{
    g_autoptr(Array) entries = array_new(sizeof(Entry));
    g_autofree char *whole = pfm_name_of(query->pattern ?: "");
    g_autofree char *glob = query->pattern ? g_strconcat("*", query->pattern, "*", NULL) : NULL;
    g_autoptr(GError) no_library = NULL;
    Search search = {query, whole, glob, pfm_load(&no_library), entries};
    find_generic_events(&search);
    find_kernel_aliases(&search);
    find_sets(&search);
    if (search.pfm)
        find_libpfm_events(&search);
    find_tracepoints(&search);

    Table *table = table_new((TableColumn[]){{"Event"}, {"Kind"}, {"Here"}, {"Description"}, {0}});
    const Entry *last = NULL;
    guint shown = 0;
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &array_index(entries, Entry, i);
        if (search.has_exact && !entry->is_exact)
            continue;
        add_row(table, &search, entry, query->with_details || entry->is_exact || entries->len == 1);
        last = entry;
        shown++;
    }
    if (no_library)
        table_set_note(table, "Each processor's own events are missing: %s.", no_library->message);
    else if (shown == 1)
        explain_entry(table, last);
    else if (!query->pattern)
        table_set_note(table, "A pattern also searches tracepoints and the PMUs of other machines, "
                              "as in 'weft events skx_unc_cha'. An event's name shows its umasks.");
    return table;
}

static gboolean pmu_is_wanted(const char *pattern, const char *name)
{
    g_autofree char *glob = g_strconcat("*", pattern ?: "", "*", NULL);
    return fnmatch(glob, name, FNM_CASEFOLD) == 0;
}

static void add_kernel_pmus(Table *table, const char *pattern)
{
    g_autoptr(GPtrArray) pmus = pmu_find("*");
    for (guint i = 0; i < pmus->len; i++) {
        const Pmu *pmu = pmus->pdata[i];
        g_autoptr(GPtrArray) formats = pmu_list_files(pmu, "format");
        g_autofree char *terms = g_strjoinv(", ", (char **)formats->pdata);
        g_autofree char *name = g_strconcat(pmu->name, "/", NULL);
        g_autofree char *description = *terms ? g_strconcat("Terms: ", terms, NULL) : NULL;
        if (pmu_is_wanted(pattern, name))
            TABLE_ADD(table, value_text(name), value_text("yes"), (Value){0},
                      value_text(description));
    }
}

Table *catalog_of_pmus(const char *pattern)
{
    Table *table = table_new(
        (TableColumn[]){{"PMU"}, {"Here"}, {"Events", COLUMN_COUNT}, {"Description"}, {0}});
    add_kernel_pmus(table, pattern);
    const Pfm *pfm = pfm_load(NULL);
    g_autoptr(Array) pmus = pfm ? pfm_list_pmus(pfm) : NULL;
    for (guint i = 0; pmus && i < pmus->len; i++) {
        const pfm_pmu_info_t *pmu = &array_index(pmus, pfm_pmu_info_t, i);
        g_autofree char *name = g_strconcat(pmu->name, "::", NULL);
        g_autofree char *ticks = g_strconcat(name, "UNC_C_CLOCKTICKS", NULL);
        g_autoptr(EventSpec) on_box = cha_is_named(name) ? event_parse(ticks, NULL) : NULL;
        if (is_hardware(pmu) && pmu_is_wanted(pattern, name))
            TABLE_ADD(table, value_text(name),
                      value_text((on_box ? !on_box->absence : pmu_is_here(pmu)) ? "yes" : "no"),
                      value_int(pmu->nevents), value_text(pmu->desc));
    }
    return table;
}
