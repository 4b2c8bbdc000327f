/* An imported Hexagon event log, and the execution that was rebuilt from it. */
#pragma once

/* clang-format off */
#define HEXAGON_TABLES(T) \
    T(WEFT_HEXAGON_EVENTS, "Every event of a Hexagon log. GENERIC_EVENTS is a view over it") \
    T(WEFT_HEXAGON_FUNCTIONS, "Each function, and a marker for each interrupt and trap") \
    T(WEFT_HEXAGON_SITES, "The code addresses of cache accesses and loops") \
    T(WEFT_HEXAGON_DATA, "The data symbols that were accessed") \
    T(WEFT_HEXAGON_PATHS, "The tree of call paths, with totals. One path may have several rows") \
    T(WEFT_HEXAGON_CALLS, "Each call, from its entry to its return") \
    T(WEFT_HEXAGON_PAUSES, "When the innermost call was interrupted, switched out or asleep") \
    T(WEFT_HEXAGON_HANDLERS, "Each interrupt and trap, from being taken to its RTE") \
    T(WEFT_HEXAGON_REQUESTS, "Interrupts from asserted to taken, and TLB entries from miss to write") \
    T(WEFT_HEXAGON_LOOPS, "Each run of a hardware loop, from its first jump back to its last") \
    T(WEFT_HEXAGON_THREADS, "Each software thread") \
    T(WEFT_HEXAGON_RUNS, "Each stay of a software thread on a hardware thread") \
    T(WEFT_HEXAGON_DCACHE_RATES, "A thread's D-cache miss rate, over each run of accesses") \
    T(WEFT_HEXAGON_L2_RATES, "A thread's L2 miss rate, over each run of accesses")

#define HEXAGON_SPAN_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(startCycle, INT, PLAIN, "Start, in cycles") \
    C(endCycle, INT, PLAIN, "End, in cycles")

#define WEFT_HEXAGON_EVENTS_COLUMNS(C) \
    C(cycle, INT, PLAIN, "CY") \
    C(hardwareThread, INT_OR_NULL, PLAIN, "TH") \
    C(typeId, INT, ROW_IN(GENERIC_EVENT_TYPES), "Row of GENERIC_EVENT_TYPES") \
    C(siteId, INT_OR_NULL, ROW_IN(WEFT_HEXAGON_SITES), "Of a cache access: row of WEFT_HEXAGON_SITES") \
    C(dataId, INT_OR_NULL, ROW_IN(WEFT_HEXAGON_DATA), "Of a cache access: row of WEFT_HEXAGON_DATA") \
    C(value0, INT_OR_NULL, PLAIN, "The first of the fields that its type's description lists") \
    C(value1, INT_OR_NULL, PLAIN, "The second") \
    C(value2, INT_OR_NULL, PLAIN, "The third") \
    C(value3, INT_OR_NULL, PLAIN, "The fourth") \
    C(value4, INT_OR_NULL, PLAIN, "The fifth") \
    C(value5, INT_OR_NULL, PLAIN, "The sixth") \
    C(otherFields, TEXT_OR_NULL, PLAIN, "Text fields and unknown ones, as members of a JSON object")

#define WEFT_HEXAGON_FUNCTIONS_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the function") \
    C(nameId, INT, STRING, "Name, or the address if it has none, in StringIds") \
    C(isMarker, INT, PLAIN, "1 for a marker such as [interrupt 3], which stands for a handler's caller") \
    C(moduleId, INT_OR_NULL, STRING, "Path of its ELF file, in StringIds") \
    C(address, INT_OR_NULL, PLAIN, "Its entry") \
    C(fileId, INT_OR_NULL, STRING, "Source file, in StringIds") \
    C(line, INT_OR_NULL, PLAIN, "Line of its entry")

#define WEFT_HEXAGON_SITES_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the site") \
    C(address, INT, PLAIN, "PC") \
    C(functionId, INT, ROW_IN(WEFT_HEXAGON_FUNCTIONS), "Row of WEFT_HEXAGON_FUNCTIONS") \
    C(fileId, INT_OR_NULL, STRING, "Source file, in StringIds") \
    C(line, INT_OR_NULL, PLAIN, "Line")

#define WEFT_HEXAGON_DATA_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the symbol") \
    C(nameId, INT, STRING, "Name, in StringIds") \
    C(moduleId, INT, STRING, "Path of its ELF file, in StringIds") \
    C(address, INT, PLAIN, "Its start") \
    C(bytes, INT, PLAIN, "Its size")

#define WEFT_HEXAGON_PATHS_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the path") \
    C(parentId, INT_OR_NULL, ROW_IN(WEFT_HEXAGON_PATHS), "Row of WEFT_HEXAGON_PATHS that is one call shorter") \
    C(functionId, INT, ROW_IN(WEFT_HEXAGON_FUNCTIONS), "Innermost function: row of WEFT_HEXAGON_FUNCTIONS") \
    C(callerId, INT_OR_NULL, ROW_IN(WEFT_HEXAGON_FUNCTIONS), "After a cycle of tail calls, its caller: row of WEFT_HEXAGON_FUNCTIONS") \
    C(globalTid, INT, THREAD, "Software thread; in a handler, the hardware thread") \
    C(calls, INT, PLAIN, "How often it was seen to be called") \
    C(selfCycles, INT, PLAIN, "Cycles spent in the function itself")

#define WEFT_HEXAGON_CALLS_COLUMNS(C) \
    HEXAGON_SPAN_COLUMNS(C) \
    C(globalTid, INT, THREAD, "Software thread; in a handler, the hardware thread") \
    C(nameId, INT, STRING, "Function, in StringIds") \
    C(pathId, INT, ROW_IN(WEFT_HEXAGON_PATHS), "Row of WEFT_HEXAGON_PATHS") \
    C(isInferred, INT_OR_NULL, PLAIN, "1 if the log does not show it being called")

#define WEFT_HEXAGON_PAUSES_COLUMNS(C) \
    C(startCycle, INT, PLAIN, "Start, in cycles") \
    C(endCycle, INT, PLAIN, "End, in cycles") \
    C(pathId, INT, ROW_IN(WEFT_HEXAGON_PATHS), "Row of WEFT_HEXAGON_PATHS")

#define WEFT_HEXAGON_HANDLERS_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(globalTid, INT, THREAD, "Hardware thread, or the software thread that was switched out in it") \
    C(nameId, INT, STRING, "Such as Interrupt 3, in StringIds") \
    C(isTrap, INT, PLAIN, "1 for a trap") \
    C(number, INT, PLAIN, "INT or TRAP") \
    C(cycles, INT, PLAIN, "Cycles in the handler, without nested handlers and time switched out") \
    C(latency, INT_OR_NULL, PLAIN, "Cycles since the interrupt was asserted")

#define WEFT_HEXAGON_REQUESTS_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(globalTid, INT, THREAD, "Hardware thread that took or wrote it, or else that asked") \
    C(nameId, INT, STRING, "Interrupt, I-TLB or D-TLB, in StringIds") \
    C(number, INT, PLAIN, "INT, or the address of the page") \
    C(asid, INT_OR_NULL, PLAIN, "Address space of the page") \
    C(isAsked, INT, PLAIN, "1 if the log has the assertion or the miss") \
    C(isServed, INT, PLAIN, "1 if it has the taking or the write") \
    C(cycles, INT_OR_NULL, PLAIN, "Cycles from the one to the other")

#define WEFT_HEXAGON_LOOPS_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(globalTid, INT, THREAD, "Software thread; in a handler, the hardware thread") \
    C(level, INT, PLAIN, "0 for loop0, 1 for loop1") \
    C(siteId, INT, ROW_IN(WEFT_HEXAGON_SITES), "Its first packet: row of WEFT_HEXAGON_SITES") \
    C(lastAddress, INT, PLAIN, "Its last packet") \
    C(trips, INT, PLAIN, "One more than its jumps back") \
    C(cycles, INT, PLAIN, "Cycles that it ran between those, which is for all trips but two")

#define WEFT_HEXAGON_THREADS_COLUMNS(C) \
    C(globalTid, INT, THREAD, "Thread") \
    C(number, INT_OR_NULL, PLAIN, "SWT; none for what ran before a hardware thread's first SWTS") \
    C(asid, INT_OR_NULL, PLAIN, "ASID")

#define WEFT_HEXAGON_RUNS_COLUMNS(C) \
    HEXAGON_SPAN_COLUMNS(C) \
    C(globalTid, INT, THREAD, "Hardware thread") \
    C(nameId, INT, STRING, "Name of the software thread, in StringIds") \
    C(softwareGlobalTid, INT, THREAD, "Software thread") \
    C(isScheduled, INT, PLAIN, "1 if an SWTS began it")

#define WEFT_HEXAGON_DCACHE_RATES_COLUMNS(C) \
    C(start, INT, TIME, "Time of the first access") \
    C(globalTid, INT, THREAD, "Hardware or software thread") \
    C(missPercent, REAL_OR_NULL, PLAIN, "Misses in a hundred accesses")
#define WEFT_HEXAGON_L2_RATES_COLUMNS WEFT_HEXAGON_DCACHE_RATES_COLUMNS
/* clang-format on */
