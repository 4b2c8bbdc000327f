#include "analysis/timeline/arrows.h"
#include "model/mpi/messages.h"

static void read_messages(Report *report, Array *arrows)
{
    g_autoptr(Communication) communication = communication_read(report);
    for (guint i = 0; i < communication->messages->len; i++) {
        const Message *message = &array_index(communication->messages, Message, i);
        const RankCall *sent = &message->send->posted, *got = &message->receive->completed;
        Arrow arrow = {
            {sent->global_tid, sent->start}, {got->global_tid, got->end}, message->send->bytes};
        if (got->end != NEVER_ENDED)
            array_add(arrows, arrow);
    }
}

static void read_flows(Report *report, Array *arrows)
{
    g_autoptr(Scan) scan = scan_new(report, "WEFT_FLOWS", "fromTid, fromTime, toTid, toTime");
    for (const ScanValue *row; (row = scan_next(scan));) {
        Arrow arrow = {{row[0].integer, row[1].integer}, {row[2].integer, row[3].integer}};
        array_add(arrows, arrow);
    }
}

const ArrowKind arrow_kinds[] = {
    {"messages", "MPI", "Sent", "Received", "bytes", read_messages},
    {"flows", "NVTX", "Led to", "Came from", NULL, read_flows},
    {0},
};
G_STATIC_ASSERT(G_N_ELEMENTS(arrow_kinds) == ARROW_KIND_COUNT + 1);
