/* Tries each thing that a recording needs, as a recording would. */
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "record/outside/rights.h"
#include "record/sources/apis/apis.h"
#include "record/sources/events/cha.h"
#include "record/sources/events/pfm.h"
#include "record/sources/kernel/perf_call.h"
#include "record/sources/kernel/perf_open.h"
#include "record/sources/kernel/tracepoints.h"
#include "record/sources/probes/folder.h"
#include "record/sources/probes/probes.h"

static G_GNUC_PRINTF(3, 4) void print_line(const char *what, gboolean works, const char *format,
                                           ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%-28s %-4s ", what, works ? "yes" : "no");
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

static void print_perf_details(const PerfEvents *perf)
{
    const struct perf_event_attr *attributes = &perf->attributes;
    print_line("Samples by perf events", TRUE, "on the kernel's CPU clock");
    print_line("Scheduling", TRUE, "each switch, with preempted told from blocked");
    print_line("Samples in the kernel", !attributes->exclude_kernel, "%s",
               attributes->exclude_kernel ? "'sudo sysctl kernel.perf_event_paranoid=1' allows them"
                                          : "named where /proc/kallsyms shows addresses");
    print_line("Full-size kernel buffers", !perf->shrunk, "%zu KiB a CPU, stacks up to %u KiB%s",
               perf->ring_bytes >> 10, attributes->sample_stack_user >> 10,
               perf->shrunk ? "; raise 'ulimit -l'" : "");
}

static void print_perf(void)
{
    g_autoptr(GError) refusal = NULL;
    PerfRequest request = {.samples = TRUE, .frequency = 1000, .switches = TRUE};
    g_autoptr(PerfEvents) perf = perf_events_open(0, &request, &refusal);
    if (perf) {
        print_perf_details(perf);
        return;
    }
    print_line("Samples by perf events", FALSE, "%s", refusal->message);
    print_line("Scheduling", FALSE, "it needs perf events; thread totals come from /proc");
}

static void print_counter(const char *what, const char *text, const char *if_it_works)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(EventSpec) event = event_parse(text, &error);
    gboolean works = event && perf_try_counter(event, &error);
    print_line(what, works, "%s", works ? if_it_works : error->message);
}

static void print_events(void)
{
    print_counter("Software counters", "page-faults", "such as page-faults; see 'weft events'");
    print_counter("Hardware counters", "instructions", "such as instructions; see 'weft events'");
    g_autoptr(GError) no_library = NULL, no_tracepoints = NULL;
    gboolean has_library = pfm_load(&no_library) != NULL;
    print_line("Each processor's own events", has_library, "%s",
               has_library ? "named by libpfm4" : no_library->message);
    print_counter("Skylake-X CHA counters", CHA_FAMILY "*::UNC_C_CLOCKTICKS",
                  "such as the set cha-latency");
    guint count = tracepoints_try(&no_tracepoints);
    if (no_tracepoints)
        print_line("Tracepoints", FALSE, "%s", no_tracepoints->message);
    else
        print_line("Tracepoints", TRUE, "%u of them, for --ftrace", count);
}

static void print_probes(void)
{
    g_autoptr(GError) error = NULL;
    gboolean works = probes_try(&error);
    print_line("Samples by timers", works, "%s",
               error ? error->message : "at the scheduler's tick; used if perf events are refused");
    print_line("OS calls and NVTX", works, "%s",
               error ? error->message : "in programs that are linked dynamically");

    gint64 scope = kernel_setting("yama/ptrace_scope", 0);
    gboolean may_read = scope < 2 || (scope == 2 && geteuid() == 0);
    print_line("Stacks of stuck calls", may_read, "%s",
               may_read ? "read from the blocked thread"
                        : "only the caller; kernel.yama.ptrace_scope must be 0 or 1");
    g_autoptr(GError) refusal = NULL;
    gboolean may_attach =
        rights_may_read(getpid(), &refusal) && (!scope || (scope < 3 && geteuid() == 0));
    print_line("Attaching and dump", may_attach, "%s",
               refusal ? refusal->message
               : may_attach
                   ? "to this user's processes, or as root to any"
                   : "only samples and scheduling; the rest needs kernel.yama.ptrace_scope=0");
    gboolean counter = clock_counter_is_reliable();
    print_line("Fast clock", counter, "%s",
               counter ? "the processor's counter"
                       : "the kernel does not keep time by the counter, so events cost more");
}

static void print_apis(void)
{
    g_autofree char *folder = probes_folder(NULL);
    for (ApiId id = 0; folder && id < API_COUNT; id++) {
        const TracedApi *api = traced_apis[id];
        if (!api || !api->status)
            continue;
        gboolean works = FALSE;
        g_autofree char *how = api->status(folder, &works);
        print_line(api->title, works, "%s", how);
    }
}

static void print_cluster_program(void)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ?: "");
    g_autofree char *path = g_build_filename(folder, "weft-mpi", NULL);
    gboolean is_built = g_file_test(path, G_FILE_TEST_IS_EXECUTABLE);
    print_line("Totals over MPI ranks", is_built, "%s",
               is_built ? "mpirun weft-mpi stats FILE..."
                        : "install the package weft-mpi, or build weft with an MPI's headers");
}

typedef struct {
    gboolean ignored;
} Options;

static const Flag flags[] = {
    {"environment", 'e', FLAG_SWITCH, OPTION(ignored)},
    {0},
};

static gboolean run(Invocation *call, GError **error)
{
    if (*call->operands)
        return fail_usage(error, "status takes no operands");
    print_perf();
    print_probes();
    print_events();
    print_apis();
    print_cluster_program();
    return TRUE;
}

const Command status_command = {
    .name = "status",
    .summary = "Say what can be recorded here, why not, and the fix",
    .example = "weft status",
    .flags = flags,
    COMMAND_OPTIONS(Options, 0),
    .run = run,
};
