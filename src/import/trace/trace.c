/* A trace's events may come in any order, so they are sorted, in bounded memory, and then written.
 */
#include "base/containers/external_sort.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/spool.h"
#include "import/trace/conversion.h"
#include "import/trace/parser.h"
#include "model/lacks/unrecorded.h"
#include "report/read/scan.h"
#include "report/read/time_origin.h"
#include "report/write/start_time.h"

enum {
    RUN_BYTES = 48 << 20,
    EVENTS_BETWEEN_CHECKS = 1 << 14,
};

/* Its arguments that were given follow, and then their text, or where the spool has that. */
typedef struct {
    SorterKey key; /* the tag is the position of its thread */
    Name *name, *category;
    gint64 id;
    guint32 given;
    char phase;
    guint8 has_duration, has_global_id, text_place;
    gint64 words[];
} PackedEvent;

enum {
    TEXT_ABSENT,
    TEXT_FOLLOWS,
    TEXT_IN_SPOOL,
};

typedef struct {
    Conversion conversion;
    Sorter *sorter;
    Spool *long_texts;
    GString *text;
    gint64 first, last;
} Trace;

static void add_name(Conversion *conversion, const Event *event)
{
    gboolean is_of_thread = g_str_equal(event->name->text, "thread_name");
    if (!is_of_thread && !g_str_equal(event->name->text, "process_name"))
        return;
    json_t *arguments = json_loads(event->arguments_text ?: "", 0, NULL);
    const char *text = json_string_value(json_object_get(arguments, "name"));
    TraceThread *thread = conversion_find_thread(conversion, event);
    Name **name = is_of_thread ? &thread->name : &conversion_process_of(conversion, thread)->name;
    /* Kineto writes "thread 7 (python3)". */
    g_autofree char *lead = g_strdup_printf("thread %jd (", (intmax_t)event->tid.number);
    if (text && g_str_has_prefix(text, lead) && g_str_has_suffix(text, ")"))
        *name = names_get(conversion->names, text + strlen(lead), strlen(text) - strlen(lead) - 1);
    else if (text)
        *name = names_get(conversion->names, text, strlen(text));
    json_decref(arguments);
}

static void pack(Trace *trace, const Event *event, guint32 thread)
{
    gint64 buffer[SORTER_RECORD_BYTES_MAX / sizeof(gint64)];
    PackedEvent *packed = (PackedEvent *)buffer;
    *packed = (PackedEvent){{event->time, event->time + event->duration, .tag = thread},
                            event->name,
                            event->category,
                            event->id,
                            event->given,
                            event->phase,
                            event->has_duration,
                            event->has_global_id};
    gint64 *word = packed->words;
    for (guint32 left = event->given; left; left &= left - 1)
        *word++ = event->arguments[__builtin_ctz(left)];
    size_t length = event->arguments_text ? strlen(event->arguments_text) : 0;
    size_t word_count = length / sizeof *word + 1;
    if (length && word_count <= (size_t)(buffer + G_N_ELEMENTS(buffer) - word)) {
        packed->text_place = TEXT_FOLLOWS;
        word[word_count - 1] = 0;
        memcpy(word, event->arguments_text, length);
        word += word_count;
    } else if (length) {
        packed->text_place = TEXT_IN_SPOOL;
        *word++ = (gint64)spool_size(trace->long_texts);
        spool_append_block(trace->long_texts, event->arguments_text, length);
    }
    packed->key.size = (char *)word - (char *)buffer;
    sorter_add(trace->sorter, &packed->key);
}

static void unpack(Trace *trace, const PackedEvent *packed, Event *event)
{
    event->phase = packed->phase;
    event->has_duration = packed->has_duration;
    event->has_global_id = packed->has_global_id;
    event->time = packed->key.start - trace->first;
    event->duration = packed->key.end - packed->key.start;
    event->name = packed->name;
    event->category = packed->category;
    event->id = packed->id;
    event->given = packed->given;
    const gint64 *word = packed->words;
    for (guint32 left = event->given; left; left &= left - 1)
        event->arguments[__builtin_ctz(left)] = *word++;
    event->arguments_text = packed->text_place == TEXT_FOLLOWS ? (const char *)word : NULL;
    if (packed->text_place == TEXT_IN_SPOOL &&
        spool_next_block(trace->long_texts, &(guint64){*word}, trace->text))
        event->arguments_text = trace->text->str;
}

static void note_launcher(Conversion *conversion, const TraceThread *thread)
{
    const TraceThread *all = (const TraceThread *)conversion->threads.records->data;
    conversion->launcher = conversion->launcher ?: thread - all + 1;
    conversion->has_launchers |= all[conversion->launcher - 1].process != thread->process;
}

/* PyTorch marks the ends of its trace, on threads that it makes up. */
static gboolean is_border(const Event *event)
{
    return event->pid.name && ((event->category->category == CATEGORY_WHOLE_TRACE &&
                                g_str_has_prefix(event->name->text, "PyTorch")) ||
                               g_str_equal(event->name->text, "Record Window End") ||
                               g_str_has_prefix(event->name->text, "Iteration Start: PyTorch"));
}

static void take_event(Event *event, void *data)
{
    Trace *trace = data;
    Conversion *conversion = &trace->conversion;
    if (event->phase == 'M') {
        add_name(conversion, event);
        return;
    }
    if (event->category->category == CATEGORY_DERIVED)
        return;
    /* Kineto writes a time of 0 for work of which CUPTI lost the time. */
    if (!event->phase || !event->has_time ||
        (!event->time && event_has(event, ARGUMENT_STREAM) &&
         event->category->category >= CATEGORY_KERNEL)) {
        conversion_skip(conversion, "events without a phase or a time");
        return;
    }
    /* Chrome gives -1 to a span that had not ended. */
    event->has_duration &= event->phase == 'X' && event->duration >= 0;
    event->duration *= event->has_duration;
    trace->first = MIN(trace->first, event->time);
    trace->last = MAX(trace->last, event->time + event->duration);
    if (is_border(event))
        return;
    const TraceThread *thread = conversion_find_thread(conversion, event);
    if (event_is_gpu_call(event))
        note_launcher(conversion, thread);
    pack(trace, event, thread - (const TraceThread *)conversion->threads.records->data);
}

static void convert(Conversion *conversion, Event *event, TraceThread *thread)
{
    EventCategory category = event->has_duration ? event->category->category : CATEGORY_OTHER;
    if (category == CATEGORY_PYTHON) {
        python_add_call(conversion, event, thread);
    } else if (category == CATEGORY_OVERHEAD && conversion->launcher) {
        /* It has a pid of -1. */
        thread = &array_index(conversion->threads.records, TraceThread, conversion->launcher - 1);
        REPORT_ADD(conversion->writer, PROFILER_OVERHEAD, value_int(event->time),
                   value_int(event->time + event->duration),
                   value_int(conversion_use_process(conversion, thread)),
                   conversion_string(conversion, event->name), value_int(0));
    } else if (!gpu_add(conversion, event, thread)) {
        spans_add(conversion, event, thread);
    }
}

static void write_events(Trace *trace)
{
    Conversion *conversion = &trace->conversion;
    g_autoptr(Progress) progress = progress_new("Converting the trace");
    guint64 done = 0, count = sorter_count(trace->sorter);
    Event event = {0};
    for (const SorterKey *key; (key = sorter_next(trace->sorter));) {
        unpack(trace, (const PackedEvent *)key, &event);
        convert(conversion, &event,
                &array_index(conversion->threads.records, TraceThread, key->tag));
        if (++done % EVENTS_BETWEEN_CHECKS)
            continue;
        progress_update(progress, done, count);
        if (report_writer_failed(conversion->writer))
            break;
    }
}

/* With these, the traces of a job's ranks line up. */
static void write_clock(const Trace *trace, const json_t *facts)
{
    ReportWriter *writer = trace->conversion.writer;
    gint64 start = saturating_add(json_integer_value(json_object_get(facts, "baseTimeNanoseconds")),
                                  trace->first);
    const char *host = json_string_value(json_object_get(facts, "host_name"));
    if (host)
        REPORT_ADD(writer, META_DATA_CAPTURE, value_text("WEFT_HOST_NAME"), value_text(host));
    if (start >= EARLIEST_EPOCH_TIME)
        write_start_time(writer, start, (Value){0});
}

static void note_damage(Import *import, const ParsedTrace *parsed)
{
    if (parsed->early_end)
        import_note(import, SEVERITY_WARNING, "this report is partial: %s", parsed->early_end);
    if (parsed->damaged_count)
        import_note(import, SEVERITY_WARNING, "left out of the trace: %ju damaged event%s; %s",
                    (uintmax_t)parsed->damaged_count, parsed->damaged_count == 1 ? "" : "s",
                    parsed->first_damage);
    if (parsed->long_arguments)
        import_note(import, SEVERITY_INFO, "%ju events lack their arguments, which are over %d KiB",
                    (uintmax_t)parsed->long_arguments, TRACE_MAX_ARGUMENTS_BYTES >> 10);
    for (guint i = 0; i < parsed->other->len; i++)
        import_note(import, SEVERITY_WARNING, "left out of the trace: its member \"%s\"",
                    ((const Name *)parsed->other->pdata[i])->text);
}

static gboolean read_source(Trace *trace, Source *source, GError **error)
{
    Conversion *conversion = &trace->conversion;
    g_auto(ParsedTrace) parsed = trace_parse(source, conversion->names, take_event, trace);
    if (!sorter_count(trace->sorter))
        return fail_with(error, "cannot import %s: %s", source->name,
                         parsed.first_damage ?: parsed.early_end ?: "it has no events with a time");
    conversion->import->duration = conversion->end = trace->last - trace->first;
    spans_init(conversion);
    write_events(trace);
    spans_finish(conversion);
    python_finish(conversion);
    gpu_finish(conversion, parsed.facts);
    write_clock(trace, parsed.facts);
    unrecorded_store(conversion->writer, UNRECORDED_SWITCHES | UNRECORDED_OS_CALLS |
                                             UNRECORDED_WAKES | UNRECORDED_SAMPLES);
    note_damage(conversion->import, &parsed);
    conversion_write_names(conversion, parsed.facts);
    return sorter_check(trace->sorter, error);
}

static gboolean read_trace(Import *import, GError **error)
{
    g_autoptr(Source) source = import_open(import, 0, error);
    g_autoptr(Names) names = names_new();
    g_autoptr(Sorter) sorter = sorter_new(RUN_BYTES);
    g_autoptr(Spool) long_texts = spool_new();
    g_autoptr(GString) text = g_string_new(NULL);
    Trace trace = {
        conversion_init(import, names), sorter, long_texts, text, G_MAXINT64, G_MININT64};
    gboolean is_read = source && read_source(&trace, source, error);
    conversion_clear(&trace.conversion);
    return is_read;
}

const ImportFormat trace_import = {
    .name = "chrome-trace",
    .description = "a PyTorch or Chrome trace",
    .takes = IMPORT_TAKES_ONE_INPUT,
    .recognises = trace_recognises,
    .read = read_trace,
};
