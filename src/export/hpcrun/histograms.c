#include "export/hpcrun/histograms.h"

#include "base/containers/sorting.h"
#include "base/error.h"
#include "model/profiles/hpcrun_layout.h"
#include "model/profiles/profile.h"
#include "model/stacks/sampling.h"
#include "model/stacks/stacks.h"
#include "symbols/module.h"

/* A row of WEFT_MAPPINGS. */
typedef struct {
    gint64 process;
    const char *path;
    guint64 load_address, address, size;
} Segment;

/* The samples of one process at one instruction, and then in one bucket. */
typedef struct {
    gint64 process;
    const Frame *frame;
    guint64 samples;
    guint64 load_address, offset;
    const char *path;
} Hit;

typedef struct {
    Report *report;
    Array *segments;
    Array *hits;
    guint64 all_samples, kept_samples;
} Builder;

/* The format counts instructions, which a Python frame has none of. */
static const Frame *innermost_native(const Stacks *stacks, guint32 stack)
{
    for (guint32 depth = 0; depth < stacks->stacks[stack].depth; depth++) {
        if (!stacks_frame(stacks, stack, depth)->is_python)
            return stacks_frame(stacks, stack, depth);
    }
    return NULL;
}

static void count_hits(Builder *builder, TimeWindow window)
{
    g_autoptr(Profile) profile =
        profile_of_samples(builder->report, (ProfileQuery){window, .by_thread = TRUE});
    const Stacks *stacks = stacks_unfolded(profile->stacks);
    g_auto(KeySet) keys = {0};
    for (guint i = 0; i < profile->sums->len; i++) {
        const WeightedStack *sample = &array_index(profile->sums, WeightedStack, i);
        builder->all_samples += sample->weight;
        const Frame *frame = innermost_native(stacks, sample->stack);
        if (!frame || frame->module[0] != '/')
            continue;
        gint64 process = global_id_process(sample->thread);
        Hit *hit = array_slot(builder->hits, key_set_add(&keys, KEY_OF(process, (gintptr)frame)));
        *hit = (Hit){process, frame, hit->samples + sample->weight, .path = frame->module};
    }
}

static void read_segments(Builder *builder)
{
    g_autoptr(Scan) scan =
        scan_new(builder->report, "WEFT_MAPPINGS", "globalPid, module, loadAddress, address, size");
    for (const ScanValue *row; (row = scan_next(scan));) {
        Segment segment = {row[0].integer, report_name(builder->report, row[1].integer),
                           row[2].integer, row[3].integer, row[4].integer};
        array_add(builder->segments, segment);
    }
}

/* By path, the modules whose files still have the build id that was recorded. */
static GHashTable *open_unchanged_modules(Report *report)
{
    GHashTable *modules = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)module_unref);
    g_autoptr(Scan) scan = scan_new(report, "WEFT_MODULES", "path, buildId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        g_autoptr(Module) module =
            row[0].text && row[1].text ? module_open(row[0].text, NULL) : NULL;
        if (module && g_strcmp0(module->build_id, row[1].text) == 0)
            g_hash_table_insert(modules, (char *)report_intern(report, row[0].text),
                                module_ref(module));
    }
    return modules;
}

/* For reports from before WEFT_MAPPINGS. They know the addresses of only one process. */
static void infer_segments(Builder *builder)
{
    g_autoptr(GHashTable) modules = open_unchanged_modules(builder->report);
    g_auto(KeySet) known = {0};
    for (guint i = 0; i < builder->hits->len; i++) {
        const Hit *hit = &array_index(builder->hits, Hit, i);
        const Module *module = g_hash_table_lookup(modules, hit->path);
        const CodeSegment *code =
            module ? code_segments_at_address(module->code, hit->frame->file_address) : NULL;
        if (!code ||
            key_set_add(&known, KEY_OF(hit->process, (gintptr)code)) < builder->segments->len)
            continue;
        /* A frame that was first met as a caller has the address after its call. */
        guint64 bias = (hit->frame->address - hit->frame->file_address) & ~(guint64)1;
        Segment segment = {hit->process, hit->path, bias + code->address, code->address,
                           code->size};
        array_add(builder->segments, segment);
    }
}

static int compare_files(const void *left, const void *right)
{
    const Segment *a = left, *b = right;
    return COMPARE(a->process, b->process) ?: COMPARE((gintptr)a->path, (gintptr)b->path);
}

static int compare_places(const void *left, const void *right)
{
    const Segment *a = left, *b = right;
    int order = COMPARE(a->process, b->process) ?: COMPARE(a->load_address, b->load_address);
    return order ?: strcmp(a->path, b->path);
}

static Segment segment_of(const Hit *hit)
{
    return (Segment){hit->process, hit->path, hit->load_address};
}

static int compare_hits(const void *left, const void *right)
{
    Segment a = segment_of(left), b = segment_of(right);
    return compare_places(&a, &b)
               ?: COMPARE(((const Hit *)left)->offset, ((const Hit *)right)->offset);
}

/* A file that was loaded twice, as around an exec, has all its samples at its first address. */
static gboolean place_hit(const Builder *builder, Hit *hit)
{
    const Array *segments = builder->segments;
    Segment wanted = segment_of(hit);
    for (guint i = sorted_lower_bound(segments, &wanted, compare_files); i < segments->len; i++) {
        const Segment *segment = &array_index(segments, Segment, i);
        if (compare_files(segment, &wanted) != 0)
            break;
        guint64 offset = hit->frame->file_address - segment->address;
        if (offset < segment->size) {
            hit->load_address = segment->load_address;
            hit->offset = offset - offset % FLAT_BUCKET_SPAN;
            return TRUE;
        }
    }
    return FALSE;
}

static void place_hits(Builder *builder)
{
    sort_array(builder->segments, compare_files);
    guint kept = 0;
    for (guint i = 0; i < builder->hits->len; i++) {
        Hit *hit = &array_index(builder->hits, Hit, i);
        if (place_hit(builder, hit)) {
            builder->kept_samples += hit->samples;
            array_index(builder->hits, Hit, kept++) = *hit;
        }
    }
    sort_array(array_set_size(builder->hits, kept), compare_hits);
    sort_array(builder->segments, compare_places);
}

/* What one bucket cannot count goes into another at the same offset. */
static void add_to_bucket(Array *buckets, const Hit *hit)
{
    for (guint64 left = hit->samples; left;) {
        FlatBucket *last = buckets->len ? array_slot(buckets, buckets->len - 1) : NULL;
        if (!last || last->offset != hit->offset || last->samples == G_MAXUINT32)
            last = array_slot(buckets, buckets->len);
        guint32 part = MIN(left, G_MAXUINT32 - last->samples);
        *last = (FlatBucket){hit->offset, last->samples + part};
        left -= part;
    }
}

static const char *escaped(Report *report, const char *text)
{
    g_autofree char *result = flat_escape(text, strlen(text));
    return report_intern(report, result);
}

static FlatEvent describe_event(Report *report)
{
    SampledEvent event = sampled_event_of(report);
    if (event.name)
        return (FlatEvent){escaped(report, event.name), escaped(report, event.name), event.period};
    gint64 period = sample_period_of(report);
    return period ? (FlatEvent){"cpu-clock", "CPU time in nanoseconds", period}
                  : (FlatEvent){"samples", "Samples of an unknown period", 1};
}

static void clear_histograms(gpointer histograms)
{
    flat_profile_free(((ProcessHistograms *)histograms)->profile);
}

/* Segments and hits are in the same order, so one pass over both pairs them. */
static Array *fill_profiles(const Builder *builder)
{
    Array *all = array_new(sizeof(ProcessHistograms));
    array_set_clear_func(all, clear_histograms);
    FlatEvent event = describe_event(builder->report);
    const Hit *hit = &array_index(builder->hits, Hit, 0), *end = hit + builder->hits->len;
    ProcessHistograms *current = NULL;
    for (guint i = 0; i < builder->segments->len; i++) {
        const Segment *segment = &array_index(builder->segments, Segment, i);
        if (!current || current->process != segment->process) {
            if (hit == end || hit->process != segment->process)
                continue;
            current = array_slot(all, all->len);
            *current = (ProcessHistograms){segment->process, flat_profile_new("", FLAT_MAGIC)};
        } else if (compare_places(segment - 1, segment) == 0) {
            continue;
        }
        FlatModule *module = flat_profile_add_module(
            current->profile, escaped(builder->report, segment->path), segment->load_address);
        Array *buckets =
            flat_module_add_event(module, event.name, event.description, event.period)->buckets;
        for (Segment place;
             hit < end && (place = segment_of(hit), !compare_places(&place, segment));)
            add_to_bucket(buckets, hit++);
    }
    return all;
}

Array *histograms_of_samples(const ExportRequest *request, GError **error)
{
    Report *report = request->report;
    g_autoptr(Array) segments = array_new(sizeof(Segment));
    g_autoptr(Array) hits = array_new(sizeof(Hit));
    Builder builder = {report, segments, hits};
    count_hits(&builder, request->window);
    read_segments(&builder);
    gboolean is_inferred = !segments->len;
    if (is_inferred)
        infer_segments(&builder);
    place_hits(&builder);
    if (!report_check(report, error))
        return NULL;
    if (!hits->len) {
        if (builder.all_samples && !report_is_from_weft(report))
            (void)fail_with(error,
                            "%s does not say where its modules were loaded, which "
                            "hpcrun-flat needs; try --type pprof",
                            report_path(report));
        else
            export_lacks(request, builder.all_samples ? "samples in a known file" : "CPU samples",
                         error);
        return NULL;
    }
    if (builder.kept_samples < builder.all_samples)
        export_note(request,
                    "%ju of %ju samples are left out: hpcrun-flat has no place for the "
                    "kernel, the vDSO or generated code%s",
                    (uintmax_t)(builder.all_samples - builder.kept_samples),
                    (uintmax_t)builder.all_samples,
                    is_inferred ? ", and this report needs its binaries unchanged" : "");
    return fill_profiles(&builder);
}
