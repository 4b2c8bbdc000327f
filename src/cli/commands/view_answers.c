#include "cli/commands/view_answers.h"

#include "base/containers/arrays.h"
#include "cli/print/diff_text.h"
#include "cli/print/prose.h"
#include "cli/print/why_answer.h"
#include "server/json.h"

static json_t *json_of_line(const ProseLine *line)
{
    json_t *json =
        json_pack("{so so}", "lead", json_of_text(line->lead), "text", json_of_text(line->text));
    if (line->start < line->end)
        json_object_set_new(
            json, "example",
            json_pack("{sI sI so}", "start", (json_int_t)line->start, "end", (json_int_t)line->end,
                      "group",
                      json_of_owned_text(line->thread ? group_key(group_of_id(line->thread))
                                                      : g_strdup(""))));
    return json;
}

json_t *answer_why(Report *report, TimeWindow window, Group scope, GError **error)
{
    Selection selection = {.by_process = TRUE, .by_thread = scope.kind == GROUP_THREAD};
    key_set_add(&selection.ids, KEY_OF(scope.global_id));
    key_set_add(&selection.ids, KEY_OF(global_id_process(scope.global_id)));
    window.selection = scope.kind >= GROUP_PROCESS ? &selection : NULL;
    g_autoptr(GError) refusal = NULL;
    prose_start_capture();
    if (!print_why(report, window, &refusal))
        print_heading(refusal->message);
    g_autoptr(Array) lines = prose_end_capture();
    key_set_clear(&selection.ids);
    if (!report_check(report, error))
        return NULL;
    json_t *list = json_array();
    foreach(const ProseLine, line, lines)
    {
        if (*line->text)
            json_array_append_new(list, json_of_line(line));
    }
    return list;
}

static void add_change(const FlameChange *change, void *list)
{
    json_array_append_new(
        list, json_pack("[iooIfoo]", change->depth,
                        json_of_text(change->depth ? change->frame->function : "All"),
                        json_of_text(change->frame->module ?: ""), (json_int_t)change->width,
                        change->heat, json_of_text(change->self), json_of_text(change->total)));
}

json_t *answer_diff(Runs *runs, GError **error)
{
    g_autoptr(Diff) diff = runs_compare(runs, error);
    if (!diff)
        return NULL;
    Comparison comparison = {
        diff, {runs->operands[SIDE_OLD], runs->operands[SIDE_NEW]}, .fail_over = -1};
    g_auto(GStrv) texts = comparison_sentences(&comparison);
    json_t *sentences = json_array(), *changes = json_array();
    for (char **text = texts; *text; text++)
        json_array_append_new(sentences, json_of_text(*text));
    g_autoptr(Table) table = comparison_table(diff);
    g_autoptr(GError) refusal = NULL;
    g_autoptr(FlameDiff) flame = runs_flame(runs, diff, PROFILE_OF_CPU, &refusal);
    if (flame)
        flame_diff_visit(flame, add_change, changes);
    return json_pack("{so so so so}", "sentences", sentences, "table",
                     json_table_finish(json_table_new(), table), "flame", changes, "note",
                     json_of_text(refusal ? refusal->message : NULL));
}
