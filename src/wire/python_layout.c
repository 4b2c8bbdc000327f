/* Each version's layout on a 64-bit processor. test_python_layouts.py holds them to its headers. */
#include "wire/python_layout.h"

#include <stddef.h>

#define DEBUG_OFFSETS_COOKIE 0x7970677562656478ULL /* "xdebugpy" */

enum {
    /* Words of _Py_DebugOffsets. */
    COOKIE_WORD = 0,
    VERSION_WORD = 1,
    FREE_THREADED_WORD = 2,
    /* Structures may still change in an alpha or a beta. */
    RELEASE_CANDIDATE = 0xc,
};

/* clang-format off */
#define UNTIL_3_12 \
    .object_type = 8, .type_size = 32, .bytes_size = 16, .bytes_data = 32, .text_length = 16, \
    .text_hash = 24, .text_state = 32, .text_width_bit = 2, .dict_keys = 32, .dict_values = 40, \
    .thread_interpreter = 16, .thread_next = 8
#define UNTIL_3_11 \
    UNTIL_3_12, .text_ascii = 48, .text_wide = 72, .key_to_gil_holder = -20, .frame_code = 32
#define UNTIL_3_10 \
    UNTIL_3_11, .type_dict_offset = 288, .keys_size = 8, .keys_count = 32, .keys_indices = 40, \
    .interpreter_collecting = 816, .thread_id = 176, .thread_frame = 24, .frame_previous = 24, \
    .code_name = 112, .code_file = 104, .code_first_line = 40, .code_lines = 120, .code_size = 176, \
    .runtime_key = 588, .runtime_interpreters = 32, .interpreter_threads = 8, .thread_end_lock = 208
#define KEYS_FROM_3_11 .keys_size = 9, .keys_kind = 10, .keys_count = 24, .keys_indices = 32
#define CODE_OF_3_11_AND_3_12 \
    .code_name = 120, .code_qualified_name = 128, .code_file = 112, .code_lines = 136
/* What _Py_DebugOffsets does not tell. */
#define FROM_3_13 \
    KEYS_FROM_3_11, .values_items = 8, .object_dict = -24, .type_size = 32, \
    .type_shared_keys = 880, .text_hash = 24, .text_wide = 56
#define FREE_THREADED \
    KEYS_FROM_3_11, .values_items = 8, .object_dict = -8, .type_size = 48, \
    .type_shared_keys = 896, .text_hash = 40, .text_wide = 72

static const PythonLayout layouts[] = {
    {9, UNTIL_3_10, .frame_instruction = 104, .frame_locals = 360},
    {10, UNTIL_3_10, .thread_cframe = 48, .cframe_previous = 8, .frame_instruction = 96,
     .frame_locals = 352},
    {11, UNTIL_3_11, KEYS_FROM_3_11, CODE_OF_3_11_AND_3_12, .object_dict = -24,
     .object_values = -32, .type_shared_keys = 872, .interpreter_collecting = 848,
     .thread_id = 152, .thread_cframe = 56, .cframe_frame = 8, .cframe_previous = 16,
     .frame_previous = 48, .frame_instruction = 56, .frame_locals = 72, .frame_is_entry = 68,
     .code_first_line = 72, .code_size = 184, .runtime_key = 596, .runtime_interpreters = 40,
     .interpreter_threads = 16, .thread_end_lock = 192},
    {12, UNTIL_3_12, KEYS_FROM_3_11, CODE_OF_3_11_AND_3_12, .object_dict = -24,
     .type_shared_keys = 880, .text_ascii = 40, .text_wide = 56, .interpreter_collecting = 312,
     .thread_id = 136, .thread_status = 24, .thread_cframe = 56, .cframe_previous = 8,
     .frame_previous = 8, .frame_instruction = 56, .frame_locals = 72, .frame_owner = 70,
     .code_first_line = 68, .code_size = 192, .runtime_interpreters = 40,
     .interpreter_threads = 72, .thread_end_lock = 176},
    {13, FROM_3_13, .text_width_bit = 2},
    {13, true, FREE_THREADED, .text_width_bit = 2},
    {14, FROM_3_13, .text_width_bit = 2},
    {14, true, FREE_THREADED, .text_width_bit = 8},
};

/* Which word of _Py_DebugOffsets holds each field. */
static const struct {
    PythonLayout words;
    int interpreter_gc; /* interpreter_collecting is counted from this */
} debug_offsets[] = {
    {{13, .object_type = 45, .bytes_size = 65, .bytes_data = 66, .text_length = 69,
      .text_state = 68, .text_ascii = 70, .dict_keys = 57, .dict_values = 58,
      .interpreter_collecting = 72, .thread_interpreter = 22, .thread_id = 24,
      .thread_status = 27, .thread_frame = 23, .frame_previous = 29, .frame_code = 30,
      .frame_instruction = 31, .frame_locals = 32, .frame_owner = 33, .code_name = 36,
      .code_qualified_name = 37, .code_file = 35, .code_first_line = 39, .code_lines = 38,
      .code_size = 43, .runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
      .thread_next = 21}, 10},
    {{14, .object_type = 51, .bytes_size = 75, .bytes_data = 76, .text_length = 79,
      .text_state = 78, .text_ascii = 80, .dict_keys = 67, .dict_values = 68,
      .interpreter_collecting = 82, .thread_interpreter = 25, .thread_id = 27,
      .thread_status = 30, .thread_frame = 26, .frame_previous = 32, .frame_code = 33,
      .frame_instruction = 34, .frame_locals = 35, .frame_owner = 36, .frame_bytecode_copy = 38,
      .code_name = 41, .code_qualified_name = 42, .code_file = 40, .code_first_line = 44,
      .code_lines = 43, .code_bytecode_copies = 49, .code_size = 48,
      .runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
      .thread_next = 24}, 11},
};
/* clang-format on */

static void take_debug_offsets(const uint64_t *runtime, PythonLayout *layout)
{
    for (size_t i = 0; i < sizeof debug_offsets / sizeof *debug_offsets; i++) {
        const PythonLayout *words = &debug_offsets[i].words;
        if (words->minor != layout->minor)
            continue;
#define TAKE(name) layout->name = words->name ? (int32_t)runtime[words->name] : layout->name;
        PYTHON_LAYOUT_FIELDS(TAKE)
        layout->interpreter_collecting += (int32_t)runtime[debug_offsets[i].interpreter_gc];
    }
}

bool python_layout_find(uint32_t version, const uint64_t *runtime, PythonLayout *layout)
{
    int minor = (uint8_t)(version >> 16);
    bool has_offsets = minor >= debug_offsets[0].words.minor;
    if (version >> 24 != 3 || (version >> 4 & 0xf) < RELEASE_CANDIDATE ||
        (has_offsets &&
         (runtime[COOKIE_WORD] != DEBUG_OFFSETS_COOKIE || runtime[VERSION_WORD] != version)))
        return false;
    bool is_free_threaded = has_offsets && runtime[FREE_THREADED_WORD];
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        if (layouts[i].minor == minor && layouts[i].is_free_threaded == is_free_threaded) {
            *layout = layouts[i];
            take_debug_offsets(runtime, layout);
            return true;
        }
    }
    return false;
}
