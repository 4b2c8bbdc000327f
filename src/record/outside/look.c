#include "record/outside/look.h"

#include "symbols/frame_scan.h"

enum {
    /* Most stacks end sooner, at a page that cannot be read. */
    USUAL_STACK_BYTES = 32 << 10,
    LARGEST_STACK_BYTES = 256 << 10,
    MOST_LIBC_FRAMES = 16,
};

static StackCopy copy_stack(guint32 tid, guint64 sp)
{
    guint8 *bytes = g_malloc(USUAL_STACK_BYTES);
    size_t size = thread_read_memory(tid, sp, bytes, USUAL_STACK_BYTES);
    if (size == USUAL_STACK_BYTES) {
        bytes = g_realloc(bytes, LARGEST_STACK_BYTES);
        size += thread_read_memory(tid, sp + size, bytes + size, LARGEST_STACK_BYTES - size);
    }
    return (StackCopy){sp, g_realloc(bytes, size), size};
}

/* glibc has many names for one function, such as __libc_read and ___pthread_mutex_lock. */
static const char *known_call(const Outside *outside, char *name)
{
    static const char *const prefixes[] = {"_", "GI_", "libc_", "IO_", "new_", "file_"};
    *strchrnul(name, '@') = '\0';
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes);) {
        gboolean has_prefix = g_str_has_prefix(name, prefixes[i]);
        name += has_prefix ? strlen(prefixes[i]) : 0;
        i = has_prefix ? 0 : i + 1;
    }
    return g_hash_table_lookup(outside->library_calls, name);
}

/* This goes no further than libc, so that it never waits for the symbols of a large file. */
static LibraryCall find_library_call(Outside *outside, const Look *look)
{
    LibraryCall found = {0};
    Registers registers = look->input.registers;
    for (int depth = 0; depth < MOST_LIBC_FRAMES; depth++) {
        guint64 address = registers.values[REGISTER_IP] - (depth > 0);
        const Mapping *mapping = address_space_find(look->space, address);
        const Module *module = mapping ? mapping->module : NULL;
        if (!module || !(module->is_libc || strstr(module->path, "/libpthread")))
            break;
        CodeSite *site = unwinder_site(outside->unwinder, look->space, address);
        g_autofree char *name = code_site_name(site).name;
        found.is_libcs_own |= !depth && g_strcmp0(name, "syscall") != 0;
        found.name = (name ? known_call(outside, name) : NULL) ?: found.name;
        frame_scan_guess(site, &registers);
        if (site->rule.is_signal_frame ||
            unwind_rule_step(&site->rule, &look->input.stack, &registers) != STEP_CALLER)
            break;
    }
    return found;
}

ThreadActivity look_take(Look *look, Outside *outside, OutsideThread *thread, AddressSpace *space)
{
    ThreadProgress before, after;
    SystemCall call;
    if (!thread_read_progress(thread->id, &before))
        return THREAD_IS_UNREADABLE;
    ThreadActivity activity = thread_read_call(thread->id, &call);
    if (activity != THREAD_IS_BLOCKED)
        return activity;

    *look = (Look){.space = address_space_ref(space), .turns = before.turns};
    Registers *registers = &look->input.registers;
    registers->values[REGISTER_SP] = call.sp;
    registers->values[REGISTER_IP] = call.pc;
    registers->known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_IP);
    if (!thread->process->is_32_bit)
        look->input.stack = copy_stack(thread->id.tid, call.sp);
    PythonStack python = look->python = outside_read_python(outside, thread, space);
    look->python.frames = g_memdup2(python.frames, python.count * sizeof *python.frames);
    awaited_init(&look->awaited, thread, &call, find_library_call(outside, look));
    if (thread_read_progress(thread->id, &after) && after.turns == before.turns)
        return THREAD_IS_BLOCKED;
    look_deinit(look);
    return THREAD_IS_RUNNING;
}

void look_deinit(Look *look)
{
    awaited_deinit(&look->awaited);
    address_space_unref(look->space);
    g_free((void *)look->input.stack.bytes);
    g_free((void *)look->python.frames);
    *look = (Look){0};
}
