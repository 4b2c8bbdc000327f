#include "cli/inputs/runs.h"

#include "base/error.h"
#include "base/parallel.h"
#include "cli/flags/filter_flags.h"
#include "cli/inputs/inputs.h"
#include "cli/print/lacks_text.h"

enum {
    MAX_THREADS = 4, /* each holds one file's events in memory */
};

static void input_clear(void *data)
{
    RunInput *input = data;
    g_free(input->path);
    diff_run_free(input->run);
    g_clear_error(&input->failure);
}

void runs_free(Runs *runs)
{
    array_unref(runs->inputs);
    g_free(runs);
}

static RunInput *input_at(const Runs *runs, guint position)
{
    return &array_index(runs->inputs, RunInput, position);
}

static gboolean list_inputs(Runs *runs, Side side, GError **error)
{
    char *path = runs->operands[side];
    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
        array_append(runs->inputs, &(RunInput){g_strdup(path), side}, 1);
        return TRUE;
    }
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    g_auto(GStrv) files = inputs_in_folder(path, error);
    for (char **file = files; file && *file; file++)
        array_append(runs->inputs, &(RunInput){g_strdup(*file), side}, 1);
    return files != NULL;
}

Runs *runs_list(GStrv operands, const Filter *filter, GError **error)
{
    g_autoptr(Runs) runs = g_new(Runs, 1);
    *runs = (Runs){operands, array_new(sizeof(RunInput)), .filter = *filter};
    array_set_clear_func(runs->inputs, input_clear);
    gboolean is_listed = filter_check(filter, error) && list_inputs(runs, SIDE_OLD, error) &&
                         list_inputs(runs, SIDE_NEW, error);
    return is_listed ? g_steal_pointer(&runs) : NULL;
}

static void read_inputs(guint worker G_GNUC_UNUSED, void *data)
{
    Runs *runs = data;
    for (guint i; (i = g_atomic_int_add(&runs->next_input, 1)) < runs->inputs->len;) {
        RunInput *input = input_at(runs, i);
        if (input->run)
            continue;
        TimeWindow window;
        g_autoptr(Report) report =
            filter_open(&runs->filter, input->path, &window, &input->failure);
        input->run = report ? diff_run_read(report, window, &input->failure) : NULL;
        if (!input->run)
            g_atomic_int_set(&runs->next_input, (int)runs->inputs->len);
    }
}

/* Drops the runs with Python frames, to be read again without, if another run has none. */
static gboolean fall_back_to_native(Runs *runs)
{
    guint with_python = 0;
    for (guint i = 0; i < runs->inputs->len; i++) {
        if (!input_at(runs, i)->run)
            return FALSE;
        with_python += input_at(runs, i)->run->has_python_frames;
    }
    if (!with_python || with_python == runs->inputs->len)
        return FALSE;
    for (guint i = 0; i < runs->inputs->len; i++) {
        if (input_at(runs, i)->run->has_python_frames)
            g_clear_pointer(&input_at(runs, i)->run, diff_run_free);
    }
    runs->filter.frames = NATIVE_FRAMES;
    runs->next_input = 0;
    return TRUE;
}

/* One bad file fails it all: a check that passed on fewer runs than were given would mislead. */
Diff *runs_compare(Runs *runs, GError **error)
{
    guint threads = MIN(g_get_num_processors(), MAX_THREADS);
    run_in_parallel(MIN(threads, runs->inputs->len), read_inputs, runs);
    gboolean is_native = fall_back_to_native(runs);
    if (is_native)
        run_in_parallel(MIN(threads, runs->inputs->len), read_inputs, runs);
    g_autoptr(GPtrArray) old = g_ptr_array_new();
    g_autoptr(GPtrArray) new = g_ptr_array_new();
    for (guint i = 0; i < runs->inputs->len; i++) {
        RunInput *input = input_at(runs, i);
        if (input->failure) {
            g_propagate_error(error, g_steal_pointer(&input->failure));
            return NULL;
        }
        g_ptr_array_add(input->side == SIDE_OLD ? old : new, input->run);
    }
    g_autoptr(Diff) diff = diff_new(old, new);
    if (is_native)
        diff_note_native_stacks(diff);
    g_autoptr(Array) lacks = diff_lacks(diff);
    if (!diff->entries->len)
        tell_lacks(lacks, FALSE);
    if (diff->entries->len || fail_with(error, "%s and %s have no kind of event in common",
                                        runs->operands[SIDE_OLD], runs->operands[SIDE_NEW]))
        return g_steal_pointer(&diff);
    return NULL;
}

FlameDiff *runs_flame(const Runs *runs, const Diff *diff, ProfileKind stacks, GError **error)
{
    g_autoptr(FlameDiff) flame = flame_diff_new(diff->function_names);
    for (guint i = 0; i < runs->inputs->len; i++) {
        const RunInput *input = input_at(runs, i);
        TimeWindow window;
        g_autoptr(Report) report = filter_open(&runs->filter, input->run->path, &window, error);
        if (!report || !flame_diff_add(flame, input->side, report, window, stacks, error))
            return NULL;
    }
    return g_steal_pointer(&flame);
}
