/* A process's command line, rank and peak memory. It may be gone before /proc could be asked. */
#include <fcntl.h>
#include <sys/resource.h>

#include "probe/bytes.h"
#include "probe/core/core.h"
#include "wire/process_facts.h"

enum {
    LONGEST_VARIABLE = 48,
    STATUS_BYTES = 1536, /* /proc/self/status, as far as its memory */
};

static char **arguments, **variables;
static const char *first_argument;
static char first_argument_at_start[sizeof((ProcessFacts *)0)->title];
static uint32_t last_pid;
static uint64_t peak_at_start;

/* glibc passes these to constructors. This one comes before that which joins the recording. */
__attribute__((constructor(101))) static void keep_arguments(int count, char **argv, char **envp)
{
    arguments = argv;
    variables = envp;
    first_argument = count > 0 && argv ? argv[0] : NULL;
}

/* Whole or not at all: a secret may be known only by how it ends. */
static bool append(char *list, size_t room, uint32_t *size, const char *text)
{
    if (text_length(text, room - *size) == room - *size)
        return false;
    *size = text_append(list + *size, text) + 1 - list;
    return true;
}

static bool may_give_rank(const char *variable)
{
    return text_after(variable, "RANK=") || text_after(variable, "PMI") ||
           text_after(variable, "OMPI_COMM_WORLD_R") || text_after(variable, "SLURM_PROCID=") ||
           text_after(variable, "SLURM_JOB_ID=") || text_after(variable, "SLURM_STEP_ID=");
}

static void describe_program(ProcessFacts *facts)
{
    uint32_t size = 0;
    for (char **word = arguments; first_argument && *word && !facts->is_cut; word++)
        facts->is_cut = !append(facts->command, sizeof facts->command, &size, *word);
    facts->command_size = size;
    if (size)
        append(first_argument_at_start, sizeof first_argument_at_start, &(uint32_t){0},
               first_argument);
    size = 0;
    for (char **each = variables; each && *each; each++) {
        if (may_give_rank(*each) && text_length(*each, LONGEST_VARIABLE) < LONGEST_VARIABLE)
            append(facts->variables, sizeof facts->variables, &size, *each);
    }
    facts->variables_size = size;
}

static uint64_t peak_since_fork(void)
{
    struct rusage usage = {0};
    system_call(SYS_getrusage, RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

void facts_begin_process(void)
{
    ProcessFacts *facts = process_facts_in(arena);
    facts->is_fork = last_pid != 0;
    long parent = last_pid ?: system_call(SYS_getppid);
    facts->parent = parent > 0 ? parent : 0;
    last_pid = arena->own_pid;
    peak_at_start = facts->is_fork ? 0 : peak_since_fork();
    if (!facts->is_fork)
        describe_program(facts);
    facts->has_begun = true;
}

static uint64_t peak_rss_kib(void)
{
    /* That is much quicker than /proc, but unless it has grown it may be from before the exec. */
    uint64_t peak = peak_since_fork();
    if (peak > peak_at_start)
        return peak;
    long fd = system_call(SYS_openat, AT_FDCWD, "/proc/self/status", O_CLOEXEC);
    if (fd < 0)
        return 0;
    char status[STATUS_BYTES];
    long size = system_call(SYS_read, fd, status, sizeof status - 1);
    system_call(SYS_close, fd);
    status[size > 0 ? size : 0] = '\0';
    for (const char *at = status; *at; at++) {
        const char *value = *at == '\n' ? text_after(at + 1, "VmHWM:") : NULL;
        while (value && (*value == ' ' || *value == '\t'))
            value++;
        if (value)
            return text_contains(value, "\n") ? text_number(value) : 0;
    }
    return 0;
}

void facts_end_process(void)
{
    ProcessFacts *facts = process_facts_in(arena);
    /* The child of a vfork has its parent's memory. */
    if (facts->has_ended || system_call(SYS_getpid) != arena->own_pid)
        return;
    facts->peak_rss_kib = peak_rss_kib();
    size_t room = sizeof facts->title;
    size_t size =
        *first_argument_at_start ? weft_read_memory(facts->title, first_argument, room) : 0;
    if (text_length(facts->title, size) == size ||
        text_equal(facts->title, first_argument_at_start))
        facts->title[0] = '\0';
    facts->has_ended = true;
}
