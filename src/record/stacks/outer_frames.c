#include "record/stacks/outer_frames.h"

#include <sys/uio.h>

#include "symbols/call_check.h"

enum {
    PLACE_BITS = 8,
    READ_BYTES = 16 << 10,
    MAX_READS = 64,
    /* After two changes within so many readings, so many more say little of any other moment. */
    QUICK_CHANGE_READINGS = 4,
    DISTRUSTED_READINGS = 32,
};

/* What was last read beyond one function's frame, at one address of one process. */
typedef struct {
    AddressSpace *space; /* keeps the sites alive; NULL while the place is unused */
    guint64 address;
    CodeSite *callee;
    Array *frames;
    guint common;                /* how many of the outermost were in the readings before, too */
    guint64 read_in, changed_in; /* passes */
    guint steady;                /* readings since the last change, at most one for each pass */
    guint distrusted;            /* readings to come */
} Place;

struct OuterFrames {
    GMutex lock;
    Place places[1 << PLACE_BITS];
};

OuterFrames *outer_frames_new(void)
{
    OuterFrames *outer = g_new0(OuterFrames, 1);
    g_mutex_init(&outer->lock);
    return outer;
}

static void clear_place(Place *place)
{
    g_clear_pointer(&place->frames, array_unref);
    address_space_unref(place->space);
    *place = (Place){0};
}

void outer_frames_free(OuterFrames *outer)
{
    for (size_t i = 0; i < G_N_ELEMENTS(outer->places); i++)
        clear_place(&outer->places[i]);
    g_mutex_clear(&outer->lock);
    g_free(outer);
}

/* The thread may have ended, and glibc keeps its stack for the next one. */
static StackCopy read_stack(const CutStack *stack, guint64 address, guint8 *bytes)
{
    struct iovec local = {bytes, READ_BYTES}, remote = {(void *)address, READ_BYTES};
    ssize_t size = process_vm_readv((pid_t)stack->system_tid, &local, 1, &remote, 1, 0);
    if (size < 0)
        size = process_vm_readv((pid_t)stack->space->generated->pid, &local, 1, &remote, 1, 0);
    return (StackCopy){address, bytes, MAX(size, 0)};
}

/* NULL unless they reach the root, and may be the callers of the last frame before the cut. */
static Array *read_frames(Unwinder *unwinder, const CutStack *stack, const Backtrace *backtrace)
{
    g_autofree Backtrace *rest = g_new(Backtrace, 1);
    guint8 bytes[READ_BYTES];
    rest->cut = backtrace->cut;
    rest->frames[0] = backtrace->frames[backtrace->cut.count - 1];
    rest->cut.count = 1;
    rest->reached_root = FALSE;
    for (int reads = 0; rest->cut.address; reads++) {
        guint64 address = rest->cut.address;
        StackCopy copy = read_stack(stack, address - SAVED_REGISTERS_REACH, bytes);
        unwinder_resume(unwinder, stack->space, &copy, rest);
        if (rest->cut.address == address || reads == MAX_READS)
            return NULL;
    }
    if (!rest->reached_root || backtrace->cut.count + rest->count > MAX_FRAMES)
        return NULL;
    for (size_t i = 1; i < rest->count; i++) {
        if (!call_is_possible(rest->frames[i].site, rest->frames[i - 1].site))
            return NULL;
    }
    Array *frames = array_new(sizeof(Frame));
    return array_append(frames, rest->frames + 1, rest->count - 1);
}

static guint count_common(const Array *left, const Array *right)
{
    guint count = 0;
    while (count < MIN(left->len, right->len) &&
           sites_share_a_function(array_index(left, Frame, left->len - 1 - count).site,
                                  array_index(right, Frame, right->len - 1 - count).site))
        count++;
    return count;
}

static void note_reading(Place *place, const Array *frames, guint64 now)
{
    guint common = count_common(place->frames, frames);
    if (common < MAX(frames->len, place->frames->len)) {
        gboolean is_quick = place->changed_in && place->steady < QUICK_CHANGE_READINGS;
        place->common = is_quick || place->distrusted ? MIN(place->common, common) : common;
        place->distrusted = is_quick ? DISTRUSTED_READINGS : place->distrusted;
        place->steady = 0;
        place->changed_in = now;
    } else if (now > place->read_in) {
        place->steady = MIN(place->steady + 1, QUICK_CHANGE_READINGS);
        place->distrusted -= place->distrusted > 0;
    }
}

static gboolean are_still_mapped(const Array *frames, const AddressSpace *space)
{
    for (guint i = 0; i < frames->len; i++) {
        const Frame *frame = &array_index(frames, Frame, i);
        const Mapping *mapping = address_space_find(space, frame->ip - 1);
        if (!mapping || (mapping->module ?: space->generated) != frame->site->module)
            return FALSE;
    }
    return TRUE;
}

static OuterFramesFound append_frames(const Place *place, guint64 taken_in, Backtrace *backtrace)
{
    gboolean has_gap =
        taken_in != STILL_THERE && (taken_in <= place->changed_in || place->distrusted);
    guint count = has_gap ? place->common : place->frames->len;
    if (!count || backtrace->cut.count + has_gap + count > MAX_FRAMES)
        return OUTER_FRAMES_NONE;
    backtrace->count = backtrace->cut.count;
    if (has_gap)
        backtrace->frames[backtrace->count++] = (Frame){0};
    for (guint i = place->frames->len - count; i < place->frames->len; i++)
        backtrace->frames[backtrace->count++] = array_index(place->frames, Frame, i);
    backtrace->reached_root = TRUE;
    return has_gap ? OUTER_FRAMES_AFTER_GAP : OUTER_FRAMES_ALL;
}

OuterFramesFound outer_frames_add(OuterFrames *outer, Unwinder *unwinder, const CutStack *stack,
                                  Backtrace *backtrace)
{
    Array *frames = read_frames(unwinder, stack, backtrace);
    guint64 address = backtrace->cut.address;
    CodeSite *callee = backtrace->frames[backtrace->cut.count - 1].site;
    const Module *process = stack->space->generated;
    guint64 hash = (address + (process->serial << 48)) * 0x9e3779b97f4a7c15ULL;
    Place *place = &outer->places[hash >> (64 - PLACE_BITS)];

    g_mutex_lock(&outer->lock);
    gboolean is_known = place->space && place->space->generated == process &&
                        place->address == address && sites_share_a_function(place->callee, callee);
    if (frames) {
        if (is_known)
            note_reading(place, frames, stack->now);
        Place next = is_known ? *place : (Place){.address = address};
        next.space = address_space_ref(stack->space);
        next.callee = callee;
        next.read_in = stack->now;
        next.frames = frames;
        clear_place(place);
        *place = next;
    }
    gboolean usable = frames || (is_known && are_still_mapped(place->frames, stack->space));
    OuterFramesFound found =
        usable ? append_frames(place, stack->taken_in, backtrace) : OUTER_FRAMES_NONE;
    g_mutex_unlock(&outer->lock);
    return found;
}
