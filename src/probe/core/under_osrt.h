/* The functions that both the core and osrt wrap. In one library with it, osrt calls the core's. */
#pragma once

#include <spawn.h>
#include <stdio.h>

#include "probe/probe.h"

#ifdef CORE_WITHIN_OSRT
#define UNDER_OSRT(type, name, parameters) type core_##name parameters
#else
#define UNDER_OSRT(type, name, parameters) PROBE_EXPORT type core_##name parameters __asm__(#name)
#endif

#define SPAWN_PARAMETERS \
    (pid_t * pid, const char *path, const posix_spawn_file_actions_t *actions, \
     const posix_spawnattr_t *attributes, char *const *argv, char *const *environment)

UNDER_OSRT(int, mlockall, (int flags));
UNDER_OSRT(FILE *, popen, (const char *command, const char *mode));
UNDER_OSRT(int, posix_spawn, SPAWN_PARAMETERS);
UNDER_OSRT(int, posix_spawnp, SPAWN_PARAMETERS);
UNDER_OSRT(int, pthread_create,
           (pthread_t * thread, const pthread_attr_t *attributes, void *(*function)(void *),
            void *argument));
UNDER_OSRT(int, system, (const char *command));
#define CALLS_UNDER_OSRT(X) \
    X(mlockall) X(popen) X(posix_spawn) X(posix_spawnp) X(pthread_create) X(system)

/* The function that takes a call of syscall() with these first arguments. */
void *before_syscall(long number, long a, long b, const void *c);
