#include "record/sources/attached/late_frames.h"

#include "base/threads.h"
#include "record/outside/blocked_thread.h"

/* A reading that is later than this says little of the sample, even if the thread has kept running.
 */
#define LONGEST_LAG (20 * MILLISECOND)

void late_frames_deinit(LateFrames *frames)
{
    g_clear_pointer(&frames->latest, array_unref);
    g_clear_pointer(&frames->earlier, array_unref);
    g_free((void *)frames->stack.bytes);
    *frames = (LateFrames){0};
}

gboolean late_frames_read(LateFrames *frames, Outside *outside, OutsideThread *thread,
                          const AddressSpace *space, const StackCopy *sampled, gint64 now)
{
    g_free((void *)frames->stack.bytes);
    PythonStack stack = outside_read_python_late(outside, thread, space, sampled, &frames->stack);
    if (stack.count <= (size_t)stack.doubts_collection) {
        late_frames_deinit(frames);
        frames->read_at = now;
        return FALSE;
    }
    /* A reading of the thread at work says more of its samples than any number of it at rest. */
    if (frames->latest_ran || !frames->earlier_ran) {
        Array *oldest = frames->earlier;
        frames->earlier = frames->latest;
        frames->earlier_ran = frames->latest_ran;
        frames->latest = oldest;
    }
    frames->latest = frames->latest ?: array_new(sizeof(PythonFrame));
    /* Without a GIL, the collector may be at work in another thread. */
    array_append(array_set_size(frames->latest, 0), stack.frames + stack.doubts_collection,
                 stack.count - stack.doubts_collection);
    frames->is_cut = stack.is_cut;
    frames->latest_ran = thread_read_call(thread->id, &(SystemCall){0}) == THREAD_IS_RUNNING;
    frames->read_at = now;
    return TRUE;
}

static const PythonFrame *outermost(const Array *frames, guint count)
{
    return &array_index(frames, PythonFrame, frames->len - count);
}

/* How many of their outermost frames are in the same functions. */
static guint count_common(const Array *left, const Array *right)
{
    guint count = 0;
    while (right && count < MIN(left->len, right->len) &&
           python_sites_share_code(outermost(left, count + 1)->site,
                                   outermost(right, count + 1)->site))
        count++;
    return count;
}

PythonStack late_frames_for_sample(const LateFrames *frames, Outside *outside,
                                   const AddressSpace *space, const StackCopy *stack, gint64 time)
{
    const Array *latest = frames->latest, *earlier = frames->earlier;
    PythonStack python = {outermost(latest, latest->len), latest->len, frames->is_cut};
    python.lag = outside_compare_stacks(outside, space, stack, &frames->stack);
    guint common = count_common(latest, earlier);
    python.lag.is_steady = earlier && common == MAX(latest->len, earlier->len);
    gboolean is_in_same_call = stack->size && !python.lag.changed_at;
    if (is_in_same_call || (frames->latest_ran && frames->read_at - time < LONGEST_LAG))
        return python;
    /* The thread has blocked since, or has had too long. What is on both sides of the sample
     * counts. */
    gboolean saw_it_work = earlier && frames->earlier_ran;
    python.count = MAX(common, 1);
    python.frames = outermost(common && saw_it_work ? earlier : latest, python.count);
    python.lag.lacks_inner_frames = !saw_it_work || common < earlier->len;
    return python;
}
