/* The phrases of `weft why`: for time on the critical path, for a wait, and for advice. */
#pragma once

#include "analysis/waits/explanation.h"

/* In `format`, %s takes a name from the report, %t a time, %b bytes and %n a count, as gint64,
 * and %p a percentage, as a double. */
void add_words(GString *text, const char *format, ...);
/* To three figures, which is all that a count from readings some milliseconds apart is good for. */
gint64 rounded_count(double count);

double percent_of_wall(const Explanation *why, gint64 time);
/* These two print `text` after the time, and empty it. */
void print_timed(const char *lead, gint64 time, GString *text);
void print_share(const Explanation *why, gint64 time, GString *text);

/* Such as "computing in compress". */
void describe_share(GString *text, const Waits *waits, const PathShare *share);
/* Such as " (rank 1)", or nothing where that would tell nothing. */
void describe_owner(GString *text, const Explanation *explanation, const PathShare *share);
/* Such as "cc1 slow.c, pid 712", with the pid only where another has that name. */
void describe_process(GString *text, const Waits *waits, gint64 process);
void describe_thread(GString *text, const Waits *waits, guint32 number);
/* These two are whole sentences. */
void describe_wait(GString *text, const Waits *waits, const WaitGroup *group);
void describe_advice(GString *text, const Advice *advice);
