/* Turns one thread's records of wire/python.h into frames. It trusts none of them. */
#pragma once

#include "base/cursor.h"
#include "record/stacks/python_frames.h"
#include "wire/python.h"

#define HAS_UNKNOWN_PYTHON \
    "has native frames only, as its Python is not a release of CPython 3.9 to 3.14 with the " \
    "usual layout"

typedef struct PythonDecoder PythonDecoder;

PythonDecoder *python_decoder_new(PythonCodes *codes);
void python_decoder_free(PythonDecoder *decoder);

/* FALSE if the record is damaged. */
gboolean python_decoder_add(PythonDecoder *decoder, const RecordHeader *header, Cursor *body);
/* Reads the frames of a thread that cannot send them: it is blocked, or has no probes. */
void python_decoder_read(PythonDecoder *decoder, guint32 system_tid, const PythonRuntime *runtime,
                         PythonThread thread, guint64 sp, gboolean with_name);

/* These two take NULL, and give each thing once. It lasts until the next record. */
PythonStack python_decoder_take_stack(PythonDecoder *decoder, guint64 sp);
const char *python_decoder_take_name(PythonDecoder *decoder);
