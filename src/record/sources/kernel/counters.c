#include "record/sources/kernel/counters.h"

#include <math.h>

#include "record/sources/events/cha.h"
#include "record/sources/kernel/counter_groups.h"

/* One event over one interval, on one socket or on all. */
typedef struct {
    double estimate; /* what it would have counted without taking turns */
    double enabled, running;
    guint boxes;
    gboolean awaits_first_turn;
} IntervalCount;

typedef struct {
    const CounterList *list;
    Recording *recording;
    Array *groups;
    gint64 process;
    gint64 interval, last_reading, next_reading;
    guint borders_seen;
    guint stretches_done;

    Array *scopes;          /* int: NO_SOCKET for the total, then each socket */
    IntervalCount *tallies; /* for each scope and event */
    gboolean *has_waited;   /* for each event */
} Counters;

/* The part of an interval that lies in one stretch of the window. */
typedef struct {
    gint64 start, end;
    double share;   /* of the interval */
    double seconds; /* of the whole interval */
    gboolean is_last;
} Piece;

static guint scope_of(Counters *counters, int socket)
{
    guint scope = 0;
    while (scope < counters->scopes->len && array_index(counters->scopes, int, scope) != socket)
        scope++;
    if (scope == counters->scopes->len)
        array_add(counters->scopes, socket);
    return scope;
}

static IntervalCount *tally_of(const Counters *counters, guint scope, guint event)
{
    return &counters->tallies[scope * counters->list->events->len + event];
}

static CounterGroup *group_at(const Counters *counters, guint index)
{
    return &array_index(counters->groups, CounterGroup, index);
}

static void *create(Recording *recording, Target *target G_GNUC_UNUSED,
                    GError **error G_GNUC_UNUSED)
{
    const RecordOptions *options = recording->options;
    if (!options->counters)
        return NULL;
    Counters *counters = g_new(Counters, 1);
    *counters = (Counters){options->counters, recording, .interval = options->counter_interval_ns,
                           .scopes = array_new(sizeof(int))};
    return counters;
}

/* The error names the event that cannot be counted, and why. */
static gboolean open_counters(void *source, const Target *target, GError **error)
{
    Counters *counters = source;
    const Array *groups = counters->groups =
        counter_groups_open(counters->list, target, counters->recording, error);
    if (!groups)
        return FALSE;
    counters->process = global_pid(target->pid);
    scope_of(counters, NO_SOCKET);
    for (guint i = 0; i < groups->len; i++)
        scope_of(counters, group_at(counters, i)->socket);
    counters->tallies = g_new0(IntervalCount, counters->scopes->len * counters->list->events->len);
    counters->has_waited = g_new0(gboolean, counters->list->events->len);
    return TRUE;
}

static void free_counters(void *source)
{
    Counters *counters = source;
    g_clear_pointer(&counters->groups, array_unref);
    array_unref(counters->scopes);
    g_free(counters->tallies);
    g_free(counters->has_waited);
    g_free(counters);
}

static guint count_borders(const Window *window)
{
    const Array *stretches = window->stretches;
    return 2 * stretches->len - (window_at(window, G_MAXINT64) != NULL);
}

static gboolean start_counters(void *source, Target *target, GError **error G_GNUC_UNUSED)
{
    Counters *counters = source;
    gint64 now = counters->recording->window.launch;
    counter_groups_enable(counters->groups, target->running != NULL);
    for (guint i = 0; i < counters->groups->len; i++)
        counter_group_read(group_at(counters, i));
    counters->last_reading = now;
    counters->next_reading = now + counters->interval;
    counters->borders_seen = count_borders(&counters->recording->window);
    return TRUE;
}

static gint64 deadline(void *source)
{
    return ((Counters *)source)->next_reading;
}

/*
 * A counter that had no turn in this interval is taken to have kept its last rate. A socket's is
 * read a little after the interval's end, so its own measure of time gives the truer rate.
 */
static void add_to_tally(IntervalCount *tally, const CounterGroup *group, const Counter *counter,
                         gint64 interval)
{
    tally->estimate +=
        counter->rate * (group->socket == NO_SOCKET ? (double)group->enabled : (double)interval);
    tally->enabled += (double)group->enabled;
    tally->running += (double)group->running;
    tally->boxes++;
    tally->awaits_first_turn |= group->total_enabled && !group->total_running;
}

static void read_groups(Counters *counters, gint64 interval)
{
    memset(counters->tallies, 0,
           sizeof(IntervalCount) * counters->scopes->len * counters->list->events->len);
    for (guint i = 0; i < counters->groups->len; i++) {
        CounterGroup *group = group_at(counters, i);
        counter_group_read(group);
        guint scope = scope_of(counters, group->socket);
        for (const Counter *counter = group->counters; counter < group->counters + group->size;
             counter++) {
            add_to_tally(tally_of(counters, 0, counter->event), group, counter, interval);
            if (scope)
                add_to_tally(tally_of(counters, scope, counter->event), group, counter, interval);
            counters->has_waited[counter->event] |= group->running < group->enabled * 0.99;
        }
    }
}

static RowValue row_part(guint64 whole, const Piece *piece)
{
    return row_int(piece->share < 1 ? llround((double)whole * piece->share) : (gint64)whole);
}

static void write_readings(const Counters *counters, const CounterGroup *group, const Piece *piece)
{
    Rows *rows = counters->recording->rows;
    for (const Counter *counter = group->counters; counter < group->counters + group->size;
         counter++) {
        const EventSpec *event = counters->list->events->pdata[counter->event];
        ROWS_ADD(rows, WEFT_COUNTER_READINGS, .start = row_time(piece->start),
                 .end = row_time(piece->end), .globalPid = row_int(counters->process),
                 .nameId = rows_string(rows, event->name),
                 .socket = row_int_if(group->socket != NO_SOCKET, group->socket),
                 .box = row_int_if(group->box >= 0, group->box),
                 .count = row_part(counter->count, piece),
                 .enabledTime = row_part(group->enabled, piece),
                 .runningTime = row_part(group->running, piece),
                 .scale = event->scale != 1 ? row_real(event->scale) : (RowValue){0},
                 .unitId = event->unit ? rows_string(rows, event->unit) : (RowValue){0});
    }
}

typedef struct {
    const char *name, *unit;
    gboolean is_metric;
    int socket;
    Quotient value;
    double running_share;
} Point;

static void write_point(const Counters *counters, const Piece *piece, const Point *point)
{
    Rows *rows = counters->recording->rows;
    g_autofree char *title = point->socket == NO_SOCKET
                                 ? g_strdup(point->name)
                                 : g_strdup_printf("%s, socket %d", point->name, point->socket);
    Quotient value = point->value;
    RowOf_WEFT_COUNTER_METRICS row = {
        .start = row_time(piece->start),
        .end = row_time(piece->end),
        .globalPid = row_int(counters->process),
        .laneId = rows_string(rows, title),
        .metricId = point->is_metric ? rows_string(rows, point->name) : (RowValue){0},
        .socket = row_int_if(point->socket != NO_SOCKET, point->socket),
        .value = row_real(value.divisor > 0 ? value.dividend / value.divisor : 0),
        .unitId = rows_string(rows, point->unit),
        .weight = row_real(value.divisor * piece->share),
        .runningShare = row_real(point->running_share),
    };
    if (piece->share > 0)
        rows_add(rows, TABLE_WEFT_COUNTER_METRICS, &row);
    if (!piece->is_last)
        return;
    /* A lane holds its value until the next, and must not through a gap in the window. */
    row.start = row.end;
    row.value = row.weight = row_real(0);
    rows_add(rows, TABLE_WEFT_COUNTER_METRICS, &row);
}

static void write_running_share(const Counters *counters, const Piece *piece, const char *name,
                                double share)
{
    g_autofree char *title = g_strconcat(name, ", running", NULL);
    Quotient percent = {100 * share * piece->seconds, piece->seconds};
    write_point(counters, piece, &(Point){title, "%", FALSE, NO_SOCKET, percent, share});
}

static double running_share(const IntervalCount *tally)
{
    return tally->enabled > 0 ? MIN(tally->running / tally->enabled, 1) : 1;
}

/* A socket has lanes of its own only if it is one of several. */
static gboolean has_lane(const Counters *counters, guint scope, guint event)
{
    const IntervalCount *tally = tally_of(counters, scope, event);
    return tally->boxes && !tally->awaits_first_turn &&
           (!scope || tally->boxes < tally_of(counters, 0, event)->boxes);
}

static void write_rate(const Counters *counters, const Piece *piece, guint scope, guint index)
{
    const EventSpec *event = counters->list->events->pdata[index];
    const IntervalCount *tally = tally_of(counters, scope, index);
    if (!array_index(counters->list->is_named, gboolean, index) ||
        !has_lane(counters, scope, index))
        return;
    g_autofree char *title = event->is_cha ? cha_short_name(event) : g_strdup(event->name);
    g_autofree char *unit = g_strconcat(event->unit ?: "", "/s", NULL);
    gboolean is_clock = !event->boxes->len && event_is_clock(event);
    Point point = {title, .unit = is_clock ? "CPUs" : unit,
                   .socket = array_index(counters->scopes, int, scope),
                   .value = {tally->estimate * (is_clock ? 1e-9 : event->scale), piece->seconds},
                   .running_share = running_share(tally)};
    write_point(counters, piece, &point);
    if (!scope && counters->has_waited[index])
        write_running_share(counters, piece, title, point.running_share);
}

static void write_metrics(const Counters *counters, const Piece *piece, guint scope,
                          const ChosenSet *chosen)
{
    SetCounts counted = {.seconds = piece->seconds};
    Point point = {
        .is_metric = TRUE, .socket = array_index(counters->scopes, int, scope), .running_share = 1};
    gboolean has_waited = FALSE;
    for (guint i = 0; i < chosen->event_count; i++) {
        const IntervalCount *tally = tally_of(counters, scope, chosen->events[i]);
        if (!has_lane(counters, scope, chosen->events[i]))
            return;
        counted.counts[i] = tally->estimate;
        counted.boxes = tally->boxes;
        has_waited |= counters->has_waited[chosen->events[i]];
        point.running_share = MIN(point.running_share, running_share(tally));
    }
    for (const SetMetric *metric = chosen->set->metrics; metric->name; metric++) {
        point.name = metric->name;
        point.unit = metric->unit;
        point.value = metric->compute(&counted, metric->events);
        write_point(counters, piece, &point);
    }
    if (!scope && has_waited)
        write_running_share(counters, piece, chosen->set->name, point.running_share);
}

static void write_piece(const Counters *counters, const Piece *piece)
{
    const CounterList *list = counters->list;
    for (guint i = 0; piece->share > 0 && i < counters->groups->len; i++)
        write_readings(counters, group_at(counters, i), piece);
    for (guint scope = 0; scope < counters->scopes->len; scope++) {
        for (guint i = 0; i < list->sets->len; i++)
            write_metrics(counters, piece, scope, &array_index(list->sets, ChosenSet, i));
        for (guint i = 0; i < list->events->len; i++)
            write_rate(counters, piece, scope, i);
    }
}

static void take_reading(Counters *counters, gint64 now)
{
    const Window *window = &counters->recording->window;
    gint64 start = counters->last_reading;
    read_groups(counters, now - start);
    counters->last_reading = now;
    const Stretch *stretches = (const Stretch *)window->stretches->data;
    for (guint i = counters->stretches_done; i < window->stretches->len; i++) {
        Piece piece = {MAX(start, stretches[i].open), MIN(now, stretches[i].close),
                       .seconds = (double)(now - start) / SECOND,
                       .is_last = stretches[i].close <= now};
        piece.share = (double)(piece.end - piece.start) / (double)(now - start);
        write_piece(counters, &piece);
        counters->stretches_done += piece.is_last;
    }
}

/* No reading may cross a border of the window, or the end of the recording. */
static void read_if_due(void *source, gint64 now)
{
    Counters *counters = source;
    gboolean is_last = counters->recording->is_ending && !counters->recording->window.finished;
    guint borders = count_borders(&counters->recording->window);
    if (now <= counters->last_reading ||
        (now < counters->next_reading && borders == counters->borders_seen && !is_last))
        return;
    gint64 cpu_time = thread_cpu_time();
    counters->borders_seen = borders;
    take_reading(counters, now);
    counters->next_reading =
        now + thread_pause_after(cpu_time, counters->interval, MAX(counters->interval, SECOND));
}

static void finish(void *source)
{
    const Counters *counters = source;
    const GPtrArray *events = counters->list->events;
    for (guint i = 0; i < events->len; i++) {
        if (tally_of(counters, 0, i)->awaits_first_turn)
            recording_note(counters->recording, SEVERITY_WARNING,
                           "%s never got a counter: the run was too short for its turn, or others "
                           "hold them all, such as the NMI watchdog",
                           ((const EventSpec *)events->pdata[i])->name);
    }
}

const SourceType counters_source = {
    .create = create,
    .open = open_counters,
    .start = start_counters,
    .deadline = deadline,
    .drain = read_if_due,
    .finish = finish,
    .free = free_counters,
};
