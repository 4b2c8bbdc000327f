/*
 * pprof's gzipped protocol buffer. Messages that follow each other read as one, so each string,
 * function and sample goes out by itself as soon as it is known.
 */
#include "export/stacks/chosen_profile.h"
#include "model/names.h"
#include "pprof.pb-c.h"

typedef struct {
    Sink *sink;
    const Profile *profile;
    FrameLister lister;
    KeySet strings, mappings, functions; /* by the addresses of their names */
    KeySet locations;
    Array *stack; /* guint64: the locations of the sample being written */
} Pprof;

static void write_part(Pprof *pprof, const Pprof__Profile *part)
{
    pprof__profile__pack(part,
                         (uint8_t *)sink_take(pprof->sink, pprof__profile__get_packed_size(part)));
}

/* Writes a Profile that holds only `item`, in its repeated field `field`. */
#define WRITE_ITEM(pprof, field, item) \
    do { \
        Pprof__Profile part = PPROF__PROFILE__INIT; \
        __auto_type only = item; \
        part.n_##field = 1; \
        part.field = &only; \
        write_part(pprof, &part); \
    } while (0)

static gint64 string_id(Pprof *pprof, const char *text)
{
    guint32 known = pprof->strings.count;
    guint32 id = key_set_add(&pprof->strings, KEY_OF(*text ? (gintptr)text : 0));
    if (id == known) {
        g_autofree char *valid = g_utf8_make_valid(text, -1);
        WRITE_ITEM(pprof, string_table, valid);
    }
    return id;
}

static guint64 mapping_id(Pprof *pprof, const char *module)
{
    if (!*module)
        return 0;
    guint32 known = pprof->mappings.count;
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = 1 + key_set_add(&pprof->mappings, KEY_OF((gintptr)module));
    if (mapping.id > known) {
        mapping.filename = string_id(pprof, module);
        mapping.has_functions = TRUE;
        mapping.has_filenames = mapping.has_line_numbers = mapping.has_inline_frames =
            report_has_rows(pprof->profile->report, "WEFT_FRAME_LINES");
        WRITE_ITEM(pprof, mapping, &mapping);
    }
    return mapping.id;
}

static guint64 function_id(Pprof *pprof, const Frame *frame)
{
    guint32 known = pprof->functions.count;
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id =
        1 + key_set_add(&pprof->functions, KEY_OF((gintptr)frame->function, (gintptr)frame->module,
                                                  (gintptr)frame->file));
    if (function.id > known) {
        function.name = string_id(pprof, frame->function);
        function.filename = string_id(pprof, frame->file ?: "");
        WRITE_ITEM(pprof, function, &function);
    }
    return function.id;
}

/* `frames` are a function and the calls that are inlined in it, outermost first. */
static guint64 location_id(Pprof *pprof, const Frame *frames, guint count)
{
    struct {
        gint64 function, line;
    } key[1 + MAX_INLINED_FRAMES];
    for (guint i = 0; i < count; i++) {
        key[i].function = (gint64)function_id(pprof, &frames[count - 1 - i]);
        key[i].line = frames[count - 1 - i].line;
    }
    guint32 known = pprof->locations.count;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = 1 + key_set_add(&pprof->locations, (const gint64 *)key, 2 * count);
    if (location.id <= known)
        return location.id;

    Pprof__Line lines[G_N_ELEMENTS(key)], *list[G_N_ELEMENTS(key)];
    for (guint i = 0; i < count; i++) {
        pprof__line__init(list[i] = &lines[i]);
        lines[i].function_id = key[i].function;
        lines[i].line = key[i].line;
    }
    location.mapping_id = frames->is_marker ? 0 : mapping_id(pprof, frames->module);
    location.n_line = count;
    location.line = list;
    WRITE_ITEM(pprof, location, &location);
    return location.id;
}

static Pprof__ValueType value_type(Pprof *pprof, const char *type, const char *unit)
{
    Pprof__ValueType value = PPROF__VALUE_TYPE__INIT;
    value.type = string_id(pprof, type);
    value.unit = string_id(pprof, unit);
    return value;
}

static Pprof__Label label(Pprof *pprof, const char *key, const char *text)
{
    Pprof__Label result = PPROF__LABEL__INIT;
    result.key = string_id(pprof, key);
    result.str = string_id(pprof, text);
    return result;
}

/* A count comes first, and then what it stands for: time, bytes or events. */
typedef struct {
    const char *count, *amount, *unit; /* either of the first two may be NULL */
    gboolean weight_is_amount;
} SampleTypes;

static SampleTypes sample_types_of(const Profile *profile, ProfileKind kind)
{
    const char *unit = profile->unit == UNIT_BYTES         ? "bytes"
                       : profile->unit == UNIT_NANOSECONDS ? "nanoseconds"
                                                           : "count";
    if (profile->names.weight)
        return (SampleTypes){profile->names.second_weight, profile->names.weight, unit, TRUE};
    if (profile->unit == UNIT_NANOSECONDS)
        return (SampleTypes){kind == PROFILE_OF_OS_CALLS ? "calls" : "samples", "wall", unit, TRUE};
    const char *count = profile->unit == UNIT_CYCLES ? "cycles" : "samples";
    return profile->event.name
               ? (SampleTypes){count, profile->event.name, "count"}
               : (SampleTypes){count, profile->period > 0 ? "cpu" : NULL, "nanoseconds"};
}

static void write_header(Pprof *pprof, const ExportRequest *request, SampleTypes types)
{
    const Profile *profile = pprof->profile;
    string_id(pprof, "");
    Pprof__ValueType count = value_type(pprof, types.count ?: "", "count");
    Pprof__ValueType cost = value_type(pprof, types.amount ?: "", types.unit);

    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.sample_type = (Pprof__ValueType *[]){&count, &cost} + !types.count;
    header.n_sample_type = !!types.count + !!types.amount;
    header.period_type =
        profile->period || profile->event.name || profile->names.weight ? &cost : &count;
    header.period = profile->event.name ? profile->event.period : profile->period ?: 1;
    header.duration_nanos = window_overlap(request->window, 0, report_duration(profile->report));
    g_autoptr(Scan) scan =
        scan_new(profile->report, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs");
    const ScanValue *start = scan_next(scan);
    header.time_nanos = start ? start->integer : 0;
    write_part(pprof, &header);
}

/* pprof takes the first mapping for the program. */
static void write_program_mapping(Pprof *pprof)
{
    const Stacks *stacks = pprof->profile->stacks;
    for (const Frame *frame = stacks->frames; frame < stacks->frames + stacks->frame_count;
         frame++) {
        if (*frame->module == '/' && !strstr(frame_module_name(frame), ".so")) {
            mapping_id(pprof, frame->module);
            return;
        }
    }
}

static void write_sample(Pprof *pprof, const WeightedStack *sum, SampleTypes types)
{
    Report *report = pprof->profile->report;
    const Array *frames = list_frames(&pprof->lister, sum);
    array_set_size(pprof->stack, 0);
    for (guint end = frames->len, start; end > 0; end = start) {
        for (start = end - 1; array_index(frames, Frame, start).is_inlined;)
            start--;
        guint64 id = location_id(pprof, &array_index(frames, Frame, start), end - start);
        array_add(pprof->stack, id);
    }

    Pprof__Label thread = label(pprof, "thread", profile_root_label(pprof->profile, sum));
    Pprof__Label pid =
        label(pprof, "pid", report_intern_printf(report, "%u", report_pid(report, sum->thread)));
    Pprof__Label tid =
        label(pprof, "tid", report_intern_printf(report, "%u", report_tid(report, sum->thread)));

    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.location_id = &array_index(pprof->stack, guint64, 0);
    sample.n_location_id = pprof->stack->len;
    gint64 values[] = {types.weight_is_amount ? sum->second_weight : sum->weight,
                       types.weight_is_amount ? sum->weight : sum->second_weight};
    sample.value = values + !types.count;
    sample.n_value = !!types.count + !!types.amount;
    sample.label = (Pprof__Label *[]){&thread, &pid, &tid};
    sample.n_label = pprof->profile->is_flat || !sum->thread ? 0 : 3;
    WRITE_ITEM(pprof, sample, &sample);
}

static gboolean write_pprof(const ExportRequest *request, Sink *sink, GError **error)
{
    g_autoptr(Profile) profile = choose_profile(request, error);
    if (!profile)
        return FALSE;
    g_autoptr(Array) stack = array_new(sizeof(guint64));
    Pprof pprof = {sink, profile, frame_lister_init(profile), .stack = stack};
    SampleTypes types = sample_types_of(profile, request->stacks);
    write_header(&pprof, request, types);
    write_program_mapping(&pprof);
    for (guint i = 0; i < profile->sums->len; i++)
        write_sample(&pprof, &array_index(profile->sums, WeightedStack, i), types);

    frame_lister_clear(&pprof.lister);
    key_set_clear(&pprof.strings);
    key_set_clear(&pprof.mappings);
    key_set_clear(&pprof.functions);
    key_set_clear(&pprof.locations);
    return TRUE;
}

const ExportFormat pprof_format = {.name = "pprof",
                                   .suffix = ".pb.gz",
                                   .takes = EXPORT_TAKES_WINDOW | EXPORT_TAKES_STACKS,
                                   .is_binary = TRUE,
                                   .is_gzipped = TRUE,
                                   .write = write_pprof};
