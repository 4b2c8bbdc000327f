/* Where CPython keeps the little that weft reads of it. Every offset is in bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    /* _Py_DebugOffsets begins _PyRuntime from 3.13 on. No position in a layout is beyond this. */
    DEBUG_OFFSETS_WORDS = 128,
    /* These two hold from 3.12 on. */
    THREAD_STATUS_ACTIVE = 1 << 4,
    FIRST_OWNER_OF_ENTRY_FRAMES = 3,
};

/* A field that a version lacks is 0. tests/programs/python/layout.c names each in the headers. */
/* clang-format off */
#define PYTHON_LAYOUT_FIELDS(F) \
    F(object_type) F(object_dict) F(object_values) \
    F(type_size) F(type_dict_offset) F(type_shared_keys) \
    F(bytes_size) F(bytes_data) \
    F(text_length) F(text_hash) F(text_state) F(text_width_bit) F(text_ascii) F(text_wide) \
    F(dict_keys) F(dict_values) F(values_items) \
    F(keys_size) F(keys_kind) F(keys_count) F(keys_indices) \
    F(runtime_key) F(runtime_interpreters) F(interpreter_next) F(interpreter_threads) \
    F(key_to_gil_holder) F(interpreter_collecting) F(thread_next) F(thread_end_lock) \
    F(thread_interpreter) F(thread_id) F(thread_status) F(thread_frame) F(thread_cframe) \
    F(cframe_frame) F(cframe_previous) \
    F(frame_previous) F(frame_code) F(frame_instruction) F(frame_locals) F(frame_is_entry) \
    F(frame_owner) F(frame_bytecode_copy) \
    F(code_name) F(code_qualified_name) F(code_file) F(code_first_line) F(code_lines) \
    F(code_bytecode_copies) F(code_size)
/* clang-format on */

#define PYTHON_LAYOUT_MEMBER(name) int32_t name;
typedef struct {
    int32_t minor;
    int32_t is_free_threaded;
    PYTHON_LAYOUT_FIELDS(PYTHON_LAYOUT_MEMBER)
} PythonLayout;

/* A process's interpreter. */
typedef struct {
    uint64_t key_address; /* of the pthread key of its threads' states; 0 if there is none */
    uint64_t code_type, text_type;
    PythonLayout layout;
} PythonRuntime;

typedef struct {
    uint64_t state; /* its PyThreadState, or 0 */
    uint64_t id;    /* its pthread_t */
} PythonThread;

/*
 * `version` is as PY_VERSION_HEX, and `runtime` the first DEBUG_OFFSETS_WORDS of _PyRuntime.
 * False for a version that is not known.
 */
bool python_layout_find(uint32_t version, const uint64_t *runtime, PythonLayout *layout);
