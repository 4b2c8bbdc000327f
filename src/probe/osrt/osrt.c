/* Times the functions of wire/os_calls.h. Arguments pass through untyped, as six registers. */
#include <asm/ioctls.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <threads.h>
#include <unwind.h>

#include "probe/core/under_osrt.h"
#include "probe/osrt/calls.h"
#include "probe/osrt/file_access.h"
#include "probe/osrt/io_calls.h"
#include "probe/osrt/signals.h"
#include "probe/osrt/wakes.h"

#define SIX_ARGUMENTS long a, long b, long c, long d, long e, long f

/* Variadic, so that the call is also right for functions such as open and ioctl. */
typedef long (*AnyFunction)(long, ...);

/* A call that a signal handler or a callback interrupted with another. */
typedef struct {
    uint64_t start;
    uint32_t function;
    uint32_t nesting;
    CallSite site;
    uint64_t object;
} OuterCall;

enum {
    REMEMBERED_OUTER_CALLS = 2,
    /* A handler on a stack of its own is taken to use no more of it than this. */
    HANDLER_STACK_BYTES = 64 << 10,
    ROOM_FOR_PRINTING = 128,
};

/* For calls that are left, whose frames may be gone by the time that we learn of it. */
static _Thread_local struct {
    OuterCall outer[REMEMBERED_OUTER_CALLS]; /* by their nesting */
    uint64_t last_left;                      /* ticks */
} thread_calls;

typedef struct {
    CallInProgress *slot;
    uint32_t epoch;
    uint32_t nesting;
    uint64_t start;
    OuterCall outer;
    /* Of an object in memory that it waits for, if it does. */
    SyncKind kind;
    uintptr_t address;
    uint64_t object;
    PeerWait peer; /* of any other wait */
} Call;

static void write_wait(Call *call, OsCall function, Span span, long result, uintptr_t caller)
{
    if (!call->peer.kind && result != RESULT_OF_LEFT_CALL && is_slow(span))
        call->peer = wait_in_any_call(function, result, span);
    /* The other functions return their error, so their rows already say it. */
    bool timed_out = (call->kind == SYNC_FUTEX || call->kind == SYNC_SEMAPHORE) &&
                     (int)result == -1 && errno == ETIMEDOUT;
    if (call->peer.kind)
        peer_wait_write(&call->peer, span, caller);
    else if (call->kind)
        wait_write(call->kind, timed_out ? OUTCOME_TIMEOUT : OUTCOME_UNKNOWN, call->object, span,
                   caller);
}

static __attribute__((noinline)) void weft_write_call(Call *call, OsCall function, uint64_t end,
                                                      long result, CallSite site)
{
    if (call->start >= probe_off_since())
        return;
    bool with_stack = end - call->start >= weft_config->backtrace_threshold_ticks;
    write_wait(call, function, (Span){call->start, end}, result, with_stack ? 0 : site.ip);
    Writer *writer = writer_enter();
    if (!writer)
        return;
    if (with_stack)
        write_python_stack(writer, site.sp);
    uint32_t stack_size = with_stack ? weft_stack_size(site.sp) : 0;
    CallRecord *record = writer_reserve(writer, sizeof *record + sizeof site + stack_size);
    if (record) {
        uint32_t size = sizeof *record;
        if (with_stack) {
            CallSite *stored = (CallSite *)(record + 1);
            *stored = site;
            size += sizeof site + weft_stack_copy(stored + 1, site.sp, stack_size);
        }
        record->header = record_header(RECORD_CALL, call->nesting, size, function, call->start);
        record->end = end;
        record->result = result;
        writer_commit(writer, size);
    }
    writer_leave(writer);
}

/* One that lies below us on the stack was left in a way that we did not see, and is forgotten. */
static __attribute__((noinline)) void set_outer_call_aside(Call *call, const Caller *frame)
{
    CallInProgress *slot = call->slot;
    uint64_t start = atomic_exchange_explicit(&slot->start, 0, memory_order_relaxed);
    if (slot->site.sp <= arch_caller_sp(frame))
        return;
    call->outer = (OuterCall){start, slot->function, slot->nesting, slot->site, slot->object};
    if (slot->nesting < REMEMBERED_OUTER_CALLS)
        thread_calls.outer[slot->nesting] = call->outer;
    call->nesting = slot->nesting + 1;
}

PROBE_INLINE void describe_call(CallInProgress *slot, uint32_t function, uint32_t nesting,
                                CallSite site)
{
    slot->function = function;
    slot->nesting = nesting;
    slot->site = site;
}

static void restore_outer_call(CallInProgress *slot, const OuterCall *outer)
{
    describe_call(slot, outer->function, outer->nesting, outer->site);
    slot->object = outer->object;
    atomic_store_explicit(&slot->start, outer->start, memory_order_release);
}

static bool return_address_is_there(CallSite site)
{
    uint64_t words[RETURN_ADDRESS_REACH];
    uint32_t size = weft_stack_copy(words, site.sp - sizeof words, sizeof words);
    for (uint32_t i = 0; i < size / sizeof *words; i++) {
        if (arch_strip_signature(words[i]) == site.ip)
            return true;
    }
    return false;
}

static void leave_innermost_call(CallInProgress *slot)
{
    OsCall function = slot->function;
    CallSite site = slot->site;
    bool is_futex_wait = function == OS_CALL_futex && slot->object;
    Call call = {.nesting = slot->nesting,
                 .start = atomic_exchange_explicit(&slot->start, 0, memory_order_relaxed),
                 .kind = is_futex_wait ? SYNC_FUTEX : sync_kind_of(function)};
    call.object = object_identity(call.kind, slot->object);
    uint64_t end = thread_calls.last_left = probe_ticks();
    if (call.nesting - 1 < REMEMBERED_OUTER_CALLS)
        restore_outer_call(slot, &thread_calls.outer[call.nesting - 1]);
    if (call.kind)
        waiter_leaves(call.object);
    if (end - call.start >= weft_config->call_threshold_ticks && return_address_is_there(site))
        weft_write_call(&call, function, end, RESULT_OF_LEFT_CALL, site);
}

/* A jump stays in the call if it goes to a frame between the two, which may be on another stack. */
void calls_leave_by_jump(uintptr_t target_sp)
{
    CallInProgress *slot = &weft_thread.writers[0].ring->call;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    while (calls_in_progress()) {
        uintptr_t inside_until = here < slot->site.sp ? slot->site.sp : here + HANDLER_STACK_BYTES;
        if (target_sp >= here && target_sp < inside_until)
            return;
        leave_innermost_call(slot);
    }
}

/*
 * The personality routine of the functions that time a call. The unwinder runs it as an exception,
 * a cancellation or pthread_exit passes through them. Unlike a clean-up in C, it needs no libgcc.
 */
_Unwind_Reason_Code weft_on_unwinding(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE && calls_in_progress())
        leave_innermost_call(&weft_thread.writers[0].ring->call);
    return _URC_CONTINUE_UNWIND;
}

/* A coroutine may come back to a call that it has left, and that is already recorded. */
PROBE_INLINE bool was_left(const Call *call)
{
    return unlikely(call->start < thread_calls.last_left) && call->epoch == probe_epoch() &&
           call->slot->start != call->start;
}

PROBE_INLINE bool begin_call(Call *call, OsCall function, AnyFunction callee, const Caller *frame)
{
    __asm__(".cfi_personality 0x1b, weft_on_unwinding"); /* as 4 bytes, relative to their place */
    Writer *writer = &weft_thread.writers[0];
    if (unlikely(writer->gate != probe_epoch())) {
        writer = weft_writer_enter_slowly();
        if (!writer)
            return false;
        writer_leave(writer);
    }
    call->slot = &writer->ring->call;
    call->epoch = writer->epoch;
    call->nesting = 0;
    if (unlikely(atomic_load_explicit(&call->slot->start, memory_order_relaxed)))
        set_outer_call_aside(call, frame);
    describe_call(call->slot, function, call->nesting, call_site(callee, frame));
    call->slot->object = call->address;
    call->start = probe_ticks();
    atomic_store_explicit(&call->slot->start, call->start, memory_order_release);
    return true;
}

/* In the child of a fork, the call and its slot are the parent's. */
PROBE_INLINE bool is_still_ours(const Call *call)
{
    return likely(call->epoch == probe_epoch()) && !was_left(call);
}

PROBE_INLINE void finish_call(Call *call, OsCall function, AnyFunction callee, const Caller *frame,
                              long result, uint64_t end)
{
    atomic_store_explicit(&call->slot->start, 0, memory_order_release);
    if (unlikely(call->nesting))
        restore_outer_call(call->slot, &call->outer);
    if (end - call->start >= weft_config->call_threshold_ticks)
        weft_write_call(call, function, end, result, call_site(callee, frame));
}

PROBE_INLINE void end_call(Call *call, OsCall function, AnyFunction callee, const Caller *frame,
                           long result)
{
    uint64_t end = probe_ticks();
    if (is_still_ours(call))
        finish_call(call, function, callee, frame, result, end);
}

/* Shared by all wrappers, which keeps them short. Users meet its name in their samples. */
static __attribute__((noinline)) long weft_time_call(SIX_ARGUMENTS, OsCall function,
                                                     AnyFunction callee, const Caller *frame)
{
    Call call;
    call.kind = call.peer.kind = SYNC_NONE;
    call.address = 0;
    if (!begin_call(&call, function, callee, frame))
        return callee(a, b, c, d, e, f);
    long result = callee(a, b, c, d, e, f);
    end_call(&call, function, callee, frame, result);
    return result;
}

static __attribute__((noinline)) long weft_time_io(SIX_ARGUMENTS, OsCall function,
                                                   AnyFunction callee, const Caller *frame)
{
    Call call;
    call.kind = call.peer.kind = SYNC_NONE;
    call.address = 0;
    if (!begin_call(&call, function, callee, frame))
        return callee(a, b, c, d, e, f);
    IoCall io;
    io.function = function;
    io.arguments[0] = a, io.arguments[1] = b, io.arguments[2] = c;
    io.arguments[3] = d, io.arguments[4] = e, io.arguments[5] = f;
    io.return_address = frame->return_address;
    io.span.start = call.start;
    if (unlikely(io_prepare(&io)))
        call.slot->start = call.start = io.span.start = probe_ticks();
    io_begin(&io);
    call.slot->object = io_subject(&io);
    long result = callee(a, b, c, d, e, f);
    io.span.end = probe_ticks();
    if (likely(is_still_ours(&call))) {
        io_end(&io, result, &call.peer);
        finish_call(&call, function, callee, frame, result, io.span.end);
    }
    return result;
}

/*
 * While the sources are off, a call that changes no descriptor only says that it is in progress,
 * in case a window opens before it returns.
 */
static __attribute__((noinline)) long weft_pass_io_on(SIX_ARGUMENTS, OsCall function,
                                                      AnyFunction callee, const Caller *frame,
                                                      uint64_t subject)
{
    Call call;
    call.kind = call.peer.kind = SYNC_NONE;
    call.address = subject;
    if (!begin_call(&call, function, callee, frame))
        return callee(a, b, c, d, e, f);
    long result = callee(a, b, c, d, e, f);
    if (unlikely(!is_still_ours(&call)))
        return result;
    uint64_t end = call.start;
    if (unlikely(call.start < probe_off_since())) {
        end = probe_ticks();
        IoCall io = {function, {a, b, c, d, e, f}, frame->return_address, {call.start, end}};
        io_prepare(&io);
        io_begin(&io);
        io_end(&io, result, &call.peer);
    }
    finish_call(&call, function, callee, frame, result, end);
    return result;
}

PROBE_INLINE long pass_io_on(SIX_ARGUMENTS, OsCall function, AnyFunction callee,
                             const Caller *frame)
{
    IoShape shape = io_shapes[function];
    if (shape.action != IO_READ && shape.action != IO_WRITE)
        return weft_pass_io_on(a, b, c, d, e, f, function, callee, frame, 0);
    Descriptor *known = descriptor_entry((int)a, false);
    if (!known || !known->kind || known->epoch != probe_epoch() ||
        (!known->name && weft_config->file_access))
        return weft_time_io(a, b, c, d, e, f, function, callee, frame);
    if (descriptor_never_blocks((int)a, known))
        return callee(a, b, c, d, e, f);
    SyncKind kind = known->kind == DESCRIPTOR_FILE
                        ? SYNC_NONE
                        : sync_kind_of_descriptor(known, shape.action == IO_WRITE);
    return weft_pass_io_on(a, b, c, d, e, f, function, callee, frame, known->name | kind);
}

PROBE_INLINE bool can_be_passed_on(IoShape shape)
{
    if (shape.action == IO_READ || shape.action == IO_WRITE)
        return shape.naming == BY_DESCRIPTOR && shape.position == 0;
    return (shape.action >= IO_POLL && shape.action <= IO_EPOLL) ||
           (shape.action == IO_METADATA && shape.naming >= BY_PATH);
}

PROBE_INLINE uint64_t bytes_copied(OsCall function, long a, long b, long c, long result)
{
    IoShape shape = io_shapes[function];
    if (shape.bytes == BYTES_ITEMS)
        return result * (shape.position == 3 ? b : c);
    if (shape.bytes == BYTES_RETURNED)
        return result > 0 ? result : 0;
    bool failed = shape.action == IO_READ ? !result : (int)result < 0;
    return failed ? 0 : quick_length((const char *)a) + (shape.bytes == BYTES_LINE);
}

/* A call that stays in its stream's buffer wakes nobody, so it is only counted. */
static __attribute__((noinline)) long weft_time_buffered(long a, long b, long c, long d, long e,
                                                         uint64_t name, OsCall function,
                                                         AnyFunction callee, const Caller *frame)
{
    Call call;
    call.kind = call.peer.kind = SYNC_NONE;
    call.address = name;
    if (!begin_call(&call, function, callee, frame))
        return callee(a, b, c, d, e);
    long result = callee(a, b, c, d, e);
    uint64_t end = probe_ticks();
    if (likely(is_still_ours(&call))) {
        if (name)
            count_file_call(function, name, call.start, end,
                            bytes_copied(function, a, b, c, result));
        finish_call(&call, function, callee, frame, result, end);
    }
    return result;
}

/* A printf with room in its buffer will probably stay there, and then takes its stamp back. */
static __attribute__((noinline)) long weft_time_printing(long a, long b, long c, long d,
                                                         const FILE *stream, Descriptor *known,
                                                         OsCall function, AnyFunction callee,
                                                         const Caller *frame)
{
    IoCall io;
    io.stream = stream;
    io.descriptor = known;
    bool is_file = io.descriptor->kind == DESCRIPTOR_FILE;
    Call call;
    call.kind = call.peer.kind = SYNC_NONE;
    io.name = io.descriptor->name;
    call.address = io.name | (is_file ? 0 : sync_kind_of_descriptor(io.descriptor, true));
    if (!begin_call(&call, function, callee, frame))
        return callee(a, b, c, d);
    io.buffered = unwritten(io.stream);
    io.sending = is_file ? NULL
                         : stamp_begin_tentatively(io.descriptor->out.exact, call.start,
                                                   frame->return_address, &io.kept);
    long result = callee(a, b, c, d);
    io.span = (Span){call.start, probe_ticks()};
    if (unlikely(!is_still_ours(&call)))
        return result;
    if (likely((int)result >= 0 && io.buffered + (int)result <= unwritten(io.stream) &&
               !is_slow(io.span))) {
        stamp_withdraw(io.sending, &io.kept, call.start);
        if (io.name)
            count_file_call(function, io.name, call.start, io.span.end, (int)result);
    } else {
        io.function = function;
        io.return_address = frame->return_address;
        io_end_printing(&io, result, &call.peer);
    }
    finish_call(&call, function, callee, frame, result, io.span.end);
    return result;
}

PROBE_INLINE AnyFunction wrapper_in_core(OsCall function)
{
#define RETURN_IF_CALLED(name) \
    if (function == OS_CALL_##name) \
        return (AnyFunction)(void *)core_##name;
    CALLS_UNDER_OSRT(RETURN_IF_CALLED)
    return NULL;
}

/* The core's wrapper goes on to `callee`. */
static __attribute__((noinline)) long
weft_time_through_core(SIX_ARGUMENTS, OsCall function, AnyFunction callee, const Caller *frame)
{
    Call call;
    call.kind = call.peer.kind = SYNC_NONE;
    call.address = 0;
    bool is_timed = begin_call(&call, function, callee, frame);
    long result = wrapper_in_core(function)(a, b, c, d, e, f);
    if (is_timed)
        end_call(&call, function, callee, frame, result);
    return result;
}

static __attribute__((noinline)) long weft_time_wait(SIX_ARGUMENTS, OsCall function,
                                                     AnyFunction callee, const Caller *frame)
{
    SyncKind kind = sync_kind_of(function);
    Call call;
    call.kind = kind;
    call.peer.kind = SYNC_NONE;
    call.address = kind == SYNC_JOIN ? id_of_thread(a) : (uintptr_t)a;
    call.object = object_identity(kind, call.address);
    CallSite site = call_site(callee, frame);
    /* A condition variable's mutex is released where no wrapper sees it. */
    if (kind == SYNC_CONDITION && b && may_have_waiter(SYNC_MUTEX, b)) {
        uint64_t mutex = object_identity(SYNC_MUTEX, b);
        wake_write(wake_begin(SYNC_MUTEX, mutex, false), SYNC_MUTEX, mutex, site);
    }
    if (!begin_call(&call, function, callee, frame))
        return callee(a, b, c, d, e, f);
    waiter_arrives(call.object, call.start);
    Wake arrival = kind == SYNC_BARRIER ? wake_begin(kind, call.object, true) : (Wake){0};
    long result = callee(a, b, c, d, e, f);
    if (!was_left(&call))
        waiter_leaves(call.object);
    end_call(&call, function, callee, frame, result);
    /* glibc gives this to the last to arrive. */
    if ((int)result == PTHREAD_BARRIER_SERIAL_THREAD)
        wake_write(arrival, kind, call.object, site);
    return result;
}

/* Whatever depends on `function` is decided as each wrapper is compiled. */
PROBE_INLINE long time_any(SIX_ARGUMENTS, OsCall function, AnyFunction callee, const Caller *frame)
{
    IoShape shape = io_shapes[function];
    if (function == OS_CALL_ioctl
            ? (int)b == FIONBIO
            : (function == OS_CALL_fcntl || function == OS_CALL_fcntl64) && (int)b == F_SETFL)
        descriptor_forget_mode((int)a);
    if (sync_kind_of(function))
        return weft_time_wait(a, b, c, d, e, f, function, callee, frame);
    if (wrapper_in_core(function))
        return weft_time_through_core(a, b, c, d, e, f, function, callee, frame);
    if (!shape.action)
        return weft_time_call(a, b, c, d, e, f, function, callee, frame);
    if (can_be_passed_on(shape) && !probe_is_on())
        return pass_io_on(a, b, c, d, e, f, function, callee, frame);
    const long arguments[] = {a, b, c, d, e, f};
    const FILE *stream =
        is_on_stream(shape) ? stream_named(shape, arguments[shape.position]) : NULL;
    Descriptor *known = stream ? descriptor_of_stream(stream) : NULL;
    if (known && !probe_is_on() && !is_printing(shape) &&
        stays_in_buffer(function, stream, arguments))
        return callee(a, b, c, d, e);
    if (known && is_printing(shape) && room_to_write(stream) >= ROOM_FOR_PRINTING)
        return weft_time_printing(a, b, c, d, stream, known, function, callee, frame);
    if (known && !is_printing(shape) && stays_in_buffer(function, stream, arguments))
        return weft_time_buffered(a, b, c, d, e, known->name, function, callee, frame);
    return weft_time_io(a, b, c, d, e, f, function, callee, frame);
}

#define TRACE(name, callee, ...) \
    time_any(__VA_ARGS__, OS_CALL_##name, NEXT_ADDRESS(callee), ARCH_CALLER)

#define DEFINE_PLAIN(name, result) \
    INTERPOSE(long, name, (SIX_ARGUMENTS)) \
    { \
        return TRACE(name, name, a, b, c, d, e, f); \
    }
PLAIN_OS_CALLS(DEFINE_PLAIN)

/* ThreadSanitizer checks the order of locks, but not of those that were only tried. */
extern void __tsan_init(void) __attribute__((weak, visibility("default")));

#define DEFINE_LOCK(name, try, busy) \
    INTERPOSE(int, name, (long lock)) \
    { \
        int outcome = unlikely(__tsan_init) ? busy : ((int (*)(long))NEXT_ADDRESS(try))(lock); \
        return likely(outcome != busy) ? outcome : (int)TRACE(name, name, lock, 0, 0, 0, 0, 0); \
    }
LOCK_OS_CALLS(DEFINE_LOCK)

#define DEFINE_CHARACTER(name, stream, direction) \
    INTERPOSE(long, name, (long a, long b)) \
    { \
        const FILE *file = (const FILE *)stream; \
        AnyFunction callee = NEXT_ADDRESS(name); \
        if (likely(file->_IO_##direction##_ptr < file->_IO_##direction##_end)) \
            return callee(a, b); \
        return weft_time_io(a, b, 0, 0, 0, 0, OS_CALL_##name, callee, ARCH_CALLER); \
    }
CHARACTER_OS_CALLS(DEFINE_CHARACTER)

#define PARAMETERS_1 long last
#define PARAMETERS_2 long a, long last
#define PARAMETERS_3 long a, long b, long last
#define ARGUMENTS_1(list) last, list, 0, 0, 0, 0
#define ARGUMENTS_2(list) a, last, list, 0, 0, 0
#define ARGUMENTS_3(list) a, b, last, list, 0, 0

/* A va_list is passed by its address. */
#define DEFINE_FORMAT(name, list_form, fixed) \
    INTERPOSE(long, name, (PARAMETERS_##fixed, ...)) \
    { \
        va_list rest; \
        va_start(rest, last); \
        long result = TRACE(name, list_form, ARGUMENTS_##fixed((long)&rest)); \
        va_end(rest); \
        return result; \
    }
FORMAT_OS_CALLS(DEFINE_FORMAT)

static long weft_time_futex(SIX_ARGUMENTS, long g)
{
    AnyFunction callee = NEXT_ADDRESS(syscall);
    int operation = (int)c & FUTEX_CMD_MASK;
    bool waits = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    bool wakes = operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET;
    /* A private futex is its process's own, even in shared memory. */
    uint64_t object = c & FUTEX_PRIVATE_FLAG ? (uint64_t)b : object_identity(SYNC_FUTEX, b);
    Call call;
    call.kind = waits ? SYNC_FUTEX : SYNC_NONE;
    call.peer.kind = SYNC_NONE;
    call.address = waits ? b : 0;
    call.object = object;
    if (!begin_call(&call, OS_CALL_futex, callee, ARCH_CALLER))
        return callee(a, b, c, d, e, f, g);
    Wake wake =
        wakes && waiters_for(object)->count ? wake_begin(SYNC_FUTEX, object, true) : (Wake){0};
    wake_announce(wake, SYNC_FUTEX, object, ARCH_CALLER->return_address);
    if (waits)
        waiter_arrives(object, call.start);
    long result = callee(a, b, c, d, e, f, g);
    if (waits && !was_left(&call))
        waiter_leaves(object);
    end_call(&call, OS_CALL_futex, callee, ARCH_CALLER, result);
    if (wake.time)
        wake_write(result > 0 ? wake : (Wake){0}, SYNC_FUTEX, object,
                   call_site(callee, ARCH_CALLER));
    return result;
}

/* Any other system call may be one that cannot return through a wrapper. */
void *choose_syscall(long number, long a, long b, long c)
{
    if (number == SYS_futex)
        return weft_time_futex;
    if (number == SYS_kill || number == SYS_tkill || number == SYS_tgkill)
        signals_before_syscall(number, a, b, c);
    else
        descriptors_before_syscall(number, a, b, c);
    return before_syscall(number, a, b, (const void *)c);
}
ARCH_DEFINE_FORWARDER(syscall, choose_syscall)
