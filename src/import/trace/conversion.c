#include "import/trace/conversion.h"

typedef struct {
    const char *what;
    guint64 count;
} Skipped;

Conversion conversion_init(Import *import, Names *names)
{
    return (Conversion){import,
                        import->writer,
                        names,
                        .processes = groups_init(sizeof(TraceProcess), NULL),
                        .threads = groups_init(sizeof(TraceThread), NULL),
                        .skipped = groups_init(sizeof(Skipped), NULL),
                        .calls = groups_init(sizeof(Call), NULL),
                        .allocations = g_hash_table_new(NULL, NULL)};
}

void conversion_clear(Conversion *conversion)
{
    groups_clear(&conversion->processes);
    groups_clear(&conversion->threads);
    groups_clear(&conversion->skipped);
    groups_clear(&conversion->calls);
    g_hash_table_unref(conversion->allocations);
    key_set_clear(&conversion->devices);
}

TraceThread *conversion_find_thread(Conversion *conversion, const Event *event)
{
    EventId pid = event->pid, tid = event->tid;
    TraceThread *thread = groups_get(
        &conversion->threads, KEY_OF(pid.number, (gintptr)pid.name, tid.number, (gintptr)tid.name));
    if (thread->global_tid)
        return thread;
    TraceProcess *process =
        groups_get(&conversion->processes, KEY_OF(pid.number, (gintptr)pid.name));
    process->id = pid;
    thread->id = tid;
    thread->process = process - (TraceProcess *)conversion->processes.records->data;
    return thread;
}

TraceProcess *conversion_process_of(const Conversion *conversion, const TraceThread *thread)
{
    return &array_index(conversion->processes.records, TraceProcess, thread->process);
}

/* A GlobalId has no room for a text, a zero, or a number that Linux would not give. */
static guint32 system_id(Conversion *conversion, EventId id)
{
    if (!id.name && id.number > 0 && id.number < GLOBAL_ID_FIRST_SPARE)
        return id.number;
    if (GLOBAL_ID_FIRST_SPARE + conversion->spare_count == GLOBAL_ID_FIELD_MASK)
        report_writer_fail(conversion->writer, "it would have more than 12 million threads");
    return GLOBAL_ID_FIRST_SPARE + conversion->spare_count++;
}

gint64 conversion_use_process(Conversion *conversion, const TraceThread *thread)
{
    TraceProcess *process = conversion_process_of(conversion, thread);
    process->pid = process->pid ?: system_id(conversion, process->id);
    return global_pid(process->pid);
}

gint64 conversion_use_thread(Conversion *conversion, TraceThread *thread)
{
    if (thread->global_tid)
        return thread->global_tid;
    gint64 process = conversion_use_process(conversion, thread);
    EventId pid = conversion_process_of(conversion, thread)->id;
    gboolean is_main = pid.number == thread->id.number && pid.name == thread->id.name;
    return thread->global_tid =
               process | (is_main ? global_id_pid(process) : system_id(conversion, thread->id));
}

Value conversion_string(Conversion *conversion, Name *name)
{
    if (!name->string_id) {
        g_autofree char *valid = g_utf8_make_valid(name->text, (gssize)name->length);
        name->string_id = report_writer_string(conversion->writer, valid);
    }
    return value_int(name->string_id);
}

void conversion_skip(Conversion *conversion, const char *what)
{
    Skipped *skipped = groups_get(&conversion->skipped, KEY_OF((gintptr)what));
    *skipped = (Skipped){what, skipped->count + 1};
}

/* If it has none, and its number had to be replaced, that number is its name. */
static char *name_of(const Name *given, EventId id, guint32 in_report)
{
    const Name *name = given ?: id.name;
    return name ? g_strstrip(g_utf8_make_valid(name->text, (gssize)name->length))
           : in_report != id.number ? g_strdup_printf("%jd", (intmax_t)id.number)
                                    : NULL;
}

void conversion_write_names(Conversion *conversion, const json_t *facts)
{
    ReportWriter *writer = conversion->writer;
    const json_t *rank = json_object_get(json_object_get(facts, "distributedInfo"), "rank");
    foreach(const TraceProcess, process, conversion->processes.records)
    {
        if (!process->pid)
            continue;
        g_autofree char *name = name_of(process->name, process->id, process->pid);
        REPORT_ADD(writer, PROCESSES, value_int(global_pid(process->pid)), value_int(process->pid),
                   value_text(name));
        if (json_is_integer(rank))
            REPORT_ADD(writer, WEFT_PROCESSES, value_int(global_pid(process->pid)),
                       .rank = value_int(json_integer_value(rank)),
                       .rankVariable = value_text("RANK"));
    }
    foreach(const TraceThread, thread, conversion->threads.records)
    {
        g_autofree char *name = thread->global_tid ? name_of(thread->name, thread->id,
                                                             global_id_tid(thread->global_tid))
                                                   : NULL;
        if (name)
            REPORT_ADD(writer, ThreadNames, value_int(report_writer_string(writer, name)),
                       .globalTid = value_int(thread->global_tid));
    }
    foreach(const Skipped, skipped, conversion->skipped.records)
    {
        import_note(conversion->import, SEVERITY_WARNING, "left out of the trace: %s (%ju)",
                    skipped->what, (uintmax_t)skipped->count);
    }
}
