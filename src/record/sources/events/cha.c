#include "record/sources/events/cha.h"

#include "base/error.h"
#include "record/sources/events/pfm.h"
#include "record/sources/events/pfm_event.h"

#define FILTER_ALL_OPCODES ((guint64)1 << 35)
#define FILTER_STATES ((guint64)0x3ff << 17)
#define FILTER_OPCODES ((guint64)0xfffff << 41)
#define UNNAMED G_MAXUINT64

typedef enum {
    EDGE,
    INVERT,
    THRESHOLD,
    LOCAL,
    REMOTE,
    NEAR_MEMORY,
    FAR_MEMORY,
    NON_COHERENT,
    ISOCHRONOUS,
    MODIFIER_COUNT,
} Modifier;

/* Those from LOCAL on are bits of config1, and for the two TOR events alone. */
static const struct {
    const char *name;
    int shift;
    const char *meaning;
} modifiers[MODIFIER_COUNT] = {
    [EDGE] = {"e", 18, "Count rising edges only; needs t of 1 or more"},
    [INVERT] = {"i", 23, "Invert the comparison with t"},
    [THRESHOLD] = {"t", 24, "Count cycles with at least this many occurrences, 0 to 255"},
    [LOCAL] = {"loc", 33, "Match a local target node; with neither loc nor rem, both match"},
    [REMOTE] = {"rem", 32, "Match a remote target node"},
    [NEAR_MEMORY] = {"lmem", 36, "Match near memory; with neither lmem nor rmem, both match"},
    [FAR_MEMORY] = {"rmem", 37, "Match what is not near memory"},
    [NON_COHERENT] = {"nc", 62, "Match non-coherent requests"},
    [ISOCHRONOUS] = {"isoc", 63, "Match isochronous requests"},
};

/* libpfm begins the description of an opcode with the name of its queue. */
static const struct {
    const char *name;
    guint8 umask;
} queues[] = {{"IRQ", 0x01}, {"PRQ", 0x04}, {"IPQ", 0x08}};

typedef struct {
    pfm_event_info_t event;
    guint64 values[MODIFIER_COUNT];
    GString *umasks; /* ":A:B", for libpfm */
    guint8 umask_bits;
    const pfm_event_attr_info_t *opcodes[2];
} Request;

gboolean cha_is_named(const char *text)
{
    return g_ascii_strncasecmp(text, CHA_FAMILY, strlen(CHA_FAMILY)) == 0;
}

static Modifier modifier_of(const char *word)
{
    size_t length = strcspn(word, "=");
    Modifier modifier = 0;
    while (modifier < MODIFIER_COUNT &&
           (g_ascii_strncasecmp(modifiers[modifier].name, word, length) != 0 ||
            modifiers[modifier].name[length]))
        modifier++;
    return modifier;
}

const char *cha_modifier_meaning(const char *name)
{
    return modifier_of(name) < MODIFIER_COUNT ? modifiers[modifier_of(name)].meaning : NULL;
}

static gboolean parse_switch(const char *text, guint64 *value)
{
    *value = !text || (*text && strchr("1yYtT", *text));
    return !text || (*text && strchr("01yYnNtTfF", *text) && !text[1]);
}

static gboolean take_modifier(Request *request, const char *word, GError **error)
{
    Modifier modifier = modifier_of(word);
    const char *name = modifiers[modifier].name;
    const char *text = strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
    guint64 value;
    if (modifier >= LOCAL && !cha_is_tor(request->event.code))
        return fail_usage(error, "%s applies only to UNC_C_TOR_INSERTS and UNC_C_TOR_OCCUPANCY",
                          name);
    if (modifier == THRESHOLD && !(text && parse_event_number(text, &value) && value <= 255))
        return fail_usage(error, "the threshold t takes a number from 0 to 255, as in t=1");
    if (modifier != THRESHOLD && !parse_switch(text, &value))
        return fail_usage(error, "%s takes 0 or 1, or no value", name);
    if (request->values[modifier] != UNNAMED && request->values[modifier] != value)
        return fail_usage(error, "%s is given twice, with different values", name);
    request->values[modifier] = value;
    return TRUE;
}

static gboolean refuse_word(const Request *request, const char *word, GError **error)
{
    if (strlen(word) == 1 && strchr("ukh", g_ascii_tolower(*word)))
        return fail_usage(error, "a CHA counts for the whole socket, so it has no privilege "
                                 "levels such as :u and :k");
    if (g_ascii_strncasecmp(word, "OPC", 3) == 0 && !cha_is_tor(request->event.code))
        return fail_usage(error, "opcodes apply only to UNC_C_TOR_INSERTS and UNC_C_TOR_OCCUPANCY");
    if (strchr(word, '='))
        return fail_usage(error,
                          "there is no modifier '%s'; a CHA has e, i, t, loc, rem, lmem, rmem, "
                          "nc and isoc",
                          word);
    return fail_usage(error, "%s has no umask '%s'; see 'weft events " CHA_FAMILY "0::%s'",
                      request->event.name, word, request->event.name);
}

static gboolean take_umask(Request *request, const Array *known, const char *word, GError **error)
{
    const pfm_event_attr_info_t *umask = strchr(word, '=') ? NULL : pfm_attribute_of(known, word);
    guint64 code = umask ? umask->code : 0;
    if (!umask && !(parse_event_number(word, &code) && code <= G_MAXUINT8))
        return refuse_word(request, word, error);
    if (umask && g_str_has_prefix(umask->name, "OPC")) {
        const pfm_event_attr_info_t **matcher = &request->opcodes[umask->name[3] == '1'];
        if (*matcher && *matcher != umask)
            return fail_usage(error,
                              "a matcher holds one opcode, so %s and %s cannot be combined; "
                              "use OPC0_ for one and OPC1_ for the other",
                              (*matcher)->name, umask->name);
        *matcher = umask;
        return TRUE;
    }
    request->umask_bits |= code;
    g_string_append_printf(request->umasks, ":%s", word);
    return TRUE;
}

static gboolean encode_umasks(const Pfm *pfm, const Request *request, const char *umasks,
                              guint64 *config, guint64 *filters, GError **error)
{
    g_autofree char *text = g_strconcat(CHA_FAMILY "0::", request->event.name, umasks, NULL);
    uint64_t codes[4] = {0};
    pfm_pmu_encode_arg_t encoding = {codes, .size = sizeof encoding, .count = G_N_ELEMENTS(codes)};
    int status = pfm->get_os_event_encoding(text, PFM_PLM3, PFM_OS_NONE, &encoding);
    *config = codes[0];
    *filters = codes[1] | codes[2] << 32;
    if (status == PFM_ERR_FEATCOMB && strcasestr(umasks, "STATE_CACHE_ANY"))
        return fail_usage(error, "STATE_CACHE_ANY cannot be combined with another state; name each "
                                 "state instead");
    return status == PFM_SUCCESS || pfm_event_explain(text, status, error);
}

/* libpfm wants the queue by name, though IA_MISS, for one, includes IRQ. So it is asked apart. */
static gboolean add_opcode(const Pfm *pfm, const Request *request,
                           const pfm_event_attr_info_t *opcode, guint64 *filters, GError **error)
{
    size_t queue = 0;
    while (queue + 1 < G_N_ELEMENTS(queues) && !g_str_has_prefix(opcode->desc, queues[queue].name))
        queue++;
    if (!(request->umask_bits & queues[queue].umask))
        return fail_usage(error, "an opcode needs the umask of its queue: %s needs %s",
                          opcode->name, queues[queue].name);
    g_autofree char *umasks = g_strconcat(":", queues[queue].name, ":", opcode->name, NULL);
    guint64 config, bits;
    gboolean ok = encode_umasks(pfm, request, umasks, &config, &bits, error);
    *filters |= bits & FILTER_OPCODES;
    return ok;
}

/* A request must match one of each pair, so with neither the event would count nothing. */
static gboolean settle_pair(guint64 *values, Modifier first, Modifier second, GError **error)
{
    gboolean is_chosen = values[first] == 1 || values[second] == 1;
    if (values[first] == UNNAMED)
        values[first] = !is_chosen;
    if (values[second] == UNNAMED)
        values[second] = !is_chosen;
    return values[first] || values[second] ||
           fail_usage(error, "with %s=0 and %s=0 nothing would match", modifiers[first].name,
                      modifiers[second].name);
}

static gboolean encode_tor_filter(const Pfm *pfm, Request *request, guint64 *filters,
                                  GError **error)
{
    *filters = request->opcodes[0] || request->opcodes[1] ? 0 : FILTER_ALL_OPCODES;
    for (int i = 0; i < 2; i++) {
        if (request->opcodes[i] && !add_opcode(pfm, request, request->opcodes[i], filters, error))
            return FALSE;
    }
    if (!request->umasks->len)
        return fail_usage(error, "%s needs a umask, such as IA_MISS", request->event.name);
    return settle_pair(request->values, LOCAL, REMOTE, error) &&
           settle_pair(request->values, NEAR_MEMORY, FAR_MEMORY, error);
}

static gboolean kernel_filters_states(guint8 umask)
{
    static const guint8 umasks[] = {0x03, 0x05, 0x09, 0x11, 0x31, 0x91};
    return memchr(umasks, umask, sizeof umasks) != NULL;
}

static gboolean encode(const Pfm *pfm, Request *request, EventSpec *event, GError **error)
{
    guint64 *values = request->values, config, states, filters = 0;
    if (values[EDGE] == 1 && (values[THRESHOLD] == 0 || values[THRESHOLD] == UNNAMED))
        return fail_usage(error, "edge detection (e) needs a threshold t of 1 or more");
    if ((cha_is_tor(request->event.code) && !encode_tor_filter(pfm, request, &filters, error)) ||
        !encode_umasks(pfm, request, request->umasks->str, &config, &states, error))
        return FALSE;
    if (request->event.code == CHA_LLC_LOOKUP && !kernel_filters_states(config >> 8))
        return fail_usage(error, "Linux sets the state filter for one kind of lookup at a time, so "
                                 "these umasks together would count nothing");
    filters |= states & FILTER_STATES;
    for (Modifier modifier = 0; modifier < MODIFIER_COUNT; modifier++) {
        if (values[modifier] != UNNAMED)
            *(modifier < LOCAL ? &config : &filters) |= values[modifier]
                                                        << modifiers[modifier].shift;
    }
    event->attributes.config = config;
    event->attributes.config1 = filters;
    return TRUE;
}

/* libpfm goes through all of an event's attributes to give one, and lists repeat their events. */
static const Array *attributes_of(const Pfm *pfm, int event)
{
    static GHashTable *known;
    known = known ?: g_hash_table_new(NULL, NULL);
    gpointer key = GINT_TO_POINTER(event);
    if (!g_hash_table_contains(known, key))
        g_hash_table_insert(known, key, pfm_list_attributes(pfm, event, PFM_OS_NONE));
    return g_hash_table_lookup(known, key);
}

static gboolean parse_event(const Pfm *pfm, EventSpec *event, const char *text, GError **error)
{
    g_autofree char *name = pfm_name_of(text);
    g_auto(GStrv) words = pfm_words_of(text);
    g_autofree char *on_first_box = g_strconcat(CHA_FAMILY "0::", name, NULL);
    g_autoptr(GString) umasks = g_string_new(NULL);
    Request request = {.event.size = sizeof request.event, .umasks = umasks};
    memset(request.values, 0xff, sizeof request.values);

    int index = pfm->find_event(on_first_box);
    if (index < 0 && g_ascii_strncasecmp(name, "UNC_CHA_", strlen("UNC_CHA_")) == 0)
        return fail_usage(error, "the events are spelled UNC_C_*, not UNC_CHA_*");
    if (index < 0 || pfm->get_event_info(index, PFM_OS_NONE, &request.event) != PFM_SUCCESS)
        return pfm_event_explain(on_first_box, PFM_ERR_NOTFOUND, error);
    const Array *known = attributes_of(pfm, index);
    for (char **word = words; *word; word++) {
        if (modifier_of(*word) < MODIFIER_COUNT ? !take_modifier(&request, *word, error)
                                                : !take_umask(&request, known, *word, error))
            return FALSE;
    }
    return encode(pfm, &request, event, error);
}

char *cha_short_name(const EventSpec *event)
{
    const char *prefix = cha_is_named(event->name) ? strcasestr(event->name, "::UNC_C_") : NULL;
    if (!prefix)
        return g_strdup(event->name);
    const char *rest = prefix + strlen("::UNC_C_");
    return event->box == EVERY_BOX ? g_strconcat("CHA ", rest, NULL)
                                   : g_strdup_printf("CHA %d %s", event->box, rest);
}

gboolean cha_is_box(const Pmu *pmu)
{
    g_autofree char *format = pmu_read(pmu, "format", "filter_not_nm");
    return format && g_str_has_prefix(pmu->name, "uncore_cha_") && pmu->number >= 0 &&
           pmu->number < CHA_MAX_BOXES && pmu->cpus->len;
}

GPtrArray *cha_find_boxes(char **absence)
{
    GPtrArray *boxes = pmu_find("uncore_cha");
    gboolean has_others = boxes->len > 0;
    for (guint i = boxes->len; i--;) {
        if (!cha_is_box(boxes->pdata[i]))
            g_ptr_array_remove_index(boxes, i);
    }
    if (!boxes->len)
        *absence = g_strdup(has_others ? "this machine's CHAs are not those of Skylake-X; write "
                                         "their events as uncore_cha/event=N,umask=N/"
                                       : "this machine has no Skylake-X CHA: sysfs lists no "
                                         "uncore_cha_N, as in most virtual machines");
    return boxes;
}

static void find_boxes(EventSpec *event)
{
    g_autoptr(GPtrArray) boxes = cha_find_boxes(&event->absence);
    guint total = boxes->len;
    for (guint i = total; event->box != EVERY_BOX && i--;) {
        if (((Pmu *)boxes->pdata[i])->number != event->box)
            g_ptr_array_remove_index(boxes, i);
    }
    if (total && !boxes->len)
        event->absence =
            g_strdup_printf("this machine has no box %d; sysfs lists %u", event->box, total);
    g_ptr_array_extend_and_steal(event->boxes, g_steal_pointer(&boxes));
}

gboolean cha_parse(EventSpec *event, const char *text, GError **error)
{
    const char *colons = strstr(text, "::");
    if (!colons)
        return fail_usage(error, "two colons go before the event, as in " CHA_FAMILY
                                 "*::UNC_C_CLOCKTICKS");
    const char *suffix = text + strlen(CHA_FAMILY);
    g_autofree char *box = g_strndup(suffix, colons - suffix);
    guint64 number;
    if (g_ascii_string_to_unsigned(box, 10, 0, CHA_MAX_BOXES - 1, &number, NULL))
        event->box = (int)number;
    else if (*box && !g_str_equal(box, "*"))
        return fail_usage(
            error, "the boxes are " CHA_FAMILY "0 to " CHA_FAMILY "%d, or " CHA_FAMILY "* for all",
            CHA_MAX_BOXES - 1);
    const Pfm *pfm = pfm_load(error);
    if (!pfm || !parse_event(pfm, event, colons + 2, error))
        return FALSE;
    event->is_cha = TRUE;
    find_boxes(event);
    return TRUE;
}
