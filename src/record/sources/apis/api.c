#include "record/sources/apis/api.h"

#include "record/sources/apis/thread_state.h"

char *api_probe_path(const char *folder, const char *name)
{
    g_autofree char *path = g_strdup_printf("%s/libweft-%s.so", folder, name);
    return g_file_test(path, G_FILE_TEST_EXISTS) ? g_steal_pointer(&path) : NULL;
}

char *api_probe_status(const char *folder, const char *name, const char *if_built,
                       const char *needs, gboolean *works)
{
    g_autofree char *path = api_probe_path(folder, name);
    *works = path != NULL;
    return path ? g_strdup(if_built) : g_strconcat("weft was built without ", needs, NULL);
}

gboolean api_preload_probe(ApiLaunch *launch, const char *name, const char *needs)
{
    g_autofree char *path = api_probe_path(launch->folder, name);
    if (path)
        api_preload(launch, path);
    else
        recording_note(launch->recording, SEVERITY_WARNING,
                       "%s is not recorded: this weft was built without %s", name, needs);
    return path != NULL;
}

void api_preload(ApiLaunch *launch, const char *path)
{
    g_string_append_printf(launch->preload, ":%s", path);
}

void api_set_variable(ApiLaunch *launch, const char *name, const char *value)
{
    g_ptr_array_add(launch->variables, g_strconcat(name, "=", value, NULL));
}

const char *api_name(const ApiContext *context, guint32 slot)
{
    const SlotName *names = context->decoder->names;
    return names && slot < NAME_SLOTS ? names[slot].text : NULL;
}

RowValue api_name_id(ApiContext *context, guint32 slot)
{
    if (!api_name(context, slot))
        return (RowValue){0};
    SlotName *name = &context->decoder->names[slot];
    if (name->id.type == ROW_NULL)
        name->id = rows_string(context->rows, name->text);
    return name->id;
}

gboolean api_take_call(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body,
                       ApiCall *call)
{
    guint64 end = cursor_u64(body);
    call->start = time;
    call->id = cursor_u32(body);
    call->result = (gint32)cursor_u32(body);
    call->name = api_name_id(context, header->value);
    if (call->name.type == ROW_NULL)
        call->name = rows_string(context->rows, "[unknown]");
    return api_convert_end(context, end, time, &call->end) && !body->failed;
}

void api_add_row_at(ApiContext *context, gint64 time, Cursor rest, StackSource source,
                    TableId table, const void *row)
{
    CallSite site;
    if (!cursor_read(&rest, &site, sizeof site)) {
        rows_add(context->rows, table, row);
        return;
    }
    StackJob job = decoder_call_job(context->decoder, &site, rest, time);
    job.source = source;
    unwinding_add_row(context->recording->unwinding, &job, table, row);
}

void api_add_row_at_address(ApiContext *context, gint64 time, guint64 address, TableId table,
                            const void *row)
{
    StackJob job =
        decoder_call_job(context->decoder, &(CallSite){.ip = address}, (Cursor){0}, time);
    job.source = STACK_SOURCE_OTHER;
    job.leaf_only = TRUE;
    unwinding_add_row(context->recording->unwinding, &job, table, row);
}

SystemId api_system_id(const ApiContext *context)
{
    return context->decoder->system_id;
}

guint32 api_outer_tid(const ApiContext *context, guint32 system_pid, guint32 own_tid)
{
    GHashTable *namespaced = context->decoder->process->run->namespaced;
    ApiProcess *process =
        namespaced ? g_hash_table_lookup(namespaced, GUINT_TO_POINTER(system_pid)) : NULL;
    return process ? apis_outer_tid(process, own_tid, FALSE) : 0;
}

gint64 api_global_tid(const ApiContext *context, guint32 own_tid, gint64 time)
{
    guint32 tid = apis_outer_tid(context->decoder->process, own_tid, FALSE) ?: own_tid;
    TaskId id = tasks_thread_id(context->recording->tasks, context->id.pid, tid, time);
    return global_tid(id.pid, id.tid);
}
