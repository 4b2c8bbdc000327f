#include "model/mpi/messages.h"

#include "base/containers/arrays.h"

typedef struct {
    gint64 sent;
    Message message;
} TimedMessage;

/* `count` operations with one channel and sequence. */
static void join(Communication *communication, Array *timed, const Operation *first, guint count)
{
    if (first->kind == OPERATION_COLLECTIVE) {
        Collective collective = {first, count};
        array_add(communication->collectives, collective);
    } else if (count == 2 && first[0].kind == OPERATION_SEND &&
               first[1].kind == OPERATION_RECEIVE) {
        TimedMessage message = {first[0].posted.start, {&first[0], &first[1]}};
        array_add(timed, message);
    } else {
        communication->unpaired += count;
    }
}

Communication *communication_read(Report *report)
{
    Communication *communication = g_new0(Communication, 1);
    communication->operations = operations_read(report);
    communication->messages = array_new(sizeof(Message));
    communication->collectives = array_new(sizeof(Collective));

    g_autoptr(Array) timed = array_new(sizeof(TimedMessage));
    const Array *operations = communication->operations->operations;
    const Operation *all = (const Operation *)operations->data;
    for (guint first = 0, next = 0; first < operations->len; first = next) {
        while (next < operations->len && all[next].channel == all[first].channel &&
               all[next].sequence == all[first].sequence)
            next++;
        join(communication, timed, &all[first], next - first);
    }
    sort_by_time(timed);
    array_reserve(communication->messages, timed->len);
    foreach(const TimedMessage, each, timed) array_add(communication->messages, each->message);
    return communication;
}

void communication_free(Communication *communication)
{
    if (!communication)
        return;
    operations_free(communication->operations);
    array_unref(communication->messages);
    array_unref(communication->collectives);
    g_free(communication);
}
