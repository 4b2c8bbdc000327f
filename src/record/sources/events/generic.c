#include "record/sources/events/generic.h"

#define SOFTWARE(code) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##code
#define HARDWARE(code) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##code

/* Each gives a few thousand samples a second in a program that causes little else. */
enum {
    EVERY_ONE = 1,
    PAGE_FAULT_PERIOD = 53,
    MISS_PERIOD = 10007,
    ACCESS_PERIOD = 1000003,
    CYCLE_PERIOD = 3000017,
};

static const GenericEvent plain_events[] = {
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK), "CPU time"},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "CPU time, by each CPU's timer"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults", PAGE_FAULT_PERIOD},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "Page faults that read nothing from storage",
     PAGE_FAULT_PERIOD},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for storage",
     EVERY_ONE},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Times a thread left a CPU", EVERY_ONE,
     TRUE},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "Times a thread changed CPU",
     EVERY_ONE, TRUE},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS),
     "Unaligned accesses that the kernel mended", EVERY_ONE},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated",
     EVERY_ONE},
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "Core cycles", CYCLE_PERIOD},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "Cycles at the nominal frequency", CYCLE_PERIOD},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Bus cycles", ACCESS_PERIOD},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS), "Retired instructions", CYCLE_PERIOD},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Retired branches",
     ACCESS_PERIOD},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Mispredicted branches", MISS_PERIOD},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES),
     "Cache accesses, usually of the last level", ACCESS_PERIOD},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), "Cache misses, usually of the last level",
     MISS_PERIOD},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "Cycles stalled in fetch and decode", CYCLE_PERIOD},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "Cycles stalled in execution", CYCLE_PERIOD},
};

/* Both follow the kernel's numbers. A cache has the first `operation_count` operations. */
static const struct {
    const char *name, *description;
    guint operation_count;
} caches[] = {
    {"L1-dcache", "the first-level data cache", 3},
    {"L1-icache", "the first-level instruction cache", 1},
    {"LLC", "the last-level cache", 3},
    {"dTLB", "the data TLB", 3},
    {"iTLB", "the instruction TLB", 1},
    {"branch", "the branch predictor", 1},
    {"node", "the local NUMA node", 3},
};
static const struct {
    const char *one, *many;
} operations[] = {{"load", "loads"}, {"store", "stores"}, {"prefetch", "prefetches"}};

static void add_cache_event(Array *events, guint cache, guint operation, gboolean misses)
{
    const char *one = operations[operation].one, *many = operations[operation].many;
    g_autofree char *name =
        g_strconcat(caches[cache].name, "-", misses ? one : many, misses ? "-misses" : "", NULL);
    g_autofree char *description =
        g_strdup_printf("%c%s that %s %s", g_ascii_toupper(*many), many + 1,
                        misses ? "missed" : "went to", caches[cache].description);
    GenericEvent event = {g_intern_string(name),        NULL,
                          PERF_TYPE_HW_CACHE,           cache | operation << 8 | misses << 16,
                          g_intern_string(description), misses ? MISS_PERIOD : ACCESS_PERIOD};
    array_add(events, event);
}

const Array *generic_events(void)
{
    static Array *events;
    if (events)
        return events;
    events = array_new(sizeof(GenericEvent));
    array_append(events, plain_events, G_N_ELEMENTS(plain_events));
    for (guint cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
        for (guint operation = 0; operation < caches[cache].operation_count; operation++) {
            add_cache_event(events, cache, operation, FALSE);
            add_cache_event(events, cache, operation, TRUE);
        }
    }
    return events;
}

const char *generic_event_find(EventSpec *event, const char *text)
{
    const char *modifiers = strchrnul(text, ':');
    g_autofree char *name = g_strndup(text, modifiers - text);
    guint64 code;
    if (g_str_has_prefix(modifiers, "::"))
        return NULL;
    if (*name == 'r' && g_ascii_string_to_unsigned(name + 1, 16, 0, G_MAXUINT64, &code, NULL)) {
        event->attributes.type = PERF_TYPE_RAW;
        event->attributes.config = code;
        return modifiers;
    }
    foreach(const GenericEvent, known, generic_events())
    {
        if (g_ascii_strcasecmp(name, known->name) == 0 ||
            (known->other_name && g_ascii_strcasecmp(name, known->other_name) == 0)) {
            event->attributes.type = known->type;
            event->attributes.config = known->config;
            return modifiers;
        }
    }
    return NULL;
}

void generic_event_characterize(EventSpec *event)
{
    if (event->boxes->len || event->is_cha)
        return;
    if (event->attributes.type == PERF_TYPE_TRACEPOINT)
        event->usual_period = EVERY_ONE;
    if (event_is_clock(event) && !event->unit)
        event->unit = g_strdup("ns");
    foreach(const GenericEvent, known, generic_events())
    {
        if (known->type == event->attributes.type && known->config == event->attributes.config) {
            event->usual_period = known->usual_period;
            event->only_in_kernel = known->only_in_kernel;
        }
    }
}
