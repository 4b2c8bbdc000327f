/* The input is registers, a frame-pointer chain and a stack, unwound by this process's own rules.
 */
#include "base/containers/array.h"
#include "own_process.h"

#define STACK_START 0x7000000000

/* Random words are never addresses, so the low bits choose between code, stack and anything. */
static guint64 plausible(guint64 word)
{
    const Array *mappings = own_space()->mappings;
    const Mapping *code = &array_index(mappings, Mapping, (word >> 2 & 63) % mappings->len);
    if (word % 4 == 0)
        return code->start + (word >> 8) % (code->end - code->start);
    return word % 4 == 1 ? STACK_START + (word >> 2) % 512 * 8 : word;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum {
        CHAIN = 4,
        HEAD = REGISTER_COUNT + CHAIN
    };
    static Unwinder *unwinder;
    static Backtrace found;
    if (!unwinder)
        unwinder = unwinder_new();

    size_t count = MAX(size / 8, HEAD);
    g_autofree guint64 *words = g_new(guint64, count);
    Cursor in = cursor_over(data, size);
    for (size_t i = 0; i < count; i++)
        words[i] = plausible(cursor_u64(&in));
    UnwindInput input = {
        .registers.known = ALL_REGISTERS,
        .stack = {STACK_START, (const guint8 *)(words + HEAD), (count - HEAD) * 8},
        .chain = words + REGISTER_COUNT,
        .chain_length = CHAIN,
    };
    memcpy(input.registers.values, words, sizeof input.registers.values);
    input.registers.values[REGISTER_IP] = plausible(words[0] << 2);
    input.registers.values[REGISTER_SP] = STACK_START;
    found.count = 0;
    unwinder_run(unwinder, own_space(), &input, &found);
    for (size_t i = 0; i < found.count; i++)
        g_free(code_site_name(found.frames[i].site).name);
    return 0;
}
