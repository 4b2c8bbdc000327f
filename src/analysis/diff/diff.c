/* Matches the readings of all runs by name, through a sorter, since there may be millions. */
#include "analysis/diff/diff.h"

#include "analysis/stats/common.h"

enum {
    ENOUGH_RUNS = 4,
    MAX_OPEN_ENTRIES = 1024,
};

/* What an entry's readings in the latest run that has any add up to, until another run has one. */
typedef struct {
    const DiffRun *run;
    double value, count, within;
    guint runs; /* that are in the Amount already */
} Pending;

typedef struct {
    DiffEntry entry;
    Pending sides[SIDE_COUNT];
    double largest;
} Tracker;

/* A reading in the sorter. The key has a hash of its identity, its place and its side. */
typedef struct {
    SorterKey key;
    const DiffRun *run;
    Reading reading;
    gint64 identity[]; /* the number of its family, and then its name */
} ReadingRecord;

typedef struct {
    Diff *diff;
    KeySet family_keys;
    Sorter *readings;
    KeySet open_keys; /* of the entries whose readings are coming out of the sorter */
    Array *trackers;  /* for those */
} Gathering;

/* Equal texts give the same pointer. */
static const char *intern(Diff *diff, const char *text)
{
    return text ? text_set_add(&diff->texts, text) : NULL;
}

static void G_GNUC_PRINTF(3, 4) add_note(Diff *diff, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    DiffNote note = {g_strdup_vprintf(format, arguments), g_strdup(name)};
    va_end(arguments);
    array_add(diff->notes, note);
}

static void note_clear(void *data)
{
    DiffNote *note = data;
    g_free(note->text);
    g_free(note->name);
}

static guint32 number_family(Gathering *gathering, const Sheet *sheet)
{
    Diff *diff = gathering->diff;
    Family key = {sheet->source, intern(diff, sheet->unit), intern(diff, sheet->subject)};
    guint32 number =
        key_set_add(&gathering->family_keys,
                    KEY_OF((gintptr)key.source, (gintptr)key.unit, (gintptr)key.subject));
    if (number == diff->families->len)
        g_ptr_array_add(diff->families, g_memdup2(&key, sizeof key));
    return number;
}

/* Welford's update, for `runs` more that each have `value`. */
static void add_runs(Amount *amount, Pending *pending, double value, guint runs)
{
    if (!runs)
        return;
    double distance = value - amount->mean;
    pending->runs += runs;
    amount->mean += distance * runs / pending->runs;
    amount->squares += distance * (value - amount->mean) * runs;
}

static void close_run(Amount *amount, Pending *pending)
{
    add_runs(amount, pending, pending->value, pending->run != NULL);
    amount->count += pending->count;
    amount->within = pending->within;
    *pending = (Pending){.runs = pending->runs};
}

static void add_spans(Pending *pending, const Reading *reading)
{
    double count = pending->count + reading->count;
    if (pending->count > 0 && reading->count > 0) {
        double distance = reading->value / reading->count - pending->value / pending->count;
        pending->within += distance * distance * pending->count * reading->count / count;
    }
    pending->within += reading->deviation * reading->deviation * MAX(reading->count - 1, 0);
    pending->within += reading->variance;
    pending->value += reading->value;
    pending->count = count;
}

/* These wait by spinning, so their CPU time grows with somebody else's. */
static gboolean is_spinning_runtime(const char *module)
{
    static const char *const runtimes[] = {"libgomp",     "libomp",  "libiomp", "libmpi",
                                           "libopen-pal", "mca_",    "libucp.", "libuct.",
                                           "libfabric.",  "libcuda."};
    for (size_t i = 0; module && i < G_N_ELEMENTS(runtimes); i++) {
        if (g_str_has_prefix(module, runtimes[i]))
            return TRUE;
    }
    return FALSE;
}

static gboolean is_compared(const Family *family)
{
    return family->runs[SIDE_OLD] && family->runs[SIDE_NEW];
}

/* The hash has no random seed, because sums of reals depend on the order of the entries. */
static void sort_reading(Gathering *gathering, guint32 family, Side side, const DiffRun *run,
                         const Reading *reading, const char *name)
{
    size_t length = strlen(name);
    ReadingRecord *record =
        sorter_make(gathering->readings,
                    (SorterKey){(guint32)hash_of_text(name, length, family),
                                ~(gint64)sorter_count(gathering->readings),
                                sizeof *record + sizeof *record->identity + length + 1, side});
    record->run = run;
    record->reading = *reading;
    record->identity[0] = family;
    memcpy(record->identity + 1, name, length + 1);
}

static void add_reading(Gathering *gathering, const ReadingRecord *record)
{
    Diff *diff = gathering->diff;
    const Family *family = diff->families->pdata[record->identity[0]];
    if (!is_compared(family))
        return;
    const DiffSource *source = family->source;
    const Reading *reading = &record->reading;
    const DiffRun *run = record->run;
    Side side = record->key.tag;
    Tracker *tracker = array_slot(
        gathering->trackers, key_set_add(&gathering->open_keys, record->identity,
                                         (record->key.size - sizeof *record) / sizeof(gint64)));
    DiffEntry *entry = &tracker->entry;
    gboolean is_first = !entry->name;
    if (is_first) {
        const char *name = (const char *)(record->identity + 1);
        *entry = (DiffEntry){family, text_store_add(&diff->names, name, strlen(name)),
                             .place = ~record->key.end};
    }
    if (is_first || reading->value > tracker->largest) {
        tracker->largest = reading->value;
        entry->detail = reading->detail;
        entry->is_idle = reading->is_idle;
        gboolean spins = source->is_code && is_spinning_runtime(reading->detail);
        entry->level = spins ? LEVEL_WAIT : reading->is_stall ? LEVEL_STALL : source->level;
    }
    Pending *pending = &tracker->sides[side];
    if (pending->run != run)
        close_run(&entry->sides[side], pending);
    pending->run = run;
    add_spans(pending, reading);
    entry->sides[side].in_callees += reading->in_callees;
}

static void add_run(Gathering *gathering, Side side, const DiffRun *run)
{
    foreach(const Sheet, sheet, run->sheets)
    {
        guint32 number = number_family(gathering, sheet);
        Family *family = gathering->diff->families->pdata[number];
        family->runs[side]++;
        family->period[side] = MAX(family->period[side], sheet->period);
        foreach(const Reading, reading, sheet->readings)
        {
            if (reading->value == 0 && sheet->source->is_code)
                continue;
            family->total[side] += reading->value;
            sort_reading(gathering, number, side, run, reading,
                         sheet->source->is_code
                             ? function_names_get(gathering->diff->function_names, reading->name,
                                                  reading->detail)
                             : reading->name);
        }
    }
}

static void settle_family(Diff *diff, Family *family)
{
    const DiffSource *source = family->source;
    const char *name = family->subject ?: source->is_code ? family->unit : NULL;
    const char *of = !name ? "" : family->subject ? " of %s" : " in units of %s";
    if (source->is_code && g_strcmp0(name, UNTIMED_SAMPLES) == 0)
        of = " without a period";
    if (!is_compared(family))
        add_note(diff, name, "Only the %s side has %s%s, so they are not compared.",
                 family->runs[SIDE_OLD] ? "old" : "new", source->plural, of);
    for (Side side = 0; side < SIDE_COUNT && is_compared(family); side++) {
        guint all = diff->runs[side]->len;
        /* A run without any call of a kind made none. One without samples did not measure. */
        if (source->measure == MEASURE_SPANS && source->level != LEVEL_WALL)
            family->runs[side] = all;
        if (family->runs[side] < all)
            add_note(diff, name, "Only %u of the %u %s runs have %s%s.", family->runs[side], all,
                     side == SIDE_OLD ? "old" : "new", source->plural, of);
        family->total[side] /= family->runs[side];
    }
}

/* An entry is 0 in the runs that lack it. */
static void settle_entries(Gathering *gathering)
{
    foreach(Tracker, tracker, gathering->trackers)
    {
        DiffEntry *entry = &tracker->entry;
        for (Side side = 0; side < SIDE_COUNT; side++) {
            Pending *pending = &tracker->sides[side];
            Amount *amount = &entry->sides[side];
            close_run(amount, pending);
            amount->in_callees /= MAX(pending->runs, 1);
            add_runs(amount, pending, 0, entry->family->runs[side] - pending->runs);
            amount->count /= entry->family->runs[side];
        }
        array_add(gathering->diff->entries, *entry);
    }
    array_set_size(gathering->trackers, 0);
    key_set_empty(&gathering->open_keys);
}

static void gather_entries(Gathering *gathering)
{
    gint64 hash = 0;
    for (const ReadingRecord *record; (record = sorter_next_or_exit(gathering->readings));) {
        if (record->key.start != hash && gathering->trackers->len >= MAX_OPEN_ENTRIES)
            settle_entries(gathering);
        hash = record->key.start;
        add_reading(gathering, record);
    }
    settle_entries(gathering);
}

static gboolean is_one_simulation(const GPtrArray *runs)
{
    gboolean is_exact = runs->len == 1;
    foreach(const Sheet, sheet, ((const DiffRun *)runs->pdata[0])->sheets)
    {
        is_exact &= sheet->source->measure == MEASURE_EXACT;
    }
    return is_exact;
}

static void note_method(Diff *diff)
{
    guint old = diff->runs[SIDE_OLD]->len, new = diff->runs[SIDE_NEW]->len;
    if (diff->is_exact)
        add_note(diff, NULL, "A simulator counts cycles exactly, so every change is real.");
    else if (old == 1 && new == 1)
        add_note(diff, NULL,
                 "With one run on each side, noise is judged by sampling error alone. That is "
                 "weaker than a test across runs, since it cannot see how much runs differ. For "
                 "that, compare two folders of five runs or more.");
    else if (old == 1 || new == 1)
        add_note(diff, NULL,
                 "The single %s run is taken to vary as much as the others do, which is weaker "
                 "than repeating it.",
                 old == 1 ? "old" : "new");
    else if (MIN(old, new) < ENOUGH_RUNS)
        add_note(diff, NULL,
                 "With so few runs, only large changes stand out. Record five or more.");
}

void diff_note_native_stacks(Diff *diff)
{
    add_note(diff, NULL, "Not every run has Python frames, so the native ones are compared.");
}

Diff *diff_new(GPtrArray *old_runs, GPtrArray *new_runs)
{
    Diff *diff = g_new(Diff, 1);
    *diff = (Diff){{g_ptr_array_ref(old_runs), g_ptr_array_ref(new_runs)},
                   array_new(sizeof(DiffEntry)),
                   .notes = array_new(sizeof(DiffNote)),
                   .families = g_ptr_array_new_with_free_func(g_free)};
    array_set_clear_func(diff->notes, note_clear);
    diff->function_names = function_names_new(diff->runs);
    diff->is_exact = is_one_simulation(old_runs) && is_one_simulation(new_runs);
    note_method(diff);

    Gathering gathering = {diff, .readings = sorter_new_within_limit(1),
                           .trackers = array_new(sizeof(Tracker))};
    for (Side side = 0; side < SIDE_COUNT; side++) {
        for (guint i = 0; i < diff->runs[side]->len; i++)
            add_run(&gathering, side, diff->runs[side]->pdata[i]);
    }
    for (guint i = 0; i < diff->families->len; i++)
        settle_family(diff, diff->families->pdata[i]);
    gather_entries(&gathering);
    sorter_free(gathering.readings);
    key_set_clear(&gathering.family_keys);
    key_set_clear(&gathering.open_keys);
    array_unref(gathering.trackers);
    if (function_names_lost_any(diff->function_names))
        add_note(diff, NULL,
                 "Code without symbols cannot be matched between builds. It is added up under its "
                 "module's name, in brackets.");

    diff_judge(diff);
    diff_find_moved_work(diff);
    diff_rank(diff);
    return diff;
}

void diff_free(Diff *diff)
{
    if (!diff)
        return;
    for (Side side = 0; side < SIDE_COUNT; side++)
        g_ptr_array_unref(diff->runs[side]);
    array_unref(diff->entries);
    array_unref(diff->notes);
    g_ptr_array_unref(diff->families);
    function_names_free(diff->function_names);
    text_set_clear(&diff->texts);
    text_store_clear(&diff->names);
    g_free(diff);
}
