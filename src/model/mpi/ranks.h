/* The MPI processes of a report, and their places in communicators. */
#pragma once

#include "report/read/scan.h"

typedef struct {
    gint64 rank; /* in MPI_COMM_WORLD */
    gint32 job;  /* how many earlier processes had this rank in a world of the same id */
} RankProcess;

/* NULL if the process of that globalTid or globalPid has no rank. */
const RankProcess *rank_process(Report *report, gint64 global_id);

typedef struct {
    gint64 communicator;
    gint32 local_rank;
    gboolean joins_groups; /* it is an intercommunicator */
    gboolean in_second_group;
} Membership;

/* From an event's commUid and commHandle. FALSE if the communicator is not known. */
gboolean rank_membership(Report *report, const RankProcess *process, const ScanValue *uid,
                         const ScanValue *handle, Membership *ret);
