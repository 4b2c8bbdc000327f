#include "symbols/kernel_name.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <string.h>

enum {
    /* The demangler's own limit is 1,024 bytes, which many template kernels pass. It recurses. */
    LONGEST_DEMANGLED = 8192,
    OPTIONS = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
};

static gboolean can_be_demangled(const char *name)
{
    return g_str_has_prefix(name, "_Z") && strlen(name) <= LONGEST_DEMANGLED;
}

char *kernel_full_name(const char *mangled)
{
    return (can_be_demangled(mangled) ? cplus_demangle_v3(mangled, OPTIONS) : NULL)
               ?: g_strdup(mangled);
}

/* The part of `part` that holds the function's own name, or NULL. */
static const struct demangle_component *toward_name(const struct demangle_component *part)
{
    switch (part->type) {
    case DEMANGLE_COMPONENT_TYPED_NAME:
    case DEMANGLE_COMPONENT_TEMPLATE:
    case DEMANGLE_COMPONENT_TAGGED_NAME:
    case DEMANGLE_COMPONENT_CLONE:
        return part->u.s_binary.left;
    case DEMANGLE_COMPONENT_QUAL_NAME:
    case DEMANGLE_COMPONENT_LOCAL_NAME:
        return part->u.s_binary.right;
    default:
        return NULL;
    }
}

/* Going back from `end` over brackets of any kind, the place after the last of `stops` outside
 * them. */
static const char *after_last(const char *name, const char *end, const char *stops)
{
    for (int depth = 0; end > name && (depth || !strchr(stops, end[-1])); end--)
        depth += (strchr(")>]}", end[-1]) != NULL) - (strchr("(<[{", end[-1]) != NULL);
    return end;
}

/* Other profilers give a name that is demangled already, as in "void at::fill<int>(int*)". */
static char *shorten_full_name(const char *name)
{
    const char *close = strrchr(name, ')');
    const char *start = close ? after_last(name, close + 1, ": ") : name;
    size_t length = strcspn(start, "<(");
    return close && length ? g_strndup(start, length) : g_strdup(name);
}

char *kernel_short_name(const char *mangled)
{
    g_autofree void *memory = NULL;
    const struct demangle_component *part =
        can_be_demangled(mangled) ? cplus_demangle_v3_components(mangled, OPTIONS, &memory) : NULL;
    while (part && part->type != DEMANGLE_COMPONENT_NAME)
        part = toward_name(part);
    return part                        ? g_strndup(part->u.s_name.s, part->u.s_name.len)
           : can_be_demangled(mangled) ? kernel_full_name(mangled)
                                       : shorten_full_name(mangled);
}
