#include "record/sources/probes/probes.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "record/core/program/program.h"
#include "record/sources/kernel/perf_call.h"
#include "record/sources/probes/arena.h"
#include "record/sources/probes/folder.h"
#include "record/sources/probes/gaps.h"
#include "wire/loadable.h"

typedef struct {
    const RecordOptions *options;
    Recording *recording;
    Session *session;
    char *preload;
    GPtrArray *variables;
    ApiRun apis;
    GPtrArray *arenas;  /* in order of arrival */
    GHashTable *by_pid; /* the latest arena of each process */
    guint32 edges_taken;
    Gap gap; /* of the program itself */
} Probes;

long weft_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    return arch_syscall(number, a, b, c, d, e, f);
}

static gboolean perf_is_refused(void)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .disabled = 1, .exclude_kernel = 1};
    int fd = perf_call(&attributes, 0, -1, -1);
    if (fd >= 0)
        close(fd);
    return fd < 0;
}

/* gVisor, whose timers fire at any moment, calls itself Linux 4.4. */
static gboolean timers_interrupt_calls(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, ARCH_DEFERS_TIMERS_SINCE) < 0;
}

static gboolean timers_will_interrupt_calls(const RecordOptions *options)
{
    return timers_interrupt_calls() && (options->sampler == SAMPLER_TIMER ||
                                        (options->sampler == SAMPLER_AUTO && perf_is_refused()));
}

/* See src/probe/CMakeLists.txt. A shell or make that expands the word leaves a path that works. */
static void choose_by_platform(GString *preload, const char *folder, SessionConfig *config)
{
    const char *platform = (const char *)getauxval(AT_PLATFORM);
    g_autofree char *links = g_build_filename(folder, platform ?: "", NULL);
    g_autofree char *core = platform ? api_probe_path(links, "core") : NULL;
    g_snprintf(config->core_path, sizeof config->core_path, "%s/libweft-core.so",
               core ? links : folder);
    g_autofree char *plain = g_strconcat(folder, "/libweft-", NULL);
    g_autofree char *chosen = g_strconcat(folder, PLATFORM_FOLDER "libweft-", NULL);
    if (core)
        g_string_replace(preload, plain, chosen, 0);
}

static void add_to_list(char *list, size_t size, const char *entry)
{
    char *end = list;
    while (*end)
        end += strlen(end) + 1;
    /* One that is too long still reaches children that keep their environment. */
    if (end + strlen(entry) + 2 <= list + size)
        g_stpcpy(end, entry);
}

static void share_variables(const Probes *probes, GStrv environment, SessionConfig *config)
{
    g_strlcpy(config->preload, probes->preload, sizeof config->preload);
    for (char **variable = (char **)probes->variables->pdata; *variable; variable++) {
        add_to_list(config->variables, sizeof config->variables, *variable);
        size_t name_length = strcspn(*variable, "=") + 1;
        for (GStrv entry = environment; entry && *entry; entry++) {
            if (strncmp(*entry, *variable, name_length) == 0)
                add_to_list(config->originals, sizeof config->originals, *entry);
        }
    }
}

static char *extended(GStrv environment, const char *name, const char *item)
{
    const char *old = g_environ_getenv(environment, name);
    return old && *old ? g_strconcat(old, ":", item, NULL) : g_strdup(item);
}

static Gap check_program(const RecordOptions *options, GStrv environment, SessionConfig *config)
{
    Dl_info loader;
    struct stat file = {0};
    if (dladdr((void *)getauxval(AT_BASE), &loader))
        stat(loader.dli_fname, &file);
    config->loader_device = file.st_dev;
    config->loader_inode = file.st_ino;
    config->network_namespace = loadable_network_namespace();
    const char *search = g_environ_getenv(environment, "PATH") ?: DEFAULT_SEARCH;
    return options->command
               ? loadable_check(config, (Executable){AT_FDCWD, options->command[0], search}).gap
               : GAP_NONE;
}

static void plan_launch(Probes *probes, const char *folder, GStrv environment)
{
    const RecordOptions *options = probes->options;
    ApiLaunch launch = {options,           probes->recording,  folder,
                        environment,       g_string_new(NULL), probes->variables,
                        g_string_new(NULL)};
    g_string_printf(launch.preload, "%s/libweft-%s.so", folder,
                    options_trace(options, "osrt") ? "osrt" : "core");
    if (timers_will_interrupt_calls(options))
        g_string_append_printf(launch.preload, ":%s/libweft-pause.so", folder);
    api_set_variable(&launch, SESSION_VARIABLE, session_name(probes->session));
    /* For a program with default options of its own, which hide those of the core probe. */
    g_autofree char *sanitizer =
        extended(environment, "ASAN_OPTIONS", "verify_asan_link_order=0:intercept_tls_get_addr=0");
    api_set_variable(&launch, "ASAN_OPTIONS", sanitizer);
    g_autofree char *nvtx = api_probe_path(folder, "nvtx");
    if (nvtx && options_trace(options, "nvtx"))
        api_set_variable(&launch, "NVTX_INJECTION64_PATH", nvtx);
    if (options->pytorch && api_preload_probe(&launch, "pytorch", "its probe"))
        api_set_variable(&launch, "WEFT_PYTORCH", options->pytorch);
    apis_start(&probes->apis, &launch);

    SessionConfig *config = session_config(probes->session);
    choose_by_platform(launch.preload, folder, config);
    probes->preload = g_string_free(launch.preload, FALSE);
    choose_by_platform(launch.first_preload, folder, config);
    g_strlcpy(config->first_preload, launch.first_preload->str, sizeof config->first_preload);
    g_string_free(launch.first_preload, TRUE);
    probes->gap = check_program(options, environment, config);
    g_autofree char *filters = g_strdup_printf("%u", loadable_filter_count());
    if (probes->gap == GAP_STATIC || !g_str_equal(filters, "0"))
        api_set_variable(&launch, FILTERS_VARIABLE, filters);
    share_variables(probes, environment, config);
}

static Session *new_session(char **folder, GError **error)
{
    *folder = probes_folder(error);
    return *folder ? session_new(error) : NULL;
}

gboolean probes_try(GError **error)
{
    g_autofree char *folder = NULL;
    g_autoptr(Session) session = new_session(&folder, error);
    return session != NULL;
}

/* The probes of a weft that is profiling this one are left out: a process has room for one core. */
static GStrv with_variables(const Probes *probes, GStrv plain)
{
    GStrv environment = environment_with(g_strdupv(plain), (char **)probes->variables->pdata);
    g_auto(GStrv) libraries = g_strsplit(g_environ_getenv(plain, "LD_PRELOAD") ?: "", ":", -1);
    g_autoptr(GString) preload = g_string_new(session_config(probes->session)->first_preload);
    for (GStrv library = libraries; *library; library++) {
        if (strchr(*library, ' ') || !strstr(*library, "/libweft-"))
            g_string_append_printf(preload, "%s:", *library);
    }
    g_string_append(preload, probes->preload);
    return g_environ_setenv(environment, "LD_PRELOAD", preload->str, TRUE);
}

/* Any other program is spared the probes where nothing is traced. */
static gboolean wants_probes(const RecordOptions *options)
{
    g_autofree char *name = g_path_get_basename(options->command ? options->command[0] : "");
    gboolean is_python = g_str_has_prefix(name, "python") || g_str_has_suffix(name, ".py");
    return options->traces->len ||
           (is_python && options->python_sampling && options->sampler != SAMPLER_NONE);
}

static void *create(Recording *recording, Target *target, GError **error G_GNUC_UNUSED)
{
    const RecordOptions *options = recording->options;
    if (target->running || (!wants_probes(options) && options->sampler != SAMPLER_TIMER &&
                            options->sampler != SAMPLER_AUTO))
        return NULL;
    g_autofree char *folder = NULL;
    g_autoptr(GError) refusal = NULL;
    Session *session = new_session(&folder, &refusal);
    if (!session) {
        recording_note(recording, SEVERITY_WARNING,
                       "calls, NVTX and timer samples cannot be recorded: %s", refusal->message);
        return NULL;
    }
    Probes *probes = g_new0(Probes, 1);
    probes->options = options;
    probes->recording = recording;
    probes->session = session;
    probes->arenas = g_ptr_array_new();
    probes->by_pid = g_hash_table_new(NULL, NULL);
    probes->variables = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    plan_launch(probes, folder, target->environment);
    target->environment_with_probes = with_variables(probes, target->environment);
    return probes;
}

static void free_probes(void *source)
{
    Probes *probes = source;
    session_free(probes->session);
    g_ptr_array_set_free_func(probes->arenas, (GDestroyNotify)arena_free);
    g_ptr_array_unref(probes->arenas);
    apis_finish(&probes->apis, probes->recording);
    g_hash_table_unref(probes->by_pid);
    g_ptr_array_unref(probes->variables);
    g_free(probes->preload);
    g_free(probes);
}

/* They may only have stood by, in case perf events were refused. */
static gboolean is_needed(void *source, const Target *target G_GNUC_UNUSED,
                          GError **error G_GNUC_UNUSED)
{
    const Probes *probes = source;
    return wants_probes(probes->options) || probes->recording->sampler != SAMPLER_PERF;
}

/* A probe must know whether a socket's peer can be on this host. */
static void list_host_addresses(SessionConfig *config)
{
    struct ifaddrs *all = NULL;
    getifaddrs(&all);
    for (const struct ifaddrs *each = all; each && config->host_address_count < MAX_HOST_ADDRESSES;
         each = each->ifa_next) {
        int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
        if (family == AF_INET || family == AF_INET6)
            config->host_addresses[config->host_address_count++] = host_address_of(each->ifa_addr);
    }
    freeifaddrs(all);
}

static void switch_on(void *source, gboolean on)
{
    Probes *probes = source;
    Clock *clock = &probes->recording->clock;
    clock_advance(clock);
    session_config(probes->session)->off_since =
        on ? SWITCHED_ON : clock->start_ticks + clock->latest_ticks;
}

/* In this order, since a probe adds its edge before it lowers the count. */
static gboolean needs_switch_on(void *source)
{
    Probes *probes = source;
    const SessionControl *control = session_control(probes->session);
    return window_has_capture_range(&probes->options->window) &&
           (control->captures_beginning > 0 || control->edge_count != probes->edges_taken);
}

static gboolean start(void *source, Target *target, GError **error)
{
    Probes *probes = source;
    const RecordOptions *options = probes->options;
    Recording *recording = probes->recording;
    SessionConfig *config = session_config(probes->session);
    config->ticks_from_counter = recording->clock.from_counter;
    config->report_threads = !recording->kernel_reports_tasks;
    config->copy_sampled_stacks = options->backtrace != BACKTRACE_NONE;
    config->sample_period_ns =
        recording->sampler == SAMPLER_TIMER ? recording->sample_period_ns : 0;
    config->python_frames = options_want_python_frames(options);
    if (config->python_frames && recording->sampler == SAMPLER_PERF && !options->sample_event)
        config->python_period_ns = recording->sample_period_ns;
    config->timers_interrupt_calls = timers_interrupt_calls();
    config->call_threshold_ticks = clock_ticks_in(&recording->clock, options->call_threshold_ns);
    config->backtrace_threshold_ticks =
        options->backtrace == BACKTRACE_NONE
            ? G_MAXUINT64
            : clock_ticks_in(&recording->clock, options->backtrace_threshold_ns);
    config->millisecond_ticks = clock_ticks_in(&recording->clock, MILLISECOND);
    config->follows_peers = options_trace(options, "osrt");
    config->heap_interval = options->heap_interval;
    config->file_access = options->file_access;
    if (config->follows_peers)
        list_host_addresses(config);
    config->cuda = options->cuda;
    config->nvtx_filter = options->nvtx_filter;
    config->capture_by_cuda_profiler = options->window.capture_by_cuda_profiler;
    if (options->window.capture_range) {
        g_strlcpy(config->capture_range, options->window.capture_range,
                  sizeof config->capture_range);
        g_strlcpy(config->capture_domain, options->window.capture_domain,
                  sizeof config->capture_domain);
    }
    session_control(probes->session)->busy_cpu = -1;
    switch_on(probes, recording->is_switched_on);
    decoder_write_call_names(recording->journal);
    loadable_note_gap(session_control(probes->session), probes->gap, options->command[0]);
    target->gets_probes = !gap_forbids_variables(probes->gap);
    target->marker = g_strdup(probes->variables->pdata[0]);
    return session_start(probes->session, &recording->clock, error);
}

static void add_fds(void *source, Array *fds)
{
    source_add_fd(fds, session_doorbell_fd(((Probes *)source)->session));
}

/* Where a ring has filled up since the last call. */
static int busy_cpu(void *source)
{
    return atomic_exchange(&session_control(((Probes *)source)->session)->busy_cpu, -1);
}

/* A process that joins again has run another program, and is done with its old arena. */
static void adopt(Probes *probes, Arrival *arrival)
{
    Arena *previous = g_hash_table_lookup(probes->by_pid, GUINT_TO_POINTER(arrival->pid));
    if (previous)
        previous->is_gone = TRUE;
    Arena *arena = arena_new(probes->recording, &probes->apis, arrival,
                             probes->options->backtrace == BACKTRACE_NONE);
    g_ptr_array_add(probes->arenas, arena);
    g_hash_table_insert(probes->by_pid, GUINT_TO_POINTER(arrival->pid), arena);
}

static void mark(void *source)
{
    Probes *probes = source;
    self_sampled_begin_pass(probes->recording->self_sampled);
    session_answer(probes->session);
    g_autoptr(GPtrArray) arrivals = session_take_arrivals(probes->session);
    for (guint i = 0; i < arrivals->len; i++)
        adopt(probes, arrivals->pdata[i]);
    for (guint i = 0; i < probes->arenas->len; i++)
        arena_mark(probes->arenas->pdata[i]);
}

static void move_window(void *source)
{
    Probes *probes = source;
    SessionControl *control = session_control(probes->session);
    Recording *recording = probes->recording;
    for (guint i = 0; i < CAPTURE_EDGE_SLOTS; i++) {
        guint64 edge =
            atomic_exchange(&control->edges[probes->edges_taken % CAPTURE_EDGE_SLOTS], 0);
        if (!edge)
            break;
        probes->edges_taken++;
        gint64 time = 0;
        clock_advance(&recording->clock);
        if (clock_convert(&recording->clock, edge >> 1, &time)) {
            window_advance(&recording->window, time);
            window_range_edge(&recording->window, time, edge & 1);
        }
    }
}

static void drain(void *source, gint64 now)
{
    Probes *probes = source;
    SessionControl *control = session_control(probes->session);
    guint kept = 0;
    for (guint i = 0; i < probes->arenas->len; i++) {
        Arena *arena = probes->arenas->pdata[i];
        control->heartbeat++;
        arena_drain(arena, now);
        if (!arena->is_gone) {
            probes->arenas->pdata[kept++] = arena;
            continue;
        }
        gpointer pid = GUINT_TO_POINTER(arena->arrival->pid);
        if (g_hash_table_lookup(probes->by_pid, pid) == arena)
            g_hash_table_remove(probes->by_pid, pid);
        arena_free(arena);
    }
    g_ptr_array_set_size(probes->arenas, (gint)kept);
}

static void inspect(void *source, gint64 blocked_since, gint64 now)
{
    Probes *probes = source;
    for (guint i = 0; i < probes->arenas->len; i++)
        arena_inspect(probes->arenas->pdata[i], blocked_since, now);
    SessionControl *control = session_control(probes->session);
    Journal *journal = probes->recording->journal;
    journal_loss(journal, LOSS_FORKS, atomic_exchange(&control->forks_not_joined, 0));
    journal_loss(journal, LOSS_CAPTURE_EDGES, atomic_exchange(&control->edges_lost, 0));
    journal_loss(journal, LOSS_TIMERS, atomic_exchange(&control->timers_refused, 0));
}

static gboolean flush(void *source)
{
    Probes *probes = source;
    SessionConfig *config = session_config(probes->session);
    const Recording *recording = probes->recording;
    if (!recording->is_ending)
        config->flush_requests = recording->report_count;
    if (!atomic_exchange(&config->closing, recording->is_ending))
        syscall(SYS_futex, &config->closing, FUTEX_WAKE, G_MAXINT);
    return apis_hold_events(&probes->apis, recording);
}

static void note_gaps(void *source)
{
    Probes *probes = source;
    const SessionControl *control = session_control(probes->session);
    const SessionConfig *config = session_config(probes->session);
    const RecordOptions *options = probes->options;
    if (!wants_probes(options) && !config->sample_period_ns)
        return;
    static const char zeros[sizeof control->guard];
    if (control->closed || memcmp(control->guard, zeros, sizeof zeros) != 0) {
        recording_note(probes->recording, SEVERITY_WARNING,
                       "the program overwrote memory that it shares with weft; events are missing");
        return;
    }
    g_autofree char *unjoined = tasks_unjoined_programs(probes->recording->tasks);
    gaps_tell(probes->recording, control, config, unjoined);
}

const SourceType probes_source = {
    .create = create,
    .open = is_needed,
    .start = start,
    .add_fds = add_fds,
    .busy_cpu = busy_cpu,
    .switch_on = switch_on,
    .needs_switch_on = needs_switch_on,
    .mark = mark,
    .move_window = move_window,
    .drain = drain,
    .inspect = inspect,
    .flush = flush,
    .finish = note_gaps,
    .free = free_probes,
};
