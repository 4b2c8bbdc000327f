/* NVTX v2 and v3. The program's own NVTX code loads this library and asks for its functions. */
#include "probe/nvtx/held.h"
#include "probe/nvtx/interface.h"
#include "probe/nvtx/payloads.h"
#include "probe/source.h"

typedef KeptString Domain; /* NULL is the default domain */

typedef struct {
    NvtxDetails details;
    Domain *domain;
    const char *name;
    uint32_t level;
    uint32_t payload_count;
    const PayloadData *payloads;
} Event;

static _Atomic uint64_t last_range_id;
static _Atomic uint64_t capturing_range_id;
static bool watching_for_capture;
static bool default_is_left_out;
static HeldName capture_name = {.first_word = 1}; /* as it is, no name matches */
static uint32_t quick_levels;                     /* how many levels write_quickly may take */

static bool filter_leaves_out(const char *domain)
{
    const NvtxFilter *filter = &weft_config->nvtx_filter;
    const char *name = filter->names;
    while (*name && !text_equal(name, domain))
        name += text_length(name, SIZE_MAX) + 1;
    return (*name != '\0') != filter->keeps_only_listed;
}

static uint8_t DomainIsEnabled(const Domain *domain)
{
    return !(domain ? domain->is_left_out : default_is_left_out);
}

/* Returns the event's time, which is now unless `time` gives it, or 0 if it was dropped. */
static uint64_t write_record(Writer *writer, const Event *event, bool begins_capture, uint64_t time)
{
    uint8_t slot = name_slot(writer, event->name, event->details.registered_name);
    NvtxRecord *record = writer_reserve(writer, sizeof *record);
    if (!record)
        return 0;
    record->details = event->details;
    record->details.domain = event->domain ? event->domain->hash : 0;
    uint64_t now = time ?: probe_ticks();
    record->header = record_header(RECORD_NVTX, slot, sizeof *record, event->level, now);
    /* The recorder must hear that the window opens before it sees what is inside. */
    if (begins_capture)
        weft_capture_edge(now, true);
    writer_commit(writer, sizeof *record);
    return now;
}

/* Each process tells of a domain once, also of one that it inherited. */
static void announce(Writer *writer, Domain *domain)
{
    if (!domain || domain->is_left_out || domain->announced_epoch == writer->epoch ||
        atomic_exchange(&domain->announced_epoch, writer->epoch) == writer->epoch)
        return;
    Event event = {{NVTX_CREATE_DOMAIN}, domain, domain->text};
    write_record(writer, &event, false, 0);
}

/* The payloads go first, as an event of the same time whose name is their JSON. */
static __attribute__((noinline)) uint64_t write_with_payloads(Writer *writer, Event event,
                                                              bool begins_capture)
{
    PayloadText text;
    payloads_describe(event.domain, event.payloads, event.payload_count, &text);
    if (!event.name && *text.name)
        event.name = text.name;
    Event first = {{NVTX_PAYLOAD}, .name = text.json};
    uint64_t time = *text.json ? write_record(writer, &first, begins_capture, 0) : 0;
    return write_record(writer, &event, begins_capture && !time, time) ?: time;
}

/* While the sources are off: TRUE if the event needs no record, or none yet. */
static bool is_held(Writer *writer, const Event *event)
{
    NvtxDetails details = event->details;
    details.domain = event->domain ? event->domain->hash : 0;
    if (details.operation == NVTX_PUSH)
        return !event->payloads && held_push(writer, event->level, event->name, &details);
    return details.operation == NVTX_MARK ||
           (details.operation == NVTX_POP && held_pop(writer, event->level, details.domain));
}

/* A range of a domain that is left out can still open the window. */
static uint64_t pass_over(bool begins_capture)
{
    uint64_t now = begins_capture ? source_begin() : 0;
    if (now)
        weft_capture_edge(now, true);
    return now;
}

static uint64_t write_event(const Event *event, bool begins_capture)
{
    if (unlikely(begins_capture))
        weft_capture_prepare();
    if (unlikely(!DomainIsEnabled(event->domain)) && event->details.operation != NVTX_NAME_THREAD)
        return pass_over(begins_capture);
    Writer *writer = writer_enter();
    if (!writer)
        return 0;
    announce(writer, event->domain);
    if (!probe_is_on() && !begins_capture && is_held(writer, event)) {
        writer_leave(writer);
        return 0;
    }
    held_release(writer);
    uint64_t time = unlikely(event->payloads) ? write_with_payloads(writer, *event, begins_capture)
                                              : write_record(writer, event, begins_capture, 0);
    writer_leave(writer);
    return time;
}

static void write_last_event_of_capture(const Event *event)
{
    uint64_t time = write_event(event, false);
    if (probe_epoch())
        weft_capture_edge(time ? time : probe_ticks(), false);
}

static __attribute__((noinline)) bool payloads_name(const Event *event, const char *name)
{
    PayloadText text;
    payloads_describe(event->domain, event->payloads, event->payload_count, &text);
    return text_equal(text.name, name);
}

static bool is_capture_range(const Event *event)
{
    return watching_for_capture &&
           (event->name ? text_equal(event->name, weft_config->capture_range)
                        : event->payloads && payloads_name(event, weft_config->capture_range)) &&
           (text_equal(weft_config->capture_domain, "*") ||
            text_equal(weft_config->capture_domain, event->domain ? event->domain->text : ""));
}

/* How many ranges this thread has open in `domain`; NULL if too many domains have some. */
static uint32_t *depth_in(const Domain *domain)
{
    if (!domain)
        return &weft_thread.nvtx.default_depth;
    int unused = -1;
    for (int i = 0; i < NVTX_OPEN_DOMAINS; i++) {
        if (weft_thread.nvtx.open[i].domain == domain->hash)
            return &weft_thread.nvtx.open[i].depth;
        if (unused < 0 && !weft_thread.nvtx.open[i].depth)
            unused = i;
    }
    if (unused < 0)
        return NULL;
    weft_thread.nvtx.open[unused].domain = domain->hash;
    return &weft_thread.nvtx.open[unused].depth;
}

static int push(Event *event)
{
    uint32_t *depth = depth_in(event->domain);
    event->details.operation = NVTX_PUSH;
    event->level = depth ? (*depth)++ : 0;
    bool captures = !weft_thread.nvtx.capturing && is_capture_range(event);
    if (write_event(event, captures) && captures) {
        weft_thread.nvtx.capturing = true;
        weft_thread.nvtx.capture_domain = event->domain ? event->domain->hash : 0;
        weft_thread.nvtx.capture_level = event->level;
    }
    return depth ? (int)event->level : INJECTION_NO_LEVEL;
}

static int RangePopPayload(Domain *domain, const PayloadData *payloads, size_t count)
{
    uint32_t *depth = depth_in(domain);
    if (depth && !*depth) {
        write_event(&(Event){{NVTX_POP}, domain, .level = NVTX_UNMATCHED_LEVEL}, false);
        return -1;
    }
    Event event = {{NVTX_POP}, domain, NULL, depth ? *depth - 1 : 0, count, payloads};
    if (weft_thread.nvtx.capturing && weft_thread.nvtx.capture_level == event.level &&
        weft_thread.nvtx.capture_domain == (domain ? domain->hash : 0)) {
        weft_thread.nvtx.capturing = false;
        write_last_event_of_capture(&event);
    } else {
        write_event(&event, false);
    }
    /* Only now, or a signal handler's range could take this level before it is free. */
    if (depth)
        *depth = event.level;
    return depth ? (int)event.level : INJECTION_NO_LEVEL;
}

static int DomainRangePop(Domain *domain)
{
    return RangePopPayload(domain, NULL, 0);
}

static uint64_t start(Event *event)
{
    event->details.operation = NVTX_START;
    event->details.id = atomic_fetch_add_explicit(&last_range_id, 1, memory_order_relaxed) + 1;
    uint64_t none = 0;
    write_event(event,
                is_capture_range(event) &&
                    atomic_compare_exchange_strong(&capturing_range_id, &none, event->details.id));
    return event->details.id;
}

static void RangeEndPayload(Domain *domain, uint64_t id, const PayloadData *payloads, size_t count)
{
    Event event = {{NVTX_END, .id = id}, domain, .payload_count = count, payloads};
    if (watching_for_capture && id && atomic_compare_exchange_strong(&capturing_range_id, &id, 0))
        write_last_event_of_capture(&event);
    else
        write_event(&event, false);
}

static void DomainRangeEnd(Domain *domain, uint64_t id)
{
    RangeEndPayload(domain, id, NULL, 0);
}

static void mark(Event *event)
{
    event->details.operation = NVTX_MARK;
    write_event(event, false);
}

/* The two calls that most programs make, with no more work than they need. */

/* The compiler would store a ShortRecord a member at a time. */
PROBE_INLINE uint64_t short_record(RecordKind kind, uint8_t slot, uint32_t level, uint64_t ticks)
{
    return kind | slot << 8 | level << 16 | ticks << 32;
}
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && offsetof(ShortRecord, ticks) == 4, "");

static void write_short(RecordKind kind, const char *name, uint32_t level)
{
    Writer *writer = writer_enter();
    if (!writer)
        return;
    held_release(writer);
    uint8_t slot = name_slot(writer, name, false);
    uint64_t *first = writer_reserve(writer, 2 * sizeof *first), *next = first;
    if (first) {
        uint64_t ticks = probe_ticks();
        if (writer->era != ticks >> 32) {
            writer->era = ticks >> 32;
            *next++ = short_record(RECORD_ERA, 0, 0, writer->era);
        }
        *next++ = short_record(kind, slot, level, ticks);
        writer_commit(writer, (next - first) * sizeof *first);
    }
    writer_leave(writer);
}

static __attribute__((noinline)) int push_slowly(const char *name)
{
    uint32_t level = weft_thread.nvtx.default_depth;
    if (watching_for_capture || default_is_left_out || level > UINT16_MAX || !probe_is_on())
        return push(&(Event){.name = name});
    weft_thread.nvtx.default_depth = level + 1;
    write_short(RECORD_NVTX_PUSH, name, level);
    return (int)level;
}

static __attribute__((noinline)) int pop_slowly(void)
{
    uint32_t level = weft_thread.nvtx.default_depth - 1;
    if (watching_for_capture || default_is_left_out || level > UINT16_MAX || !probe_is_on())
        return DomainRangePop(NULL);
    write_short(RECORD_NVTX_POP, NULL, level);
    weft_thread.nvtx.default_depth = level;
    return (int)level;
}

/*
 * The usual case calls nothing, and so has no registers to save. Anything else starts again with
 * one of the two above.
 */
PROBE_INLINE bool write_quickly(RecordKind kind, const char *name, uint32_t *depth, uint32_t level)
{
    Writer *writer = &weft_thread.writers[0];
    if (unlikely(level >= quick_levels || writer->gate != probe_epoch()))
        return false;
    writer->gate = GATE_BUSY;
    atomic_signal_fence(memory_order_seq_cst);
    RingHeader *ring = writer->ring;
    bool pushes = kind == RECORD_NVTX_PUSH;
    uint8_t slot = pushes ? slot_for_address(name) : NO_NAME_SLOT;
    uint32_t head = writer->head + sizeof(ShortRecord);
    if (unlikely(head > writer->limit) || (pushes && !slot_surely_holds(writer, slot, name))) {
        writer_leave(writer);
        return false;
    }
    if (pushes)
        *depth = level + 1;
    atomic_signal_fence(memory_order_seq_cst);
    uint64_t ticks = arch_counter();
    if (unlikely(ticks >> 32 != writer->era)) {
        *depth = pushes ? level : level + 1;
        writer_leave(writer);
        return false;
    }
    uint64_t *record = (uint64_t *)((char *)ring + RING_DATA_OFFSET + head) - 1;
    arch_prefetch_for_writing((char *)record + PREFETCH_BYTES);
    *record = short_record(kind, slot, level, ticks);
    writer->head = head;
    atomic_store_explicit(&ring->head, head, memory_order_release);
    writer_leave(writer);
    if (!pushes)
        *depth = level;
    return true;
}

/* The same for a range that is held. */
static __attribute__((noinline)) int push_while_off(const char *name)
{
    Writer *writer = &weft_thread.writers[0];
    uint32_t level = weft_thread.nvtx.default_depth;
    if (unlikely(!name || default_is_left_out || writer->gate != probe_epoch()))
        return push_slowly(name);
    writer->gate = GATE_BUSY;
    atomic_signal_fence(memory_order_seq_cst);
    HeldRange *range = held_next(writer, level, name);
    bool holds = likely(range) && likely(!held_name_may_be(range, capture_name));
    if (holds) {
        weft_thread.nvtx.default_depth = level + 1;
        held_commit(writer);
    }
    writer_leave(writer);
    return holds ? (int)level : push_slowly(name);
}

static __attribute__((noinline)) int pop_while_off(void)
{
    Writer *writer = &weft_thread.writers[0];
    uint32_t level = weft_thread.nvtx.default_depth - 1;
    if (unlikely(writer->gate != probe_epoch()))
        return pop_slowly();
    writer->gate = GATE_BUSY;
    atomic_signal_fence(memory_order_seq_cst);
    bool was_held = held_pop(writer, level, 0);
    writer_leave(writer);
    if (unlikely(!was_held))
        return pop_slowly();
    weft_thread.nvtx.default_depth = level;
    return (int)level;
}

static int RangePushA(const char *name)
{
    if (!probe_is_on())
        return push_while_off(name);
    uint32_t *depth = &weft_thread.nvtx.default_depth, level = *depth;
    bool written = likely(name) && write_quickly(RECORD_NVTX_PUSH, name, depth, level);
    return likely(written) ? (int)level : push_slowly(name);
}

/* With no range open the level wraps around, and so takes the slow way. */
static int RangePop(void)
{
    if (!probe_is_on())
        return pop_while_off();
    uint32_t *depth = &weft_thread.nvtx.default_depth, level = *depth - 1;
    return likely(write_quickly(RECORD_NVTX_POP, NULL, depth, level)) ? (int)level : pop_slowly();
}

/* The rest of the interface is the same few operations, with the name in different forms. */

#define FROM_WIDE(wide) string_from_wide(wide, __builtin_alloca(WIDE_NAME_BYTES))

static Event *describe(Event *event, const InjectionAttributes *attributes, char *wide_buffer)
{
    if (!attributes)
        return event;
    event->details.category = attributes->category;
    event->details.has_color = attributes->color_type == INJECTION_COLOR_ARGB;
    event->details.color = attributes->color;
    bool fits = attributes->payload_type >= 0 && attributes->payload_type <= UINT8_MAX;
    event->details.payload_type = fits ? attributes->payload_type : 0;
    event->details.payload = attributes->payload;
    if (attributes->payload_type == PAYLOAD_TYPE_EXTENDED && attributes->payload_count > 0) {
        event->payloads = (const PayloadData *)attributes->payload;
        event->payload_count = attributes->payload_count;
    }
    if (attributes->message_type == INJECTION_MESSAGE_NARROW) {
        event->name = attributes->message;
    } else if (attributes->message_type == INJECTION_MESSAGE_WIDE) {
        event->name = string_from_wide(attributes->message, wide_buffer);
    } else if (attributes->message_type == INJECTION_MESSAGE_REGISTERED && attributes->message) {
        event->name = ((const KeptString *)attributes->message)->text;
        event->details.registered_name = true;
    }
    return event;
}

#define DEFINE_FORMS(type, Name, operation, result) \
    static type Domain##Name##Ex(Domain *domain, const InjectionAttributes *attributes) \
    { \
        char buffer[WIDE_NAME_BYTES]; \
        result operation(describe(&(Event){.domain = domain}, attributes, buffer)); \
    } \
    static type Name##Ex(const InjectionAttributes *attributes) \
    { \
        result Domain##Name##Ex(NULL, attributes); \
    } \
    static type Name##W(const wchar_t *name) \
    { \
        result operation(&(Event){.name = FROM_WIDE(name)}); \
    } \
    static type Name##Payload(Domain *domain, const PayloadData *payloads, size_t count) \
    { \
        result operation(&(Event){.domain = domain, .payload_count = count, payloads}); \
    }
DEFINE_FORMS(void, Mark, mark, )
DEFINE_FORMS(uint64_t, RangeStart, start, return )
DEFINE_FORMS(int, RangePush, push, return )

static void MarkA(const char *name)
{
    mark(&(Event){.name = name});
}

static uint64_t RangeStartA(const char *name)
{
    return start(&(Event){.name = name});
}

static void RangeEnd(uint64_t id)
{
    DomainRangeEnd(NULL, id);
}

static void DomainNameCategoryA(Domain *domain, uint32_t category, const char *name)
{
    write_event(&(Event){{NVTX_NAME_CATEGORY, .category = category}, domain, name}, false);
}

static void DomainNameCategoryW(Domain *domain, uint32_t category, const wchar_t *name)
{
    DomainNameCategoryA(domain, category, FROM_WIDE(name));
}

static void NameCategoryA(uint32_t category, const char *name)
{
    DomainNameCategoryA(NULL, category, name);
}

static void NameCategoryW(uint32_t category, const wchar_t *name)
{
    DomainNameCategoryW(NULL, category, name);
}

static void NameOsThreadA(uint32_t tid, const char *name)
{
    /* Programs pass pthread_self() as often as the thread's id. */
    bool is_caller = tid == (uint32_t)pthread_self() || tid == (uint32_t)system_call(SYS_gettid);
    write_event(&(Event){{NVTX_NAME_THREAD, .id = is_caller ? 0 : tid}, NULL, name}, false);
}

static void NameOsThreadW(uint32_t tid, const wchar_t *name)
{
    NameOsThreadA(tid, FROM_WIDE(name));
}

static KeptString *DomainRegisterStringA(Domain *domain, const char *text)
{
    (void)domain;
    return string_keep(text);
}

static KeptString *DomainRegisterStringW(Domain *domain, const wchar_t *text)
{
    return DomainRegisterStringA(domain, FROM_WIDE(text));
}

static Domain *DomainCreateA(const char *name)
{
    Domain *domain = string_keep(name);
    if (domain)
        domain->is_left_out = filter_leaves_out(domain->text);
    Writer *writer = writer_enter();
    if (writer) {
        announce(writer, domain);
        writer_leave(writer);
    }
    return domain;
}

static Domain *DomainCreateW(const wchar_t *name)
{
    return DomainCreateA(FROM_WIDE(name));
}

static void DomainDestroy(Domain *domain)
{
    if (domain)
        write_event(&(Event){{NVTX_DESTROY_DOMAIN}, domain}, false);
}

#define TABLE_ENTRY(name, place) [place] = (InjectionFunction)name,
static const InjectionFunction core_functions[] = {INJECTION_CORE_FUNCTIONS(TABLE_ENTRY)};
static const InjectionFunction domain_functions[] = {INJECTION_DOMAIN_FUNCTIONS(TABLE_ENTRY)};

static void fill_module(const InjectionCallbacks *callbacks, int module,
                        const InjectionFunction *functions, size_t count)
{
    InjectionFunction **table = NULL;
    unsigned size = 0;
    if (!callbacks->get_module_table(module, &table, &size) || !table)
        return;
    for (size_t i = 1; i < count && i < size && table[i]; i++) {
        if (functions[i])
            *table[i] = functions[i];
    }
}

/* Called once by each copy of NVTX in the program. */
PROBE_EXPORT int InitializeInjectionNvtx2(InjectionGetTable get_table)
{
    const InjectionCallbacks *callbacks = get_table(INJECTION_CALLBACKS_TABLE);
    Writer *writer = writer_enter();
    if (writer)
        writer_leave(writer);
    if (!callbacks || !weft_config)
        return 0;
    watching_for_capture = weft_config->capture_range[0] != '\0';
    if (watching_for_capture)
        capture_name = held_name_of(weft_config->capture_range);
    default_is_left_out = filter_leaves_out("default");
    bool is_plain = !watching_for_capture && !default_is_left_out;
    quick_levels = is_plain && weft_config->ticks_from_counter ? UINT16_MAX + 1 : 0;
    fill_module(callbacks, INJECTION_MODULE_CORE, core_functions,
                sizeof core_functions / sizeof *core_functions);
    fill_module(callbacks, INJECTION_MODULE_DOMAINS, domain_functions,
                sizeof domain_functions / sizeof *domain_functions);
    return 1;
}

/* Called for each extension that a copy of NVTX uses. What is not filled in does nothing. */
PROBE_EXPORT int InitializeInjectionNvtxExtension(const ExtensionModule *module)
{
    static const InjectionFunction functions[] = {PAYLOAD_FUNCTIONS(TABLE_ENTRY)};
    source_begin(); /* joins the recording */
    if (!weft_config)
        return 0;
    if (module->module != PAYLOAD_MODULE || module->compatibility < OLDEST_PAYLOAD_LAYOUT ||
        module->compatibility > NEWEST_PAYLOAD_LAYOUT || !module->segment_count)
        return 1;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (i < module->segments->slot_count)
            module->segments->slots[i] = (intptr_t)functions[i];
    }
    return 1;
}
