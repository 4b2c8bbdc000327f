/* The descriptors behind --counters: one for the program, or one on each box of each socket. */
#pragma once

#include "record/core/source.h"
#include "record/sources/events/counter_list.h"

#define NO_SOCKET (-1)

typedef struct {
    guint event; /* its position in the list */
    int fd;
    guint64 total; /* at the last reading */
    guint64 count; /* between the last two */
    double rate;   /* counts in a nanosecond, when it last ran */
} Counter;

/* Counters that the kernel runs, or leaves waiting, together. */
typedef struct {
    Counter counters[4];
    guint size;
    int socket; /* NO_SOCKET if it counts for the program */
    int box;    /* or -1 */
    guint64 total_enabled, total_running;
    guint64 enabled, running; /* between the last two readings */
} CounterGroup;

/* An array of CounterGroup, or NULL with the event and the reason. */
Array *counter_groups_open(const CounterList *list, const Target *target, Recording *recording,
                           GError **error);
/* Starts those that do not start with the program, which is all if that `is_running`. */
void counter_groups_enable(Array *groups, gboolean is_running);
/* If the kernel gives nothing, nothing was counted this time, and the next reading has it all. */
void counter_group_read(CounterGroup *group);
