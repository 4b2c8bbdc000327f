/* Each GPU has a thread that reads it, since the driver may keep a caller waiting. */
#include "record/sources/gpu/gpu_metrics.h"

#include "base/containers/arrays.h"
#include "base/error.h"
#include "record/sources/gpu/nvml.h"

#define NOT_RECORDED "GPU metrics are not recorded: "

enum {
    LONGEST_STOP_US = 500000,
};

/* Counted, since a thread that is stuck in the driver is left behind. */
typedef struct {
    NvmlGpu gpu;
    Clock clock;
    gint64 interval;
    GAsyncQueue *readings, *stop, *stopped;
    /* For the loop's thread. */
    gboolean has_thread;
    guint32 named; /* the metrics that have a row in TARGET_INFO_GPU_METRICS */
} Poller;

typedef struct {
    Recording *recording;
    GPtrArray *pollers;
} GpuMetrics;

static void clear_poller(gpointer data)
{
    Poller *poller = data;
    g_async_queue_unref(poller->readings);
    g_async_queue_unref(poller->stop);
    g_async_queue_unref(poller->stopped);
}

static void release_poller(gpointer poller)
{
    g_atomic_rc_box_release_full(poller, clear_poller);
}

static gpointer poll_gpu(gpointer data)
{
    Poller *poller = data;
    for (gint64 pause = 0; !g_async_queue_timeout_pop(poller->stop, pause / 1000);) {
        GpuReading reading = nvml_read(&poller->gpu, clock_now(&poller->clock));
        g_async_queue_push(poller->readings, g_memdup2(&reading, sizeof reading));
        pause = MAX(reading.time + poller->interval - clock_now(&poller->clock), MILLISECOND);
    }
    g_async_queue_push(poller->stopped, poller);
    release_poller(poller);
    return NULL;
}

static void *create(Recording *recording, Target *target G_GNUC_UNUSED,
                    GError **error G_GNUC_UNUSED)
{
    if (!recording->options->gpu_metric_devices)
        return NULL;
    return g_memdup2(&(GpuMetrics){recording, g_ptr_array_new_with_free_func(release_poller)},
                     sizeof(GpuMetrics));
}

/* A word is a GPU's number, or the start of its UUID. */
static const NvmlGpu *find_gpu(const Array *gpus, const char *word)
{
    guint64 number = 0;
    gboolean is_number = g_ascii_string_to_unsigned(word, 10, 0, G_MAXUINT, &number, NULL);
    foreach(const NvmlGpu, gpu, gpus)
    {
        if (is_number ? gpu->number == number : *word && g_str_has_prefix(gpu->uuid, word))
            return gpu;
    }
    return NULL;
}

static void add_poller(GpuMetrics *metrics, const NvmlGpu *gpu)
{
    for (guint i = 0; i < metrics->pollers->len; i++) {
        if (((Poller *)metrics->pollers->pdata[i])->gpu.number == gpu->number)
            return;
    }
    Poller *poller = g_atomic_rc_box_new(Poller);
    *poller = (Poller){*gpu, .interval = metrics->recording->options->gpu_metric_interval_ns,
                       g_async_queue_new_full(g_free), g_async_queue_new(), g_async_queue_new()};
    g_ptr_array_add(metrics->pollers, poller);
}

static gboolean fail_with_choices(const Array *gpus, const char *word, GError **error)
{
    g_autoptr(GString) choices = g_string_new("all, cuda-visible, none");
    foreach(const NvmlGpu, gpu, gpus)
        g_string_append_printf(choices, ", %u (%s)", gpu->number, gpu->name);
    return fail_usage(error, "--gpu-metrics-devices takes %s; not '%s'", choices->str, word);
}

static gboolean choose_gpus(GpuMetrics *metrics, const Array *gpus, const Target *target,
                            GError **error)
{
    const char *list = metrics->recording->options->gpu_metric_devices;
    gboolean is_as_cuda = g_str_equal(list, "cuda-visible");
    if (is_as_cuda)
        list = g_environ_getenv(target->environment, "CUDA_VISIBLE_DEVICES") ?: "all";
    if (g_str_equal(list, "all")) {
        foreach(const NvmlGpu, gpu, gpus) add_poller(metrics, gpu);
        return TRUE;
    }
    g_auto(GStrv) words = g_strsplit(list, ",", -1);
    for (GStrv word = words; *word; word++) {
        const NvmlGpu *gpu = find_gpu(gpus, g_strstrip(*word));
        /* CUDA takes the words before one that it does not know. */
        if (!gpu)
            return is_as_cuda || fail_with_choices(gpus, *word, error);
        add_poller(metrics, gpu);
    }
    return TRUE;
}

/* After the fork, so that the program inherits nothing of NVML's. */
static gboolean open_gpus(void *source, const Target *target, GError **error)
{
    GpuMetrics *metrics = source;
    g_autoptr(GError) problem = NULL;
    g_autoptr(Array) gpus = nvml_open(&problem);
    if (gpus && !choose_gpus(metrics, gpus, target, error))
        return FALSE;
    if (!metrics->pollers->len)
        recording_note(metrics->recording, SEVERITY_WARNING, NOT_RECORDED "%s",
                       problem ? problem->message : "NVML shows no such GPU");
    return metrics->pollers->len > 0;
}

static gboolean start(void *source, Target *target G_GNUC_UNUSED, GError **error)
{
    GpuMetrics *metrics = source;
    for (guint i = 0; i < metrics->pollers->len; i++) {
        Poller *poller = g_atomic_rc_box_acquire(metrics->pollers->pdata[i]);
        poller->clock = metrics->recording->clock;
        GThread *thread = thread_new("weft-gpu", poll_gpu, poller, error);
        if (!thread) {
            release_poller(poller);
            return FALSE;
        }
        g_thread_unref(thread);
        poller->has_thread = TRUE;
    }
    return TRUE;
}

static void add_reading(Rows *rows, Poller *poller, const GpuReading *reading)
{
    RowValue type = row_int(GLOBAL_ID_THIS_HOST | poller->gpu.number);
    for (GpuMetricId id = 0; id < GPU_METRIC_COUNT; id++) {
        if ((reading->present & ~poller->named) >> id & 1)
            ROWS_ADD(rows, TARGET_INFO_GPU_METRICS, .typeId = type,
                     .typeName = row_text(poller->gpu.name), .metricId = row_int(id),
                     .metricName = row_text(gpu_metric_name(id)));
        if (reading->present >> id & 1)
            ROWS_ADD(rows, GPU_METRICS, .timestamp = row_time(reading->time), .typeId = type,
                     .metricId = row_int(id), .value = row_int(reading->values[id]));
    }
    poller->named |= reading->present;
}

static void drain(void *source, gint64 now)
{
    GpuMetrics *metrics = source;
    for (guint i = 0; i < metrics->pollers->len; i++) {
        Poller *poller = metrics->pollers->pdata[i];
        for (GpuReading *reading; (reading = g_async_queue_try_pop(poller->readings));) {
            if (reading->time > now) {
                g_async_queue_push_front(poller->readings, reading);
                break;
            }
            if (window_at(&metrics->recording->window, reading->time))
                add_reading(metrics->recording->rows, poller, reading);
            g_free(reading);
        }
    }
}

static void finish(void *source)
{
    GpuMetrics *metrics = source;
    for (guint i = 0; i < metrics->pollers->len; i++) {
        const Poller *poller = metrics->pollers->pdata[i];
        if (!poller->named)
            recording_note(metrics->recording, SEVERITY_WARNING,
                           "GPU %u has no metrics: the run was shorter than one reading, or the "
                           "driver gave none",
                           poller->gpu.number);
    }
}

static void free_metrics(void *source)
{
    GpuMetrics *metrics = source;
    for (guint i = 0; i < metrics->pollers->len; i++)
        g_async_queue_push(((Poller *)metrics->pollers->pdata[i])->stop, metrics);
    for (guint i = 0; i < metrics->pollers->len; i++) {
        Poller *poller = metrics->pollers->pdata[i];
        if (poller->has_thread)
            g_async_queue_timeout_pop(poller->stopped, LONGEST_STOP_US);
    }
    g_ptr_array_unref(metrics->pollers);
    g_free(metrics);
}

const SourceType gpu_metrics_source = {
    .create = create,
    .open = open_gpus,
    .start = start,
    .drain = drain,
    .finish = finish,
    .free = free_metrics,
};
