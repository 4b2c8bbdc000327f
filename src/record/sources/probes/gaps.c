#include "record/sources/probes/gaps.h"

#include "record/stacks/python_decoder.h"
enum {
    /* The kernel cuts a program's name to this length. */
    KERNEL_NAME_LENGTH = 15,
};

static const char *const reasons[GAP_COUNT] = {
    [GAP_STATIC] = "it is linked statically",
    [GAP_SETUID] = "it is setuid or setgid",
    [GAP_MUSL] = "it uses musl, and the probes need glibc",
    [GAP_OTHER_LOADER] = "it uses an older glibc than weft was built for, or another C library",
    [GAP_32_BIT] = "it is a 32-bit program",
    [GAP_OTHER_PROCESSOR] = "it is for another kind of processor",
    [GAP_FOLDER_ABSENT] = "it runs in a chroot or container that lacks weft's folder",
    [GAP_FOLDER_DENIED] = "its user cannot read weft's folder, or run what is in it",
    [GAP_NETWORK_NAMESPACE] = "it runs in another network namespace, where it cannot reach weft",
    [GAP_SECCOMP] = "it runs under a seccomp filter that could kill it for the probes' calls",
    [GAP_MEMORY_LIMIT] = "its limit on address space or data (ulimit -v, -d) is under 256 MiB",
    [GAP_VALGRIND] = "it runs under Valgrind",
    [GAP_PARENT_STOPPED] = "its parent has forbidden reading the clock",
    [GAP_CALLS_FORBIDDEN] = "installed a seccomp filter that forbids some of weft's system calls, "
                            "so its later stacks, forks or new threads may be missing",
    [GAP_SAMPLES_FORBIDDEN] = "installed a seccomp filter that forbids signal handlers, so timers "
                              "did not sample it from then on",
    [GAP_CLOCK_FORBIDDEN] = "forbade reading the clock, by seccomp or PR_SET_TSC, so its calls, "
                            "ranges and timer samples end there",
    [GAP_MEMORY_SHORT] = "has a limit on address space or data that left weft no room for all of "
                         "its threads, so some have no calls, ranges or timer samples",
    [GAP_SIGNAL_STACK] = "gave a thread a signal stack that is too small for weft's timer, so that "
                         "thread was not sampled while it had it",
    [GAP_PYTHON_UNKNOWN] = HAS_UNKNOWN_PYTHON,
    [GAP_PYTHON_UNREADABLE] = "has native frames only, as Python's are read with process_vm_readv, "
                              "which is refused here",
};

/* The program can write to `list`, so nothing in it is trusted. */
static GStrv names_in(const GapNames *list)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const GapName *entry = list->names; entry < list->names + GAP_NAMES; entry++) {
        g_autofree char *name = g_strndup(entry->name, sizeof entry->name);
        if (entry->count > 0 && g_hash_table_add(seen, g_strdup(name)))
            g_strv_builder_add(builder, *name ? name : "a program");
    }
    if (list->used > GAP_NAMES && g_hash_table_size(seen))
        g_strv_builder_add(builder, "and others");
    return g_strv_builder_end(builder);
}

static void drop_explained(GPtrArray *unexplained, GStrv explained)
{
    for (; *explained; explained++) {
        for (guint i = unexplained->len; i--;) {
            if (strncmp(unexplained->pdata[i], *explained, KERNEL_NAME_LENGTH) == 0)
                g_ptr_array_remove_index(unexplained, i);
        }
    }
}

static void tell_unloaded(Recording *recording, const char *list, gboolean are_several,
                          const char *lost, const char *reason)
{
    recording_note(recording, SEVERITY_WARNING,
                   are_several ? "%s did not load weft's probes, so they have no %s. For each, %s"
                               : "%s did not load weft's probes, so it has no %s: %s",
                   list, lost, reason);
}

void gaps_tell(Recording *recording, const SessionControl *control, const SessionConfig *config,
               const char *unexplained)
{
    const char *lost = config->sample_period_ns ? "OS calls, NVTX or samples" : "OS calls or NVTX";
    g_auto(GStrv) unjoined = g_strsplit(unexplained ?: "", ", ", 0);
    g_autoptr(GPtrArray) others = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    for (GStrv name = unjoined; *name; name++)
        g_ptr_array_add(others, *name);

    for (Gap gap = GAP_NONE + 1; gap < GAP_COUNT; gap++) {
        g_auto(GStrv) names = names_in(&control->gaps[gap]);
        g_autofree char *list = g_strjoinv(", ", names);
        drop_explained(others, names);
        if (*names && gap >= GAP_CALLS_FORBIDDEN)
            recording_note(recording, SEVERITY_WARNING, "%s %s", list, reasons[gap]);
        else if (*names)
            tell_unloaded(recording, list, names[1] != NULL, lost, reasons[gap]);
    }

    gint32 missed = (gint32)((guint32)control->programs_started - control->programs_joined);
    g_autofree char *list = others->len  ? g_strjoinv(", ", (char **)others->pdata)
                            : missed > 0 ? g_strdup_printf("%d of the programs started", missed)
                                         : NULL;
    if (list)
        tell_unloaded(recording, list, (others->len ?: (guint)missed) > 1, lost,
                      "it was started by a program without the probes, or it could not reach weft");
}
