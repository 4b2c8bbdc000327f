#include "model/mpi/messages.h"

#include "base/containers/ordering.h"

/* `count` operations with one channel and sequence. */
static void join(Communication *communication, const Operation *first, guint count)
{
    if (first->kind == OPERATION_COLLECTIVE) {
        Collective collective = {first, count};
        g_array_append_val(communication->collectives, collective);
    } else if (count == 2 && first[0].kind == OPERATION_SEND &&
               first[1].kind == OPERATION_RECEIVE) {
        Message message = {&first[0], &first[1]};
        g_array_append_val(communication->messages, message);
    } else {
        communication->unpaired += count;
    }
}

Communication *communication_read(Report *report)
{
    Communication *communication = g_new0(Communication, 1);
    communication->operations = operations_read(report);
    communication->messages = g_array_new(FALSE, FALSE, sizeof(Message));
    communication->collectives = g_array_new(FALSE, FALSE, sizeof(Collective));

    const GArray *operations = communication->operations->operations;
    const Operation *all = (const Operation *)operations->data;
    for (guint first = 0, next = 0; first < operations->len; first = next) {
        while (next < operations->len && all[next].channel == all[first].channel &&
               all[next].sequence == all[first].sequence)
            next++;
        join(communication, &all[first], next - first);
    }
    GArray *messages = communication->messages;
    g_auto(Ordering) ordering = ordering_init(messages->len);
    ORDER_BY(&ordering, at, g_array_index(messages, Message, at).send->posted.start);
    ordering_apply(&ordering, messages);
    return communication;
}

void communication_free(Communication *communication)
{
    if (!communication)
        return;
    operations_free(communication->operations);
    g_array_unref(communication->messages);
    g_array_unref(communication->collectives);
    g_free(communication);
}
