/*
 * Gives weft's variables to every program that this one starts and that can load the probes, and
 * takes them from every other. The copy is made on the stack, since after vfork little else is
 * safe.
 */
#include <alloca.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "probe/core/environment.h"

enum {
    MAX_STACK_USE = 64 << 10,
    /* For a copy that only saves time. The checks have just used as much. */
    MAX_OPTIONAL_STACK_USE = 2 << 10,
};

typedef struct {
    bool with_probes;
    int filters; /* those that this process has added */
    bool states_filters;
    bool only_drops_platform;
    size_t copy_size;       /* 0 leaves the environment as it is */
    _Atomic int32_t *count; /* where the launch was counted, or NULL */
    bool replaces_process;
} Launch;

static const char *search_path(void)
{
    const char *entry = environment_find(environ, "PATH=");
    return entry ? text_after(entry, "PATH=") : DEFAULT_SEARCH;
}

/* The kernel answers a wild pointer with EFAULT, so a wrapper must not follow one. */
static bool arguments_are_readable(const char *path, Strings argv, Strings environment)
{
    ReadablePages pages = {0};
    if (!text_is_readable(&pages, path))
        return false;
    if (!*path && argv &&
        (!is_readable(&pages, argv) || (*argv && !text_is_readable(&pages, *argv))))
        return false;
    for (Strings entry = environment; entry; entry++) {
        if (!is_readable(&pages, entry))
            return false;
        if (!*entry)
            break;
        if (!text_is_readable(&pages, *entry))
            return false;
    }
    return true;
}

static Loadable check_program(Launch *launch, Executable program, Strings environment)
{
    if (process_is_stopped)
        return (Loadable){.exists = true, .gap = GAP_PARENT_STOPPED};
    launch->filters = filters_count_if_harmless();
    if (launch->filters < 0)
        return (Loadable){.exists = true, .gap = GAP_SECCOMP};
    Loadable found = loadable_check(weft_config, program);
    /* A tool of Valgrind's would take the probes' work for the program's, and find faults in it. */
    if (found.gap == GAP_STATIC && environment_find(environment, "VALGRIND_LAUNCHER="))
        found.gap = GAP_VALGRIND;
    return found;
}

static Launch launch_begin(Executable program, Strings argv, Strings environment,
                           bool replaces_process)
{
    Launch launch = {0};
    if (!session)
        process_join();
    if (!*session_entry || !arguments_are_readable(program.path, argv, environment) ||
        !environment_is_ours(environment))
        return launch;
    launch.copy_size = environment_copy_size(environment);
    /* With this variable, as from ldd, the loader would list the probes as the program's needs. */
    if (!session || !recorder_is_there() ||
        environment_find(environment, "LD_TRACE_LOADED_OBJECTS="))
        return launch;

    Loadable found = check_program(&launch, program, environment);
    launch.with_probes = !gap_forbids_variables(found.gap);
    launch.states_filters = launch.filters || found.gap == GAP_STATIC;
    if (launch.with_probes && !launch.states_filters && !environment_lacks_probes(environment)) {
        /* A spawn may change its folder, and then run another file than the one that was checked.
         */
        launch.only_drops_platform = found.has_our_loader &&
                                     (replaces_process || *program.path == '/') &&
                                     launch.copy_size <= MAX_OPTIONAL_STACK_USE;
        launch.copy_size = launch.only_drops_platform ? launch.copy_size : 0;
    }
    const char *name = *program.path || !argv || !*argv ? program.path : *argv;
    launch.count = found.exists ? loadable_note_gap(session, found.gap, name) : NULL;
    launch.replaces_process = replaces_process && found.exists && !writers_are_borrowed();
    /* gVisor keeps a timer's pending signal for the new program, which would die of it. */
    if (launch.replaces_process)
        weft_sampler_pause();
    if (replaces_process && found.exists)
        limits_drop_credit();
    return launch;
}

static Strings launch_environment(const Launch *launch, Strings environment, void *memory)
{
    if (!launch->copy_size || !memory)
        return environment;
    if (launch->only_drops_platform)
        return environment_without_platform(environment, memory);
    int filters = launch->states_filters ? (int)inherited_filters + launch->filters : -1;
    return launch->with_probes ? environment_with_probes(environment, filters, memory)
                               : environment_without_probes(environment, memory);
}

static void launch_failed(const Launch *launch)
{
    if (launch->count)
        --*launch->count;
    if (launch->replaces_process)
        weft_sampler_resume();
}

/* Returns `call`, made with `environment` changed. Anything but 0 means that it failed. */
#define RETURN_LAUNCH(replaces_process, call, ...) \
    Launch launch = launch_begin((Executable){__VA_ARGS__}, argv, environment, replaces_process); \
    void *mapped = launch.copy_size > MAX_STACK_USE ? weft_map_memory(launch.copy_size) : NULL; \
    void *memory = launch.copy_size > MAX_STACK_USE ? mapped : alloca(launch.copy_size + 1); \
    environment = launch_environment(&launch, environment, memory); \
    int result = call; \
    if (result != 0) \
        launch_failed(&launch); \
    weft_unmap_memory(mapped, launch.copy_size); \
    return result

INTERPOSE(int, execve, (const char *path, Strings argv, Strings environment))
{
    RETURN_LAUNCH(true, NEXT(execve)(path, argv, environment), AT_FDCWD, path);
}

INTERPOSE(int, execvpe, (const char *file, Strings argv, Strings environment))
{
    RETURN_LAUNCH(true, NEXT(execvpe)(file, argv, environment), AT_FDCWD, file, search_path());
}

INTERPOSE(int, fexecve, (int fd, Strings argv, Strings environment))
{
    RETURN_LAUNCH(true, NEXT(fexecve)(fd, argv, environment), fd, "");
}

static int exec_at(long number, int folder, const char *path, Strings argv, Strings environment,
                   int how)
{
    RETURN_LAUNCH(true,
                  number == SYS_execve
                      ? (int)NEXT(syscall)(number, path, argv, environment)
                      : (int)NEXT(syscall)(number, folder, path, argv, environment, how),
                  folder, path);
}

INTERPOSE(int, execveat, (int folder, const char *path, Strings argv, Strings environment, int how))
{
    return exec_at(SYS_execveat, folder, path, argv, environment, how);
}

long launch_by_system_call(long number, long a, long b, long c, long d, long e)
{
    return number == SYS_execve
               ? exec_at(number, AT_FDCWD, (const char *)a, (Strings)b, (Strings)c, 0)
               : exec_at(number, (int)a, (const char *)b, (Strings)c, (Strings)d, (int)e);
}

#define INTERPOSE_SPAWN(name, search) \
    int core_##name SPAWN_PARAMETERS \
    { \
        RETURN_LAUNCH(false, NEXT(name)(pid, path, actions, attributes, argv, environment), \
                      AT_FDCWD, path, search); \
    }
INTERPOSE_SPAWN(posix_spawn, NULL)
INTERPOSE_SPAWN(posix_spawnp, search_path())

INTERPOSE(int, execv, (const char *path, Strings argv))
{
    return interposed_execve(path, argv, environ);
}

INTERPOSE(int, execvp, (const char *file, Strings argv))
{
    return interposed_execvpe(file, argv, environ);
}

static int exec_list(int (*exec)(const char *, Strings, Strings), const char *path, char *first,
                     va_list rest, bool environment_follows)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 1;
    for (char *argument = first; argument; argument = va_arg(counting, char *))
        count++;
    va_end(counting);

    char **argv = alloca(count * sizeof *argv);
    argv[0] = first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    return exec(path, argv, environment_follows ? va_arg(rest, Strings) : environ);
}

#define INTERPOSE_EXEC_LIST(name, exec, environment_follows) \
    INTERPOSE(int, name, (const char *path, char *first, ...)) \
    { \
        va_list rest; \
        va_start(rest, first); \
        int result = exec_list(interposed_##exec, path, first, rest, environment_follows); \
        va_end(rest); \
        return result; \
    }
INTERPOSE_EXEC_LIST(execl, execve, false)
INTERPOSE_EXEC_LIST(execle, execve, true)
INTERPOSE_EXEC_LIST(execlp, execvpe, false)

/* Text that is measured first, with no `start`, and then written. */
typedef struct {
    char *start;
    size_t length;
} ShellText;

static void put(ShellText *out, const char *text, bool quoted)
{
    for (; *text; text++) {
        if (quoted && *text == '\'')
            put(out, "'\\'", false);
        if (out->start)
            out->start[out->length] = *text;
        out->length++;
    }
}

static void put_exports(ShellText *out)
{
    put(out, "export", false);
    FOR_EACH_ENTRY (variable, weft_config->variables) {
        put(out, " '", false);
        put(out, variable, true);
        put(out, "'", false);
    }
    if (environment_lacks_preload(environ)) {
        put(out, " " PRELOAD "'", false);
        put(out, weft_config->first_preload, true);
        put(out, "'\"${LD_PRELOAD:+$LD_PRELOAD:}\"'", false);
        put(out, weft_config->preload, true);
        put(out, "'", false);
    }
    put(out, "; ", false);
}

/*
 * system and popen pass on `environ`. If the program took weft's variables out of it, this is true,
 * and the shell puts them back for the programs that it starts.
 */
static bool shell_must_export(void)
{
    Launch launch = launch_begin((Executable){AT_FDCWD, "/bin/sh"}, NULL, environ, false);
    if (!launch.copy_size || launch.only_drops_platform)
        return false;
    if (launch.with_probes && !launch.filters) {
        launch_failed(&launch);
        return true;
    }
    if (launch.with_probes) {
        launch_failed(&launch);
        loadable_note_gap(session, GAP_SECCOMP, "sh");
    }
    environment_disarm_own();
    return false;
}

#define RESTORE_IN_SHELL(command) \
    ShellText text = {0}; \
    if (shell_must_export() && command) \
        put_exports(&text); \
    if (text.length && text_length(command, MAX_STACK_USE) < MAX_STACK_USE) { \
        text = (ShellText){alloca(text.length + text_length(command, MAX_STACK_USE) + 1)}; \
        put_exports(&text); \
        text_append(text.start + text.length, command); \
        command = text.start; \
    }

int core_system(const char *command)
{
    RESTORE_IN_SHELL(command)
    return NEXT(system)(command);
}

FILE *core_popen(const char *command, const char *mode)
{
    RESTORE_IN_SHELL(command)
    return NEXT(popen)(command, mode);
}
