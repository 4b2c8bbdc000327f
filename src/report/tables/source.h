/* Where code came from and where it was loaded, and the weights of imported profiles. */
#pragma once

/* clang-format off */
#define SOURCE_TABLES(T) \
    T(WEFT_FRAME_LINES, "The source line of each frame, and of each call inlined there") \
    T(WEFT_SOURCE_FILES, "Each source file that could be read when the report was made") \
    T(WEFT_MAPPINGS, "Where each sampled process had the code of each file") \
    T(WEFT_SAMPLE_TYPES, "Each event of an imported perf.data, and each sample type of a pprof profile") \
    T(WEFT_SAMPLE_VALUES, "The samples of those, but for an event of fixed period that is in WEFT_SAMPLES") \
    T(WEFT_FLAT_PROFILES, "Each imported hpcrun-flat file") \
    T(WEFT_FLAT_MODULES, "The modules of those files, in order") \
    T(WEFT_FLAT_EVENTS, "The events of each of those modules, in order") \
    T(WEFT_FLAT_BUCKETS, "The histogram of each of those events, in order")

#define WEFT_FRAME_LINES_COLUMNS(C) \
    C(frameId, INT, ROW_IN(WEFT_FRAMES), "Row of WEFT_FRAMES") \
    C(inlineDepth, INT, PLAIN, "0 for the innermost function; each next row is where the one before was inlined") \
    C(symbol, INT_OR_NULL, STRING, "Inlined function, in StringIds; none for the frame's own, which is last") \
    C(file, INT_OR_NULL, STRING, "Path of the source file, in StringIds") \
    C(line, INT, PLAIN, "Line; 0 for code that the compiler ascribes to none")

#define WEFT_SOURCE_FILES_COLUMNS(C) \
    C(file, INT, STRING, "Its path, in StringIds") \
    C(sha256, TEXT, PLAIN, "Digest of its content, in hexadecimal") \
    C(isNewerThanCode, INT, PLAIN, "1 if it was written after the binary, so that lines may have moved") \
    C(text, TEXT_OR_NULL, PLAIN, "Its content; only with --source-lines embed")

#define WEFT_MAPPINGS_COLUMNS(C) \
    C(globalPid, INT, PROCESS, "Process") \
    C(module, INT, STRING, "Path of the file, in StringIds") \
    C(loadAddress, INT, PLAIN, "Address in the process of the first page of an executable segment") \
    C(address, INT, PLAIN, "That page's address in the file, as in WEFT_FRAMES") \
    C(size, INT, PLAIN, "Bytes from there to the segment's end")

#define WEFT_SAMPLE_TYPES_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the type") \
    C(name, TEXT, PLAIN, "As the file gives it, such as cycles or alloc_space") \
    C(unit, TEXT, PLAIN, "Of its values, such as count, nanoseconds or bytes") \
    C(period, INT_OR_NULL, PLAIN, "What each sample stands for in that unit, if all stand for the same") \
    C(isDefault, INT, PLAIN, "1 for the one that is shown unless --event names another")

#define WEFT_SAMPLE_VALUES_COLUMNS(C) \
    C(typeId, INT, ROW_IN(WEFT_SAMPLE_TYPES), "Row of WEFT_SAMPLE_TYPES") \
    C(stackId, INT, ROW_IN(WEFT_STACKS), "Row of WEFT_STACKS") \
    C(value, INT, PLAIN, "In the type's unit; from perf.data, the sample's period") \
    C(samples, INT_OR_NULL, PLAIN, "How many samples the row stands for, if the file says") \
    C(globalTid, INT_OR_NULL, THREAD, "Thread, if the file says") \
    C(sampledAt, INT_OR_NULL, TIME, "Time, if the file says")

#define WEFT_FLAT_PROFILES_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the file") \
    C(name, TEXT, PLAIN, "Its name, without the folder") \
    C(magic, TEXT, PLAIN, "What it began with") \
    C(trailer, TEXT_OR_NULL, PLAIN, "Bytes after its last module, escaped as WEFT_FLAT_MODULES.path is")

#define WEFT_FLAT_MODULES_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the entry") \
    C(profileId, INT, ROW_IN(WEFT_FLAT_PROFILES), "Row of WEFT_FLAT_PROFILES") \
    C(path, TEXT, PLAIN, "As the file gives it; a backslash, a NUL or a byte that is not UTF-8 is \\xNN") \
    C(loadAddress, INT, PLAIN, "Start of its executable mapping")

#define WEFT_FLAT_EVENTS_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the entry") \
    C(flatModuleId, INT, ROW_IN(WEFT_FLAT_MODULES), "Row of WEFT_FLAT_MODULES") \
    C(name, TEXT, PLAIN, "Event, escaped as WEFT_FLAT_MODULES.path is") \
    C(description, TEXT, PLAIN, "Its description, escaped likewise") \
    C(period, INT, PLAIN, "How many events a sample stands for")

#define WEFT_FLAT_BUCKETS_COLUMNS(C) \
    C(flatEventId, INT, ROW_IN(WEFT_FLAT_EVENTS), "Row of WEFT_FLAT_EVENTS") \
    C(byteOffset, INT, PLAIN, "From the load address") \
    C(samples, INT, PLAIN, "How many fell into the four bytes from there") \
    C(stackId, INT, ROW_IN(WEFT_STACKS), "Row of WEFT_STACKS, with the one frame that they belong to")
/* clang-format on */
