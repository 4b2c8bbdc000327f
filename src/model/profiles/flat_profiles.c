#include "model/profiles/flat_profiles.h"

#include "model/stacks/stacks.h"
#include "report/read/scan.h"

static void clear_event(gpointer event)
{
    array_unref(((FlatEvent *)event)->buckets);
}

static void clear_module(gpointer module)
{
    array_unref(((FlatModule *)module)->events);
}

FlatProfile *flat_profile_new(const char *name, const char *magic)
{
    FlatProfile *profile = g_new(FlatProfile, 1);
    *profile = (FlatProfile){name, magic, NULL, array_new(sizeof(FlatModule))};
    array_set_clear_func(profile->modules, clear_module);
    return profile;
}

void flat_profile_free(FlatProfile *profile)
{
    if (!profile)
        return;
    array_unref(profile->modules);
    g_free(profile);
}

FlatModule *flat_profile_add_module(FlatProfile *profile, const char *path, guint64 load_address)
{
    FlatModule *module = array_slot(profile->modules, profile->modules->len);
    *module = (FlatModule){path, load_address, array_new(sizeof(FlatEvent))};
    array_set_clear_func(module->events, clear_event);
    return module;
}

FlatEvent *flat_module_add_event(FlatModule *module, const char *name, const char *description,
                                 guint64 period)
{
    FlatEvent *event = array_slot(module->events, module->events->len);
    *event = (FlatEvent){name, description, period, array_new(sizeof(FlatBucket))};
    return event;
}

/* For each row of one table, the array that its rows in the next table go to. */
typedef struct {
    KeySet ids;
    Array *children; /* Array * */
} Parents;

static void parents_add(Parents *parents, const ScanValue *id, Array *children)
{
    *(Array **)array_slot(parents->children, key_set_add(&parents->ids, &id->integer, 1)) =
        children;
}

/* NULL for a row whose parent was deleted, which is then left out. */
static Array *parents_find(const Parents *parents, const ScanValue *id)
{
    guint32 number = key_set_find(&parents->ids, &id->integer, 1);
    return number == KEY_ABSENT ? NULL : array_index(parents->children, Array *, number);
}

static const char *text_of(Report *report, const ScanValue *value)
{
    return report_intern(report, value->text ?: "");
}

static void read_profiles(Report *report, GPtrArray *all, Parents *profiles)
{
    g_autoptr(Scan) scan = scan_new(report, "WEFT_FLAT_PROFILES", "id, name, magic, trailer");
    for (const ScanValue *row; (row = scan_next(scan));) {
        FlatProfile *profile = flat_profile_new(text_of(report, &row[1]), text_of(report, &row[2]));
        profile->trailer = text_of(report, &row[3]);
        g_ptr_array_add(all, profile);
        parents_add(profiles, &row[0], profile->modules);
    }
}

static void read_modules(Report *report, const Parents *profiles, Parents *modules)
{
    g_autoptr(Scan) scan =
        scan_new(report, "WEFT_FLAT_MODULES", "id, profileId, path, loadAddress");
    for (const ScanValue *row; (row = scan_next(scan));) {
        FlatProfile profile = {.modules = parents_find(profiles, &row[1])};
        if (!profile.modules)
            continue;
        const FlatModule *module =
            flat_profile_add_module(&profile, text_of(report, &row[2]), row[3].integer);
        parents_add(modules, &row[0], module->events);
    }
}

static void read_events(Report *report, const Parents *modules, Parents *events)
{
    g_autoptr(Scan) scan =
        scan_new(report, "WEFT_FLAT_EVENTS", "id, flatModuleId, name, description, period");
    for (const ScanValue *row; (row = scan_next(scan));) {
        FlatModule module = {.events = parents_find(modules, &row[1])};
        if (!module.events)
            continue;
        const FlatEvent *event = flat_module_add_event(&module, text_of(report, &row[2]),
                                                       text_of(report, &row[3]), row[4].integer);
        parents_add(events, &row[0], event->buckets);
    }
}

static void read_buckets(Report *report, const Parents *events)
{
    const Stacks *stacks = report_stacks(report, STACKS_OF_SAMPLES);
    g_autoptr(Scan) scan =
        scan_new(report, "WEFT_FLAT_BUCKETS", "flatEventId, byteOffset, samples, stackId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        Array *buckets = parents_find(events, &row[0]);
        if (!buckets)
            continue;
        FlatBucket bucket = {row[1].integer, CLAMP(row[2].integer, 0, G_MAXUINT32),
                             stacks_find(stacks, row[3].integer)};
        array_add(buckets, bucket);
    }
}

static void *load(Report *report)
{
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)flat_profile_free);
    Parents levels[3] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++)
        levels[i].children = array_new(sizeof(Array *));
    read_profiles(report, all, &levels[0]);
    read_modules(report, &levels[0], &levels[1]);
    read_events(report, &levels[1], &levels[2]);
    if (all->len)
        read_buckets(report, &levels[2]);
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) {
        key_set_clear(&levels[i].ids);
        array_unref(levels[i].children);
    }
    return all;
}

const GPtrArray *report_flat_profiles(Report *report)
{
    static const ReportCache cache = {load, (GDestroyNotify)g_ptr_array_unref};
    return report_cached(report, &cache);
}
