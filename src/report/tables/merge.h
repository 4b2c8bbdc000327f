/* Where the rows of a merged report came from. */
#pragma once

/* clang-format off */
#define MERGE_TABLES(T) \
    T(WEFT_HOSTS, "The hosts of a merged report") \
    T(WEFT_INPUTS, "The recordings that a merged report was made of") \
    T(WEFT_INPUT_SETTINGS, "The META_DATA_CAPTURE of each of those") \
    T(WEFT_INPUT_PROCESSES, "The processes of each of those") \
    T(WEFT_INPUT_LACKS, "What each of those lacked, which readers of the merged report say first") \
    T(WEFT_PROCESS_GPUS, "The GPU that each process of a merged report means by a number")

#define WEFT_HOSTS_COLUMNS(C) \
    C(globalVid, INT, GLOBAL_ID, "Host") \
    C(name, TEXT_OR_NULL, PLAIN, "Its name, if a recording gave one")

#define WEFT_INPUTS_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the recording") \
    C(path, TEXT, PLAIN, "Its file") \
    SPAN_COLUMNS(C) \
    C(utcEpochNs, INT_OR_NULL, PLAIN, "Its start by its host's wall clock, in nanoseconds since 1970") \
    C(clockCorrection, INT, PLAIN, "Nanoseconds that MPI messages moved its start by") \
    C(clockDrift, REAL_OR_NULL, PLAIN, "Parts in a million that they stretched its times by")

#define WEFT_INPUT_SETTINGS_COLUMNS(C) \
    C(inputId, INT, ROW_IN(WEFT_INPUTS), "Row of WEFT_INPUTS") \
    META_DATA_CAPTURE_COLUMNS(C)

#define WEFT_INPUT_PROCESSES_COLUMNS(C) \
    C(inputId, INT, ROW_IN(WEFT_INPUTS), "Row of WEFT_INPUTS") \
    C(globalPid, INT, PROCESS, "Process") \
    C(originalPid, INT, EXTERNAL_ID, "Its pid in the recording, which differs if another had it on that host")

#define WEFT_INPUT_LACKS_COLUMNS(C) \
    C(path, TEXT, PLAIN, "The recording's file") \
    C(kind, TEXT, PLAIN, "partial, program failed, dropped events, kernels, column, unknown version or stale export") \
    C(text, TEXT, PLAIN, "The message")

#define WEFT_PROCESS_GPUS_COLUMNS(C) \
    C(globalPid, INT, PROCESS, "Process") \
    C(deviceId, INT, EXTERNAL_ID, "GPU") \
    C(name, TEXT, PLAIN, "Its name")
/* clang-format on */
