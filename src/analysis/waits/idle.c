/*
 * Which waits are for work. A thread waits for work at the outermost place where it waits again and
 * again; a wait that lies well inside that one is in the middle of a job.
 */
#include "analysis/waits/groups.h"

enum {
    /* A loop may wait for work in more than one way, but at much the same depth. */
    DEPTH_OF_A_JOB = 3,
};

/* Where the threads of one program wait, whatever wakes them. */
typedef struct {
    guint32 first_thread; /* plus one */
    guint32 depth;        /* of its stack */
    gboolean has_several_threads, is_on_path;
    gint64 time, time_in_jobs;
    gint64 time_for_peers; /* ended by another process that waits here too */
} Place;

typedef struct {
    Namer *namer;
    Groups places;
    Groups visits;        /* gint64: how often, by place and thread */
    KeySet visitors;      /* place and process */
    guint32 *loop_depths; /* by thread; 0 if it has no loop */
} Roles;

gboolean wait_may_be_for_work(const Waits *waits, const Wait *wait)
{
    static const char *const outputs[] = {"write", "send", "connect", "put", "print", "flush"};
    if (!time_kind_may_idle(wait->kind) || wait->kind == TIME_SLEEP || wait->kind == TIME_BLOCKED)
        return FALSE;
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++) {
        if (strstr(wait_name(waits, wait), outputs[i]))
            return FALSE;
    }
    return TRUE;
}

static gboolean is_first_thread(const WaitingThread *thread)
{
    return thread_is_main(thread) && thread->creator == NOBODY;
}

static gboolean may_be_idle(const Waits *waits, const WaitGroup *part)
{
    return part->role != WAIT_DEADLOCK && wait_may_be_for_work(waits, part->longest) &&
           !is_first_thread(waits_thread(waits, part->thread));
}

static Place *place_of(Roles *roles, guint32 thread, const Wait *wait, const char *name)
{
    const Waits *waits = roles->namer->waits;
    const char *program = report_process_name(waits->report, waits_thread(waits, thread)->id);
    program = program ? report_intern(waits->report, program) : NULL;
    return groups_get(&roles->places,
                      KEY_OF((gintptr)program, (gintptr)name, (gintptr)wait_name(waits, wait)));
}

static gint64 number_of(const Roles *roles, const Place *place)
{
    return place - (const Place *)roles->places.records->data;
}

static void visit(Roles *roles, const WaitGroup *part)
{
    const Waits *waits = roles->namer->waits;
    Place *place = place_of(roles, part->thread, part->longest, part->place);
    place->first_thread = place->first_thread ?: part->thread + 1;
    place->has_several_threads |= place->first_thread != part->thread + 1;
    place->is_on_path |= part->is_on_path;
    place->depth = MAX(place->depth, waits->stacks->stacks[part->longest->stack].depth);
    place->time = saturating_add(place->time, part->time);
    /* A wait that is never left stands for all that would have followed. */
    *(gint64 *)groups_get(&roles->visits, KEY_OF(number_of(roles, place), part->thread)) +=
        part->count + part->longest->is_unfinished;
    key_set_add(&roles->visitors, KEY_OF(number_of(roles, place),
                                         global_id_process(waits_thread(waits, part->thread)->id)));
}

static void find_loops(Roles *roles)
{
    for (guint32 i = 0; i < roles->visits.keys.count; i++) {
        const gint64 *key = key_set_key(&roles->visits.keys, i);
        guint32 depth = array_index(roles->places.records, Place, key[0]).depth;
        guint32 *loop = &roles->loop_depths[key[1]];
        /* A short wait has only its caller for a stack. */
        if (array_index(roles->visits.records, gint64, i) > 1 && depth > 1)
            *loop = *loop ? MIN(*loop, depth) : depth;
    }
}

static void weigh(Roles *roles, const WaitGroup *part)
{
    const WaitingThread *thread = waits_thread(roles->namer->waits, part->thread);
    Place *place = place_of(roles, part->thread, part->longest, part->place);
    guint32 loop = roles->loop_depths[part->thread];
    if (loop && place->depth >= loop + DEPTH_OF_A_JOB)
        place->time_in_jobs = saturating_add(place->time_in_jobs, part->time);
    if (part->cause_process != global_id_process(thread->id) &&
        key_set_find(&roles->visitors, KEY_OF(number_of(roles, place), part->cause_process)) !=
            KEY_ABSENT)
        place->time_for_peers = saturating_add(place->time_for_peers, part->time);
}

/* One of a pool is idle whenever it waits for work. A lone thread is, unless the end needed it. */
static gboolean is_idle_place(const Place *place)
{
    return place->first_thread && place->time_in_jobs <= place->time / 2 &&
           place->time_for_peers <= place->time / 2 &&
           (place->has_several_threads || !place->is_on_path);
}

/* It slept through its life, until it was told to stop. */
static gboolean only_stood_by(const Waits *waits, const WaitingThread *thread,
                              const WaitGroup *part)
{
    const Wait *wait = part->longest;
    return !thread_is_main(thread) && wait_may_be_for_work(waits, wait) &&
           wait->end - wait->start > (thread->end - thread->start) / 10 * 8 &&
           thread_first_sample(thread, wait->end) + 1 >= thread->samples->len;
}

static WaitRole role_of(Roles *roles, const WaitGroup *part)
{
    const Waits *waits = roles->namer->waits;
    const WaitingThread *thread = waits_thread(waits, part->thread);
    if (part->role == WAIT_DEADLOCK)
        return WAIT_DEADLOCK;
    if (part->kind == TIME_OPENMP_IDLE)
        return WAIT_IDLE;
    if (wait_may_be_exit(waits, part->longest) ||
        (thread->is_helper && (time_kind_may_idle(part->kind) || part->kind == TIME_CHILD)))
        return WAIT_IN_BACKGROUND;
    if (part->holder_wait) {
        const char *name = name_of_place(roles->namer, part->holder, part->holder_wait);
        if (is_idle_place(place_of(roles, part->holder, part->holder_wait, name)))
            return WAIT_IDLE;
    }
    gboolean is_on_path = part->is_on_path;
    if (may_be_idle(waits, part)) {
        const Place *place = place_of(roles, part->thread, part->longest, part->place);
        if (is_idle_place(place) || (!place->time_in_jobs && only_stood_by(waits, thread, part)))
            return WAIT_IDLE;
        is_on_path = place->is_on_path || thread_is_main(thread);
    }
    if (thread->launches_ranks && part->kind != TIME_NO_CPU &&
        (part->kind == TIME_CHILD || !part->is_on_path))
        return WAIT_IN_BACKGROUND;
    gboolean is_helper = !thread_is_main(thread) || thread->runs_go;
    return is_helper && time_kind_may_idle(part->kind) && !is_on_path ? WAIT_IN_BACKGROUND
                                                                      : WAIT_MATTERS;
}

void settle_roles(Namer *namer, Array *parts)
{
    g_autofree guint32 *loop_depths = g_new0(guint32, namer->waits->threads->len);
    Roles roles = {namer, groups_init(sizeof(Place), NULL), groups_init(sizeof(gint64), NULL),
                   .loop_depths = loop_depths};
    foreach(const WaitGroup, part, parts)
    {
        if (may_be_idle(namer->waits, part))
            visit(&roles, part);
    }
    find_loops(&roles);
    foreach(const WaitGroup, part, parts)
    {
        if (may_be_idle(namer->waits, part))
            weigh(&roles, part);
    }
    foreach(WaitGroup, part, parts) part->role = role_of(&roles, part);
    groups_clear(&roles.places);
    groups_clear(&roles.visits);
    key_set_clear(&roles.visitors);
}
