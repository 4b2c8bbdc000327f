#include "analysis/waits/groups.h"

#include "analysis/waits/python.h"

enum {
    OFF_PATH = 0,
    ON_PATH_UNGROUPED = G_MAXINT32,
    /* Of shorter waits for a lock, it is not asked what the holder waits for. */
    LONG_LOCK_WAIT_NS = 1000000,
    LONGEST_QUEUE = 64,
    LEAST_TARGET_PART = 10,
};

typedef struct {
    Array waits;    /* a thread's, around the window */
    guint32 *marks; /* for each: OFF_PATH, or its group plus one */
} ThreadMarks;

typedef struct {
    const Waits *waits;
    TimeWindow window;
    Namer namer;
    ThreadMarks *marks; /* by thread */
    KeySet deadlocked;
    Groups groups;
    gboolean has_path_of_others; /* the waits on the path count even if their threads are not asked
                                    about */
} Grouping;

static const Wait *stuck_in(const Waits *waits, guint32 thread)
{
    const Wait *last = thread_wait_before(waits_thread(waits, thread), G_MAXINT64);
    return last && last->is_unfinished && last->cause != NOBODY ? last : NULL;
}

static void add_deadlock(Grouping *grouping, guint32 first)
{
    const Waits *waits = grouping->waits;
    guint32 thread = first;
    do {
        const Wait *wait = stuck_in(waits, thread);
        key_set_add(&grouping->deadlocked, KEY_OF((gintptr)wait));
        const char *holder =
            name_of_waiter(&grouping->namer, wait->cause, stuck_in(waits, wait->cause));
        const char *waiter = name_of_waiter(&grouping->namer, thread, wait);
        *(WaitGroup *)groups_get(&grouping->groups, KEY_OF(thread)) =
            (WaitGroup){window_overlap(grouping->window, wait->start, wait->end),
                        1,
                        .kind = wait->kind,
                        WAIT_DEADLOCK,
                        waiter,
                        holder,
                        waiter,
                        .longest = wait,
                        thread,
                        .cycle = first};
        thread = wait->cause;
    } while (thread != first);
}

/* A stuck thread waits for just one other, so following them finds every cycle. */
static void find_deadlocks(Grouping *grouping)
{
    const Waits *waits = grouping->waits;
    g_autofree guint32 *reached_from = g_new0(guint32, waits->threads->len);
    for (guint32 first = 0; first < waits->threads->len; first++) {
        guint32 thread = first;
        const Wait *wait;
        while ((wait = stuck_in(waits, thread)) && !reached_from[thread]) {
            reached_from[thread] = first + 1;
            thread = wait->cause;
        }
        if (wait && reached_from[thread] == first + 1 &&
            window_touches(grouping->window, wait->start, wait->end) &&
            (grouping->has_path_of_others ||
             window_has_thread(grouping->window, waits_thread(waits, first)->id)))
            add_deadlock(grouping, thread);
    }
}

static guint32 *path_mark(const Grouping *grouping, guint32 thread, const Wait *wait)
{
    const ThreadMarks *own = &grouping->marks[thread];
    return &own->marks[wait - (const Wait *)own->waits.data];
}

/* What the holder of a lock waited in halfway through, if that may have been for work. */
static const Wait *wait_of_holder(const Waits *waits, const Wait *wait, guint32 *holder)
{
    gint64 middle = wait->start + (wait->end - wait->start) / 2;
    for (int i = 0; i < LONGEST_QUEUE && wait && time_kind_is_lock(wait->kind); i++) {
        if (wait->cause == NOBODY)
            return NULL;
        *holder = wait->cause;
        wait = thread_wait_at(waits_thread(waits, *holder), middle);
    }
    return wait && wait_may_be_for_work(waits, wait) ? wait : NULL;
}

static WaitGroup *add_wait(Grouping *grouping, guint32 number, const Wait *wait, gint64 time,
                           gboolean is_on_path)
{
    const Waits *waits = grouping->waits;
    const char *waiter = name_of_waiter(&grouping->namer, number, wait);
    const char *place = wait->stack ? name_of_place(&grouping->namer, number, wait) : waiter;
    Wait behind = wait_behind_helpers(waits, number, wait);
    const char *cause = name_of_cause(&grouping->namer, waiter, &behind);
    gint64 process = wait->cause == NOBODY || wait->kind == TIME_GPU
                         ? 0
                         : global_id_process(waits_thread(waits, behind.cause)->id);
    guint32 holder = 0;
    const Wait *held = time_kind_is_lock(wait->kind) && time >= LONG_LOCK_WAIT_NS
                           ? wait_of_holder(waits, wait, &holder)
                           : NULL;
    /* Outside any call, there is no place to tell a wait that mattered from one that did not. */
    gint64 form =
        (is_on_path && wait->kind == TIME_BLOCKED) << 7 | wait->is_unfinished << 6 | wait->kind;
    /* A process's id leaves room for a thread's. */
    WaitGroup *group = groups_get(
        &grouping->groups, KEY_OF((gint64)number << 32 | form, (gintptr)place, (gintptr)cause,
                                  wait->label, process | (held ? (held->stack & 0xffff) + 1 : 0)));
    if (!group->count)
        *group = (WaitGroup){.kind = wait->kind,
                             WAIT_MATTERS,
                             waiter,
                             cause,
                             place,
                             wait_target(waits, wait),
                             .longest = wait,
                             number,
                             .cause_process = process,
                             .holder_wait = held,
                             holder};
    if (wait->end - wait->start > group->longest->end - group->longest->start)
        group->longest = wait;
    group->is_relayed |= behind.cause != wait->cause;
    group->count++;
    group->time = saturating_add(group->time, time);
    group->time_inferred = saturating_add(group->time_inferred, wait->is_inferred ? time : 0);
    return group;
}

/* The time that a call was without a CPU is a wait of its own, once it has no other to wait for. */
static void add_waits_of_thread(Grouping *grouping, guint32 number)
{
    const WaitingThread *thread = waits_thread(grouping->waits, number);
    const Wait *interruptions = (const Wait *)thread->interruptions->data;
    const Array *waits = &grouping->marks[number].waits;
    guint next =
        waits->len ? first_at_time(thread->interruptions, array_index(waits, Wait, 0).start) : 0;
    gboolean is_asked_about = window_has_thread(grouping->window, thread->id);
    foreach(const Wait, wait, waits)
    {
        gint64 time = time_kind_waits(wait->kind)
                          ? window_overlap(grouping->window, wait->start, wait->end)
                          : 0;
        for (; next < thread->interruptions->len && interruptions[next].start < wait->end; next++) {
            const Wait *inner = &interruptions[next];
            gint64 from = wait_was_woken(wait) ? MAX(inner->start, wait->wake) : inner->start;
            gint64 lost = window_overlap(grouping->window, from, inner->end);
            time -= lost;
            if (lost && is_asked_about && inner->kind == TIME_NO_CPU)
                add_wait(grouping, number, inner, lost, FALSE);
        }
        if (time <= 0 || key_set_find(&grouping->deadlocked, KEY_OF((gintptr)wait)) != KEY_ABSENT)
            continue;
        guint32 *mark = path_mark(grouping, number, wait);
        if (!is_asked_about && (*mark == OFF_PATH || !grouping->has_path_of_others))
            continue;
        WaitGroup *group = add_wait(grouping, number, wait, time, *mark != OFF_PATH);
        if (*mark == OFF_PATH)
            continue;
        group->is_on_path = TRUE;
        *mark = (guint32)(group - (WaitGroup *)grouping->groups.records->data) + 1;
    }
}

/* The waits of one kind in one function overlap, and each moment counts once. */
static void add_time_on_path(Grouping *grouping, const CriticalPath *path)
{
    WaitGroup *groups = (WaitGroup *)grouping->groups.records->data;
    guint count = grouping->groups.records->len;
    g_auto(KeySet) functions = {0};
    g_autofree guint32 *function_of = g_new(guint32, count);
    g_autofree gint64 *counted_from = g_new(gint64, count);
    for (guint i = 0; i < count; i++) {
        function_of[i] = key_set_add(&functions, KEY_OF(groups[i].kind, (gintptr)groups[i].waiter));
        counted_from[i] = G_MAXINT64;
    }
    PathReader reader = {path};
    for (guint32 i = path->steps.count; i--;) {
        PathStep step = path_step(&reader, i);
        guint32 mark = step.wait ? *path_mark(grouping, step.thread, step.wait) : OFF_PATH;
        if (mark == OFF_PATH || mark == ON_PATH_UNGROUPED)
            continue;
        gint64 *from = &counted_from[function_of[mark - 1]];
        /* What follows the wake is no wait for the cause. */
        gint64 until = wait_was_woken(step.wait) ? MIN(step.end, step.wait->wake) : step.end;
        groups[mark - 1].time_on_path +=
            window_overlap(grouping->window, step.wait->start, MIN(until, *from));
        *from = MIN(*from, step.wait->start);
    }
}

static Array *parts_of(const Waits *waits, const CriticalPath *path, TimeWindow window,
                       gboolean has_path_of_others)
{
    Grouping grouping = {waits, window, namer_init(waits),
                         .groups = groups_init(sizeof(WaitGroup), NULL),
                         .has_path_of_others = has_path_of_others};
    g_autofree ThreadMarks *marks = grouping.marks = g_new(ThreadMarks, waits->threads->len);
    for (guint32 number = 0; number < waits->threads->len; number++) {
        marks[number].waits =
            slice_by_time(waits_thread(waits, number)->waits, window.start, window.end);
        marks[number].marks = bulk_new0(guint32, marks[number].waits.len);
    }
    PathReader reader = {path};
    for (guint32 i = 0; i < path->steps.count; i++) {
        PathStep step = path_step(&reader, i);
        if (step.wait && time_kind_waits(step.wait->kind))
            *path_mark(&grouping, step.thread, step.wait) = ON_PATH_UNGROUPED;
    }
    find_deadlocks(&grouping);
    for (guint32 number = 0; number < waits->threads->len; number++)
        add_waits_of_thread(&grouping, number);
    add_time_on_path(&grouping, path);
    Array *parts = array_ref(grouping.groups.records);
    foreach(WaitGroup, part, parts)
    {
        part->meanwhile =
            part->is_relayed ? NULL : name_of_meanwhile(&grouping.namer, part->longest);
    }
    settle_roles(&grouping.namer, parts);
    for (guint32 number = 0; number < waits->threads->len; number++)
        bulk_free(marks[number].marks);
    namer_clear(&grouping.namer);
    key_set_clear(&grouping.deadlocked);
    groups_clear(&grouping.groups);
    return parts;
}

static int compare_groups(const void *left, const void *right)
{
    const WaitGroup *a = left, *b = right;
    return COMPARE(a->role, b->role) ?: a->role == WAIT_DEADLOCK ? 0 : COMPARE(b->time, a->time);
}

static gint64 *time_on_target(Groups *times, const WaitGroup *part, const char *target)
{
    return groups_get(times, KEY_OF(part->role, (gintptr)part->place, (gintptr)target));
}

static void add_part(WaitGroup *total, const WaitGroup *part)
{
    if (part->longest->end - part->longest->start > total->longest->end - total->longest->start) {
        total->longest = part->longest;
        total->thread = part->thread;
        total->meanwhile = part->meanwhile;
    }
    total->time = saturating_add(total->time, part->time);
    total->time_on_path = saturating_add(total->time_on_path, part->time_on_path);
    total->time_inferred = saturating_add(total->time_inferred, part->time_inferred);
    total->count += part->count;
}

Array *wait_groups_merged(const Array *parts)
{
    g_auto(Groups) times = groups_init(sizeof(gint64), NULL);
    foreach(const WaitGroup, part, parts)
    {
        gint64 *time = time_on_target(&times, part, NULL);
        *time = saturating_add(*time, part->time);
        time = part->target ? time_on_target(&times, part, part->target) : NULL;
        if (time)
            *time = saturating_add(*time, part->time);
    }
    g_auto(Groups) merged = groups_init(sizeof(WaitGroup), NULL);
    foreach(const WaitGroup, part, parts)
    {
        gint64 least = *time_on_target(&times, part, NULL) / LEAST_TARGET_PART;
        const char *target =
            *time_on_target(&times, part, part->target) >= least ? part->target : NULL;
        WaitGroup *total =
            groups_get(&merged, KEY_OF(part->role, part->kind, (gintptr)part->place,
                                       (gintptr)part->cause, (gintptr)target, (gintptr)part->call,
                                       part->role == WAIT_DEADLOCK ? part->thread : 0));
        if (total->count) {
            add_part(total, part);
        } else {
            *total = *part;
            total->target = target;
        }
        gint64 *caused = groups_get(
            &times, KEY_OF(total - (WaitGroup *)merged.records->data, part->cause_process));
        *caused = saturating_add(*caused, part->time);
        if (*caused > total->cause_time) {
            total->cause_time = *caused;
            total->cause_process = part->cause_process;
        }
    }
    Array *groups = array_ref(merged.records);
    sort_array(groups, compare_groups);
    return groups;
}

Array *wait_parts(const Waits *waits, const CriticalPath *path, TimeWindow window)
{
    return parts_of(waits, path, window, TRUE);
}

Array *wait_groups(const Waits *waits, const CriticalPath *path, TimeWindow window)
{
    g_autoptr(Array) parts = parts_of(waits, path, window, FALSE);
    return wait_groups_merged(parts);
}

const char *wait_group_kind(const WaitGroup *group)
{
    if (group->role == WAIT_DEADLOCK)
        return "Deadlock";
    return time_kind_name(group->role == WAIT_IDLE            ? TIME_OPENMP_IDLE
                          : wait_timed_out(group->longest)    ? TIME_TIMEOUT
                          : wait_is_throttled(group->longest) ? TIME_THROTTLED
                                                              : group->kind);
}
