/* A row of the heap says what its site holds from then on, so each site's last outlasts a cut. */
#include "report/heap.h"
#include "record/cut/state.h"

struct CutHeap {
    Groups sites;     /* guint64: the position of the last row before the cut */
    Groups processes; /* gint64: what it held then */
};

CutHeap *cut_heap_new(void)
{
    CutHeap heap = {groups_init(sizeof(guint64), NULL), groups_init(sizeof(gint64), NULL)};
    return g_memdup2(&heap, sizeof heap);
}

void cut_heap_free(CutHeap *heap)
{
    groups_clear(&heap->sites);
    groups_clear(&heap->processes);
    g_free(heap);
}

gboolean cut_heap_keeps(CutHeap *heap, const Cut *cut, gint64 stack, RowOf_WEFT_HEAP_CHANGES *row)
{
    gint64 thread = row->globalTid.number, pid = global_id_pid(thread);
    if (row->start.number >= cut->from) {
        if (row->ending.type == ROW_INT && groups_find(&heap->processes, &pid, 1))
            row->ending = row_int(HEAP_ENDS_OTHERWISE);
        return TRUE;
    }
    guint64 *last = groups_get(&heap->sites, KEY_OF(thread, stack));
    gint64 *total = groups_get(&heap->processes, &pid, 1);
    if (!cut->out) {
        *last = cut->position;
        *total = row->processBytes.number;
    }
    if (*last != cut->position || row->ending.type == ROW_INT || !row->heldBytes.number ||
        !cut_keeps_process(cut, pid))
        return FALSE;
    *row = (RowOf_WEFT_HEAP_CHANGES){cut->from == CUT_EVERYTHING ? row->start : row_time(cut->from),
                                     row->globalTid,
                                     row->stackId,
                                     .heldBytes = row->heldBytes,
                                     .heldBlocks = row->heldBlocks,
                                     .processBytes = row_int(*total)};
    return TRUE;
}
