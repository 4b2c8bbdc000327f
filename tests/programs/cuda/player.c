/*
 * Plays a script to the stand-in driver. A line is a verb and its words, with tabs between:
 *
 *     KERNEL  start=1000  end=2000  name=saxpy     a record; times count from the last `mark`
 *     call  cudaMalloc_v3020  50000  cuMemAlloc_v2  a call of that length, and one inside it
 *
 * A record has the correlation id of the thread's last call unless it gives one.
 */
#include <dlfcn.h>

#include "../../../examples/mini_nvtx.h"
#include "stand_in.h"

enum {
    MAX_WORDS = 64,
};

typedef struct {
    const char *name;
    size_t offset, size;
} Member;

typedef struct {
    const char *verb;
    CUpti_ActivityKind kind;
    size_t size;
    const Member *members;
} RecordType;

/* The build lists every kind of record, with all members of its real struct. */
#define MEMBER(Record, member) {#member, offsetof(Record, member), sizeof((Record *)0)->member},
#define RECORD(kind, Record, members) \
    {#kind, CUPTI_ACTIVITY_KIND_##kind, sizeof(Record), (const Member[]){members{0}}},
static const RecordType types[] = {
#include "records.inc"
};

static uint64_t mark;
static __thread uint32_t last_correlation;

static FRAME void touch_managed_memory(void)
{
}

static const Member *find_member(const RecordType *type, const char *name)
{
    const Member *member = type->members;
    while (member->name && strcmp(member->name, name) != 0)
        member++;
    return member->name ? member : NULL;
}

static void set_member(char *record, const Member *member, uint64_t value)
{
    if (member)
        memcpy(record + member->offset, &value, member->size < 8 ? member->size : 8);
}

static uint64_t value_of(const RecordType *type, const char *name, const char *text)
{
    int is_time = !strcmp(name, "start") || !strcmp(name, "end") || !strcmp(name, "timestamp");
    if (strcmp(name, "name") == 0)
        return (uintptr_t)strdup(text);
    if (strcmp(name, "cbid") == 0)
        return tool->id_of(type->kind == CUPTI_ACTIVITY_KIND_RUNTIME ? CUPTI_CB_DOMAIN_RUNTIME_API
                                                                     : CUPTI_CB_DOMAIN_DRIVER_API,
                           text);
    if (strcmp(text, "touch_managed_memory") == 0)
        return (uintptr_t)touch_managed_memory;
    return strcmp(text, "none") == 0 ? 0 : strtoull(text, NULL, 0) + (is_time ? mark : 0);
}

/* What an older version lacks is left out, so one script serves all. */
static void emit_record(const RecordType *type, char **words, long count)
{
    _Alignas(8) char record[512] = {0};
    ((CUpti_Activity *)record)->kind = type->kind;
    set_member(record, find_member(type, "correlationId"), last_correlation);
    set_member(record, find_member(type, "processId"), getpid());
    set_member(record, find_member(type, "threadId"), tool->thread_id());
    for (; *words; words++) {
        const char *text = strchr(*words, '=');
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)(text - *words), *words);
        set_member(record, find_member(type, name), value_of(type, name, text + 1));
    }
    const Member *end = find_member(type, "end");
    while (count--)
        tool->emit(record, type->size, end ? record + end->offset : NULL);
}

static void wait_until(uint64_t time)
{
    for (uint64_t now; (now = driver_now()) < time;)
        nanosleep(&(struct timespec){0, time - now < 1000000 ? time - now : 1000000}, NULL);
}

static FRAME void make_call(char **words)
{
    Call call, inner;
    driver_enter(&call, words[0]);
    if (words[1] && words[2]) {
        driver_enter(&inner, words[2]);
        driver_leave(&inner);
    }
    wait_until(driver_now() + (words[1] ? atol(words[1]) : 0));
    call.result = words[1] && words[2] && words[3] ? atol(words[3]) : 0;
    driver_leave(&call);
    last_correlation = call.correlation;
}

static void tell_of_graph(char **words)
{
    void *ids[5];
    for (int i = 0; i < 5; i++)
        ids[i] = (void *)atol(words[i + 1]);
    driver_tell_of_graph(atol(words[0]), (CUpti_GraphData){.graph = ids[0],
                                                           .originalGraph = ids[1],
                                                           .node = ids[2],
                                                           .originalNode = ids[3],
                                                           .graphExec = ids[4]});
}

static void ignore_callback(void *own, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *data)
{
}

static void be_another_profiler(const char *path)
{
    __typeof__(&cuptiSubscribe) subscribe = dlsym(dlopen(path, RTLD_LAZY), "cuptiSubscribe");
    CUpti_SubscriberHandle handle;
    CHECK(subscribe(&handle, ignore_callback, NULL) == CUPTI_SUCCESS);
}

static void run_function(const char *library, const char *name)
{
    ((void (*)(void))dlsym(dlopen(library, RTLD_LAZY), name))();
}

static void fail_fatally(void)
{
#if CUPTI_API_VERSION >= 20
    CUpti_StateData data = {.notification = {CUPTI_ERROR_HARDWARE, "the GPU fell off the bus"}};
    tool->call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
#endif
}

/* The child has a copy of the records that have not been delivered, and runs the exit handlers. */
static void fork_and_exit(void)
{
    pid_t child = fork();
    if (child == 0)
        exit(0);
    CHECK(exit_status_of(child) == 0);
}

static void play(char **words, long count);

static void *play_in_thread(void *words)
{
    play(words, 1);
    printf("%d\n", gettid());
    return NULL;
}

static int play_record(char **words, long count)
{
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (strcmp(words[0], types[i].verb) == 0) {
            if (tool)
                emit_record(&types[i], words + 1, count);
            return 1;
        }
    }
    return 0;
}

#define VERB(name, action) \
    if (strcmp(words[0], name) == 0) { \
        action; \
        continue; \
    }

static void play(char **words, long count)
{
    for (count = play_record(words, count) ? 0 : count; count; count--) {
        VERB("start", (driver_start(), mark = driver_now()))
        VERB("load", CHECK(dlopen(words[1], RTLD_LAZY)))
        VERB("mark", mark = driver_now())
        VERB("until", wait_until(mark + atol(words[1])))
        VERB("call", make_call(words + 1))
        VERB("graph", tell_of_graph(words + 1))
        VERB("push", nvtxRangePushA(words[1]))
        VERB("pop", nvtxRangePop())
        VERB("repeat", play(words + 2, atol(words[1])))
        VERB("threads", run_threads(atol(words[1]), play_in_thread, words + 2))
        VERB("fork", fork_and_exit())
        VERB("subscribe", be_another_profiler(words[1]))
        VERB("run", run_function(words[1], words[2]))
        VERB("fail", fail_fatally())
        VERB("announce", announce())
        VERB("wait_for_input", getchar())
        VERB("wait_until_untraced", while (tool->is_enabled(CUPTI_ACTIVITY_KIND_RUNTIME)) nap(1))
        VERB("_exit", _exit(0))
        CHECK(!"a known verb");
    }
}

int main(int argc, char **argv)
{
    FILE *script = argc > 1 ? fopen(argv[1], "r") : NULL;
    CHECK(script);
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, script) > 0;) {
        char *words[MAX_WORDS + 1] = {strtok(line, "\t\n")};
        for (int i = 1; i < MAX_WORDS && (words[i] = strtok(NULL, "\t\n")); i++)
            ;
        play(words, 1);
    }
    puts("done");
}
