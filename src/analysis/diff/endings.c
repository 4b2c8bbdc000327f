/* Runs whose times cannot pass a check: a program that dies early is not a faster program. */
#include "analysis/diff/diff.h"
#include "model/lacks/lacks.h"

static const DiffRun *run_at(const Diff *diff, Side side, guint position)
{
    return diff->runs[side]->pdata[position];
}

/* The share of a side's runs that ended with `status`, or worse. */
static double share_as_bad(const Diff *diff, Side side, int status)
{
    guint count = 0;
    for (guint i = 0; i < diff->runs[side]->len; i++) {
        int own = run_at(diff, side, i)->exit_status;
        count += own == status || ending_of(own) > ending_of(status);
    }
    return (double)count / diff->runs[side]->len;
}

gboolean diff_ended_worse(const Diff *diff, const DiffRun *new_run)
{
    int status = new_run->exit_status;
    return status && share_as_bad(diff, SIDE_NEW, status) > share_as_bad(diff, SIDE_OLD, status);
}

Array *diff_lacks(const Diff *diff)
{
    Array *lacks = lacks_new();
    for (Side side = 0; side < SIDE_COUNT; side++) {
        for (guint i = 0; i < diff->runs[side]->len; i++)
            lacks_add_all(lacks, run_at(diff, side, i)->lacks);
    }
    return lacks;
}
