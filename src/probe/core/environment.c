#include "probe/core/environment.h"

#include <unistd.h>

#define NO_SESSION SESSION_VARIABLE "="
#define FILTERS FILTERS_VARIABLE "="

enum {
    /* For the variable that counts filters, a separator and the ends of strings. */
    SPARE_BYTES = 64,
};

static bool has_same_name(const char *entry, const char *variable)
{
    for (; *variable && *entry == *variable; entry++, variable++) {
        if (*variable == '=')
            return true;
    }
    return false;
}

const char *environment_find(Strings environment, const char *variable)
{
    for (; environment && *environment; environment++) {
        if (has_same_name(*environment, variable))
            return *environment;
    }
    return NULL;
}

bool environment_is_ours(Strings environment)
{
    const char *entry = environment_find(environment, NO_SESSION);
    return !entry || text_equal(entry, NO_SESSION) || text_equal(entry, session_entry);
}

static bool has_variable(Strings environment, const char *variable)
{
    const char *entry = environment_find(environment, variable);
    return entry && !text_equal(entry, NO_SESSION);
}

bool environment_lacks_preload(Strings environment)
{
    const char *entry = environment_find(environment, PRELOAD);
    return !entry || !text_contains(entry, weft_config->preload);
}

/* The program may have put an allocator in front of it. The loader skips a second mention. */
static bool lacks_first_preload(Strings environment)
{
    const char *entry = environment_find(environment, PRELOAD) ?: PRELOAD;
    return !text_after(text_after(entry, PRELOAD), weft_config->first_preload);
}

bool environment_lacks_probes(Strings environment)
{
    FOR_EACH_ENTRY (variable, weft_config->variables) {
        if (!has_variable(environment, variable))
            return true;
    }
    return environment_lacks_preload(environment) || lacks_first_preload(environment);
}

/* The pointers come first in a copy's memory, and new text after them. */
static size_t pointer_bytes(Strings environment)
{
    size_t count = 3;
    for (Strings entry = environment; entry && *entry; entry++)
        count++;
    FOR_EACH_ENTRY (variable, session ? weft_config->variables : "")
        count++;
    return count * sizeof(char *);
}

size_t environment_copy_size(Strings environment)
{
    return pointer_bytes(environment) + SPARE_BYTES +
           text_length(environment_find(environment, PRELOAD) ?: "", SIZE_MAX) +
           text_length(session ? weft_config->preload : "", SIZE_MAX) +
           text_length(session ? weft_config->first_preload : "", SIZE_MAX);
}

Strings environment_with_probes(Strings environment, int filters, void *memory)
{
    const char **entries = memory, **next = entries;
    char *text = (char *)memory + pointer_bytes(environment);
    bool lacks_first = lacks_first_preload(environment),
         lacks_last = environment_lacks_preload(environment);
    bool extends_preload = lacks_first || lacks_last;
    for (Strings entry = environment; entry && *entry; entry++) {
        if (!(extends_preload && text_after(*entry, PRELOAD)) && !text_equal(*entry, NO_SESSION) &&
            !(filters >= 0 && text_after(*entry, FILTERS)))
            *next++ = *entry;
    }
    FOR_EACH_ENTRY (variable, weft_config->variables) {
        if (!has_variable(environment, variable) &&
            !(filters >= 0 && text_after(variable, FILTERS)))
            *next++ = variable;
    }
    if (filters >= 0) {
        *next++ = text;
        text = text_append_number(text_append(text, FILTERS), filters) + 1;
    }
    if (extends_preload) {
        const char *preload = environment_find(environment, PRELOAD);
        *next++ = text;
        text =
            text_append(text_append(text, PRELOAD), lacks_first ? weft_config->first_preload : "");
        if (preload)
            text =
                text_append(text_append(text, text_after(preload, PRELOAD)), lacks_last ? ":" : "");
        text_append(text, lacks_last ? weft_config->preload : "");
    }
    *next = NULL;
    return (Strings)entries;
}

#define NO_PLATFORM_FOLDER "/////////////"
_Static_assert(sizeof NO_PLATFORM_FOLDER == sizeof PLATFORM_FOLDER, "");

static void replace_probes_folder(char *preload, const char *old, const char *new)
{
    for (char *at = preload; *at; at++) {
        const char *name = at[0] == '/' && at[1] == old[1] ? text_after(at, old) : NULL;
        if (name && text_after(name, "libweft-"))
            arch_copy(at, new, name - at);
    }
}

Strings environment_without_platform(Strings environment, void *memory)
{
    const char **entries = memory, **next = entries;
    char *text = (char *)memory + pointer_bytes(environment);
    const char *preload = environment_find(environment, PRELOAD);
    text_append(text, preload);
    replace_probes_folder(text, PLATFORM_FOLDER, NO_PLATFORM_FOLDER);
    for (Strings entry = environment; *entry; entry++)
        *next++ = *entry == preload ? text : *entry;
    *next = NULL;
    return (Strings)entries;
}

/* In place, since Go and /proc read the strings that the process started with. */
void environment_restore_platform(void)
{
    char *preload = (char *)environment_find(environ, PRELOAD);
    if (preload)
        replace_probes_folder(preload, NO_PLATFORM_FOLDER, PLATFORM_FOLDER);
}

/* Writes `entry`, which sets LD_PRELOAD, without the probes. False if nothing else is in it. */
static bool drop_probes(const char *entry, char *to)
{
    char *first = text_append(to, PRELOAD), *end = first;
    for (const char *at = entry + (first - to); *at;) {
        char *item = end, *name = end;
        do {
            name = *at == '/' || *at == ':' || *at == ' ' ? end + 1 : name;
            *end++ = *at++;
        } while (*at && *at != ':' && *at != ' ');
        *end = '\0';
        if (text_after(name, "libweft-"))
            end = item;
        /* The first of the user's does not keep the colon of a probe before it. */
        at += end == first && *at == ':';
    }
    *end = '\0';
    return end != first;
}

/* What the user had in place of one of weft's variables, which may be nothing. */
static const char *original_of(const char *entry)
{
    bool is_wefts = false;
    FOR_EACH_ENTRY (variable, session ? weft_config->variables : "")
        is_wefts |= text_equal(entry, variable);
    FOR_EACH_ENTRY (original, is_wefts ? weft_config->originals : "") {
        if (has_same_name(entry, original))
            return original;
    }
    return is_wefts || text_after(entry, NO_SESSION) || text_after(entry, FILTERS) ? NULL : entry;
}

Strings environment_without_probes(Strings environment, void *memory)
{
    const char **entries = memory, **next = entries;
    char *text = (char *)memory + pointer_bytes(environment);
    const char *preload = environment_find(environment, PRELOAD);
    for (Strings entry = environment; entry && *entry; entry++) {
        if (*entry == preload && text_contains(preload, "libweft-"))
            *next = drop_probes(preload, text) ? text : NULL;
        else
            *next = original_of(*entry);
        next += *next != NULL;
    }
    *next = NULL;
    return (Strings)entries;
}

void environment_disarm_own(void)
{
    PROBE_TABLE static char preload[4096];
    for (char **entry = environ; entry && *entry; entry++) {
        if (text_after(*entry, NO_SESSION)) {
            *entry = NO_SESSION;
        } else if (text_after(*entry, PRELOAD) && text_contains(*entry, "libweft-") &&
                   text_length(*entry, sizeof preload) < sizeof preload) {
            drop_probes(*entry, preload);
            *entry = preload;
        }
    }
}
