#include "merge/copy/copy.h"
#include "model/names.h"
#include "report/hexagon.h"
#include "report/read/secrets.h"

enum {
    MAX_GPUS = 64,
    NVTXT_PUSH_POP = 70,
    NVTXT_START_END = 71,
};

gboolean table_holds_facts(const char *table)
{
    static const char *const tables[] = {
        "StringIds",         "META_DATA_EXPORT", "EXPORT_META_DATA",
        "META_DATA_CAPTURE", "ANALYSIS_DETAILS", "TARGET_INFO_SESSION_START_TIME",
        "WEFT_HOSTS",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (g_ascii_strcasecmp(table, tables[i]) == 0)
            return TRUE;
    }
    return FALSE;
}

/* An open range lasts until the recording ends, and the merged one may end later. */
static gboolean close_open_range(Copy *copy, const MergedTable *merged G_GNUC_UNUSED, Value *row)
{
    Row_NVTX_EVENTS *event = (Row_NVTX_EVENTS *)row;
    if (G_LIKELY(event->end.type != VALUE_NULL))
        return TRUE;
    gint64 type = event->eventType.integer, end = copy->input->duration;
    if ((type == NVTX_EVENT_PUSH_POP || type == NVTX_EVENT_START_END || type == NVTXT_PUSH_POP ||
         type == NVTXT_START_END) &&
        event->start.type == VALUE_INT &&
        merged_time(copy->clock, end) < copy->merge->plan->duration)
        event->end = value_int(MAX(event->start.integer, end));
    return TRUE;
}

/* A life from time 0 is known to begin with the exec. Moved, it would seem to begin with a wait. */
static gboolean begin_life_at_exec(Copy *copy, const MergedTable *merged G_GNUC_UNUSED, Value *row)
{
    Row_WEFT_THREADS *thread = (Row_WEFT_THREADS *)row;
    if (thread->start.type == VALUE_INT && thread->start.integer == 0 && copy->clock->offset > 0)
        thread->start.integer = id_map_find(copy->first_switch_ins, thread->globalTid.integer);
    return TRUE;
}

/* An export may list every process of its host, and so would each rank's. */
static gboolean is_traced(const Copy *copy, const Value *global_id)
{
    return report_is_from_weft(copy->report) || copy->input->is_merged ||
           id_map_find(copy->processes, global_id_process(global_id->integer));
}

static gboolean keep_traced_process(Copy *copy, const MergedTable *merged G_GNUC_UNUSED, Value *row)
{
    return is_traced(copy, &((Row_PROCESSES *)row)->globalPid);
}

static gboolean keep_traced_thread(Copy *copy, const MergedTable *merged G_GNUC_UNUSED, Value *row)
{
    return is_traced(copy, &((Row_ThreadNames *)row)->globalTid);
}

static gboolean drop_environment(Copy *copy G_GNUC_UNUSED, const MergedTable *merged, Value *row)
{
    int name = merged_table_find_column(merged, "name");
    gboolean has_name = name >= 0 && row[name].type == VALUE_TEXT;
    g_autofree char *text = has_name ? g_strndup(row[name].text, row[name].length) : NULL;
    return !setting_is_environment(text);
}

static gboolean drop_time_not_taken(Copy *copy, const MergedTable *merged, Value *row)
{
    int time = merged_table_find_column(merged, "timestamp");
    if (time >= 0 && row[time].integer == 0 && copy->clock->offset != 0)
        row[time] = (Value){0};
    return TRUE;
}

/* Where frames have become one, the first of them that has lines gives them. */
static gboolean keep_first_lines(Copy *copy, const MergedTable *merged G_GNUC_UNUSED, Value *row)
{
    gint64 old_id = ((Row_WEFT_FRAME_LINES *)row)->frameId.integer;
    gint64 frame = id_map_find(copy_table(copy, "WEFT_FRAMES"), old_id);
    LineOrigin *origin = array_slot(copy->merge->line_origins, frame);
    if (!origin->input)
        *origin = (LineOrigin){copy->input, old_id};
    return frame && origin->input == copy->input && origin->frame == old_id;
}

/* A typeId has a GlobalId's host, but no process. */
static gboolean move_gpu_to_its_host(Copy *copy, const MergedTable *merged, Value *row)
{
    Value *type = &row[merged_table_find_column(merged, "typeId")];
    if (type->type == VALUE_INT)
        type->integer =
            copy_host(copy, type->integer) | (type->integer & (GLOBAL_ID_THIS_HOST - 1));
    return TRUE;
}

RowFixer row_fixer_of(const char *table)
{
    static const struct {
        const char *table;
        RowFixer fix;
    } fixers[] = {
        {"NVTX_EVENTS", close_open_range},
        {"WEFT_THREADS", begin_life_at_exec},
        {"WEFT_FRAME_LINES", keep_first_lines},
        {"PROCESSES", keep_traced_process},
        {"ThreadNames", keep_traced_thread},
        {"TARGET_INFO_SYSTEM_ENV", drop_environment},
        {"CUPTI_ACTIVITY_KIND_CUDA_EVENT", drop_time_not_taken},
        {"GPU_METRICS", move_gpu_to_its_host},
        {"TARGET_INFO_GPU_METRICS", move_gpu_to_its_host},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(fixers); i++) {
        if (g_str_equal(table, fixers[i].table))
            return fixers[i].fix;
    }
    return NULL;
}

/* Where no life is given, a thread's last state lasts until the recording ends. */
static void read_switches(Copy *copy)
{
    g_autoptr(IdMap) firsts = id_map_new();
    gint64 end = copy->input->duration;
    g_autoptr(Scan) scan = scan_new(copy->report, "SCHED_EVENTS", "globalTid, start, isSchedIn");
    for (const ScanValue *row; (row = scan_next(scan));) {
        guint32 known = firsts->values->len;
        gint64 *first = id_map_slot(firsts, row[0].integer), time = row[1].integer;
        if (firsts->values->len > known || time < *first) {
            *first = time;
            *id_map_slot(copy->first_switch_ins, row[0].integer) = row[2].integer ? time : 0;
        }
        end = MAX(end, time);
    }
    if (report_has_rows(copy->report, "WEFT_THREADS"))
        return;
    for (guint32 i = 0; i < firsts->values->len; i++)
        MERGE_ADD(copy->merge, WEFT_THREADS,
                  .globalTid = value_int(copy_global_id(copy, id_map_key(firsts, i))),
                  .start =
                      value_int(merged_time(copy->clock, array_index(firsts->values, gint64, i))),
                  .end = value_int(merged_time(copy->clock, end)));
}

typedef struct {
    char *name, *value;
    gboolean differs; /* between inputs */
} Setting;

void setting_free(void *data)
{
    Setting *setting = data;
    g_free(setting->name);
    g_free(setting->value);
    g_free(setting);
}

static void note_setting(Merge *merge, const char *name, const char *value)
{
    Setting *setting = g_hash_table_lookup(merge->setting_by_name, name);
    if (!setting) {
        setting = g_new(Setting, 1);
        *setting = (Setting){g_strdup(name), g_strdup(value)};
        g_ptr_array_add(merge->settings, setting);
        g_hash_table_insert(merge->setting_by_name, setting->name, setting);
    }
    /* A job has failed if any of its ranks has. */
    if (g_str_equal(name, "WEFT_EXIT_STATUS")) {
        if (g_strcmp0(setting->value, "0") == 0) {
            g_free(setting->value);
            setting->value = g_strdup(value);
        }
        return;
    }
    setting->differs |= g_strcmp0(setting->value, value) != 0;
}

static void copy_settings(Copy *copy)
{
    const char *table = copy->id ? "META_DATA_CAPTURE" : "WEFT_INPUT_SETTINGS";
    g_autoptr(Scan) scan = scan_new(copy->report, table, "name, value");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (!row[0].text || setting_is_environment(row[0].text))
            continue;
        g_autofree char *number =
            row[1].type == VALUE_INT ? g_strdup_printf("%jd", (intmax_t)row[1].integer) : NULL;
        const char *value = row[1].text ?: number;
        note_setting(copy->merge, row[0].text, value);
        if (copy->id)
            MERGE_ADD(copy->merge, WEFT_INPUT_SETTINGS, value_int(copy->id),
                      value_text(row[0].text), value_text(value));
    }
}

static gboolean says_what_a_sample_is(const char *setting)
{
    return g_str_equal(setting, "WEFT_SAMPLE_PERIOD_NS") ||
           g_str_has_prefix(setting, "WEFT_SAMPLE_EVENT");
}

static void compare_samples(Copy *copy)
{
    Merge *merge = copy->merge;
    if (!report_has_rows(copy->report, "COMPOSITE_EVENTS"))
        return;
    g_autoptr(GString) meaning = g_string_new(NULL);
    g_autoptr(Scan) scan = scan_new(copy->report, "META_DATA_CAPTURE", "name, value");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (row[0].text && row[1].text && says_what_a_sample_is(row[0].text))
            g_string_append_printf(meaning, "%s=%s ", row[0].text, row[1].text);
    }
    merge->sample_meaning = merge->sample_meaning ?: g_strdup(meaning->str);
    merge->samples_differ |= !g_str_equal(merge->sample_meaning, meaning->str);
}

void copy_facts(Copy *copy)
{
    const Input *input = copy->input;
    Merge *merge = copy->merge;
    merge->has_foreign_rows |= !report_is_from_weft(copy->report);
    if (!input->is_merged) {
        g_autofree char *path = g_utf8_make_valid(input->path, -1);
        double drift = copy->clock->stretch * 1e6;
        copy->id = ++merge_table(merge, "WEFT_INPUTS")->last_id;
        MERGE_ADD(merge, WEFT_INPUTS, .id = value_int(copy->id), .path = value_text(path),
                  .start = value_int(copy->clock->offset),
                  .end = value_int(merged_time(copy->clock, input->duration)),
                  .utcEpochNs = value_int_if(input->wall_start >= 0, input->wall_start),
                  .clockCorrection = value_int(input->correction), .clockDrift = value_real(drift));
    }
    copy_read_hosts(copy);
    copy_settings(copy);
    compare_samples(copy);
    read_switches(copy);
}

/* The tables of GPUs say nothing of processes, or nothing of hosts, so a name is looked up now. */
void copy_gpu_names(Copy *copy)
{
    Report *report = copy->report;
    if (copy->input->is_merged || (!report_table_name(report, "TARGET_INFO_GPU") &&
                                   !report_table_name(report, "TARGET_INFO_CUDA_GPU")))
        return;
    const IdMap *processes = copy->processes;
    for (guint32 i = 0; i < processes->values->len; i++) {
        for (gint64 device = 0; device < MAX_GPUS; device++) {
            const char *name = report_gpu_name(report, id_map_key(processes, i), device);
            if (name)
                MERGE_ADD(copy->merge, WEFT_PROCESS_GPUS,
                          value_int(array_index(processes->values, gint64, i)), value_int(device),
                          value_text(name));
        }
    }
}

/* Those on which the inputs agree, the first one's command, and the first failure's status. */
static void add_settings(Merge *merge)
{
    for (guint i = 0; i < merge->settings->len; i++) {
        const Setting *setting = merge->settings->pdata[i];
        gboolean differs =
            setting->differs || (merge->samples_differ && says_what_a_sample_is(setting->name));
        if (!differs || g_str_equal(setting->name, "COMMAND"))
            MERGE_ADD(merge, META_DATA_CAPTURE, value_text(setting->name),
                      value_text(setting->value));
        if (differs && g_str_equal(setting->name, HEXAGON_CLOCK_KEY))
            plan_note(merge->plan, SEVERITY_WARNING,
                      "the Hexagon logs were imported with different clocks, so a time filter "
                      "picks the wrong cycles of any that is not at 1000 MHz");
    }
    if (merge->samples_differ)
        plan_note(merge->plan, SEVERITY_WARNING,
                  "the recordings were not sampled alike, so a sample does not stand for the same "
                  "in all of them");
}

static void add_times(Merge *merge)
{
    const Plan *plan = merge->plan;
    gint64 clock = MAX(plan->monotonic_start, 0);
    MERGE_ADD(merge, ANALYSIS_DETAILS, .globalVid = value_int(GLOBAL_ID_THIS_HOST),
              .duration = value_int(plan->duration), .startTime = value_int(clock),
              .stopTime = value_int(saturating_add(clock, plan->duration)));
    if (plan->wall_start < 0)
        return;
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(plan->wall_start / 1000000000);
    g_autoptr(GDateTime) local = g_date_time_to_local(utc);
    g_autofree char *utc_text = g_date_time_format(utc, "%FT%T");
    g_autofree char *local_text = g_date_time_format(local, "%FT%T");
    MERGE_ADD(merge, TARGET_INFO_SESSION_START_TIME, value_int(plan->wall_start),
              value_text(utc_text), value_text(local_text),
              value_int_if(plan->monotonic_start >= 0, clock));
}

void merge_add_facts(Merge *merge)
{
    add_settings(merge);
    add_times(merge);
    if (merge->has_foreign_rows)
        REPORT_ADD(merge->writer, META_DATA_EXPORT, value_text(HAS_FOREIGN_ROWS_KEY),
                   value_text("1"));
    for (guint i = 0; i < merge->plan->notes->len; i++) {
        const PlanNote *note = &array_index(merge->plan->notes, PlanNote, i);
        MERGE_ADD(merge, DIAGNOSTIC_EVENT, .timestamp = value_int(0), .timestampType = value_int(1),
                  .source = value_int(3), .severity = value_int(note->severity),
                  .text = value_text(note->text));
    }
}
