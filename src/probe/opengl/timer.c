#include "probe/opengl/timer.h"

#include "probe/rendering/thunks.h"

enum {
    GL_RENDERER = 0x1f01,
    GL_VERSION = 0x1f02,
    GL_EXTENSIONS = 0x1f03,
    GL_NUM_EXTENSIONS = 0x821d,
    GL_QUERY_COUNTER_BITS = 0x8864,
    GL_QUERY_RESULT = 0x8866,
    GL_QUERY_RESULT_AVAILABLE = 0x8867,
    GL_TIMESTAMP = 0x8e28,
    GL_QUERY_BUFFER = 0x9192,
    GL_QUERY_BUFFER_BINDING = 0x9193,
};

enum {
    /* Asking for a result makes a driver that has a thread of its own wait for that thread. */
    COLLECT_EVERY_NS = 10000000,
    FEWEST_COUNTER_BITS = 30,
};

/* 33 for "3.3 Mesa" and for "OpenGL ES 3.3". */
static int version_in(const char *text)
{
    while (*text && (*text < '0' || *text > '9'))
        text++;
    return *text && text[1] == '.' && text[2] ? (text[0] - '0') * 10 + text[2] - '0' : 0;
}

static bool has_extension(const Driver *gl, int version, const char *name)
{
    if (version < 30) {
        const char *all = gl->GetString(GL_EXTENSIONS);
        return all && text_contains(all, name);
    }
    int32_t count = 0;
    gl->GetIntegerv(GL_NUM_EXTENSIONS, &count);
    for (int32_t i = 0; i < count; i++) {
        const char *extension = gl->GetStringi(GL_EXTENSIONS, i);
        if (extension && text_equal(extension, name))
            return true;
    }
    return false;
}

/* Before EGL 1.5, GetProcAddress need not know the core functions. */
static bool load(void *to, GetAddress get_address, const char *name)
{
    return (*(void **)to = get_address(name) ?: next_definition(name)) != NULL;
}

#define LOAD(name) load(&gl->name, get_address, "gl" #name)
#define LOAD_TIMING(name) load(&gl->name, get_address, is_embedded ? "gl" #name "EXT" : "gl" #name)

static bool find_timer_queries(Timer *timer, GetAddress get_address, const char *version_text)
{
    Driver *gl = &timer->gl;
    int version = version_in(version_text);
    bool is_embedded = text_after(version_text, "OpenGL ES") != NULL;
    if (!LOAD(GetIntegerv) || !LOAD(Flush) || (version >= 30 && !LOAD(GetStringi)))
        return false;
    if (is_embedded ? !has_extension(gl, version, "GL_EXT_disjoint_timer_query")
                    : version < 33 && !has_extension(gl, version, "GL_ARB_timer_query"))
        return false;
    timer->has_query_buffers =
        !is_embedded &&
        (version >= 44 || has_extension(gl, version, "GL_ARB_query_buffer_object") ||
         has_extension(gl, version, "GL_AMD_query_buffer_object"));
    return LOAD_TIMING(GenQueries) && LOAD_TIMING(DeleteQueries) && LOAD_TIMING(QueryCounter) &&
           LOAD_TIMING(GetQueryiv) && LOAD_TIMING(GetQueryObjectuiv) &&
           LOAD_TIMING(GetQueryObjectui64v) && LOAD(BindBuffer) && LOAD(IsBuffer) &&
           (version >= 30 ? LOAD(GetInteger64v) : LOAD_TIMING(GetInteger64v));
}

const char *timer_init(Timer *timer, GetAddress get_address)
{
    Driver *gl = &timer->gl;
    const char *version = LOAD(GetString) ? gl->GetString(GL_VERSION) : NULL;
    if (!version)
        return NULL;
    int32_t bits = 0;
    if (find_timer_queries(timer, get_address, version))
        gl->GetQueryiv(GL_TIMESTAMP, GL_QUERY_COUNTER_BITS, &bits);
    timer->works = bits >= FEWEST_COUNTER_BITS && bits <= 64;
    timer->clock = gpu_clock_new(1, bits);
    timer->lowest_query = UINT32_MAX;
    const char *renderer = gl->GetString(GL_RENDERER);
    timer->draws_by_tile = renderer && text_after(renderer, "llvmpipe");
    return renderer;
}

static bool may_query(const Timer *timer)
{
    return timer->works && !timer->in_primitive && !timer->in_list;
}

static uint32_t take_pair(Timer *timer)
{
    if (!timer->first_free)
        return timer->pair_count++;
    uint32_t index = timer->first_free - 1;
    timer->first_free = timer->pairs[index].next_free;
    return index;
}

static void return_pair(Timer *timer, uint32_t index)
{
    timer->pairs[index].next_free = timer->first_free;
    timer->first_free = index + 1;
}

static void write_timestamp(Timer *timer, uint32_t *query)
{
    if (!*query) {
        timer->gl.GenQueries(1, query);
        timer->lowest_query = *query < timer->lowest_query ? *query : timer->lowest_query;
        timer->highest_query = *query > timer->highest_query ? *query : timer->highest_query;
    }
    if (*query)
        timer->gl.QueryCounter(*query, GL_TIMESTAMP);
}

void timer_open_batch(Timer *timer, const char *function, RenderSubject subject)
{
    if (!may_query(timer))
        return;
    if (timer->queue.count >= QUEUE_ENTRIES / 2)
        timer_collect(timer);
    QueueEntry *batch = timer->batch = queue_add_work(&timer->queue);
    if (!batch)
        return;
    subject.correlation = new_correlation();
    saved_call_init(&batch->origin, function, subject);
    batch->ref.index = take_pair(timer);
    write_timestamp(timer, &timer->pairs[batch->ref.index].queries[0]);
}

void timer_close_batch(Timer *timer)
{
    if (!timer->batch || !may_query(timer))
        return;
    QueueEntry *batch = timer->batch;
    timer->batch = NULL;
    write_timestamp(timer, &timer->pairs[batch->ref.index].queries[1]);
    if (timer->draws_by_tile) {
        batch->submitted = now_ns();
        timer->gl.Flush();
    }
}

/*
 * llvmpipe runs all the commands up to a flush for one tile after another, and a timestamp is that
 * of the last tile. So each batch is flushed, and starts then or when the one before it has ended.
 */
static int64_t start_of_first_tile(const Timer *timer, const QueueEntry *batch, int64_t start)
{
    int64_t earliest =
        batch->submitted > timer->queue.last_end ? batch->submitted : timer->queue.last_end;
    return earliest < start ? earliest : start;
}

static WorkState read_pair(const Timer *timer, const QueryPair *pair, uint64_t stamps[2])
{
    if (!pair->queries[0] || !pair->queries[1])
        return WORK_LOST;
    uint32_t available = 0;
    timer->gl.GetQueryObjectuiv(pair->queries[1], GL_QUERY_RESULT_AVAILABLE, &available);
    if (!available)
        return WORK_PENDING;
    timer->gl.GetQueryObjectui64v(pair->queries[0], GL_QUERY_RESULT, &stamps[0]);
    timer->gl.GetQueryObjectui64v(pair->queries[1], GL_QUERY_RESULT, &stamps[1]);
    return stamps[0] && stamps[1] ? WORK_TIMED : WORK_LOST;
}

static WorkState read_times(void *owner, const QueueEntry *entry, int64_t *start, int64_t *end)
{
    Timer *timer = owner;
    if (entry == timer->batch)
        return WORK_PENDING;
    uint64_t stamps[2] = {0};
    WorkState state = read_pair(timer, &timer->pairs[entry->ref.index], stamps);
    if (state != WORK_PENDING)
        return_pair(timer, entry->ref.index);
    if (state != WORK_TIMED)
        return state;
    if (!timer->clock.time) {
        timer->clock_is_estimated = true;
        write_trouble(TROUBLE_CLOCK_ESTIMATED, 1);
    }
    if (timer->clock_is_estimated)
        gpu_clock_estimate(&timer->clock, entry->submitted, stamps[0]);
    *start = gpu_clock_convert(&timer->clock, stamps[0], entry->submitted);
    *end = gpu_clock_convert(&timer->clock, stamps[1], *start);
    if (timer->draws_by_tile)
        *start = start_of_first_tile(timer, entry, *start);
    return state;
}

static uint64_t read_stamp(void *timer)
{
    uint64_t stamp = 0;
    ((Timer *)timer)->gl.GetInteger64v(GL_TIMESTAMP, &stamp);
    return stamp;
}

static void collect_with(Timer *timer, void (*collect)(Queue *, ReadTimes, void *))
{
    if (!timer->queue.count || !may_query(timer))
        return;
    /*
     * With a query buffer bound, results would go into it. If the program has deleted that buffer,
     * it could not be bound again afterwards.
     */
    int32_t buffer = 0;
    if (timer->has_query_buffers)
        timer->gl.GetIntegerv(GL_QUERY_BUFFER_BINDING, &buffer);
    if (buffer && !timer->gl.IsBuffer(buffer))
        return;
    if (buffer)
        timer->gl.BindBuffer(GL_QUERY_BUFFER, 0);
    timer->collected_at = now_ns();
    if (!timer->clock_is_estimated)
        gpu_clock_refresh(&timer->clock, read_stamp, timer);
    collect(&timer->queue, read_times, timer);
    if (buffer)
        timer->gl.BindBuffer(GL_QUERY_BUFFER, buffer);
}

void timer_collect(Timer *timer)
{
    collect_with(timer, queue_collect);
}

void timer_collect_if_due(Timer *timer)
{
    if (timer->queue.count && now_ns() - timer->collected_at >= COLLECT_EVERY_NS)
        timer_collect(timer);
}

void timer_drain(Timer *timer)
{
    timer_close_batch(timer);
    if (timer->queue.count && may_query(timer))
        timer->gl.Flush();
    collect_with(timer, queue_drain);
}

void timer_give_up_query(Timer *timer, uint32_t query)
{
    if (!query || query < timer->lowest_query || query > timer->highest_query || !timer->works ||
        timer->in_primitive)
        return;
    for (QueryPair *pair = timer->pairs; pair < timer->pairs + timer->pair_count; pair++) {
        if (pair->queries[0] != query && pair->queries[1] != query)
            continue;
        timer_collect(timer);
        timer->gl.DeleteQueries(1, &query);
        pair->queries[pair->queries[1] == query] = 0;
        return;
    }
}
