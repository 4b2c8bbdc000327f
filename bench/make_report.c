/* make_report MIX EVENTS FILE: a report of any size, which is the same every time. */
#include <stdio.h>
#include <stdlib.h>

#include "report/enums.h"
#include "report/write/writer.h"

enum {
    PID = 1000,
    THREADS = 8,
    /* Rows come in runs of one thread, as the recorder writes them. */
    STEPS_PER_RUN = 100,
    STEP_NS = 200000,
    FUNCTIONS = 1000,
    FIRST_KERNEL = 30,
    KERNELS = 50,
    STACKS = 2000,
    STACK_DEPTH = 20,
    FRAMES = 900,
    RANGE_VARIANTS = 5,
    SEMAPHORE = 4,
};

/* What one thread does in one step. Its events lie at multiples of `unit` after `at`. */
typedef struct {
    ReportWriter *writer;
    gint64 number, thread;
    gint64 at, unit;
    Value id;
} Step;

typedef struct {
    int start, end;
} Span;

static gint64 function_ids[FUNCTIONS];

static Value function(gint64 number)
{
    return value_int(function_ids[number]);
}

static Value time_in(const Step *step, int units)
{
    return value_int(step->at + units * step->unit);
}

static gint64 noise(const Step *step, size_t nth)
{
    return (step->number * 2654435761 + (gint64)nth * 40503 + step->thread * 977) % 65521;
}

static void add_range(const Step *step, Span span, Value text, Value text_id)
{
    REPORT_ADD(step->writer, NVTX_EVENTS, time_in(step, span.start), time_in(step, span.end),
               .eventType = value_int(NVTX_EVENT_PUSH_POP), .text = text, .textId = text_id,
               .globalTid = step->id, .domainId = value_int(0));
}

static void add_os_call(ReportWriter *writer, Value start, Value end, Value thread, Value name)
{
    REPORT_ADD(writer, OSRT_API, start, end, .eventClass = value_int(EVENT_CLASS_OS_CALL),
               .globalTid = thread, .nameId = name, .returnValue = value_int(0),
               .nestingLevel = value_int(0), .callchainId = value_int(0));
}

static void add_launches(const Step *step, const Span *calls, size_t count)
{
    const Value zero = value_int(0), one = value_int(1);
    for (size_t i = 0; i < count; i++) {
        Value serial = value_int((gint64)((step->number * THREADS + step->thread) * count + i + 1));
        Value name = function(FIRST_KERNEL + noise(step, i) % KERNELS);
        REPORT_ADD(step->writer, CUPTI_ACTIVITY_KIND_RUNTIME, time_in(step, calls[i].start),
                   time_in(step, calls[i].end), .eventClass = zero, .globalTid = step->id,
                   .correlationId = serial, .nameId = function(20), .returnValue = zero);
        REPORT_ADD(step->writer, CUPTI_ACTIVITY_KIND_KERNEL, time_in(step, calls[i].end),
                   time_in(step, calls[i].end + 9), .deviceId = zero, .contextId = one,
                   .streamId = value_int(step->thread), .correlationId = serial,
                   .globalPid = value_int(global_id_process(step->id.integer)),
                   .demangledName = name, .shortName = name, .registersPerThread = value_int(32),
                   .gridX = value_int(64), .gridY = one, .gridZ = one, .blockX = value_int(256),
                   .blockY = one, .blockZ = one, .staticSharedMemory = zero,
                   .dynamicSharedMemory = zero, .localMemoryPerThread = zero,
                   .localMemoryTotal = zero, .gridId = serial);
    }
}

static void add_switch(const Step *step, int time, gboolean is_in, int state)
{
    REPORT_ADD(step->writer, SCHED_EVENTS, time_in(step, time), .cpu = value_int(step->thread),
               .isSchedIn = value_int(is_in), .globalTid = step->id,
               .threadState = value_int(state));
}

static void add_sample(const Step *step, int time)
{
    static gint64 count;
    Value id = value_int(++count), start = time_in(step, time);
    REPORT_ADD(step->writer, COMPOSITE_EVENTS, id, start, .globalTid = step->id,
               .cpuCycles = value_int(1));
    REPORT_ADD(step->writer, WEFT_SAMPLES, id, value_int(start.integer % STACKS), value_int(1));
}

/* A bit of everything, in 25 events. */
static void add_mixed_step(const Step *step)
{
    static const Span ranges[] = {{2, 9},   {10, 19}, {20, 28}, {1, 30},  {33, 44}, {45, 58},
                                  {32, 60}, {62, 70}, {71, 79}, {81, 88}, {61, 90}, {0, 95}};
    static const Span os_calls[] = {{3, 6}, {35, 41}, {72, 76}};
    static const Span launches[] = {{11, 14}, {46, 49}, {63, 66}};
    static char names[G_N_ELEMENTS(ranges)][RANGE_VARIANTS][32];
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        int variant = (int)(noise(step, i) % RANGE_VARIANTS);
        char *name = names[i][variant];
        if (!*name)
            g_snprintf(name, sizeof names[0][0], "phase %zu.%d", i, variant);
        add_range(step, ranges[i], value_text(name), (Value){0});
    }
    for (size_t i = 0; i < G_N_ELEMENTS(os_calls); i++)
        add_os_call(step->writer, time_in(step, os_calls[i].start), time_in(step, os_calls[i].end),
                    step->id, function(noise(step, i) % 20));
    add_launches(step, launches, G_N_ELEMENTS(launches));
    add_switch(step, 36, FALSE, 7);
    add_switch(step, 40, TRUE, 0);
    add_sample(step, 25);
    add_sample(step, 85);
}

static void add_launch_step(const Step *step)
{
    static const Span launches[] = {{1, 4}, {19, 22}, {37, 41}, {55, 57}, {73, 79}};
    add_launches(step, launches, G_N_ELEMENTS(launches));
}

static void add_requests(const Step *step, gboolean are_registered)
{
    static const Span ranges[] = {{1, 9}, {11, 30}, {32, 45}, {50, 71}, {73, 95}};
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        guint32 serial = (step->number * THREADS + step->thread) * G_N_ELEMENTS(ranges) + i;
        char name[64];
        g_snprintf(name, sizeof name, "GET /orders/%08x/items", serial * 2654435761U);
        if (are_registered)
            add_range(step, ranges[i], (Value){0},
                      value_int(report_writer_string(step->writer, name)));
        else
            add_range(step, ranges[i], value_text(name), (Value){0});
    }
}

static void add_named_step(const Step *step)
{
    add_requests(step, FALSE);
}

static void add_registered_step(const Step *step)
{
    add_requests(step, TRUE);
}

/* Returns the duration. */
static gint64 add_steps(ReportWriter *writer, gint64 steps, void (*add_step)(const Step *))
{
    for (gint64 first = 0; first < steps; first += STEPS_PER_RUN) {
        for (gint64 thread = 0; thread < THREADS; thread++) {
            for (gint64 number = first; number < MIN(first + STEPS_PER_RUN, steps); number++)
                add_step(&(Step){writer, number, thread, number * STEP_NS + thread * 997,
                                 1400 + (number * 7919 + thread * 31) % 600,
                                 value_int(global_tid(PID, PID + thread))});
        }
    }
    return steps * STEP_NS;
}

static void add_stacks(ReportWriter *writer)
{
    const Value zero = value_int(0);
    for (gint64 i = 0; i < STACKS; i++)
        REPORT_ADD(writer, WEFT_STACKS, value_int(i), zero, value_int(i * STACK_DEPTH),
                   value_int(STACK_DEPTH));
    for (gint64 i = 0; i < (gint64)STACKS * STACK_DEPTH; i++) {
        gint64 stack = i / STACK_DEPTH, depth = i % STACK_DEPTH;
        REPORT_ADD(writer, WEFT_STACK_FRAMES, value_int(i),
                   value_int((stack / (1 + depth * i % 400) + depth * 45) % FRAMES));
    }
    for (gint64 i = 0; i < FRAMES; i++)
        REPORT_ADD(writer, WEFT_FRAMES, value_int(i), function(100 + i), function(99), zero, zero,
                   zero);
}

/* Two threads wake each other in turn, so that the critical path runs through every wait. */
static gint64 add_turns(ReportWriter *writer, gint64 turns)
{
    Value name = value_int(report_writer_string(writer, "sem_wait"));
    for (gint64 i = 0; i < turns; i++) {
        gint64 start = i * 1000;
        Value thread = value_int(global_tid(PID, PID + i % 2)), kind = value_int(SEMAPHORE);
        add_os_call(writer, value_int(start), value_int(start + 1500), thread, name);
        REPORT_ADD(writer, WEFT_WAITS, value_int(start), thread, kind, value_int(i % 2));
        REPORT_ADD(writer, WEFT_WAKES, value_int(start - 100), thread, kind, value_int(1 - i % 2));
    }
    return turns * 1000 + 500;
}

/* Calls of 200 functions, with durations up to 90 us. */
static gint64 add_calls(ReportWriter *writer, gint64 calls)
{
    for (gint64 i = 0; i < calls; i++) {
        gint64 start = i * 1000, scrambled = i * i % G_MAXINT32 * 48271 % G_MAXINT32;
        add_os_call(writer, value_int(start), value_int(start + scrambled / 200 % 90000),
                    value_int(global_tid(PID, PID + i % THREADS)), function(scrambled % 200));
    }
    return calls * 1000 + 90000;
}

/* Returns the duration, or -1 if there is no such mix. */
static gint64 add_events(ReportWriter *writer, const char *mix, gint64 events)
{
    static const struct {
        const char *name;
        gint64 events_per_step;
        void (*add_step)(const Step *);
    } mixes[] = {{"mixed", 25, add_mixed_step},
                 {"launches", 10, add_launch_step},
                 {"names", 5, add_named_step},
                 {"registered", 5, add_registered_step}};
    if (g_str_equal(mix, "waits"))
        return add_turns(writer, events / 3);
    if (g_str_equal(mix, "calls"))
        return add_calls(writer, events);
    if (g_str_equal(mix, "mixed"))
        add_stacks(writer);
    for (size_t i = 0; i < G_N_ELEMENTS(mixes); i++) {
        if (g_str_equal(mix, mixes[i].name))
            return add_steps(writer, events / mixes[i].events_per_step / THREADS,
                             mixes[i].add_step);
    }
    return -1;
}

static int refuse(const char *cause)
{
    fprintf(stderr, "make_report: %s\n", cause);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return refuse(
            "give mixed, waits, calls, launches, names or registered, a count and a file");
    g_autoptr(GError) error = NULL;
    g_autoptr(ReportWriter) writer = report_writer_new(argv[3], &error);
    if (!writer)
        return refuse(error->message);
    for (int i = 0; i < FUNCTIONS; i++) {
        g_autofree char *name = g_strdup_printf("function_%d", i);
        function_ids[i] = report_writer_string(writer, name);
    }
    gint64 duration = add_events(writer, argv[1], g_ascii_strtoll(argv[2], NULL, 10));
    if (duration < 0)
        return refuse("there is no such mix");
    const Value zero = value_int(0);
    REPORT_ADD(writer, ANALYSIS_DETAILS, zero, value_int(duration), zero, zero);
    return report_writer_finish(writer, &error) ? EXIT_SUCCESS : refuse(error->message);
}
