/* Every function of OpenGL, OpenGL ES, GLX and EGL comes through here. */
#include "probe/opengl/contexts.h"
#include "probe/rendering/exports.h"

/* scripts/list_functions.py says which functions have each. From FLUSH on, they have an after(). */
typedef enum {
    ROLE_PLAIN,
    ROLE_WORK,
    ROLE_CLEAR,
    ROLE_BEGIN,
    ROLE_END,
    ROLE_NEW_LIST,
    ROLE_END_LIST,
    ROLE_BOUNDARY,
    ROLE_FLUSH,
    ROLE_GLX_SWAP,
    ROLE_EGL_SWAP,
    ROLE_PUSH_GROUP,
    ROLE_PUSH_MARKER,
    ROLE_POP_GROUP,
    ROLE_INSERT_MESSAGE,
    ROLE_INSERT_MARKER,
    ROLE_QUERY_IN_0,
    ROLE_QUERY_IN_1,
    ROLE_QUERY_IN_2,
    ROLE_DELETE_QUERIES,
    ROLE_GET_ADDRESS,
    ROLE_CREATE_CONTEXT,
    ROLE_GLX_MAKE_CURRENT,
    ROLE_EGL_MAKE_CURRENT,
    ROLE_RELEASE_THREAD,
    ROLE_DESTROY_CONTEXT,
    ROLE_TERMINATE,
    ROLE_CLOSE_DISPLAY,
} Role;

enum {
    GL_COMPILE_AND_EXECUTE = 0x1301,
    GL_DEBUG_SOURCE_THIRD_PARTY = 0x8249,
    GL_DEBUG_SOURCE_APPLICATION = 0x824a,
    GL_DEBUG_TYPE_MARKER = 0x8268,
    GL_DEBUG_TYPE_PUSH_GROUP = 0x8269,
    GL_DEBUG_SEVERITY_NOTIFICATION = 0x826b,
};

#include "opengl_functions.h"

DEFINE_EXPORTS(weft_opengl, weft_opengl_call, 8192);

#define ARGUMENT(index) arch_argument_system(call, index)
#define POINTER(index) ((void *)ARGUMENT(index))

static RenderSubject subject_in(const Context *context)
{
    return subject_now(context ? context->number : 0);
}

static uint32_t batch_id(const Context *context)
{
    const QueueEntry *batch = context->timer.batch;
    return batch ? batch->origin.label.subject.correlation : 0;
}

/* Whether another drawing call would change nothing about the open batch. */
static bool batch_is_settled(const Context *context)
{
    const Timer *timer = context ? &context->timer : NULL;
    return timer && timer->batch && !timer->only_clears && !timer->in_list;
}

/* A batch is named after its first call that does more than clear. Returns its id, or 0. */
static uint32_t join_batch(Context *context, const Function *function)
{
    Timer *timer = &context->timer;
    if (timer->in_list)
        return 0;
    if (!timer->batch) {
        if (!timer->works && !context->has_reported_no_timer)
            write_trouble(TROUBLE_NO_TIMER, context->has_reported_no_timer = true);
        if (source_begin())
            timer_open_batch(timer, thunks_name(&exports, function), subject_in(context));
        timer->only_clears = true;
    }
    if (timer->batch && timer->only_clears && function->role != ROLE_CLEAR) {
        timer->batch->origin.function = thunks_name(&exports, function);
        timer->only_clears = false;
    }
    return batch_id(context);
}

static bool is_of_khr_debug(const Function *function)
{
    return function->role == ROLE_PUSH_GROUP || function->role == ROLE_INSERT_MESSAGE;
}

/* KHR_debug ends a text at its NUL if the length is negative, and the older extensions if 0. */
static void describe_marker(SavedCall *marker, const Context *context, const Function *function,
                            const ArchCall *call)
{
    saved_call_init(marker, NULL, subject_in(context));
    RenderLabel *label = &marker->label;
    unsigned last = function->arguments - 1;
    int32_t length = (int32_t)ARGUMENT(last - 1);
    bool is_khr = is_of_khr_debug(function);
    copy_text(label->text, sizeof label->text, POINTER(last),
              length < 0 || (length == 0 && !is_khr) ? SIZE_MAX : (size_t)length);
    label->has_id = is_khr;
    label->source = is_khr ? ARGUMENT(0) : GL_DEBUG_SOURCE_APPLICATION;
    if (function->role == ROLE_INSERT_MESSAGE) {
        label->type = ARGUMENT(1);
        label->id = ARGUMENT(2);
        label->severity = ARGUMENT(3);
    } else if (function->role == ROLE_INSERT_MARKER) {
        label->type = GL_DEBUG_TYPE_MARKER;
    } else {
        label->type = GL_DEBUG_TYPE_PUSH_GROUP;
        label->id = is_khr ? ARGUMENT(1) : 0;
        label->severity = is_khr ? GL_DEBUG_SEVERITY_NOTIFICATION : 0;
        label->subject.correlation = new_correlation();
    }
}

/* KHR_debug lets a program use only two message sources. The others are the driver's. */
static bool is_refused(const Function *function, const ArchCall *call)
{
    uint32_t source = ARGUMENT(0);
    return is_of_khr_debug(function) && source != GL_DEBUG_SOURCE_APPLICATION &&
           source != GL_DEBUG_SOURCE_THIRD_PARTY;
}

static void push_group(Context *context, const Function *function, const ArchCall *call)
{
    if (is_refused(function, call))
        return;
    timer_close_batch(&context->timer);
    SavedCall *marker = markers_push(&context->timer.queue.markers);
    if (marker)
        describe_marker(marker, context, function, call);
}

static void insert_marker(const Context *context, const Function *function, const ArchCall *call)
{
    if (is_refused(function, call))
        return;
    SavedCall marker;
    describe_marker(&marker, context, function, call);
    write_span(RENDER_MARKER, &marker, 0, 0);
}

/* Returns the id of the batch that the call belongs to, or 0. */
static uint32_t before_in_context(Context *context, const Function *function, const ArchCall *call)
{
    Timer *timer = &context->timer;
    uint32_t batch = 0;
    switch (function->role) {
    case ROLE_WORK:
    case ROLE_CLEAR:
        return join_batch(context, function);
    case ROLE_BEGIN:
        batch = join_batch(context, function);
        timer->in_primitive = true;
        break;
    case ROLE_END:
        timer->in_primitive = false;
        break;
    case ROLE_NEW_LIST:
        if ((uint32_t)ARGUMENT(1) == GL_COMPILE_AND_EXECUTE)
            batch = join_batch(context, function);
        timer->in_list = true;
        break;
    case ROLE_END_LIST:
        timer->in_list = timer->in_primitive = false;
        break;
    case ROLE_BOUNDARY:
    case ROLE_FLUSH:
    case ROLE_GLX_SWAP:
    case ROLE_EGL_SWAP:
    case ROLE_POP_GROUP:
        timer_close_batch(timer);
        break;
    case ROLE_PUSH_GROUP:
    case ROLE_PUSH_MARKER:
        push_group(context, function, call);
        break;
    case ROLE_INSERT_MESSAGE:
    case ROLE_INSERT_MARKER:
        insert_marker(context, function, call);
        break;
    case ROLE_QUERY_IN_0:
    case ROLE_QUERY_IN_1:
    case ROLE_QUERY_IN_2:
        timer_give_up_query(timer, ARGUMENT(function->role - ROLE_QUERY_IN_0));
        break;
    case ROLE_DELETE_QUERIES:
        for (int32_t i = 0; POINTER(1) && i < (int32_t)ARGUMENT(0); i++)
            timer_give_up_query(timer, ((const uint32_t *)POINTER(1))[i]);
        break;
    default:
        break;
    }
    return batch;
}

static void *context_asked_for(const Function *function, const ArchCall *call)
{
    return function->role == ROLE_RELEASE_THREAD ? NULL : POINTER(function->arguments - 1);
}

static __attribute__((noinline)) uint32_t before(const Function *function, const ArchCall *call)
{
    KEEP_ERRNO;
    uint32_t batch = 0;
    switch (function->role) {
    case ROLE_GLX_MAKE_CURRENT:
    case ROLE_EGL_MAKE_CURRENT:
    case ROLE_RELEASE_THREAD:
        contexts_before_switch(context_asked_for(function, call));
        break;
    case ROLE_DESTROY_CONTEXT:
        if (POINTER(1))
            contexts_before_destroy(POINTER(0), POINTER(1));
        break;
    case ROLE_TERMINATE:
    case ROLE_CLOSE_DISPLAY:
        contexts_before_destroy(POINTER(0), NULL);
        break;
    default:
        batch = current_context ? before_in_context(current_context, function, call) : 0;
    }
    return batch;
}

static __attribute__((noinline)) void after(const Function *function, ArchCall *call)
{
    KEEP_ERRNO;
    Context *context = current_context;
    switch (function->role) {
    case ROLE_GLX_SWAP:
    case ROLE_EGL_SWAP:
    case ROLE_FLUSH:
        if (context)
            timer_collect_if_due(&context->timer);
        break;
    case ROLE_POP_GROUP:
        if (context)
            queue_pop_marker(&context->timer.queue);
        break;
    case ROLE_GET_ADDRESS:
        call->result = (uintptr_t)exports_replace(POINTER(0), (void *)call->result);
        break;
    case ROLE_CREATE_CONTEXT:
        contexts_after_create((void *)call->result);
        break;
    case ROLE_GLX_MAKE_CURRENT:
    case ROLE_EGL_MAKE_CURRENT:
    case ROLE_RELEASE_THREAD:
        if ((uint32_t)call->result)
            contexts_after_switch(function->role == ROLE_GLX_MAKE_CURRENT ? WINDOW_SYSTEM_GLX
                                                                          : WINDOW_SYSTEM_EGL,
                                  POINTER(0), context_asked_for(function, call));
        break;
    default:
        break;
    }
}

PROBE_INLINE uint32_t plain_result(const Function *function, uint64_t result)
{
    switch (function->returns) {
    case RETURNS_BYTE:
        return (uint8_t)result;
    case RETURNS_INT:
        return result;
    case RETURNS_POINTER:
        return result ? 0 : -1;
    default:
        return 0;
    }
}

void weft_opengl_call(ArchCall *call, uint32_t index)
{
    Binding binding = thunks_binding(&exports, index);
    const Function *function = binding.function;
    if (unlikely(!binding.target || is_inside_call(call))) {
        thunks_pass(call, binding);
        return;
    }
    outer_call = (uintptr_t)call;
    RenderSubject subject = subject_in(current_context);
    subject.function = binding.number;
    uint64_t start = function->role == ROLE_CLOSE_DISPLAY ? 0 : source_begin();
    if (function->role == ROLE_WORK && batch_is_settled(current_context))
        subject.correlation = batch_id(current_context);
    else if (function->role != ROLE_PLAIN)
        subject.correlation = before(function, call);
    arch_forward_system(call, binding.target, function->stack_words);

    RenderRecordKind kind = RENDER_CALL;
    if (unlikely(function->role == ROLE_GLX_SWAP ||
                 (function->role == ROLE_EGL_SWAP && (uint32_t)call->result))) {
        kind = RENDER_PRESENT;
        subject.address = ARGUMENT(1);
        presents_so_far++;
    }
    if (likely(start))
        write_call(kind, thunks_name(&exports, function), start,
                   plain_result(function, call->result), subject, NULL);
    if (unlikely(function->role >= ROLE_FLUSH))
        after(function, call);
    outer_call = 0;
}
