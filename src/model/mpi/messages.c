#include "model/mpi/messages.h"

#include "base/containers/ordering.h"

/* `count` operations with one channel and sequence. */
static void join(Communication *communication, const Operation *first, guint count)
{
    if (first->kind == OPERATION_COLLECTIVE) {
        Collective collective = {first, count};
        array_add(communication->collectives, collective);
    } else if (count == 2 && first[0].kind == OPERATION_SEND &&
               first[1].kind == OPERATION_RECEIVE) {
        Message message = {&first[0], &first[1]};
        array_add(communication->messages, message);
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

    const Array *operations = communication->operations->operations;
    const Operation *all = (const Operation *)operations->data;
    for (guint first = 0, next = 0; first < operations->len; first = next) {
        while (next < operations->len && all[next].channel == all[first].channel &&
               all[next].sequence == all[first].sequence)
            next++;
        join(communication, &all[first], next - first);
    }
    Array *messages = communication->messages;
    g_auto(Ordering) ordering = ordering_init(messages->len);
    ORDER_BY(&ordering, at, array_index(messages, Message, at).send->posted.start);
    ordering_apply(&ordering, messages);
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
