#include "symbols/call_check.h"

#include <unistd.h>

enum {
    MAX_TAIL_CALLS = 3,
    MAX_SCANNED_BYTES = 16 << 10,
};

/* Nothing, if it is unknown. */
static AddressRange function_at(Module *module, guint64 address)
{
    g_mutex_lock(&module->lock);
    AddressRange function = elf_image_function(module->image, address);
    g_mutex_unlock(&module->lock);
    return function;
}

static guint64 address_of(const CodeSite *site)
{
    return elf_image_address_of_offset(site->module->image, site->offset);
}

/* 0 if it is unknown. */
static guint64 function_of(CodeSite *site)
{
    if (!site->function && site->module->image)
        site->function = function_at(site->module, address_of(site)).start;
    return site->function;
}

gboolean sites_share_a_function(CodeSite *left, CodeSite *right)
{
    return left == right || (left->module == right->module && function_of(left) &&
                             function_of(left) == function_of(right));
}

static gboolean read_code(const Module *module, guint64 address, void *bytes, size_t size)
{
    const CodeSegment *code = code_segments_at_address(module->code, address);
    return code && pread(module->fd, bytes, size,
                         (off_t)(address - code->address + code->offset)) == (ssize_t)size;
}

/* `goal` is the start of a function in the same module, or 0 for one in another. */
static gboolean may_reach(Module *module, guint64 from, guint64 goal, int jumps_left)
{
    AddressRange function = function_at(module, from);
    if (!function.start || function.start == goal)
        return TRUE;
    if (!jumps_left)
        return FALSE;
    size_t size = MIN(function.end - from, MAX_SCANNED_BYTES);
    g_autofree guint8 *padded = g_malloc0(1 + size + ARCH_JUMP_BYTES);
    if (!read_code(module, from, padded + 1, size))
        return TRUE;
    for (size_t at = 0; at < size; at += ARCH_INSTRUCTION_ALIGNMENT) {
        guint64 target = arch_jump_target(padded + 1 + at, from + at);
        gboolean leaves = target && (target < function.start || target >= function.end) &&
                          code_segments_at_address(module->code, target);
        if (target == ARCH_ANYWHERE || (leaves && may_reach(module, target, goal, jumps_left - 1)))
            return TRUE;
    }
    return FALSE;
}

/* 0 unless it is a direct call. A caller's site is the last byte of its call. */
static guint64 target_of_call(const CodeSite *caller)
{
    guint64 call = address_of(caller) + 1 - ARCH_CALL_BYTES;
    guint8 bytes[ARCH_CALL_BYTES];
    return read_code(caller->module, call, bytes, sizeof bytes) ? arch_call_target(bytes, call) : 0;
}

gboolean call_is_direct(CodeSite *caller, CodeSite *callee)
{
    return caller->module == callee->module && function_of(callee) &&
           target_of_call(caller) == function_of(callee);
}

gboolean site_is_in_a_call(CodeSite *site)
{
    guint8 bytes[ARCH_LONGEST_CALL];
    return !site->module->image || site->rule.is_signal_frame ||
           !read_code(site->module, address_of(site) + 1 - sizeof bytes, bytes, sizeof bytes) ||
           arch_ends_with_call(bytes);
}

size_t read_start_of_function(CodeSite *site, guint8 *bytes, size_t size)
{
    guint64 start = function_of(site);
    size = start ? MIN(size, address_of(site) - start) : 0;
    return size && read_code(site->module, start, bytes, size) ? size : 0;
}

gboolean call_is_possible(CodeSite *caller, CodeSite *callee)
{
    Module *module = caller->module;
    if (caller->possible_callee == callee || !module->image || caller->rule.is_signal_frame ||
        callee->rule.is_signal_frame || (callee->module == module && !function_of(callee)))
        return TRUE;
    guint64 target = target_of_call(caller);
    if (target && code_segments_at_address(module->code, target) &&
        !may_reach(module, target, callee->module == module ? function_of(callee) : 0,
                   MAX_TAIL_CALLS))
        return FALSE;
    caller->possible_callee = callee;
    return TRUE;
}
