#include "analysis/diff/run.h"

#include <math.h>

#include "analysis/stats/common.h"
#include "analysis/waits/python.h"
#include "model/lacks/lacks.h"
#include "model/lacks/unrecorded.h"
#include "model/profiles/heap.h"
#include "model/profiles/hexagon_paths.h"
#include "model/profiles/profile.h"
#include "model/stacks/sample_types.h"

typedef struct {
    DiffRun *run;
    Report *report;
    const DiffSource *source;
    const Table *table;
} Reader;

static const char *keep(DiffRun *run, const char *text)
{
    return text ? text_store_add(&run->texts, text, strlen(text)) : NULL;
}

static Sheet *new_sheet(const Reader *reader, const char *unit, double period)
{
    Sheet *sheet = array_slot(reader->run->sheets, reader->run->sheets->len);
    *sheet =
        (Sheet){reader->source, keep(reader->run, unit), NULL, period, array_new(sizeof(Reading))};
    return sheet;
}

static void sheet_clear(void *sheet)
{
    array_unref(((Sheet *)sheet)->readings);
}

static void add(const Reader *reader, Sheet *sheet, Reading reading)
{
    if (!isfinite(reading.value))
        return;
    reading.name = keep(reader->run, reading.name ?: "");
    reading.detail = keep(reader->run, reading.detail);
    array_add(sheet->readings, reading);
}

static double number_at(const Reader *reader, size_t row, ColumnRole role)
{
    return value_number(table_value(reader->table, row, role));
}

static const char *text_at(const Reader *reader, size_t row, ColumnRole role)
{
    Value cell = table_value(reader->table, row, role);
    return cell.type == VALUE_TEXT ? cell.text : NULL;
}

static gboolean is_empty_at(const Reader *reader, size_t row, ColumnRole role)
{
    return table_value(reader->table, row, role).type == VALUE_NULL;
}

/* A Hexagon log with no recording merged into it. */
static gboolean is_simulation(Report *report)
{
    return report_has_call_paths(report) && report_is_from_weft(report) &&
           !report_setting(report, "COMMAND");
}

/* Cycles that were sampled at a steady rate share out the time that their samples stand for. */
static double nanoseconds_of_a_cycle(Report *report)
{
    g_autoptr(Profile) profile = profile_of_samples(report, (ProfileQuery){ALL_TIME});
    double cycles = 0, samples = 0;
    foreach(const WeightedStack, sum, profile->sums)
    {
        cycles += (double)sum->weight;
        samples += (double)sum->second_weight;
    }
    return samples * (double)sample_period_of(report) / MAX(cycles, 1);
}

static SampleWorth worth_of_value(Report *report, const SampleType *type)
{
    if (sample_type_is_cpu_time(type))
        return (SampleWorth){NULL, 1};
    if (sample_period_of(report) && !report_has_chosen_sample_type(report))
        return (SampleWorth){NULL, nanoseconds_of_a_cycle(report)};
    const char *unit = sample_type_nanoseconds(type) ? "ns of "
                       : sample_type_bytes(type)     ? "bytes of "
                                                     : "";
    return (SampleWorth){report_intern_printf(report, "%s%s", unit, type->name), 1};
}

static SampleWorth worth_of_cpu_sample(Report *report)
{
    const SampleType *type = report_weighed_sample_type(report);
    if (type)
        return worth_of_value(report, type);
    SampledEvent event = sampled_event_of(report);
    if (event.name)
        return (SampleWorth){event.name, (double)event.period};
    gint64 period = sample_period_of(report);
    return period ? (SampleWorth){NULL, (double)period} : (SampleWorth){UNTIMED_SAMPLES, 1};
}

SampleWorth sample_worth_of(Report *report)
{
    return report_has_call_paths(report) ? (SampleWorth){"cycles", 1} : worth_of_cpu_sample(report);
}

/* What one sample weighs. Where a file does not count them, the lightest function has one. */
static double weight_of_a_sample(const Reader *reader)
{
    double all = 0, samples = 0, least = INFINITY;
    for (size_t row = 0; row < reader->table->row_count; row++) {
        double amount = number_at(reader, row, HOLDS_AMOUNT);
        all += amount;
        samples += number_at(reader, row, HOLDS_COUNT);
        least = amount > 0 ? MIN(least, amount) : least;
    }
    return !report_weighed_sample_type(reader->report) || all == 0 ? 1
           : samples > 0                                           ? all / samples
                                                                   : least;
}

static void read_functions(const Reader *reader)
{
    double weight = weight_of_a_sample(reader);
    SampleWorth worth = worth_of_cpu_sample(reader->report);
    Sheet *sheet =
        reader->table->row_count ? new_sheet(reader, worth.unit, weight * worth.period) : NULL;
    for (size_t row = 0; row < reader->table->row_count; row++) {
        double amount = number_at(reader, row, HOLDS_AMOUNT);
        add(reader, sheet,
            (Reading){text_at(reader, row, HOLDS_NAME), text_at(reader, row, HOLDS_MODULE),
                      amount * worth.period, number_at(reader, row, HOLDS_COUNT) ?: amount / weight,
                      .in_callees =
                          (number_at(reader, row, HOLDS_INCLUSIVE) - amount) * worth.period});
    }
}

static void read_spans(const Reader *reader)
{
    const Table *table = reader->table;
    if (!table->row_count)
        return;
    Array *sheets = reader->run->sheets;
    Sheet *sheet = sheets->len ? &array_index(sheets, Sheet, sheets->len - 1) : NULL;
    if (!sheet || sheet->source != reader->source)
        sheet = new_sheet(reader, NULL, 0);
    for (size_t row = 0; row < table->row_count; row++)
        add(reader, sheet,
            (Reading){text_at(reader, row, HOLDS_NAME), NULL, number_at(reader, row, HOLDS_AMOUNT),
                      number_at(reader, row, HOLDS_COUNT),
                      number_at(reader, row, HOLDS_DEVIATION)});
}

/* There may be millions of names, so their rows come in batches. */
static void take_spans(const Table *rows, void *data)
{
    Reader reader = *(const Reader *)data;
    reader.table = rows;
    read_spans(&reader);
}

/* Lines move from one version to the next. */
static char *without_line(const char *name)
{
    const char *place = python_name_place(name);
    return place ? g_strndup(name, place - name) : g_strdup(name);
}

/*
 * Not from wait_sum, whose kinds hide what an idle worker waited in. Its role, like a cause that is
 * named from a sample, varies between runs, so neither is part of the name.
 */
static void read_waits(DiffRun *run, Report *report, TimeWindow window)
{
    static const DiffSource source = {"Wait", "waits", "wait_sum", MEASURE_SPANS, LEVEL_WAIT};
    /* They have other kinds and names than the same waits have in a recording. */
    static const DiffSource untraced = {"Wait", "waits without OS calls", "wait_sum", MEASURE_SPANS,
                                        LEVEL_WAIT};
    StatsVariant variants;
    /* A simulator's threads only take turns, which is no waiting. */
    if (!stats_may_have_rows(stats_find(source.report, &variants, NULL), report) ||
        is_simulation(report) || report_unrecorded(report) & UNRECORDED_TIMES)
        return;
    const Waits *waits = report_waits(report);
    g_autoptr(CriticalPath) path = critical_path(waits, window);
    g_autoptr(Array) groups = wait_groups(waits, path, window);
    run->thread_count = waits->threads->len;
    Reader reader = {run, report,
                     report_unrecorded(report) & UNRECORDED_OS_CALLS ? &untraced : &source};
    Sheet *sheet = new_sheet(&reader, NULL, 0);
    foreach(const WaitGroup, group, groups)
    {
        const char *kind =
            time_kind_name(wait_is_throttled(group->longest) ? TIME_THROTTLED : group->kind);
        /* Which function lost its CPU is chance. */
        g_autofree char *waiter = without_line(group->waiter), *cause = without_line(group->cause);
        g_autofree char *name =
            group->kind == TIME_NO_CPU ? g_strdup(kind) : g_strdup_printf("%s in %s", kind, waiter);
        /* A group has no deviation. That of an exponential distribution is its mean. */
        double time = (double)group->time, count = (double)group->count;
        add(&reader, sheet,
            (Reading){name, cause, time, count, time / count, group->role >= WAIT_IN_BACKGROUND,
                      group->kind == TIME_NO_CPU || group->longest->cause == NOBODY});
    }
}

/* Not from heap_sum, which has no column for the error of sampling. */
static void read_heap(DiffRun *run, Report *report, TimeWindow window, HeapKind kind)
{
    static const DiffSource sources[][2] = {
        [HEAP_OF_PROCESSES] = {{"Allocated by", "allocations", "heap_sum", MEASURE_BYTES,
                                LEVEL_WORK, TRUE},
                               {"Peak held by", "heap peaks", "heap_sum", MEASURE_BYTES, LEVEL_WORK,
                                TRUE}},
        [HEAP_OF_GPUS] = {{"GPU allocated by", "GPU allocations", "gpu_memory_sum", MEASURE_BYTES,
                           LEVEL_WORK, TRUE},
                          {"GPU peak held by", "GPU memory peaks", "gpu_memory_sum", MEASURE_BYTES,
                           LEVEL_WORK, TRUE}},
    };
    g_autoptr(Heap) heap = heap_new(report, kind, (ProfileQuery){window});
    if (!heap->sites->len)
        return;
    g_autoptr(Array) places = heap_places(heap, BY_MODULE | BY_FUNCTION, FALSE);
    for (HeapMeasure measure = HEAP_ALLOCATED; measure <= HEAP_AT_PEAK; measure++) {
        Reader reader = {run, report, &sources[kind][measure]};
        Sheet *sheet = new_sheet(&reader, "MB", 0);
        foreach(const HeapPlace, place, places)
        {
            const HeapTotals *totals = &place->totals;
            double bytes =
                (double)(measure == HEAP_AT_PEAK ? totals->at_peak : totals->allocated).bytes;
            double share = MIN(bytes / (double)MAX(totals->allocated.bytes, 1), 1);
            add(&reader, sheet,
                (Reading){place->place.function ?: NO_STACK_NAME,
                          place->frame ? frame_module_name(place->frame) : NULL, bytes / 1e6,
                          .variance = share * totals->variance / 1e12});
        }
    }
}

static void read_hexagon(const Reader *reader)
{
    Sheet *sheet = new_sheet(reader, "cycles", 0);
    for (size_t row = 0; row < reader->table->row_count; row++)
        add(reader, sheet,
            (Reading){text_at(reader, row, HOLDS_NAME), NULL,
                      number_at(reader, row, HOLDS_AMOUNT)});
}

/* An event's rows are together, with the heaviest first. */
static void read_flat(const Reader *reader)
{
    Sheet *sheet = NULL;
    for (size_t row = 0; row < reader->table->row_count; row++) {
        double value = number_at(reader, row, HOLDS_AMOUNT),
               samples = number_at(reader, row, HOLDS_COUNT);
        const char *event = text_at(reader, row, HOLDS_UNIT) ?: "";
        if (!sheet || !g_str_equal(sheet->unit, event))
            sheet = new_sheet(reader, event, MAX(value / MAX(samples, 1), 1));
        add(reader, sheet,
            (Reading){text_at(reader, row, HOLDS_NAME), text_at(reader, row, HOLDS_MODULE), value,
                      samples});
    }
}

/* Each counter is a sheet, since one that a run lacks was not counted, and is not 0. */
static void read_counters(const Reader *reader)
{
    g_auto(Groups) sheets = groups_init(sizeof(guint), NULL);
    for (size_t row = 0; row < reader->table->row_count; row++) {
        if (is_empty_at(reader, row, HOLDS_READING) || !is_empty_at(reader, row, HOLDS_PART) ||
            !isfinite(number_at(reader, row, HOLDS_READING)))
            continue;
        const char *name = report_intern(reader->report, text_at(reader, row, HOLDS_NAME) ?: "");
        guint *number = groups_get(&sheets, KEY_OF((gintptr)name));
        if (!*number) {
            Sheet *sheet = new_sheet(reader, text_at(reader, row, HOLDS_UNIT) ?: "events", 0);
            sheet->subject = keep(reader->run, name);
            add(reader, sheet, (Reading){name});
            *number = reader->run->sheets->len;
        }
        Reading *sum =
            (Reading *)array_index(reader->run->sheets, Sheet, *number - 1).readings->data;
        /* Over the processes of a merged report, counts add up and metrics are averaged. */
        double value = number_at(reader, row, HOLDS_READING);
        sum->count++;
        sum->value +=
            is_empty_at(reader, row, HOLDS_COUNT) ? (value - sum->value) / sum->count : value;
    }
}

/* clang-format off */
#define SPANS(kind, plural, report, level) {{kind, plural, report, MEASURE_SPANS, level}, read_spans}
#define CALLS(api, report) SPANS(api " call", api " calls", report, LEVEL_CALL)
#define MARKERS(api, report) SPANS(api " range", api " ranges", report, LEVEL_RANGE)
static const struct {
    DiffSource source;
    void (*read)(const Reader *reader);
} sources[] = {
    {{"Function", "CPU samples", "cpu_func_sum", MEASURE_SAMPLES, LEVEL_WORK, TRUE}, read_functions},
    {{"Hexagon function", "Hexagon functions", "hexagon_func_sum", MEASURE_EXACT, LEVEL_WORK},
     read_hexagon},
    {{"Flat profile", "flat profiles", "flat_sum", MEASURE_SAMPLES, LEVEL_WORK, TRUE}, read_flat},
    {{"Counter", "counts", "counter_sum", MEASURE_COUNTER, LEVEL_WORK}, read_counters},
    SPANS("Kernel", "GPU kernels", "cuda_gpu_kern_sum", LEVEL_WORK),
    SPANS("GPU memory", "GPU copies and fills", "cuda_gpu_mem_time_sum", LEVEL_WORK),
    SPANS("GPU work", "graphics workloads", "gpu_workload_sum", LEVEL_WORK),
    SPANS("Range", "NVTX ranges", "nvtx_sum:folded", LEVEL_RANGE),
    SPANS("OpenMP", "OpenMP events", "openmp_sum", LEVEL_RANGE),
    CALLS("OS", "osrt_sum"), CALLS("MPI", "mpi_event_sum"), CALLS("CUDA", "cuda_api_sum"),
    CALLS("cuBLAS", "cublas_sum"), CALLS("cuDNN", "cudnn_sum"), CALLS("NCCL", "nccl_sum"),
    CALLS("OpenGL", "opengl_api_sum"), CALLS("Vulkan", "vulkan_api_sum"),
    CALLS("DX12", "dx12_api_sum"),
    MARKERS("OpenGL", "opengl_khr_range_sum"), MARKERS("OpenGL GPU", "opengl_khr_gpu_range_sum"),
    MARKERS("Vulkan", "vulkan_marker_sum"), MARKERS("Vulkan GPU", "vulkan_gpu_marker_sum"),
    MARKERS("DX11", "dx11_pix_sum"), MARKERS("DX12", "dx12_pix_sum"),
    MARKERS("DX12 GPU", "dx12_gpu_marker_sum"),
};
/* clang-format on */

static void read_wall_time(DiffRun *run, Report *report, TimeWindow window)
{
    static const DiffSource measured = {"Wall", "wall times", NULL, MEASURE_SPANS, LEVEL_WALL};
    static const DiffSource simulated = {"Wall", "simulated times", NULL, MEASURE_EXACT,
                                         LEVEL_WALL};
    Reader reader = {run, report, is_simulation(report) ? &simulated : &measured};
    gint64 duration = report_duration(report);
    if (duration > 0 && !(report_unrecorded(report) & UNRECORDED_TIMES))
        add(&reader, new_sheet(&reader, NULL, 0),
            (Reading){"Wall time", NULL, (double)window_overlap(window, 0, duration), 1});
}

static void read_build_ids(DiffRun *run, Report *report)
{
    g_autoptr(Scan) scan = scan_new(report, "WEFT_MODULES", "path, buildId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        const char *module = frame_module_name(&(Frame){.module = row[0].text ?: ""});
        const char *known = g_hash_table_lookup(run->build_ids, module), *id = row[1].text ?: "";
        g_hash_table_insert(run->build_ids, (char *)keep(run, module),
                            (char *)keep(run, !known || g_str_equal(known, id) ? id : ""));
    }
}

DiffRun *diff_run_read(Report *report, TimeWindow window, GError **error)
{
    g_autoptr(DiffRun) run = g_new(DiffRun, 1);
    *run = (DiffRun){g_strdup(report_path(report)), array_new(sizeof(Sheet)),
                     g_hash_table_new(g_str_hash, g_str_equal),
                     .exit_status = report_exit_status(report), .lacks = lacks_new()};
    array_set_clear_func(run->sheets, sheet_clear);
    lacks_add_all(run->lacks, report_lacks(report));
    read_wall_time(run, report, window);
    read_build_ids(run, report);
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        StatsQuery query = {report, window};
        const StatsReport *kind = stats_find(sources[i].source.report, &query.variants, NULL);
        if (!stats_may_have_rows(kind, report))
            continue;
        Reader reader = {run, report, &sources[i].source};
        if (sources[i].read == read_spans)
            query.drain = (TableDrain){take_spans, &reader};
        g_autoptr(Table) table = stats_run(kind, &query, error);
        if (!table)
            return NULL;
        reader.table = table;
        sources[i].read(&reader);
    }
    read_waits(run, report, window);
    read_heap(run, report, window, HEAP_OF_PROCESSES);
    read_heap(run, report, window, HEAP_OF_GPUS);
    run->has_python_frames = report_shows_python_frames(report);
    return report_check(report, error) ? g_steal_pointer(&run) : NULL;
}

void diff_run_free(DiffRun *run)
{
    if (!run)
        return;
    g_free(run->path);
    array_unref(run->sheets);
    array_unref(run->lacks);
    g_hash_table_unref(run->build_ids);
    text_store_clear(&run->texts);
    g_free(run);
}
