/*
 * Prints each field of a PythonLayout as the headers of one Python have it, and as weft has it.
 * It reads the start of that Python's _PyRuntime from standard input.
 */
#define Py_BUILD_CORE 1
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>

#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#include "wire/python_layout.h"

static int width_bit(void)
{
    PyASCIIObject text = {.state = {.kind = 1}}, next = {.state = {.compact = 1, .ascii = 1}};
    uint32_t state, following;
    memcpy(&state, &text.state, sizeof state);
    memcpy(&following, &next.state, sizeof following);
    return following == 3 * 8 * state ? __builtin_ctz(state) : -1;
}

static void describe_objects(PythonLayout *layout)
{
    layout->object_type = offsetof(PyObject, ob_type);
    layout->type_size = offsetof(PyTypeObject, tp_basicsize);
    layout->bytes_size = offsetof(PyVarObject, ob_size);
    layout->bytes_data = offsetof(PyBytesObject, ob_sval);
    layout->text_length = offsetof(PyASCIIObject, length);
    layout->text_hash = offsetof(PyASCIIObject, hash);
    layout->text_state = offsetof(PyASCIIObject, state);
    layout->text_width_bit = width_bit();
    layout->text_ascii = sizeof(PyASCIIObject);
    layout->text_wide = sizeof(PyCompactUnicodeObject);
}

static void describe_attributes(PythonLayout *layout, const PythonLayout *wefts)
{
    layout->dict_keys = offsetof(PyDictObject, ma_keys);
    layout->dict_values = offsetof(PyDictObject, ma_values);
#if PY_MINOR_VERSION < 11
    layout->type_dict_offset = offsetof(PyTypeObject, tp_dictoffset);
    /* No installed header has these. The tests of threads' names depend on them. */
    layout->keys_size = wefts->keys_size;
    layout->keys_count = wefts->keys_count;
    layout->keys_indices = wefts->keys_indices;
#else
    (void)wefts;
    layout->type_shared_keys = offsetof(PyHeapTypeObject, ht_cached_keys);
    layout->values_items = offsetof(PyDictValues, values);
    layout->keys_size = offsetof(PyDictKeysObject, dk_log2_index_bytes);
    layout->keys_kind = offsetof(PyDictKeysObject, dk_kind);
    layout->keys_count = offsetof(PyDictKeysObject, dk_nentries);
    layout->keys_indices = offsetof(PyDictKeysObject, dk_indices);
    static PyTypeObject type = {.tp_flags = Py_TPFLAGS_MANAGED_DICT};
    static struct {
        char before[64];
        PyObject object;
    } room = {.object = {.ob_type = &type}};
    char *object = (char *)&room.object;
#if PY_MINOR_VERSION == 12
    layout->object_dict = (char *)_PyObject_DictOrValuesPointer(&room.object) - object;
#else
    layout->object_dict = (char *)_PyObject_ManagedDictPointer(&room.object) - object;
#endif
#if PY_MINOR_VERSION == 11
    layout->object_values = (char *)_PyObject_ValuesPointer(&room.object) - object;
#endif
#endif
}

static void describe_threads(PythonLayout *layout)
{
    layout->thread_interpreter = offsetof(PyThreadState, interp);
    layout->thread_id = offsetof(PyThreadState, thread_id);
    layout->interpreter_collecting = offsetof(PyInterpreterState, gc.collecting);
    layout->runtime_interpreters = offsetof(_PyRuntimeState, interpreters.head);
    layout->interpreter_next = offsetof(PyInterpreterState, next);
    layout->thread_next = offsetof(PyThreadState, next);
#if PY_MINOR_VERSION < 11
    layout->interpreter_threads = offsetof(PyInterpreterState, tstate_head);
#else
    layout->interpreter_threads = offsetof(PyInterpreterState, threads.head);
#endif
#if PY_MINOR_VERSION < 13
    layout->thread_end_lock = offsetof(PyThreadState, on_delete_data);
#endif
#if PY_MINOR_VERSION < 12
    layout->runtime_key = offsetof(_PyRuntimeState, gilstate.autoTSSkey._key);
    layout->key_to_gil_holder = (int)offsetof(_PyRuntimeState, gilstate.tstate_current) -
                                (int)offsetof(_PyRuntimeState, gilstate.autoTSSkey._key);
#else
    PyThreadState state = {._status = {.active = 1}};
    uint32_t status;
    memcpy(&status, &state._status, sizeof status);
    layout->thread_status = status == THREAD_STATUS_ACTIVE ? offsetof(PyThreadState, _status) : -1;
#endif
#if PY_MINOR_VERSION < 11
    layout->thread_frame = offsetof(PyThreadState, frame);
#elif PY_MINOR_VERSION < 13
    layout->cframe_frame = offsetof(_PyCFrame, current_frame);
#else
    layout->thread_frame = offsetof(PyThreadState, current_frame);
#endif
#if PY_MINOR_VERSION >= 10 && PY_MINOR_VERSION < 13
    layout->thread_cframe = offsetof(PyThreadState, cframe);
    layout->cframe_previous = offsetof(__typeof__(*(PyThreadState){0}.cframe), previous);
#endif
}

static void describe_frames(PythonLayout *layout)
{
#if PY_MINOR_VERSION < 11
    layout->frame_previous = offsetof(PyFrameObject, f_back);
    layout->frame_code = offsetof(PyFrameObject, f_code);
    layout->frame_instruction = offsetof(PyFrameObject, f_lasti);
    layout->frame_locals = offsetof(PyFrameObject, f_localsplus);
#else
    layout->frame_previous = offsetof(_PyInterpreterFrame, previous);
    layout->frame_locals = offsetof(_PyInterpreterFrame, localsplus);
#if PY_MINOR_VERSION < 13
    layout->frame_code = offsetof(_PyInterpreterFrame, f_code);
    layout->frame_instruction = offsetof(_PyInterpreterFrame, prev_instr);
#else
    layout->frame_code = offsetof(_PyInterpreterFrame, f_executable);
    layout->frame_instruction = offsetof(_PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    layout->frame_is_entry = offsetof(_PyInterpreterFrame, is_entry);
#else
    layout->frame_owner = FRAME_OWNED_BY_FRAME_OBJECT + 1 == FIRST_OWNER_OF_ENTRY_FRAMES
                              ? offsetof(_PyInterpreterFrame, owner)
                              : -1;
#endif
#endif
}

static void describe_code(PythonLayout *layout)
{
    layout->code_name = offsetof(PyCodeObject, co_name);
    layout->code_file = offsetof(PyCodeObject, co_filename);
    layout->code_first_line = offsetof(PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
    layout->code_lines = offsetof(PyCodeObject, co_lnotab);
#else
    layout->code_lines = offsetof(PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION < 11
    layout->code_size = sizeof(PyCodeObject);
#else
    layout->code_qualified_name = offsetof(PyCodeObject, co_qualname);
    layout->code_size = offsetof(PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION >= 14 && defined Py_GIL_DISABLED
    layout->code_bytecode_copies = offsetof(PyCodeObject, co_tlbc);
    layout->frame_bytecode_copy = offsetof(_PyInterpreterFrame, tlbc_index);
#endif
}

int main(void)
{
    uint64_t runtime[DEBUG_OFFSETS_WORDS];
    PythonLayout headers = {0}, wefts = {0};
    if (fread(runtime, sizeof runtime, 1, stdin) != 1)
        return 2;
    bool is_known = python_layout_find(PY_VERSION_HEX, runtime, &wefts);
    describe_objects(&headers);
    describe_attributes(&headers, &wefts);
    describe_threads(&headers);
    describe_frames(&headers);
    describe_code(&headers);
#define PRINT(name) printf(#name " %d %d\n", headers.name, wefts.name);
    PYTHON_LAYOUT_FIELDS(PRINT)
    return !is_known;
}
