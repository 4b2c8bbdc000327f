/* Every method of a Direct3D 12 object comes through here, and so do a few plain functions. */
#include "dx12_functions.h"
#include "probe/dx12/methods.h"
#include "probe/dx12/queues.h"
#include "probe/dx12/texts.h"
#include "probe/rendering/exports.h"

DEFINE_EXPORTS(weft_dx12, weft_dx12_function, 64);

/* The program tells vkd3d how wide its WCHAR is. */
static _Atomic unsigned character_width = sizeof(WCHAR);
static _Atomic bool has_device;

static RenderSubject subject_of(const void *address, const Object *object)
{
    RenderSubject subject = subject_now(object ? object->number : 0);
    subject.address = (uintptr_t)address;
    if (object)
        subject.list_type = object->list_type;
    return subject;
}

static void describe(SavedCall *origin, const char *function, const void *address,
                     const Object *object)
{
    saved_call_init(origin, function, subject_of(address, object));
    arch_copy(origin->label.object_name, object->name.text, RENDER_NAME_BYTES);
}

static void announce_queue(const void *address, const Object *object)
{
    SavedCall queue;
    describe(&queue, NULL, address, object);
    write_span(RENDER_QUEUE, &queue, 0, 0);
}

static ObjectKind kind_of(const char *method)
{
    static const char classes[][32] = {
        [OBJECT_DEVICE] = "ID3D12Device:",
        [OBJECT_QUEUE] = "ID3D12CommandQueue:",
        [OBJECT_ALLOCATOR] = "ID3D12CommandAllocator:",
        [OBJECT_LIST] = "ID3D12GraphicsCommandList:",
    };
    ObjectKind kind = method ? OBJECT_LIST : OBJECT_OTHER;
    while (kind != OBJECT_OTHER && !text_after(method, classes[kind]))
        kind--;
    return kind;
}

/* `result` is where a call that succeeded has put a new object, unless it was asked for none. */
static Object *adopt(void **result)
{
    void *address = result ? *result : NULL;
    if (!address)
        return NULL;
    /* An earlier object may have had this address, if vkd3d released it internally. */
    Object *object = object_find(address);
    if (object)
        object_remove(object);
    ObjectKind kind = kind_of(methods_intercept(address));
    object = kind == OBJECT_OTHER ? NULL : object_add(address, kind);
    if (object && kind == OBJECT_LIST)
        object->list_type = ID3D12CommandList_GetType((ID3D12CommandList *)address);
    if (object && kind == OBJECT_QUEUE) {
        ID3D12CommandQueue *queue = address;
        D3D12_COMMAND_QUEUE_DESC description;
        object->list_type = queue->lpVtbl->GetDesc(queue, &description)->Type;
        object->timing = command_queue_new(queue);
        announce_queue(queue, object);
    }
    return object;
}

/* The object is removed first: once it is freed, another thread may get its address. */
static void before_release(IUnknown *address, Object *object)
{
    IUnknown_AddRef(address);
    if (IUnknown_Release(address) > 1)
        return;
    if (object->kind == OBJECT_QUEUE) {
        command_queue_free(object->timing);
    } else if (object->kind == OBJECT_LIST) {
        list_free(object->timing);
    } else if (object->kind == OBJECT_ALLOCATOR && object->timing) {
        command_queues_forget(object->timing);
        store_free(object->timing);
    }
    object_remove(object);
}

#define ARGUMENT(index) arch_argument_windows(call, index)
#define POINTER(index) ((void *)ARGUMENT(index))

static void mark(const Function *method, const ArchCall *call, const Object *object)
{
    SavedCall marker;
    describe(&marker, thunks_name(&methods, method), POINTER(0), object);
    decode_marker(&marker.label, ARGUMENT(1), POINTER(2), ARGUMENT(3), character_width);
    if (method->role == ROLE_SET_MARKER) {
        write_span(RENDER_MARKER, &marker, 0, 0);
    } else if (object->kind == OBJECT_QUEUE) {
        command_queue_push_marker(object->timing, &marker);
    } else if (object->timing) {
        SavedCall *place = list_push_marker(object->timing);
        if (place)
            *place = marker;
    }
}

static void set_name(const ArchCall *call, Object *object)
{
    if (!POINTER(1) || !(object = object ?: object_add(POINTER(0), OBJECT_OTHER)))
        return;
    static _Atomic uint32_t last_version;
    ObjectName *name = &object->name;
    decode_wide_text(name->text, sizeof name->text, POINTER(1), SIZE_MAX, character_width);
    name->version = *name->text ? ++last_version : 0;
    if (object->kind == OBJECT_QUEUE)
        announce_queue(POINTER(0), object);
}

static uint32_t execute(const Function *method, const ArchCall *call, const Object *queue)
{
    SavedCall origin;
    describe(&origin, thunks_name(&methods, method), POINTER(0), queue);
    origin.label.subject.correlation = new_correlation();
    command_queue_execute(queue->timing, &origin, ARGUMENT(1), POINTER(2));
    return origin.label.subject.correlation;
}

/* Returns the call's correlation id, or 0. */
static uint32_t before(const Function *method, const ArchCall *call, Object *object)
{
    KEEP_ERRNO;
    bool is_list = object->kind == OBJECT_LIST && object->timing;
    switch (method->role) {
    case ROLE_EXECUTE:
        return object->kind == OBJECT_QUEUE ? execute(method, call, object) : 0;
    case ROLE_RELEASE:
        before_release(POINTER(0), object);
        break;
    case ROLE_CLOSE:
        if (is_list)
            list_close(object->timing);
        break;
    case ROLE_BEGIN_EVENT:
    case ROLE_SET_MARKER:
        if (object->kind != OBJECT_OTHER)
            mark(method, call, object);
        break;
    default:
        break;
    }
    return 0;
}

static void after(const Function *method, const ArchCall *call, Object *object)
{
    KEEP_ERRNO;
    ObjectKind kind = object ? object->kind : OBJECT_OTHER;
    if (method->role == ROLE_END_EVENT && kind == OBJECT_QUEUE)
        command_queue_pop_marker(object->timing);
    if (method->role == ROLE_END_EVENT && kind == OBJECT_LIST && object->timing)
        list_pop_marker(object->timing);
    if (FAILED((HRESULT)call->result))
        return;
    switch (method->role) {
    case ROLE_SET_NAME:
        set_name(call, object);
        break;
    case ROLE_CREATE:
    case ROLE_CREATE_LIST:
        object = adopt(POINTER(method->arguments - 1));
        if (object && method->role == ROLE_CREATE_LIST)
            list_begin(object, *(void **)POINTER(method->arguments - 1), POINTER(3));
        break;
    case ROLE_RESET_LIST:
        if (kind == OBJECT_LIST)
            list_begin(object, POINTER(0), POINTER(1));
        break;
    case ROLE_RESET_ALLOCATOR:
        if (kind == OBJECT_ALLOCATOR && object->timing)
            command_queues_forget(object->timing);
        break;
    default:
        break;
    }
}

static __attribute__((noinline)) void trace_with_role(ArchCall *call, Binding binding,
                                                      Object *object)
{
    const Function *method = binding.function;
    RenderSubject subject = subject_of(POINTER(0), object);
    subject.function = binding.number;
    ObjectName name = object ? object->name : (ObjectName){0};
    uint64_t start = source_begin();
    subject.correlation = object ? before(method, call, object) : 0;
    arch_forward_windows(call, binding.target, method->stack_words);
    if (start)
        write_call(RENDER_CALL, thunks_name(&methods, method), start, 0, subject, &name);
    after(method, call, method->role == ROLE_RELEASE ? NULL : object);
}

void weft_dx12_method(ArchCall *call, uint32_t index)
{
    Binding binding = thunks_binding(&methods, index);
    const Function *method = binding.function;
    if (unlikely(is_inside_call(call))) {
        arch_forward_windows(call, binding.target, method->stack_words);
        return;
    }
    outer_call = (uintptr_t)call;
    Object *object = object_find(POINTER(0));
    if (unlikely(method->role != ROLE_PLAIN)) {
        trace_with_role(call, binding, object);
    } else {
        uint64_t start = source_begin();
        arch_forward_windows(call, binding.target, method->stack_words);
        RenderSubject subject = subject_of(POINTER(0), object);
        subject.function = binding.number;
        if (likely(start))
            write_call(RENDER_CALL, thunks_name(&methods, method), start, 0, subject,
                       object ? &object->name : NULL);
    }
    outer_call = 0;
}

#undef ARGUMENT
#define ARGUMENT(index) arch_argument_system(call, index)

static void learn_width(const struct vkd3d_instance_create_info *instance)
{
    if (instance)
        character_width = instance->wchar_size;
}

static void after_function(const Function *function, const ArchCall *call)
{
    if (function->role == ROLE_PLAIN || function->role == ROLE_PRESENT) {
        command_queues_collect();
    } else if (FAILED((HRESULT)call->result)) {
        return;
    } else if (function->role == ROLE_CREATE_INSTANCE) {
        learn_width(POINTER(0));
    } else if (function->role == ROLE_CREATE_DEVICE) {
        learn_width(((struct vkd3d_device_create_info *)POINTER(0))->instance_create_info);
        has_device |= adopt(POINTER(2)) != NULL;
    } else {
        adopt(POINTER(2));
    }
}

/* vkd3d has no swap chain, so programs end their frames with Vulkan's present. */
void weft_dx12_function(ArchCall *call, uint32_t index)
{
    Binding binding = thunks_binding(&exports, index);
    const Function *function = binding.function;
    if (!binding.target || is_inside_call(call) ||
        (function->role == ROLE_PRESENT && !has_device)) {
        thunks_pass(call, binding);
        return;
    }
    outer_call = (uintptr_t)call;
    RenderSubject subject = subject_now(0);
    uint64_t start = function->role == ROLE_GET_ADDRESS ? 0 : source_begin();
    thunks_pass(call, binding);

    KEEP_ERRNO;
    const VkPresentInfoKHR *present = function->role == ROLE_PRESENT ? POINTER(1) : NULL;
    bool is_present = present && present->swapchainCount && (VkResult)call->result >= VK_SUCCESS;
    if (is_present) {
        subject.address = (uintptr_t)present->pSwapchains[0];
        presents_so_far++;
    }
    if (start)
        write_call(is_present ? RENDER_PRESENT : RENDER_CALL, thunks_name(&exports, function),
                   start, 0, subject, NULL);
    if (function->role == ROLE_GET_ADDRESS)
        call->result = (uintptr_t)exports_replace(POINTER(1), (void *)call->result);
    else
        after_function(function, call);
    outer_call = 0;
}
