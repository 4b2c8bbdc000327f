/* The recording as a whole: its time, settings, notes, losses and the program's output. */
#include "base/mask.h"
#include "record/build/build.h"
#include "report/write/start_time.h"

enum {
    STREAM_COUNT = 2,
};

typedef struct {
    JournalStart start;
    gboolean ended;
    gboolean says_how_commands_are_stored;
    guint64 losses[LOSS_KIND_COUNT];
    GString *output[STREAM_COUNT];
} Facts;

/* Each follows the count. */
static const char *const loss_texts[LOSS_KIND_COUNT] = {
    [LOSS_PROBE_EVENTS] = "events were dropped in the program, which found no room for them",
    [LOSS_KERNEL_RECORDS] = "samples or switches were lost in the kernel, whose buffers filled; "
                            "raise 'ulimit -l' if it is low, or lower --sampling-frequency",
    [LOSS_DAMAGED_RINGS] =
        "times the program overwrote one of weft's rings; events in it were lost",
    [LOSS_STACKS] = "stacks have only their first frame, because unwinding fell behind",
    [LOSS_FORKS] = "forked processes could not reach weft, so their calls are missing",
    [LOSS_TIMERS] = "threads got no timer and were not sampled; raise 'ulimit -i'",
    [LOSS_THROTTLES] = "times the kernel paused sampling; lower --sampling-frequency",
    [LOSS_LONG_NAMES] = "NVTX names were cut at 32 KiB",
    [LOSS_OUTPUT_BYTES] = "bytes of the program's output were passed on but not stored",
    [LOSS_CAPTURE_EDGES] = "starts and ends of the capture range were lost, so its borders are off",
    [LOSS_JOURNAL_BYTES] = "bytes of events were dropped, because the journal could not be written",
};

static void *create(Build *build G_GNUC_UNUSED)
{
    return g_new0(Facts, 1);
}

static void destroy(void *state)
{
    Facts *facts = state;
    for (int i = 0; i < STREAM_COUNT; i++) {
        if (facts->output[i])
            g_string_free(facts->output[i], TRUE);
    }
    g_free(facts);
}

static void add_setting(Facts *facts, Build *build, Cursor tail)
{
    const char *raw_name = cursor_string(&tail);
    g_autofree char *name = g_utf8_make_valid(raw_name, -1);
    g_autofree char *value = build_text(tail);
    facts->says_how_commands_are_stored |= g_str_equal(name, COMMAND_LINES_KEY);
    /* Journals of the first release hold the command whole. */
    if (g_str_equal(name, "COMMAND") && !facts->says_how_commands_are_stored) {
        g_autofree char *whole = value;
        value = mask_text(whole);
    }
    REPORT_ADD(build->writer, META_DATA_CAPTURE, value_text(name), value_text(value));
}

static void add_output(Facts *facts, guint64 stream, Cursor bytes)
{
    if (stream >= STREAM_COUNT)
        return;
    if (!facts->output[stream])
        facts->output[stream] = g_string_new(NULL);
    g_string_append_len(facts->output[stream], (const char *)bytes.at, cursor_left(&bytes));
}

static void add(void *state, Build *build, JournalRecord *record)
{
    Facts *facts = state;
    switch (record->kind) {
    case JOURNAL_Start:
        facts->start = record->Start;
        break;
    case JOURNAL_Setting:
        add_setting(facts, build, record->tail);
        break;
    case JOURNAL_WindowOpen:
        if (!build->window_opened)
            build->origin = CLAMP(record->WindowOpen.time, 0, G_MAXINT64 / 4);
        build->window_opened = TRUE;
        break;
    case JOURNAL_Progress:
        build->latest = build_time(build, record->Progress.time);
        break;
    case JOURNAL_End:
        build->latest = build_time(build, record->End.time);
        facts->ended = TRUE;
        break;
    case JOURNAL_Note: {
        g_autofree char *text = build_text(record->tail);
        build_diagnostic(build, build_time(build, record->Note.time), record->Note.severity, text);
        break;
    }
    case JOURNAL_Loss:
        if ((guint64)record->Loss.kind < LOSS_KIND_COUNT)
            facts->losses[record->Loss.kind] += (guint64)record->Loss.count;
        break;
    default:
        add_output(facts, record->Output.stream, record->tail);
    }
}

static void write_times(const Facts *facts, Build *build)
{
    gint64 epoch_ns = CLAMP(facts->start.epoch_ns, 0, G_MAXINT64 / 2) + build->origin;
    gint64 clock_ns = CLAMP(facts->start.monotonic_ns, 0, G_MAXINT64 / 4) + build->origin;
    REPORT_ADD(build->writer, ANALYSIS_DETAILS, .globalVid = value_int(GLOBAL_ID_THIS_HOST),
               .duration = value_int(build->latest), .startTime = value_int(clock_ns),
               .stopTime = value_int(clock_ns + build->latest));
    write_start_time(build->writer, epoch_ns, value_int(clock_ns));
}

static void finish(void *state, Build *build)
{
    const Facts *facts = state;
    if (!build->import)
        write_times(facts, build);
    for (int i = 0; i < STREAM_COUNT; i++) {
        const GString *output = facts->output[i];
        if (output)
            REPORT_ADD(build->writer, ProcessStreams, value_int(global_pid(facts->start.pid)),
                       value_int(report_writer_string(build->writer, i ? "stderr" : "stdout")),
                       value_int(build_string_id(build, cursor_over(output->str, output->len))));
    }
    for (int kind = 0; kind < LOSS_KIND_COUNT; kind++) {
        if (facts->losses[kind])
            build_finding(build, SEVERITY_WARNING, "%" G_GUINT64_FORMAT " %s", facts->losses[kind],
                          loss_texts[kind]);
    }
    if (!facts->ended)
        build_finding(build, SEVERITY_WARNING,
                      "this report is partial: its journal stops %.3f s into the recording",
                      (double)build->latest / 1e9);
}

const BuildPart facts_part = {
    KIND(Start) | KIND(Setting) | KIND(WindowOpen) | KIND(Progress) | KIND(End) | KIND(Note) |
        KIND(Loss) | KIND(Output),
    create,
    add,
    finish,
    destroy,
};
