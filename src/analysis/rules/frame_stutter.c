/* Frames that took much longer than those around them. */
#include "analysis/rules/run.h"
#include "analysis/rules/stutter_causes.h"

enum {
    FACTOR,
    EXCESS_MS,
};

static void report_stutter(RuleRun *run, const Stutter *slow)
{
    const Present *present = stutter_present(slow);
    const Cause *cause = &slow->cause;
    gboolean has_cause = cause->kind != CAUSE_NONE;
    gint64 excess = present_interval(present) - present->usual_time;
    RULE_FOUND(run, finding_on_thread(excess, present->span, present->thread),
               value_int(present_interval(present)), value_int(present->usual_time),
               value_text(cause_names[cause->kind]), value_text(cause->name),
               value_int_if(has_cause, cause->count), value_int_if(has_cause, cause->time),
               value_int_if(has_cause, cause->usual_time), value_int(slow->index + 1),
               value_int(present->span.start), value_text(slow->surface->api->name),
               cell_pid(run->report, present->thread), cell_tid(run->report, present->thread));
}

static gboolean find_stutters(RuleRun *run)
{
    const Array *all = report_surfaces(run->report);
    g_autoptr(Array) stutters = array_new(sizeof(Stutter));
    foreach(const Surface, surface, all)
    {
        for (Stutter slow = {surface, 1}; slow.index < surface->presents->len; slow.index++) {
            const Present *present = stutter_present(&slow);
            if (present_stutters(present, run->options[FACTOR], run->options[EXCESS_MS]) &&
                window_has_event(run->window, present->thread, present->span.start,
                                 present->span.end))
                array_add(stutters, slow);
        }
    }
    find_causes(run->report, stutters);
    foreach(const Stutter, slow, stutters) report_stutter(run, slow);
    return all->len > 0;
}

const Rule frame_stutter_rule = {
    .name = "frame_stutter",
    .title = "Stuttering Frames",
    .problem = "These frames took much longer than those around them. The cause is what took "
               "longer in that frame than it usually does.",
    .advice = "Create pipelines before they are needed, on another thread and with a pipeline "
              "cache. Move loading and allocation off the thread that presents, and spread a "
              "burst of GPU work over several frames.",
    .needs = "frames",
    .options = {[FACTOR] = {"factor", STUTTER_FACTOR, 1, 1e6,
                            "A frame took this many times the median of those around it"},
                [EXCESS_MS] = {"time", STUTTER_EXCESS_MS, 0, 1e9,
                               "and this many milliseconds more"}},
    .columns = (const TableColumn[]){{"Frame Time", COLUMN_TIME},
                                     {"Usual", COLUMN_TIME},
                                     {"Cause"},
                                     {"Name"},
                                     {"Count", COLUMN_COUNT},
                                     {"Took", COLUMN_TIME},
                                     {"Usually", COLUMN_TIME},
                                     {"Frame", COLUMN_ID},
                                     {"Start", COLUMN_TIME, HOLDS_TIMESTAMP},
                                     {"API"},
                                     {"PID", COLUMN_ID},
                                     {"TID", COLUMN_ID},
                                     {0}},
    .find = find_stutters,
};
