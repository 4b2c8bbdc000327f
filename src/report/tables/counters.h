/* Event counters, read on an interval. */
#pragma once

/* clang-format off */
#define COUNTER_TABLES(T) \
    T(WEFT_COUNTER_READINGS, "What each counter counted between two readings") \
    T(WEFT_COUNTER_METRICS, "The counters' lanes: rates, and what named sets work out")

#define WEFT_COUNTER_READINGS_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(globalPid, INT, PROCESS, "The process that weft started") \
    C(nameId, INT, STRING, "Event, in StringIds") \
    C(socket, INT_OR_NULL, PLAIN, "Socket, if the counter counts for all of it and not for the program") \
    C(box, INT_OR_NULL, PLAIN, "Which of the socket's like PMUs") \
    C(count, INT, PLAIN, "What was counted, not scaled") \
    C(enabledTime, INT, PLAIN, "How long the event was to be counted") \
    C(runningTime, INT, PLAIN, "How long it had a counter; less when events take turns") \
    C(scale, REAL_OR_NULL, PLAIN, "Units in one count, if not 1") \
    C(unitId, INT_OR_NULL, STRING, "Unit, in StringIds")

#define WEFT_COUNTER_METRICS_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(globalPid, INT, PROCESS, "The process that weft started") \
    C(laneId, INT, STRING, "Title of its lane, in StringIds") \
    C(metricId, INT_OR_NULL, STRING, "Name, if it is a metric of a named set, in StringIds") \
    C(socket, INT_OR_NULL, PLAIN, "Socket, if it is of one alone") \
    C(value, REAL_OR_NULL, PLAIN, "Value, scaled for the time without a counter") \
    C(unitId, INT, STRING, "Unit, in StringIds") \
    C(weight, REAL_OR_NULL, PLAIN, "Weight of the value in a mean over time") \
    C(runningShare, REAL_OR_NULL, PLAIN, "Share of the time, 0 to 1, in which its events had counters")
/* clang-format on */
