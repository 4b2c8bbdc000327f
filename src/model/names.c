#include "model/names.h"

#include <jansson.h>

#include "base/containers/key_set.h"
#include "report/enums.h"
#include "report/read/archives.h"
#include "report/read/scan.h"

typedef enum {
    THREAD_NAME,
    THREAD_PRIORITY,
    PROCESS_NAME,
    SYSTEM_ID,
    LATER_OWNER, /* of a pid, by its position among them */
    LATER_OWNERS_START,
    DOMAIN_NAME,
    GPU_BY_ID,
    GPU_BY_CUDA_NUMBER,
    GPU_IN_PROCESS,
    GPU_IN_MERGED_PROCESS,
    HOST_NAME,
    GRAPHICS_GPU,
    GENERIC_SOURCE_NAME,
    GENERIC_TYPE_NAME,
    SOURCE_OF_GENERIC_TYPE,
    QUEUE_NAME, /* plus the event class of its API */
} Subject;

typedef union {
    const char *text;
    gint64 number;
} Fact;

typedef struct {
    KeySet keys;
    Array *facts;
} Facts;

static Facts *facts_new(void)
{
    Facts *facts = g_new0(Facts, 1);
    facts->facts = array_new(sizeof(Fact));
    return facts;
}

static void facts_free(void *data)
{
    Facts *facts = data;
    key_set_clear(&facts->keys);
    array_unref(facts->facts);
    g_free(facts);
}

static Fact *facts_add(Facts *facts, Subject subject, gint64 owner, gint64 id)
{
    return array_slot(facts->facts, key_set_add(&facts->keys, KEY_OF(subject, owner, id)));
}

static const Fact *facts_find(const Facts *facts, Subject subject, gint64 owner, gint64 id)
{
    guint32 number = key_set_find(&facts->keys, KEY_OF(subject, owner, id));
    return number == KEY_ABSENT ? NULL : &array_index(facts->facts, Fact, number);
}

static const char *facts_text(const Facts *facts, Subject subject, gint64 owner, gint64 id)
{
    const Fact *fact = facts_find(facts, subject, owner, id);
    return fact && fact->text && *fact->text ? fact->text : NULL;
}

static const char *text_of(Report *report, const ScanValue *value)
{
    return value->text ? report_intern(report, value->text) : NULL;
}

static void add_gpus(Facts *facts, Report *report)
{
    /* Up to early 2021 the names were in a table of their own. */
    const char *table = report_has_column(report, "TARGET_INFO_GPU", "name")
                            ? "TARGET_INFO_GPU"
                            : "TARGET_INFO_CUDA_GPU";
    g_autoptr(Scan) gpus = scan_new(report, table, "id|deviceId, cuDevice, name");
    for (const ScanValue *row; (row = scan_next(gpus));) {
        facts_add(facts, GPU_BY_ID, 0, row[0].integer)->text = text_of(report, &row[2]);
        if (!scan_is_null(&row[1]))
            facts_add(facts, GPU_BY_CUDA_NUMBER, 0, row[1].integer)->text =
                text_of(report, &row[2]);
    }
    g_autoptr(Scan) devices = scan_new(report, "TARGET_INFO_CUDA_DEVICE", "pid, cudaId, gpuId");
    for (const ScanValue *row; (row = scan_next(devices));) {
        const char *name = facts_text(facts, GPU_BY_ID, 0, row[2].integer);
        facts_add(facts, GPU_IN_PROCESS, row[0].integer, row[1].integer)->text = name;
    }
    g_autoptr(Scan) merged = scan_new(report, "WEFT_PROCESS_GPUS", "globalPid, deviceId, name");
    for (const ScanValue *row; (row = scan_next(merged));)
        facts_add(facts, GPU_IN_MERGED_PROCESS, row[0].integer, row[1].integer)->text =
            text_of(report, &row[2]);
}

static void add_queues(Facts *facts, Report *report)
{
    g_autoptr(Scan) scan = scan_new(report, "WEFT_GRAPHICS_QUEUES",
                                    "globalPid, eventClass, contextId, nameId, gpu, deviceNameId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (!scan_is_null(&row[3]))
            facts_add(facts, QUEUE_NAME + (guint8)row[1].integer, row[0].integer, row[2].integer)
                ->text = report_string(report, row[3].integer);
        if (!scan_is_null(&row[5]))
            facts_add(facts, GRAPHICS_GPU, row[0].integer, row[4].integer)->text =
                report_string(report, row[5].integer);
    }
}

static void *load_system_names(Report *report)
{
    Facts *facts = facts_new();
    g_autoptr(Scan) threads = scan_new(report, "ThreadNames", "globalTid, nameId, priority");
    for (const ScanValue *row; (row = scan_next(threads));) {
        facts_add(facts, THREAD_NAME, row[0].integer, 0)->text =
            report_string(report, row[1].integer);
        if (!scan_is_null(&row[2]))
            facts_add(facts, THREAD_PRIORITY, row[0].integer, 0)->number = row[2].integer;
    }
    g_autoptr(Scan) processes = scan_new(report, "PROCESSES", "globalPid, name");
    for (const ScanValue *row; (row = scan_next(processes));)
        facts_add(facts, PROCESS_NAME, row[0].integer, 0)->text = text_of(report, &row[1]);
    g_autoptr(Scan) hosts = scan_new(report, "WEFT_HOSTS", "globalVid, name");
    for (const ScanValue *row; (row = scan_next(hosts));)
        facts_add(facts, HOST_NAME, global_id_host(row[0].integer), 0)->text =
            text_of(report, &row[1]);
    add_gpus(facts, report);
    add_queues(facts, report);
    return facts;
}

typedef struct {
    Subject subject;
    gint64 owner, id;
    const char *text;
} NvtxName;

static gboolean pick_nvtx_name(Report *report, const ScanValue *row, void *element)
{
    NvtxName *name = element;
    if (row[0].integer == NVTX_EVENT_THREAD_NAME)
        *name = (NvtxName){THREAD_NAME, row[1].integer};
    else if (row[0].integer == NVTX_EVENT_DOMAIN_CREATE)
        *name = (NvtxName){DOMAIN_NAME, global_id_process(row[1].integer), row[2].integer};
    else
        return FALSE;
    name->text = row[3].text ? text_of(report, &row[3]) : report_string(report, row[4].integer);
    return row[3].text || !scan_is_null(&row[4]);
}

typedef struct {
    Array *names;
} NvtxNameList;

static void *list_nvtx_names(Report *report)
{
    g_autoptr(Scan) scan =
        scan_new(report, "NVTX_EVENTS", "eventType, globalTid, domainId, text, textId");
    NvtxNameList list = {scan_pick(scan, sizeof(NvtxName), pick_nvtx_name)};
    return g_memdup2(&list, sizeof list);
}

static void free_name_list(void *list)
{
    array_unref(((NvtxNameList *)list)->names);
    g_free(list);
}

static void transfer_name_list(Archive *archive, Report *report, void *data)
{
    NvtxNameList *list = data;
    archive_copy(archive, &list->names, sizeof(NvtxName));
    foreach(NvtxName, name, list->names) archive_name(archive, report, &name->text);
}

static void *load_nvtx_names(Report *report)
{
    /* The few rows that give names may lie anywhere among the ranges. */
    static const ReportCache cache = {list_nvtx_names, free_name_list, .kind = "NVTX names",
                                      sizeof(NvtxNameList), transfer_name_list};
    const Array *names = ((const NvtxNameList *)report_cached(report, &cache))->names;
    Facts *facts = facts_new();
    for (guint i = 0; i < names->len; i++) {
        const NvtxName *name = &array_index(names, NvtxName, i);
        facts_add(facts, name->subject, name->owner, name->id)->text = name->text;
    }
    return facts;
}

/* Newer files have a nameId. Older ones have only the JSON description. */
static const char *generic_name(Report *report, const ScanValue *name_id,
                                const ScanValue *description)
{
    if (!scan_is_null(name_id))
        return report_name(report, name_id->integer);
    json_auto_t *json = json_loads(description->text ?: "", 0, NULL);
    const char *name =
        json_string_value(json_object_get(json, "Name") ?: json_object_get(json, "name"));
    return name ? report_intern(report, name) : NULL;
}

static void *load_generic_names(Report *report)
{
    Facts *facts = facts_new();
    g_autoptr(Scan) sources = scan_new(report, "GENERIC_EVENT_SOURCES", "sourceId, nameId, data");
    for (const ScanValue *row; (row = scan_next(sources));)
        facts_add(facts, GENERIC_SOURCE_NAME, 0, row[0].integer)->text =
            generic_name(report, &row[1], &row[2]);
    g_autoptr(Scan) types =
        scan_new(report, "GENERIC_EVENT_TYPES", "typeId, nameId, data, sourceId");
    for (const ScanValue *row; (row = scan_next(types));) {
        const char *source = facts_text(facts, GENERIC_SOURCE_NAME, 0, row[3].integer);
        facts_add(facts, SOURCE_OF_GENERIC_TYPE, 0, row[0].integer)->text = source;
        facts_add(facts, GENERIC_TYPE_NAME, 0, row[0].integer)->text =
            generic_name(report, &row[1], &row[2]);
    }
    return facts;
}

static gint64 main_thread_of(gint64 global_id, guint32 pid)
{
    return (global_id & ~(GLOBAL_ID_THIS_HOST - 1)) | (global_tid(pid, pid) & ~GLOBAL_ID_THIS_HOST);
}

static void *load_reused_ids(Report *report)
{
    Facts *facts = facts_new();
    g_autoptr(Scan) threads = scan_new(report, "WEFT_THREADS", "globalTid, tid, start");
    for (const ScanValue *row; (row = scan_next(threads));) {
        gint64 id = row[0].integer;
        if (scan_is_null(&row[1]))
            continue;
        facts_add(facts, SYSTEM_ID, id, 0)->number = row[1].integer;
        if (global_id_tid(id) != global_id_pid(id))
            continue;
        gint64 first_owner = main_thread_of(id, row[1].integer);
        gint64 position = ++facts_add(facts, LATER_OWNER, first_owner, 0)->number;
        facts_add(facts, LATER_OWNER, first_owner, position)->number = id;
        facts_add(facts, LATER_OWNERS_START, first_owner, position)->number = row[2].integer;
    }
    return facts;
}

static const Facts *reused_ids(Report *report)
{
    static const ReportCache cache = {load_reused_ids, facts_free};
    return report_cached(report, &cache);
}

guint32 report_tid(Report *report, gint64 global_tid)
{
    guint32 tid = global_id_tid(global_tid);
    const Fact *fact = tid < GLOBAL_ID_FIRST_SPARE
                           ? NULL
                           : facts_find(reused_ids(report), SYSTEM_ID, global_tid, 0);
    return fact ? fact->number : tid;
}

guint32 report_pid(Report *report, gint64 global_id)
{
    return report_tid(report, main_thread_of(global_id, global_id_pid(global_id)));
}

gint64 report_main_thread_at(Report *report, gint64 global_id, guint32 pid, gint64 time)
{
    const Facts *facts = reused_ids(report);
    gint64 first_owner = main_thread_of(global_id, pid);
    const Fact *count = facts_find(facts, LATER_OWNER, first_owner, 0);
    for (gint64 position = count ? count->number : 0; position; position--) {
        if (facts_find(facts, LATER_OWNERS_START, first_owner, position)->number <= time)
            return facts_find(facts, LATER_OWNER, first_owner, position)->number;
    }
    return first_owner;
}

static const Facts *generic_names(Report *report)
{
    static const ReportCache cache = {load_generic_names, facts_free};
    return report_cached(report, &cache);
}

static const Facts *system_names(Report *report)
{
    static const ReportCache cache = {load_system_names, facts_free};
    return report_cached(report, &cache);
}

static const Facts *nvtx_names(Report *report)
{
    static const ReportCache cache = {load_nvtx_names, facts_free};
    return report_cached(report, &cache);
}

const char *report_listed_thread_name(Report *report, gint64 global_tid)
{
    return facts_text(system_names(report), THREAD_NAME, global_tid, 0);
}

const char *report_thread_name(Report *report, gint64 global_tid)
{
    /* weft puts NVTX's names in ThreadNames too, which spares reading every range. */
    const char *given = report_is_from_weft(report)
                            ? NULL
                            : facts_text(nvtx_names(report), THREAD_NAME, global_tid, 0);
    return given ?: report_listed_thread_name(report, global_tid);
}

gboolean report_thread_priority(Report *report, gint64 global_tid, gint64 *priority)
{
    const Fact *fact = facts_find(system_names(report), THREAD_PRIORITY, global_tid, 0);
    *priority = fact ? fact->number : 0;
    return fact != NULL;
}

const char *report_host_name(Report *report, gint64 global_id)
{
    return facts_text(system_names(report), HOST_NAME, global_id_host(global_id), 0);
}

const char *report_process_name(Report *report, gint64 global_id)
{
    return facts_text(system_names(report), PROCESS_NAME, global_id_process(global_id), 0);
}

const char *report_domain_name(Report *report, gint64 global_id, gint64 domain_id)
{
    if (domain_id == 0)
        return NULL;
    return facts_text(nvtx_names(report), DOMAIN_NAME, global_id_process(global_id), domain_id);
}

static const char *cuda_gpu_name(Report *report, gint64 global_id, gint64 device_id)
{
    const Facts *facts = system_names(report);
    /* The other tables do not tell hosts apart. */
    if (report_table_name(report, "WEFT_PROCESS_GPUS"))
        return facts_text(facts, GPU_IN_MERGED_PROCESS, global_id_process(global_id), device_id);
    return facts_text(facts, GPU_IN_PROCESS, global_id_pid(global_id), device_id)
               ?: facts_text(facts, GPU_BY_CUDA_NUMBER, 0, device_id)
                      ?: facts_text(facts, GPU_BY_ID, 0, device_id);
}

const char *report_gpu_name(Report *report, gint64 global_id, gint64 device_id)
{
    const char *name = cuda_gpu_name(report, global_id, device_id);
    gint64 process = global_id_process(global_id);
    return name ?: facts_text(system_names(report), GRAPHICS_GPU, process, device_id);
}

const char *report_queue_name(Report *report, gint64 global_id, int event_class, gint64 queue)
{
    return facts_text(system_names(report), QUEUE_NAME + event_class, global_id_process(global_id),
                      queue);
}

const char *report_generic_type_name(Report *report, gint64 type_id)
{
    return facts_text(generic_names(report), GENERIC_TYPE_NAME, 0, type_id);
}

const char *report_generic_source_name(Report *report, gint64 type_id)
{
    return facts_text(generic_names(report), SOURCE_OF_GENERIC_TYPE, 0, type_id);
}
