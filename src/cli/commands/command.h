/* A command is one file in this folder that defines a Command, and a line in commands.c. */
#pragma once

#include "cli/flags/flags.h"

typedef struct Command Command;

/* One run of a command, after its flags have been parsed. */
typedef struct {
    const Command *command;
    void *options; /* a copy of the command's defaults, with the values of the flags stored in it */
    GStrv operands;
    int exit_status; /* for a failure with a status other than 1; minus a signal to die of it */
} Invocation;

struct Command {
    const char *name;
    const char *operands; /* as shown after the flags in the usage line */
    const char *summary;
    const char *example;
    /* The first operand ends the flags, because what follows belongs to another program. */
    gboolean operands_end_flags;
    const Flag *flags;
    const void *defaults; /* the struct that the flags' offsets refer to */
    size_t options_size;
    /* It may fail without setting `error` if it has printed the cause itself. */
    gboolean (*run)(Invocation *call, GError **error);
};

/* Sets `defaults` and `options_size`: COMMAND_OPTIONS(Options, .port = 80). */
#define COMMAND_OPTIONS(Type, ...) \
    .defaults = &(const Type){__VA_ARGS__}, .options_size = sizeof(Type)

enum {
    EXIT_USAGE = 2,
};

/* Prints each text as a line on stderr. */
void print_notes(const GPtrArray *notes);

/* Parses the flags, runs it and prints any error. `argv[0]` is its name. Returns the exit status.
 */
int command_run(const Command *command, char **argv);
