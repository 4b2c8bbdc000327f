/*
 * Keeps weft's variables in the environment of every program that this one starts. The copy is
 * made on the stack, since after vfork nothing else is safe.
 */
#include <alloca.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "probe/core/core.h"

#define PRELOAD "LD_PRELOAD="

enum {
    MAX_STACK_USE = 64 << 10,
};

typedef char *const *Strings;

#define FOR_EACH_VARIABLE(variable) \
    for (const char *variable = weft_config->variables; *variable; \
         variable += text_length(variable, SIZE_MAX) + 1)

static size_t count_strings(Strings strings)
{
    size_t count = 0;
    while (strings && strings[count])
        count++;
    return count;
}

/* The entry with the same name as `variable`, which is NAME=value. */
static const char *find_entry(Strings environment, const char *variable)
{
    for (; environment && *environment; environment++) {
        for (size_t i = 0; variable[i] && (*environment)[i] == variable[i]; i++) {
            if (variable[i] == '=')
                return *environment;
        }
    }
    return NULL;
}

static bool lacks_preload(const char *entry)
{
    return !entry || !text_contains(entry, weft_config->preload);
}

/* Another session's variable means that a weft inside this one is starting its program. */
static bool is_ours_to_record(Strings environment)
{
    if (!session || !recorder_is_there())
        return false;
    const char *entry = find_entry(environment, weft_config->variables);
    return !entry || text_equal(entry, weft_config->variables);
}

/* The bytes that restore_environment needs, or 0 to leave the environment as it is. */
static size_t restored_size(Strings environment)
{
    if (!is_ours_to_record(environment))
        return 0;
    const char *preload = find_entry(environment, PRELOAD);
    size_t added = lacks_preload(preload);
    FOR_EACH_VARIABLE (variable)
        added += !find_entry(environment, variable);
    size_t size = (count_strings(environment) + added + 1) * sizeof(char *) + sizeof PRELOAD + 1 +
                  text_length(preload ? preload : "", SIZE_MAX) +
                  text_length(weft_config->preload, SIZE_MAX);
    return added && size <= MAX_STACK_USE ? size : 0;
}

static Strings restore_environment(Strings environment, void *memory)
{
    const char **entries = memory, **next = entries;
    const char *preload = find_entry(environment, PRELOAD);
    bool extend_preload = lacks_preload(preload);
    for (Strings entry = environment; entry && *entry; entry++) {
        if (!extend_preload || !text_after(*entry, PRELOAD))
            *next++ = *entry;
    }
    FOR_EACH_VARIABLE (variable) {
        if (!find_entry(environment, variable))
            *next++ = variable;
    }
    if (extend_preload) {
        char *text = (char *)(next + 2);
        *next++ = text;
        text = preload ? text_append(text_append(text, preload), ":") : text_append(text, PRELOAD);
        text_append(text, weft_config->preload);
    }
    *next = NULL;
    return (Strings)entries;
}

/* The recorder holds this count against the programs that joined, to tell of those it missed. */
static void count_program(Strings environment, int change)
{
    if (is_ours_to_record(environment))
        session->programs_started += (uint32_t)change;
}

/* Returns `call`, made with `environment` restored. Anything but 0 means that it failed. */
#define RETURN_LAUNCH(environment, call) \
    size_t size = restored_size(environment); \
    if (size) \
        environment = restore_environment(environment, alloca(size)); \
    count_program(environment, 1); \
    int result = call; \
    if (result != 0) \
        count_program(environment, -1); \
    return result

INTERPOSE(int, execve, (const char *path, Strings argv, Strings environment))
{
    RETURN_LAUNCH(environment, NEXT(execve)(path, argv, environment));
}

INTERPOSE(int, execvpe, (const char *file, Strings argv, Strings environment))
{
    RETURN_LAUNCH(environment, NEXT(execvpe)(file, argv, environment));
}

INTERPOSE(int, fexecve, (int fd, Strings argv, Strings environment))
{
    RETURN_LAUNCH(environment, NEXT(fexecve)(fd, argv, environment));
}

INTERPOSE(int, execveat, (int folder, const char *path, Strings argv, Strings environment, int how))
{
    int (*next)(int, const char *, Strings, Strings, int) = NEXT_ADDRESS(execveat);
    RETURN_LAUNCH(environment, next(folder, path, argv, environment, how));
}

#define INTERPOSE_SPAWN(name) \
    INTERPOSE(int, name, \
              (pid_t * pid, const char *path, const posix_spawn_file_actions_t *actions, \
               const posix_spawnattr_t *attributes, Strings argv, Strings environment)) \
    { \
        RETURN_LAUNCH(environment, NEXT(name)(pid, path, actions, attributes, argv, environment)); \
    }
INTERPOSE_SPAWN(posix_spawn)
INTERPOSE_SPAWN(posix_spawnp)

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
    FOR_EACH_VARIABLE (variable) {
        put(out, " '", false);
        put(out, variable, true);
        put(out, "'", false);
    }
    if (lacks_preload(find_entry(environ, PRELOAD))) {
        put(out, " " PRELOAD "\"${LD_PRELOAD:+$LD_PRELOAD:}\"'", false);
        put(out, weft_config->preload, true);
        put(out, "'", false);
    }
    put(out, "; ", false);
}

/*
 * system and popen pass on `environ`, which is not ours to change. If the program took weft's
 * variables out of it, the shell puts them back for the programs that it starts.
 */
#define RESTORE_IN_SHELL(command) \
    ShellText text = {0}; \
    if (command && restored_size(environ)) \
        put_exports(&text); \
    else \
        count_program(environ, 1); \
    if (text.length && text_length(command, MAX_STACK_USE) < MAX_STACK_USE) { \
        text = (ShellText){alloca(text.length + text_length(command, MAX_STACK_USE) + 1)}; \
        put_exports(&text); \
        text_append(text.start + text.length, command); \
        command = text.start; \
    }

INTERPOSE(int, system, (const char *command))
{
    RESTORE_IN_SHELL(command)
    return NEXT(system)(command);
}

INTERPOSE(FILE *, popen, (const char *command, const char *mode))
{
    RESTORE_IN_SHELL(command)
    return NEXT(popen)(command, mode);
}
