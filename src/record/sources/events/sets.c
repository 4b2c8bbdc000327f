/* The formulas are those of Intel's metrics for Skylake-X. */
#include "record/sources/events/sets.h"

#include "record/sources/events/cha.h"

#define CHA(event) CHA_FAMILY "*::UNC_C_" event
#define READ_MISSES(event, filter) CHA("TOR_" event ":IA_MISS:OPC0_DRD" filter)

enum {
    LINE_BYTES = 64,
};

enum {
    OCCUPANCY,
    INSERTS,
    TICKS
};

static double sum_of(const SetCounts *counted, guint events)
{
    double sum = 0;
    for (guint i = 0; i < MAX_SET_EVENTS; i++)
        sum += events >> i & 1 ? counted->counts[i] : 0;
    return sum;
}

static Quotient frequency(const SetCounts *counted, guint events)
{
    return (Quotient){sum_of(counted, events) / counted->boxes, counted->seconds};
}

/* Each tick adds the number of misses that are waiting to the occupancy. */
static Quotient latency(const SetCounts *counted, guint events G_GNUC_UNUSED)
{
    const double *counts = counted->counts;
    if (counts[TICKS] <= 0)
        return (Quotient){0};
    double tick_ns = 1e9 * counted->seconds * counted->boxes / counts[TICKS];
    return (Quotient){counts[OCCUPANCY] * tick_ns, counts[INSERTS]};
}

static Quotient share(const SetCounts *counted, guint events)
{
    return (Quotient){100 * sum_of(counted, events), sum_of(counted, G_MAXUINT)};
}

static Quotient bandwidth(const SetCounts *counted, guint events)
{
    return (Quotient){LINE_BYTES * sum_of(counted, events), counted->seconds};
}

#define LATENCY_EVENTS(filter) \
    { \
        READ_MISSES("OCCUPANCY", filter), READ_MISSES("INSERTS", filter), CHA("CLOCKTICKS") \
    }

const EventSet event_sets[] = {
    {"cha-latency",
     "How long a demand read that misses the LLC takes",
     LATENCY_EVENTS(""),
     {{"LLC miss latency", "ns", latency}, {"Uncore frequency", "Hz", frequency, 1 << TICKS}}},
    {"cha-latency-local",
     "How long it takes from the socket's own memory",
     LATENCY_EVENTS(":loc"),
     {{"LLC miss latency, local", "ns", latency}}},
    {"cha-latency-remote",
     "How long it takes from another socket's memory",
     LATENCY_EVENTS(":rem"),
     {{"LLC miss latency, remote", "ns", latency}}},
    {"cha-locality",
     "The shares of demand read misses that go to local and to remote memory",
     {READ_MISSES("INSERTS", ":loc"), READ_MISSES("INSERTS", ":rem")},
     {{"Local share of LLC misses", "%", share, 1 << 0},
      {"Remote share of LLC misses", "%", share, 1 << 1}}},
    {"cha-bandwidth",
     "Bytes read from and written to each socket's memory, for local and remote requesters",
     {CHA("REQUESTS:READS_LOCAL"), CHA("REQUESTS:READS_REMOTE"), CHA("REQUESTS:WRITES_LOCAL"),
      CHA("REQUESTS:WRITES_REMOTE")},
     {{"Memory bandwidth", "B/s", bandwidth, 0xf},
      {"Local read bandwidth", "B/s", bandwidth, 1 << 0},
      {"Remote read bandwidth", "B/s", bandwidth, 1 << 1},
      {"Local write bandwidth", "B/s", bandwidth, 1 << 2},
      {"Remote write bandwidth", "B/s", bandwidth, 1 << 3}}},
    {0},
};

const EventSet *event_set_called(const char *name)
{
    for (const EventSet *set = event_sets; set->name; set++) {
        if (g_ascii_strcasecmp(set->name, name) == 0)
            return set;
    }
    return NULL;
}
