/* Samples, scheduling, OS calls and NVTX, and the dense stack tables behind the callchain views. */
#pragma once

/* clang-format off */
#define CPU_TABLES(T) \
    T(COMPOSITE_EVENTS, "CPU samples") \
    T(SAMPLING_CALLCHAINS, "The stack of each sample, by the sample's id. A view in weft's files") \
    T(SCHED_EVENTS, "Each time a thread got or left a CPU") \
    T(OSRT_API, "Calls to libc and pthreads that took long enough") \
    T(OSRT_CALLCHAINS, "The stacks of slow OS calls. A view in weft's files") \
    T(OSRT_FILE_ACCESS_DESCRIPTORS, "The files and sockets that each process used") \
    T(OSRT_FILE_ACCESS_EVENTS, "Every traced call on one of them. Quick calls of one function share a row") \
    T(NVTX_EVENTS, "The program's own ranges and marks") \
    T(WEFT_THREADS, "The life of each thread") \
    T(WEFT_WAITS, "What the call in OSRT_API with the same thread and start waited for") \
    T(WEFT_WAKES, "Calls that released or signalled an object that had a waiter") \
    T(WEFT_SAMPLES, "The stack and weight of each sample") \
    T(WEFT_STACKS, "Each distinct stack, as a run of WEFT_STACK_FRAMES") \
    T(WEFT_STACK_FRAMES, "The frames of all stacks, innermost first") \
    T(WEFT_FRAMES, "Each distinct code address, or line of a Python function") \
    T(WEFT_MODULES, "Each file that code was mapped from") \
    T(WEFT_PAGE_FAULTS, "Stretches in which a thread took many page faults, or a major one") \
    T(WEFT_HEAP_CHANGES, "What one thread allocated at one stack since its last row, and what it holds. Sampled amounts are scaled up")

#define COMPOSITE_EVENTS_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the sample") \
    C(start, INT, TIME, "Time") \
    C(cpu, INT_OR_NULL, PLAIN, "CPU") \
    C(threadState, INT_OR_NULL, ENUM_IN(ENUM_SAMPLING_THREAD_STATE), "ENUM_SAMPLING_THREAD_STATE") \
    C(globalTid, INT_OR_NULL, THREAD, "Thread") \
    C(cpuCycles, INT, PLAIN, "1 for a sample taken by time or cycles")

#define SAMPLING_CALLCHAINS_COLUMNS CALLCHAIN_COLUMNS
#define OSRT_CALLCHAINS_COLUMNS CALLCHAIN_COLUMNS

#define SCHED_EVENTS_COLUMNS(C) \
    C(start, INT, TIME, "Time") \
    C(cpu, INT, PLAIN, "CPU") \
    C(isSchedIn, INT, PLAIN, "1 on getting the CPU, 0 on leaving it") \
    C(globalTid, INT_OR_NULL, THREAD, "Thread") \
    C(threadState, INT_OR_NULL, PLAIN, "On leaving: 1 preempted, 7 blocked, 5 ended, 0 unknown") \
    C(threadBlock, INT_OR_NULL, PLAIN, "What it blocked on, where the system tells")

#define OSRT_API_COLUMNS(C) \
    THREAD_SPAN_COLUMNS(C) \
    C(nameId, INT, STRING, "Function, in StringIds") \
    C(returnValue, INT, PLAIN, "What it returned; for a pointer, 0 on success and -1 on failure") \
    C(nestingLevel, INT_OR_NULL, PLAIN, "How many traced calls it was made within") \
    C(callchainId, INT, ROW_IN(OSRT_CALLCHAINS), "Its id in OSRT_CALLCHAINS, or 0") \
    C(argumentsId, INT_OR_NULL, ROW_IN(OSRT_ARGUMENTS), "Not filled by weft")

#define OSRT_FILE_ACCESS_DESCRIPTORS_COLUMNS(C) \
    C(fileAccessId, INT, KEY, "Number of the file. In weft's reports it covers every opening of the path by the process") \
    C(processId, INT, PID, "Process") \
    C(openedAt, INT, TIME, "When it was first used") \
    C(closedAt, INT, TIME, "When it was closed, if that was within about a second; otherwise 0") \
    C(filePath, TEXT, PLAIN, "Its path, or a socket's address")

#define OSRT_FILE_ACCESS_EVENTS_COLUMNS(C) \
    C(fileAccessId, INT, ROW_IN(OSRT_FILE_ACCESS_DESCRIPTORS), "Row of OSRT_FILE_ACCESS_DESCRIPTORS") \
    C(threadId, INT, EXTERNAL_ID, "Thread, as the system numbers it") \
    C(startedAt, INT, TIME, "Start of the first call") \
    C(endedAt, INT, TIME, "End of the last call") \
    C(eventType, INT, ENUM_IN(ENUM_OSRT_FILE_ACCESS_EVENT_TYPE), "ENUM_OSRT_FILE_ACCESS_EVENT_TYPE") \
    C(apiCallId, INT, STRING, "Function, in StringIds") \
    C(bytesProcessed, INT, PLAIN, "Bytes read or written") \
    C(context, TEXT_OR_NULL, PLAIN, "Not filled by weft") \
    C(globalTid, INT_OR_NULL, THREAD, "Thread; only in weft's reports") \
    C(callCount, INT_OR_NULL, PLAIN, "How many calls it stands for, if more than one; only in weft's reports") \
    C(timeInCalls, INT_OR_NULL, PLAIN, "The sum of their durations, if there are several; only in weft's reports")

#define NVTX_EVENTS_COLUMNS(C) \
    C(start, INT, TIME, "Start time") \
    C(end, INT_OR_NULL, TIME, "End time; none for an instant or a range left open") \
    C(eventType, INT, ENUM_IN(ENUM_NSYS_EVENT_TYPE), "ENUM_NSYS_EVENT_TYPE") \
    C(rangeId, INT_OR_NULL, EXTERNAL_ID, "Id of a start/end range") \
    C(category, INT_OR_NULL, PLAIN, "Category") \
    C(color, INT_OR_NULL, PLAIN, "ARGB colour") \
    C(text, TEXT_OR_NULL, PLAIN, "Name, unless it was registered") \
    C(globalTid, INT_OR_NULL, THREAD, "Thread") \
    C(endGlobalTid, INT_OR_NULL, THREAD, "Thread that ended the range, if another") \
    C(textId, INT_OR_NULL, STRING, "Registered name, in StringIds") \
    C(domainId, INT_OR_NULL, EXTERNAL_ID, "Domain within the process; 0 is the default one") \
    C(uint64Value, INT_OR_NULL, PLAIN, "Payload") \
    C(int64Value, INT_OR_NULL, PLAIN, "Payload") \
    C(doubleValue, REAL_OR_NULL, PLAIN, "Payload") \
    C(uint32Value, INT_OR_NULL, PLAIN, "Payload") \
    C(int32Value, INT_OR_NULL, PLAIN, "Payload") \
    C(floatValue, REAL_OR_NULL, PLAIN, "Payload") \
    C(jsonTextId, INT_OR_NULL, STRING, "Registered JSON payload, in StringIds") \
    C(jsonText, TEXT_OR_NULL, PLAIN, "JSON payload") \
    C(binaryData, TEXT_OR_NULL, PLAIN, "Not filled by weft")

#define WEFT_THREADS_COLUMNS(C) \
    C(globalTid, INT, THREAD, "Thread") \
    C(start, INT, TIME, "When it was created, or the start of the recording") \
    C(end, INT, TIME, "When it ended, or the end of the recording") \
    C(runningTime, INT_OR_NULL, PLAIN, "Time on a CPU by /proc; only without SCHED_EVENTS") \
    C(runnableTime, INT_OR_NULL, PLAIN, "Time waiting for a CPU by /proc; only without SCHED_EVENTS") \
    C(unmeasuredTime, INT_OR_NULL, PLAIN, "Its last stretch of life, which those two do not cover") \
    C(creatorTid, INT_OR_NULL, THREAD, "Thread that created it, or forked its process") \
    C(tid, INT_OR_NULL, PLAIN, "Its id in the system; only if an earlier thread had that, so that globalTid holds a spare one")

#define WEFT_WAKES_COLUMNS(C) \
    C(start, INT, TIME, "When the call began") \
    C(globalTid, INT, THREAD, "Thread") \
    C(kind, INT, PLAIN, "1 mutex, 2 rwlock, 3 condition variable, 4 semaphore, 5 barrier, 6 futex, 7 join, 8 pipe read, 9 pipe write, 10 socket, 11 eventfd, 12 signal, 13 file lock, 14 pidfd, 15 a pause between polls of children, 16 other, 17 the opening of a FIFO") \
    C(object, INT, PLAIN, "Its address, or if it is in shared memory a negative number for it; a thread's id for a join, an inode for a descriptor") \
    C(stackId, INT_OR_NULL, ROW_IN(WEFT_STACKS), "Row of WEFT_STACKS; for a short wait, the caller alone")

#define WEFT_WAITS_COLUMNS(C) \
    WEFT_WAKES_COLUMNS(C) \
    C(holderTid, INT_OR_NULL, THREAD, "Thread that held the lock during a long wait; a row for each in turn. Without a waker, the last thread seen at a descriptor's other end") \
    C(outcome, INT_OR_NULL, PLAIN, "1 woken, 2 released by a close or an unlock, 3 timed out, 4 its other end is a device or another host, 5 no traced call used its other end") \
    C(wakerTid, INT_OR_NULL, THREAD, "Thread that ended it, unless it was for an object in memory: see WEFT_WAKES for those") \
    C(wokenAfter, INT_OR_NULL, PLAIN, "Time from the start until that thread's call; none if that call was already under way") \
    C(fileAccessId, INT_OR_NULL, ROW_IN(OSRT_FILE_ACCESS_DESCRIPTORS), "Row of OSRT_FILE_ACCESS_DESCRIPTORS")

#define WEFT_SAMPLES_COLUMNS(C) \
    C(id, KEY, ROW_IN(COMPOSITE_EVENTS), "Row of COMPOSITE_EVENTS") \
    C(stackId, INT, ROW_IN(WEFT_STACKS), "Row of WEFT_STACKS") \
    C(weight, INT, PLAIN, "How many sampling periods it stands for")

#define WEFT_STACKS_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the stack; OSRT_API.callchainId refers to it") \
    C(source, INT, PLAIN, "0 for samples, 1 for OS calls") \
    C(firstFrame, INT, ROW_IN(WEFT_STACK_FRAMES), "Row of WEFT_STACK_FRAMES with its innermost frame") \
    C(depth, INT, PLAIN, "How many rows it has there")

#define WEFT_PAGE_FAULTS_COLUMNS(C) \
    C(start, INT, TIME, "When its counts were last read") \
    C(end, INT, TIME, "When they were read again") \
    C(globalTid, INT, THREAD, "Thread") \
    C(minorFaults, INT, PLAIN, "Faults that read nothing from storage") \
    C(majorFaults, INT, PLAIN, "Faults that waited for storage")

#define WEFT_HEAP_CHANGES_COLUMNS(C) \
    C(start, INT, TIME, "Time. Where events are dense, a row covers up to a few milliseconds before it") \
    C(globalTid, INT, THREAD, "Thread that allocated") \
    C(stackId, INT_OR_NULL, ROW_IN(WEFT_STACKS), "Row of WEFT_STACKS") \
    C(allocatedBytes, INT, PLAIN, "Bytes that it asked for") \
    C(allocations, INT, PLAIN, "Blocks that it asked for") \
    C(heldBytes, INT, PLAIN, "Bytes of all its blocks that have not been released") \
    C(heldBlocks, INT, PLAIN, "How many blocks those are") \
    C(processBytes, INT, PLAIN, "Bytes that the whole process holds") \
    C(shortLived, INT, PLAIN, "Blocks that were released within a millisecond") \
    C(faultedBytes, INT, PLAIN, "Of the large blocks that were released, the bytes that had been paged in anew") \
    C(standardError, INT, PLAIN, "Of allocatedBytes, through sampling; their squares add up") \
    C(ending, INT_OR_NULL, PLAIN, "In a last row: 1 if the process was followed from its start to its exit, so that what it holds is leaked; otherwise 2")

#define WEFT_STACK_FRAMES_COLUMNS(C) \
    C(id, KEY, KEY, "Position") \
    C(frameId, INT, ROW_IN(WEFT_FRAMES), "Row of WEFT_FRAMES")

#define WEFT_FRAMES_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the frame") \
    C(symbol, INT, STRING, "Function, or the address if unresolved, in StringIds") \
    C(module, INT, STRING, "Path of its file, in StringIds") \
    C(kernelMode, INT, PLAIN, "1 in the kernel") \
    C(unresolved, INT, PLAIN, "1 if no name was found") \
    C(specialEntry, INT, PLAIN, "1 for the marker [Broken backtraces]") \
    C(originalIP, INT_OR_NULL, PLAIN, "Address in the first process that was seen there") \
    C(unwindMethod, INT_OR_NULL, ENUM_IN(ENUM_STACK_UNWIND_METHOD), "ENUM_STACK_UNWIND_METHOD") \
    C(moduleId, INT_OR_NULL, ROW_IN(WEFT_MODULES), "Row of WEFT_MODULES") \
    C(address, INT_OR_NULL, PLAIN, "Address in that file, as addr2line takes it; inside the call for a caller") \
    C(kind, INT_OR_NULL, PLAIN, "1 for a line of Python, 2 for the interpreter's own code; none for other native code")

#define WEFT_MODULES_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the module") \
    C(path, TEXT, PLAIN, "Where the file was") \
    C(buildId, TEXT_OR_NULL, EXTERNAL_ID, "Its GNU build id, in hexadecimal")
/* clang-format on */
