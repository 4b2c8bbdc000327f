#include <stdio.h>

#include "base/containers/arrays.h"
#include "base/json.h"
#include "base/mask.h"
#include "cli/print/dump_output.h"

/* Each of these adds a member that is not its object's first. */
static void add_text(GString *out, const char *name, const char *text)
{
    g_string_append_printf(out, ", \"%s\": %s", name, text ? "" : "null");
    if (text)
        append_json_string(out, text, -1);
}

static void add_number(GString *out, const char *name, guint32 number)
{
    g_string_append_printf(out, ", \"%s\": ", name);
    g_string_append_printf(out, number ? "%u" : "null", number);
}

static void add_address(GString *out, const char *name, guint64 address)
{
    g_autofree char *text = address ? g_strdup_printf("%#jx", (uintmax_t)address) : NULL;
    add_text(out, name, text);
}

static void add_truth(GString *out, const char *name, gboolean truth)
{
    g_string_append_printf(out, ", \"%s\": %s", name, truth ? "true" : "false");
}

static void add_wait(GString *out, const DumpThread *thread)
{
#define KIND_NAME(name) #name,
    static const char *const kinds[] = {WAIT_OBJECTS(KIND_NAME)};
    const Awaited *awaited = thread->awaited;
    g_autofree char *kind = g_ascii_strdown(awaited->is_gil ? "gil" : kinds[awaited->kind], -1);
    g_autofree char *file = awaited->file ? mask_text(awaited->file) : NULL;
    g_autofree char *description = describe_awaited(thread);
    g_string_append(out, "{\"call\": ");
    append_json_string(out, awaited->call, -1);
    add_text(out, "kind", awaited->kind == WAIT_OBJECT_NONE ? NULL : kind);
    add_text(out, "for", description);
    add_text(out, "file", file);
    add_address(out, "address",
                awaited->kind && awaited->kind <= WAIT_OBJECT_FUTEX ? awaited->object : 0);
    add_number(out, "holder", awaited->holder);
    add_truth(out, "has_timeout", awaited->timeout_ns != NO_TIMEOUT);
    g_string_append(out, ", \"processes\": [");
    for (guint i = 0; awaited->processes && i < awaited->processes->len; i++)
        g_string_append_printf(out, "%s%u", i ? ", " : "",
                               array_index(awaited->processes, guint32, i));
    g_string_append(out, "]}");
}

static void add_frames(GString *out, const Array *frames)
{
    static const char *const kinds[] = {"native", "inlined", "python", "interpreter"};
    for (guint i = 0; i < frames->len; i++) {
        const DumpFrame *frame = &array_index(frames, DumpFrame, i);
        g_string_append_printf(out, "%s\n   {\"kind\": \"%s\"", i ? "," : "", kinds[frame->kind]);
        add_text(out, "function", frame->function);
        add_text(out, "module", frame->module);
        add_address(out, "address", frame->address);
        add_text(out, "file", frame->file);
        add_number(out, "line", frame->line);
        g_string_append_c(out, '}');
    }
}

static void add_thread(GString *out, const DumpThread *thread)
{
    g_string_append_printf(out, "\n  {\"pid\": %u, \"tid\": %u", thread->id.pid, thread->id.tid);
    add_text(out, "name", thread->name);
    add_text(out, "state",
             thread->state == 'R'                           ? "running"
             : thread->state == 'D'                         ? "uninterruptible"
             : thread->state == 'T' || thread->state == 't' ? "stopped"
                                                            : "waiting");
    add_text(out, "kernel_function", thread->kernel_function);
    g_string_append(out, ", \"wait\": ");
    if (thread->awaited)
        add_wait(out, thread);
    else
        g_string_append(out, "null");
    g_string_append_printf(out, ", \"group\": %u", thread->group);
    add_truth(out, "is_cut", thread->is_cut);
    add_text(out, "no_native_frames", thread->gap);
    add_frames(g_string_append(out, ", \"frames\": ["), thread->frames);
    g_string_append(out, "]}");
}

void print_dump_json(const Dump *dump)
{
    g_autoptr(GString) out = g_string_new("{\"processes\": [");
    for (guint i = 0; i < dump->processes->len; i++) {
        const DumpProcess *process = &array_index(dump->processes, DumpProcess, i);
        g_autofree char *python =
            process->python_minor ? g_strdup_printf("3.%d", process->python_minor) : NULL;
        g_string_append_printf(out, "%s\n  {\"pid\": %u", i ? "," : "", process->pid);
        add_number(out, "parent", process->parent);
        add_text(out, "command", process->command);
        add_text(out, "python", python);
        add_text(out, "refusal", process->refusal);
        g_string_append_c(out, '}');
    }
    g_string_append(out, "],\n \"deadlocks\": [");
    for (guint i = 0; i < dump->deadlocks->len; i++) {
        const GPtrArray *cycle = dump->deadlocks->pdata[i];
        g_string_append(out, i ? ", [" : "[");
        for (guint k = 0; k < cycle->len; k++)
            g_string_append_printf(out, "%s%u", k ? ", " : "",
                                   ((DumpThread *)cycle->pdata[k])->id.tid);
        g_string_append_c(out, ']');
    }
    g_string_append(out, "],\n \"threads\": [");
    for (guint i = 0; i < dump->threads->len; i++)
        add_thread(g_string_append(out, i ? "," : ""), dump->threads->pdata[i]);
    printf("%s]}\n", out->str);
}
