/* Waits for a signal. Each link has its own, which all threads block except while awaiting it. */
#include "mechanism.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static _Thread_local volatile sig_atomic_t has_arrived, is_pausing;
static _Thread_local timer_t reminder;

static void note_arrival(int number)
{
    (void)number;
    has_arrived = true;
    /* A signal that comes just before pause() would leave it waiting for ever. */
    if (is_pausing)
        timer_settime(reminder, 0, &(struct itimerspec){.it_value = {5}}, NULL);
}

static sigset_t set_of(const Link *link)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, link->signal);
    return set;
}

static void choose_signal(Link *link)
{
    static int count;
    link->signal = count == 0 ? SIGUSR1 : count == 1 ? SIGUSR2 : SIGRTMIN + count;
    count++;
    sigset_t set = set_of(link);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    check(!sigaction(link->signal, &(struct sigaction){.sa_handler = note_arrival}, NULL),
          "sigaction");
}

static void send_signal(Link *link)
{
    pid_t process = process_of(link->plan.waiter);
    if (!link->plan.joins_processes && link->plan.variant & 1)
        signal_thread(link->plan.waiter, link->signal);
    else if (link->plan.variant & 2)
        check(!sigqueue(process, link->signal, (union sigval){0}), "sigqueue");
    else
        check(!kill(process, link->signal), "kill");
}

static void take_signal(Link *link)
{
    sigset_t set = set_of(link);
    if (link->plan.variant & 4)
        check(sigtimedwait(&set, NULL, &(struct timespec){100}) > 0, "sigtimedwait");
    else if (link->plan.variant & 8)
        check(sigwaitinfo(&set, NULL) > 0, "sigwaitinfo");
    else
        check(!sigwait(&set, &(int){0}), "sigwait");
}

const Mechanism by_sigwait = {choose_signal, .wait = take_signal, send_signal};

static void suspend(Link *link)
{
    sigset_t others;
    pthread_sigmask(SIG_BLOCK, NULL, &others);
    sigdelset(&others, link->signal);
    for (has_arrived = false; !has_arrived;)
        sigsuspend(&others);
}

const Mechanism by_sigsuspend = {choose_signal, .wait = suspend, send_signal};

static void pause_for_signal(Link *link)
{
    sigset_t set = set_of(link);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = link->signal};
    event._sigev_un._tid = gettid();
    check(!timer_create(CLOCK_MONOTONIC, &event, &reminder), "timer_create");
    has_arrived = false;
    is_pausing = true;
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    while (!has_arrived)
        pause();
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    is_pausing = false;
    timer_delete(reminder);
}

const Mechanism by_pause = {choose_signal, .wait = pause_for_signal, send_signal};

static void open_signalfd(Link *link)
{
    sigset_t set = set_of(link);
    link->waiter_fd = signalfd(-1, &set, 0);
}

static void read_signalfd(Link *link)
{
    struct signalfd_siginfo information;
    check(read(link->waiter_fd, &information, sizeof information) > 0, "signalfd");
}

const Mechanism by_signalfd = {choose_signal, open_signalfd, .wait = read_signalfd, send_signal};
