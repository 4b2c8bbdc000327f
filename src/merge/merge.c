#include "merge/merge.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/containers/arrays.h"
#include "base/error.h"
#include "base/output_file.h"
#include "base/progress.h"
#include "base/scratch.h"
#include "merge/copy/copy.h"
#include "model/lacks/lacks.h"

static void merge_clear(Merge *merge)
{
    g_hash_table_unref(merge->table_by_name);
    g_ptr_array_unref(merge->tables);
    g_hash_table_unref(merge->host_by_name);
    key_set_clear(&merge->processes);
    g_hash_table_unref(merge->setting_by_name);
    g_ptr_array_unref(merge->settings);
    g_free(merge->sample_meaning);
    array_unref(merge->line_origins);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merge, merge_clear)

static gboolean copy_input(Merge *merge, guint index, GError **error)
{
    const Input *input = &merge->plan->inputs[index];
    g_autoptr(Report) report = report_open(input->path, error);
    if (!report)
        return FALSE;
    g_autoptr(IdMap) strings = id_map_new(), hosts = id_map_new(), processes = id_map_new(),
                     first_switch_ins = id_map_new();
    g_autoptr(GHashTable) ids_by_table =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)id_map_free);
    Copy copy = {.merge = merge,
                 .input = input,
                 .clock = &merge->plan->clocks[index],
                 .report = report,
                 .strings = strings,
                 .hosts = hosts,
                 .processes = processes,
                 .ids_by_table = ids_by_table,
                 .first_switch_ins = first_switch_ins};
    copy_facts(&copy);
    copy_all_tables(&copy);
    copy_gpu_names(&copy);
    return report_check(report, error);
}

/* Those of a merged input are rows already, and were copied. Times and tables tell their own. */
static void add_lacks(Merge *merge, const Array *lacks)
{
    foreach(const Lack, lack, lacks)
    {
        if (lack->input || lack->kind == LACK_TIME_ORIGIN || lack->kind == LACK_UNKNOWN_TABLES)
            continue;
        g_autofree char *path = g_utf8_make_valid(lack->path, -1);
        g_autofree char *text = g_utf8_make_valid(lack->text, -1);
        MERGE_ADD(merge, WEFT_INPUT_LACKS, value_text(path), value_text(lack_kind_name(lack->kind)),
                  value_text(text));
    }
}

static gboolean write_merged(Plan *plan, const Array *lacks, const char *path, GError **error)
{
    g_autoptr(ReportWriter) writer = report_writer_new(path, error);
    if (!writer)
        return FALSE;
    g_auto(Merge) merge = {
        .plan = plan,
        .writer = writer,
        .stacks = {writer},
        .table_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .tables = g_ptr_array_new_with_free_func((GDestroyNotify)merged_table_free),
        .host_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .setting_by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .settings = g_ptr_array_new_with_free_func(setting_free),
        .line_origins = array_new(sizeof(LineOrigin)),
    };
    g_autoptr(Progress) progress = progress_new("Merging");
    for (guint i = 0; i < plan->count && !report_writer_failed(writer); i++) {
        if (!copy_input(&merge, i, error))
            return FALSE;
        progress_update(progress, i + 1, plan->count);
    }
    merge_add_facts(&merge);
    add_lacks(&merge, lacks);
    for (guint i = 0; i < merge.tables->len; i++)
        merged_table_finish(merge.tables->pdata[i]);
    stack_writer_finish(&merge.stacks, merge_table(&merge, "WEFT_SAMPLES")->rows != NULL);
    return report_writer_finish(writer, error);
}

/* A pattern such as r.* finds the last merge too, which would count every rank twice. */
static gboolean check_not_an_input(const Plan *plan, const char *path, GError **error)
{
    struct stat output, input;
    if (stat(path, &output) != 0)
        return TRUE;
    for (guint i = 0; i < plan->count; i++) {
        if (stat(plan->inputs[i].path, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return fail_with(error, "%s is one of the inputs; choose another name for the output",
                             path);
    }
    return TRUE;
}

static void take_notes(const Plan *plan, GPtrArray *notes)
{
    for (guint i = 0; i < plan->notes->len; i++)
        g_ptr_array_add(notes, g_strdup(array_index(plan->notes, PlanNote, i).text));
}

gboolean merge_reports(const MergeRequest *request, const char *path, gboolean overwrite,
                       GPtrArray *notes, GError **error)
{
    g_autoptr(OutputFile) file = output_file_new(path, overwrite, error);
    g_autoptr(Plan) plan = file ? plan_new(request, error) : NULL;
    if (!plan || !check_not_an_input(plan, path, error) ||
        !write_merged(plan, request->lacks, file->temporary_path, error) ||
        !output_file_commit(file, error))
        return FALSE;
    take_notes(plan, notes);
    return TRUE;
}

gboolean merge_into(const MergeRequest *request, const char *path, GError **error)
{
    g_autoptr(Plan) plan = plan_new(request, error);
    return plan && write_merged(plan, request->lacks, path, error);
}

Report *merge_and_open(const MergeRequest *request, const char *name, GPtrArray *notes,
                       GError **error)
{
    g_autoptr(Plan) plan = plan_new(request, error);
    int fd = plan ? scratch_file_open(error) : -1;
    if (fd < 0)
        return NULL;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    if (!write_merged(plan, request->lacks, path, error)) {
        close(fd);
        return NULL;
    }
    take_notes(plan, notes);
    return report_open_descriptor(name, fd, error);
}
