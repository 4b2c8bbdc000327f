/* The input is a table of lines, a source file, and the memory of an interpreter gone wrong. */
#include <unistd.h>

#include "record/stacks/python_decoder.h"
#include "record/stacks/python_scopes.h"

enum {
    MEMORY_WORDS = 2048,
};

/* Each byte becomes a pointer into the same memory or a small number, so that walks get far. */
static void read_as_interpreter(const uint8_t *data, size_t size)
{
    static _Alignas(4096) guint64 memory[MEMORY_WORDS];
    for (size_t i = 0; i < MEMORY_WORDS; i++) {
        uint8_t byte = data[i % size];
        memory[i] = byte % 2 ? (uintptr_t)&memory[byte / 2] : byte / 2U;
    }
    PythonRuntime runtime = {(uintptr_t)memory, (uintptr_t)memory, (uintptr_t)memory};
    int32_t *fields = (int32_t *)&runtime.layout;
    for (size_t i = 0; i < sizeof runtime.layout / sizeof *fields; i++)
        fields[i] = i ? (int8_t)data[i % size] * 4 : 9 + data[0] % 6;
    runtime.layout.thread_id = 0;

    PythonCodes *codes = python_codes_new();
    PythonDecoder *decoder = python_decoder_new(codes);
    PythonThread thread = {(uintptr_t)memory, memory[0]};
    python_decoder_read(decoder, getpid(), &runtime, thread, 8, TRUE);
    PythonStack stack = python_decoder_take_stack(decoder, 8);
    static Backtrace backtrace;
    backtrace.count = 0;
    python_frames_insert(&stack, &backtrace);
    g_assert(backtrace.count <= stack.count);
    python_decoder_free(decoder);
    python_codes_free(codes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    for (int minor = 9; minor <= 11; minor++)
        line_table_find(&(LineTable){minor, (int8_t)data[0], data, size}, data[size - 1] * 2);

    g_autofree char *source = g_strndup((const char *)data, size);
    PythonScopes *scopes = python_scopes_new(source);
    g_autofree char *name = python_scopes_qualify(scopes, "<lambda>", data[0] % 8);
    g_assert(g_str_has_suffix(name, "<lambda>"));
    python_scopes_free(scopes);

    read_as_interpreter(data, size);
    return 0;
}
