/* Strings, names and facts about the recording. */
#pragma once

/* clang-format off */
#define GENERAL_TABLES(T) \
    T(StringIds, "Every string that other tables refer to by number") \
    T(ThreadNames, "The name of each thread") \
    T(PROCESSES, "The name of each process") \
    T(WEFT_COMMANDS, "Each command line that a process had: from its fork, an exec, or a title that it set") \
    T(WEFT_PROCESSES, "What else is known of a process") \
    T(ProcessStreams, "Captured standard output and error") \
    T(DIAGNOSTIC_EVENT, "What was missing, dropped or degraded") \
    T(PROFILER_OVERHEAD, "Time that the profiler took from a thread") \
    T(ANALYSIS_DETAILS, "The length of the recording") \
    T(TARGET_INFO_SESSION_START_TIME, "When the recording started") \
    T(META_DATA_CAPTURE, "The command and the settings") \
    T(META_DATA_EXPORT, "What wrote the file, and WEFT_FORMAT_VERSION") \
    T(UnwindMethodType, "The older name of ENUM_STACK_UNWIND_METHOD") \
    T(GENERIC_EVENTS, "Events whose fields are known only at run time") \
    T(GENERIC_EVENT_TYPES, "The kinds of generic event") \
    T(GENERIC_EVENT_SOURCES, "Where generic events come from") \
    T(WEFT_FLOWS, "The arrows of an imported trace") \
    T(ETW_EVENTS, "Event Tracing for Windows")

#define StringIds_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the string") \
    C(value, TEXT, PLAIN, "The string")

#define ThreadNames_COLUMNS(C) \
    C(nameId, INT, STRING, "Name, in StringIds") \
    C(priority, INT_OR_NULL, PLAIN, "Scheduling priority") \
    C(globalTid, INT_OR_NULL, THREAD, "Thread")

#define PROCESSES_COLUMNS(C) \
    C(globalPid, INT_OR_NULL, PROCESS, "Process") \
    C(pid, INT_OR_NULL, PID, "Its id in the system") \
    C(name, TEXT_OR_NULL, PLAIN, "Name of the last program it ran")

#define WEFT_COMMANDS_COLUMNS(C) \
    C(globalPid, INT, PROCESS, "Process") \
    C(start, INT, TIME, "When it took that command line") \
    C(command, TEXT_OR_NULL, PLAIN, "The words, quoted as for a shell; NULL if they were not seen")

#define WEFT_PROCESSES_COLUMNS(C) \
    C(globalPid, INT, PROCESS, "Process") \
    C(peakRss, INT_OR_NULL, PLAIN, "The most memory that it had resident, in bytes") \
    C(rank, INT_OR_NULL, PLAIN, "The rank that its launcher gave it in the environment") \
    C(rankVariable, TEXT_OR_NULL, PLAIN, "The variable that held it, such as RANK") \
    C(parentPid, INT_OR_NULL, PROCESS, "Process that started it")

#define ProcessStreams_COLUMNS(C) \
    C(globalPid, INT, PROCESS, "Process") \
    C(filenameId, INT, STRING, "Name of the stream, in StringIds") \
    C(contentId, INT, STRING, "What was written, in StringIds")

#define DIAGNOSTIC_EVENT_COLUMNS(C) \
    C(timestamp, INT, TIME, "Time") \
    C(timestampType, INT, ENUM_IN(ENUM_DIAGNOSTIC_TIMESTAMP_SOURCE), "ENUM_DIAGNOSTIC_TIMESTAMP_SOURCE") \
    C(source, INT, ENUM_IN(ENUM_DIAGNOSTIC_SOURCE_TYPE), "ENUM_DIAGNOSTIC_SOURCE_TYPE") \
    C(severity, INT, ENUM_IN(ENUM_DIAGNOSTIC_SEVERITY_LEVEL), "ENUM_DIAGNOSTIC_SEVERITY_LEVEL") \
    C(text, TEXT, PLAIN, "The message") \
    C(globalPid, INT_OR_NULL, PROCESS, "Process")

#define PROFILER_OVERHEAD_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(globalTid, INT_OR_NULL, THREAD, "Thread") \
    C(nameId, INT, STRING, "What the profiler did, in StringIds") \
    C(returnValue, INT, PLAIN, "0") \
    C(overheadType, INT_OR_NULL, PLAIN, "Kind of CUPTI overhead; 0 for any other")

#define ANALYSIS_DETAILS_COLUMNS(C) \
    C(globalVid, INT, GLOBAL_ID, "Host") \
    C(duration, INT, PLAIN, "Length of the recording") \
    C(startTime, INT, PLAIN, "Its start on the host's monotonic clock, not on the events' clock") \
    C(stopTime, INT, PLAIN, "Its end on that clock")

#define TARGET_INFO_SESSION_START_TIME_COLUMNS(C) \
    C(utcEpochNs, INT_OR_NULL, PLAIN, "Nanoseconds since 1970") \
    C(utcTime, TEXT_OR_NULL, PLAIN, "The same as UTC text") \
    C(localTime, TEXT_OR_NULL, PLAIN, "The same in the local zone") \
    C(systemClockNs, INT_OR_NULL, PLAIN, "The same on the host's monotonic clock")

#define META_DATA_CAPTURE_COLUMNS(C) \
    C(name, TEXT, PLAIN, "Key") \
    C(value, TEXT_OR_NULL, PLAIN, "Value")
#define META_DATA_EXPORT_COLUMNS META_DATA_CAPTURE_COLUMNS

#define UnwindMethodType_COLUMNS(C) \
    C(number, KEY, PLAIN, "Value") \
    C(name, TEXT, PLAIN, "Its name")

#define GENERIC_EVENTS_COLUMNS(C) \
    C(rawTimestamp, INT_OR_NULL, PLAIN, "Time on the source's clock") \
    C(timestamp, INT_OR_NULL, TIME, "Time") \
    C(typeId, INT_OR_NULL, ROW_IN(GENERIC_EVENT_TYPES), "Row of GENERIC_EVENT_TYPES") \
    C(globalTid, INT_OR_NULL, THREAD, "Thread") \
    C(data, TEXT_OR_NULL, PLAIN, "The fields, as JSON with string values")

#define GENERIC_EVENT_TYPES_COLUMNS(C) \
    C(typeId, KEY, KEY, "Number of the type") \
    C(sourceId, INT_OR_NULL, ROW_IN(GENERIC_EVENT_SOURCES), "Row of GENERIC_EVENT_SOURCES") \
    C(nameId, INT_OR_NULL, STRING, "Name, in StringIds") \
    C(data, TEXT_OR_NULL, PLAIN, "Description, as JSON")

#define GENERIC_EVENT_SOURCES_COLUMNS(C) \
    C(sourceId, KEY, KEY, "Number of the source") \
    C(nameId, INT_OR_NULL, STRING, "Name, in StringIds") \
    C(data, TEXT_OR_NULL, PLAIN, "Description, as JSON")

#define WEFT_FLOWS_COLUMNS(C) \
    C(fromTime, INT, TIME, "When it leaves") \
    C(fromTid, INT, THREAD, "Thread that it leaves") \
    C(toTime, INT, TIME, "When it arrives") \
    C(toTid, INT, THREAD, "Thread that it reaches") \
    C(nameId, INT, STRING, "Name, in StringIds")

#define ETW_EVENTS_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(globalTid, INT_OR_NULL, THREAD, "Thread") \
    C(providerName, INT_OR_NULL, STRING, "Provider, in StringIds") \
    C(taskName, INT_OR_NULL, STRING, "Task, in StringIds") \
    C(description, INT_OR_NULL, STRING, "Decoded event, in StringIds")
/* clang-format on */
