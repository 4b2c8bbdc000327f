#include "analysis/sql/functions.h"

#include <math.h>

#include "analysis/stats/summary.h"
#include "model/names.h"

static void fail(sqlite3_context *context, const char *problem)
{
    g_autofree char *text =
        g_strdup_printf("%s() %s", (const char *)sqlite3_user_data(context), problem);
    sqlite3_result_error(context, text, -1);
}

/* FALSE for NULL, which aggregates skip, and for text, which is an error. */
static gboolean read_number(sqlite3_context *context, sqlite3_value *value, double *number)
{
    int type = sqlite3_value_numeric_type(value);
    if (type == SQLITE_TEXT || type == SQLITE_BLOB)
        fail(context, "was given text, and needs numbers");
    *number = sqlite3_value_double(value);
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static void *group_state(sqlite3_context *context, size_t size)
{
    void *state = sqlite3_aggregate_context(context, size);
    if (!state)
        sqlite3_result_error_nomem(context);
    return state;
}

/* A double's bits sort as it does, once the magnitude of a negative one is flipped. */
typedef union {
    double value;
    gint64 bits;
} DoubleBits;

static gint64 flip_negative(gint64 bits)
{
    return bits < 0 ? bits ^ G_MAXINT64 : bits;
}

static gint64 key_of(double value)
{
    return flip_negative((DoubleBits){.value = value}.bits);
}

static double value_of(gint64 key)
{
    return (DoubleBits){.bits = flip_negative(key)}.value;
}

typedef struct {
    Series keys;
    double percent;
} Percentile;

static void percentile_step(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    double value, percent = 50;
    if (count == 2 &&
        !(read_number(context, arguments[1], &percent) && percent >= 0 && percent <= 100)) {
        fail(context, "needs a percentage from 0 to 100 as its second argument");
        return;
    }
    Percentile *state = group_state(context, sizeof *state);
    if (!state || !read_number(context, arguments[0], &value))
        return;
    if (!state->keys.count)
        state->percent = percent;
    if (percent != state->percent)
        fail(context, "needs the same percentage for every row of a group");
    series_add(&state->keys, key_of(value));
}

static void percentile_final(sqlite3_context *context)
{
    Percentile *state = sqlite3_aggregate_context(context, 0);
    if (!state || !state->keys.count)
        return;
    double rank = state->percent * (double)(state->keys.count - 1) / 100;
    double fraction = rank - floor(rank);
    gint64 previous = 0;
    double above =
        value_of(series_select(&state->keys, (size_t)ceil(rank), fraction > 0 ? &previous : NULL));
    double below = fraction > 0 ? value_of(previous) : above;
    series_clear(&state->keys);
    sqlite3_result_double(context, below == above ? below : below + (above - below) * fraction);
}

/* Welford's method: times are large and close together, so a sum of squares would cancel. */
typedef struct {
    double count, mean, squares;
} Deviation;

static void stddev_step(sqlite3_context *context, int count G_GNUC_UNUSED,
                        sqlite3_value **arguments)
{
    double value;
    Deviation *state = group_state(context, sizeof *state);
    if (!state || !read_number(context, arguments[0], &value))
        return;
    double distance = value - state->mean;
    state->count++;
    state->mean += distance / state->count;
    state->squares += distance * (value - state->mean);
}

static void stddev_final(sqlite3_context *context)
{
    const Deviation *state = sqlite3_aggregate_context(context, 0);
    if (state && state->count > 0)
        sqlite3_result_double(context, sqrt(state->squares / MAX(state->count - 1, 1)));
}

typedef struct {
    const char *name;
    int argument_count;
    void (*step)(sqlite3_context *context, int count, sqlite3_value **arguments);
    void (*final)(sqlite3_context *context);
} Aggregate;

static const Aggregate aggregates[] = {
    {"median", 1, percentile_step, percentile_final},
    {"percentile", 2, percentile_step, percentile_final},
    {"stddev", 1, stddev_step, stddev_final},
};

/* A function of one id. It has either `number` or `text`. */
typedef struct {
    const char *name;
    gint64 (*number)(Report *report, gint64 id);
    const char *(*text)(Report *report, gint64 id);
    Report *report;
} Lookup;

static gint64 host_of(Report *report G_GNUC_UNUSED, gint64 id)
{
    return global_id_host(id);
}

static gint64 pid_of(Report *report, gint64 id)
{
    return report_pid(report, id);
}

static gint64 tid_of(Report *report, gint64 id)
{
    return report_tid(report, id);
}

static gint64 process_of(Report *report G_GNUC_UNUSED, gint64 id)
{
    return global_id_process(id);
}

static const char *string_of(Report *report, gint64 id)
{
    return report_string(report, id);
}

static const Lookup lookups[] = {
    {"host", host_of},
    {"pid", pid_of},
    {"tid", tid_of},
    {"global_pid", process_of},
    {"string", .text = string_of},
    {"thread_name", .text = report_thread_name},
    {"process_name", .text = report_process_name},
};

static void look_up(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **arguments)
{
    const Lookup *lookup = sqlite3_user_data(context);
    if (sqlite3_value_numeric_type(arguments[0]) != SQLITE_INTEGER)
        return;
    gint64 id = sqlite3_value_int64(arguments[0]);
    if (lookup->number)
        sqlite3_result_int64(context, lookup->number(lookup->report, id));
    else
        sqlite3_result_text(context, lookup->text(lookup->report, id), -1, SQLITE_STATIC);
}

int sql_add_functions(sqlite3 *connection, Report *report)
{
    const int traits = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;
    int status = SQLITE_OK;
    for (size_t i = 0; status == SQLITE_OK && i < G_N_ELEMENTS(aggregates); i++) {
        const Aggregate *each = &aggregates[i];
        status = sqlite3_create_function(connection, each->name, each->argument_count, traits,
                                         (void *)each->name, NULL, each->step, each->final);
    }
    for (size_t i = 0; status == SQLITE_OK && i < G_N_ELEMENTS(lookups); i++) {
        Lookup *lookup = g_memdup2(&lookups[i], sizeof *lookup);
        lookup->report = report;
        status = sqlite3_create_function_v2(connection, lookup->name, 1, traits, lookup, look_up,
                                            NULL, NULL, g_free);
    }
    return status;
}
