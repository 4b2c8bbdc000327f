/* Names for stacks with Python frames: the user's function, its line, and what it had called. */
#include "analysis/waits/python.h"
#include "model/stacks/python_frames.h"
#include "report/read/archives.h"

enum {
    /* A task that waits or computes this long at a stretch holds up an event loop's others. */
    LOOP_BLOCKED_NS = 10000000,
    LOOP_BUSY_NS = 50000000,
};

typedef struct {
    guint32 number;
    gint64 weight;
} Line;

/* What the whole recording shows of a function. */
typedef struct {
    const char *name, *module;
    /* Samples and waits for the GIL fall on any of its lines, so the heaviest stands for all. */
    Line computing, waiting_for_gil;
    gboolean keeps_loop_busy;
} Function;

typedef struct {
    guint8 blocks_loop, is_for_gil;
} WaitSigns;

typedef struct {
    PythonPlace *of_sample; /* by stack; all zeros until it is asked for */
    Groups functions;
    Groups lines; /* gint64: the weight of each */
    Array *signs; /* WaitSigns, by the stack of a wait */
} PythonNames;

static void weigh_line(PythonNames *names, Line *heaviest, gboolean is_for_gil, const Frame *frame,
                       gint64 weight)
{
    gint64 *sum = groups_get(&names->lines, KEY_OF((gintptr)frame->function, (gintptr)frame->module,
                                                   frame->line, is_for_gil));
    *sum = saturating_add(*sum, weight);
    if (*sum > heaviest->weight)
        *heaviest = (Line){frame->line, *sum};
}

static Function *function_at(PythonNames *names, const Frame *frame)
{
    Function *function =
        groups_get(&names->functions, KEY_OF((gintptr)frame->function, (gintptr)frame->module));
    function->name = frame->function;
    function->module = frame->module;
    return function;
}

static const PythonPlace *place_of_sample(const Waits *waits, PythonNames *names, guint32 stack)
{
    PythonPlace *place = &names->of_sample[stack];
    if (!place->frame && waits->sample_stacks->stacks[stack].has_python)
        *place = python_place_of(waits->report, waits->sample_stacks, stack);
    return place;
}

static gboolean is_same_function(const Frame *a, const Frame *b)
{
    return a && b && a->function == b->function && a->module == b->module;
}

static gboolean rests_between(const WaitingThread *thread, gint64 start, gint64 end)
{
    const Wait *wait = thread_wait_before(thread, end);
    return wait && wait->start > start && wait->kind != TIME_NO_CPU && wait->kind != TIME_GIL &&
           time_kind_waits(wait->kind);
}

static void read_samples(const Waits *waits, PythonNames *names, const WaitingThread *thread)
{
    const Frame *before = NULL;
    gint64 busy = 0;
    foreach(const Sample, sample, thread->samples)
    {
        const PythonPlace *place = place_of_sample(waits, names, sample->stack);
        const Frame *frame = place->frame;
        gboolean goes_on = place->is_on_event_loop && is_same_function(before, frame) &&
                           !rests_between(thread, sample[-1].time, sample->time);
        busy = goes_on ? saturating_add(busy, sample->weight * waits->sample_period) : 0;
        before = frame;
        if (!frame)
            continue;
        Function *function = function_at(names, frame);
        function->keeps_loop_busy |= busy >= LOOP_BUSY_NS;
        if (place->activity == PYTHON_IN_OWN_CODE)
            weigh_line(names, &function->computing, FALSE, frame, sample->weight);
    }
}

static void read_waits(const Waits *waits, PythonNames *names, const WaitingThread *thread)
{
    foreach(const Wait, wait, thread->waits)
    {
        if (wait->has_cuda_stack || !waits->stacks->stacks[wait->stack].has_python)
            continue;
        gint64 time = wait->end - wait->start;
        if (wait->kind == TIME_GIL) {
            const Frame *frame = python_innermost_frame(waits->stacks, wait->stack);
            weigh_line(names, &function_at(names, frame)->waiting_for_gil, TRUE, frame, time);
            array_index(names->signs, WaitSigns, wait->stack).is_for_gil = TRUE;
        } else if (time >= LOOP_BLOCKED_NS && time_kind_waits(wait->kind) &&
                   wait->kind != TIME_NO_CPU) {
            array_index(names->signs, WaitSigns, wait->stack).blocks_loop = TRUE;
        }
    }
}

static void *load_python_names(Report *report)
{
    const Waits *waits = report_waits(report);
    PythonNames *names = g_new(PythonNames, 1);
    *names =
        (PythonNames){g_new0(PythonPlace, waits->sample_stacks->stack_count),
                      groups_init(sizeof(Function), NULL), groups_init(sizeof(gint64), NULL),
                      array_set_size(array_new(sizeof(WaitSigns)), waits->stacks->stack_count)};
    foreach(const WaitingThread, thread, waits->threads)
    {
        read_samples(waits, names, thread);
        read_waits(waits, names, thread);
    }
    g_clear_pointer(&names->of_sample, g_free);
    groups_clear(&names->lines);
    return names;
}

static void free_python_names(void *data)
{
    PythonNames *names = data;
    groups_clear(&names->functions);
    array_unref(names->signs);
    g_free(names);
}

static void transfer_python_names(Archive *archive, Report *report, void *data)
{
    PythonNames *names = data;
    archive_array(archive, &names->signs, sizeof(WaitSigns));
    archive_copy(archive, &names->functions.records, sizeof(Function));
    foreach(Function, function, names->functions.records)
    {
        archive_name(archive, report, &function->name);
        archive_name(archive, report, &function->module);
        key_set_add(&names->functions.keys,
                    KEY_OF((gintptr)function->name, (gintptr)function->module));
    }
}

const char *name_of_python_stack(Namer *namer, gboolean is_sample, guint32 stack)
{
    static const ReportCache cache = {load_python_names,   free_python_names,
                                      .is_bulky = TRUE,    "Python lines",
                                      sizeof(PythonNames), transfer_python_names};
    const Waits *waits = namer->waits;
    const PythonNames *names = report_cached(waits->report, &cache);
    const Stacks *stacks = is_sample ? waits->sample_stacks : waits->stacks;
    PythonPlace place = python_place_of(waits->report, stacks, stack);
    const Frame *frame = place.frame;
    if (!frame->is_python)
        return name_of_frame(namer, frame);
    if (g_str_has_prefix(frame->module, "<frozen "))
        return report_intern(waits->report, PYTHON_ITSELF);
    if (!frame->line)
        return frame->function;

    guint32 found = key_set_find(&names->functions.keys,
                                 KEY_OF((gintptr)frame->function, (gintptr)frame->module));
    Function function = found != KEY_ABSENT ? array_index(names->functions.records, Function, found)
                                            : (Function){0};
    guint32 line = place.activity != PYTHON_IN_OWN_CODE ? 0
                   : is_sample                          ? function.computing.number
                   : array_index(names->signs, WaitSigns, stack).is_for_gil
                       ? function.waiting_for_gil.number
                       : 0;
    const char *const doings[] = {[PYTHON_IN_OWN_CODE] = "",
                                  [PYTHON_IN_LIBRARY] = IN_LIBRARY,
                                  [PYTHON_IMPORTING] = place.subject ? IMPORTING " " : IMPORTING,
                                  [PYTHON_COLLECTING] = COLLECTING};
    gboolean blocks = is_sample ? function.keeps_loop_busy
                                : array_index(names->signs, WaitSigns, stack).blocks_loop;
    return report_intern_printf(waits->report, "%s (%s:%u%s%s%s)", frame->function,
                                frame_module_name(frame), line ?: frame->line,
                                doings[place.activity], place.subject ?: "",
                                blocks && place.is_on_event_loop ? BLOCKING_LOOP : "");
}

const char *python_name_place(const char *name)
{
    const char *place = name && g_str_has_suffix(name, ")") ? strstr(name, " (") : NULL;
    const char *colon = place ? strchr(place, ':') : NULL;
    return colon && g_ascii_isdigit(colon[1]) ? place : NULL;
}
