/* Which software thread and which handlers each hardware thread is in. */
#pragma once

#include "import/hexagon/call_stack.h"
#include "import/hexagon/event.h"
#include "import/hexagon/miss_rates.h"

enum {
    MAX_SOFTWARE_THREADS = 50000,
};

typedef struct Handler Handler;
typedef struct HardwareThread HardwareThread;

typedef struct {
    gint64 id; /* globalTid */
    gint64 name;
    guint32 asid;
    Value number;
    gint64 start, end;
    gboolean has_ended;
    CallStack stack;
    Handler *parked;      /* the handlers that it was switched out in */
    HardwareThread *home; /* while it is on one */
    MissRates rates;
} SoftwareThread;

struct HardwareThread {
    guint number;
    gboolean is_mentioned;
    SoftwareThread *current; /* or NULL */
    Handler *handler;        /* the innermost, or NULL */
    CallStack *running;      /* NULL while nothing runs */
    gint64 run_start;
    gboolean was_scheduled;
    MissRates rates;
};

typedef struct Threads Threads;

Threads *threads_new(Rebuild *rebuild);
/* Ends everything at `cycle`, and writes the threads. */
void threads_finish(Threads *threads, gint64 cycle);
/* Only after threads_finish. */
void threads_free(Threads *threads);
guint threads_software_count(const Threads *threads);

HardwareThread *threads_hardware(Threads *threads, guint number);
guint32 threads_asid_on(const Threads *threads, guint number);
/* `hardware` has an event, so it runs, if need be a thread that the log has not named. */
void threads_wake(Threads *threads, HardwareThread *hardware, gint64 cycle);
void threads_set_state(Threads *threads, HardwareThread *hardware, HardwareState state,
                       gint64 cycle);

/*
 * If `hardware` is in a handler, `handler_goes_on` says whether that stays to finish the switch.
 * Otherwise it waits with the outgoing thread.
 */
void threads_switch(Threads *threads, HardwareThread *hardware, const HexagonEvent *event,
                    gboolean handler_goes_on);
void threads_destroy(Threads *threads, guint32 number, gint64 cycle);

/* These two need `hardware` to be running. The second also needs it to be in a handler. */
void threads_enter_handler(Threads *threads, HardwareThread *hardware, const HexagonEvent *event,
                           gint64 latency);
void threads_leave_handler(Threads *threads, HardwareThread *hardware, const HexagonEvent *event);
