/* OpenMP: finding a runtime that has OMPT, and telling the user what became of that. */
#include <glob.h>

#include "record/sources/apis/openmp_thread.h"

#define HOW_TO_INSTALL \
    "install LLVM's (libomp5 on Debian and Ubuntu, libomp on Fedora, llvm-openmp in conda), or " \
    "name its file in " LIBOMP_VARIABLE

static char *last_match(const char *pattern)
{
    glob_t matches;
    if (glob(pattern, GLOB_BRACE, NULL, &matches) != 0)
        return NULL;
    char *path = g_canonicalize_filename(matches.gl_pathv[matches.gl_pathc - 1], NULL);
    globfree(&matches);
    return path;
}

static char *find_libomp(GStrv environment)
{
    const char *named = g_environ_getenv(environment, LIBOMP_VARIABLE);
    if (named)
        return g_file_test(named, G_FILE_TEST_IS_REGULAR) ? g_canonicalize_filename(named, NULL)
                                                          : NULL;
    const char *conda = g_environ_getenv(environment, "CONDA_PREFIX");
    g_autofree char *list = g_strdup_printf(
        "%s:%s%s:/usr/lib/llvm-[1-9]?/lib:/usr/lib/*-linux-gnu:/usr/lib64:/usr/lib:/usr/local/lib",
        g_environ_getenv(environment, "LD_LIBRARY_PATH") ?: "", conda ?: "", conda ? "/lib" : "");
    g_auto(GStrv) folders = g_strsplit(list, ":", -1);
    char *path = NULL;
    for (GStrv folder = folders; *folder && !path; folder++) {
        g_autofree char *pattern = g_strconcat(*folder, "/{libiomp5.so,libomp.so{,.5}}", NULL);
        path = **folder ? last_match(pattern) : NULL;
    }
    return path;
}

static void start(void *state, ApiLaunch *launch)
{
    /* A runtime takes the first tool that answers, and the program's own must still be that. */
    g_autofree char *tool = api_probe_path(launch->folder, "openmp");
    const char *own = g_environ_getenv(launch->environment, "OMP_TOOL_LIBRARIES");
    g_autofree char *tools = own && *own ? g_strconcat(own, ":", tool, NULL) : g_strdup(tool);
    api_set_variable(launch, "OMP_TOOL_LIBRARIES", tools);

    g_autofree char *libomp = find_libomp(launch->environment);
    if (!libomp)
        return;
    ((OpenmpRun *)state)->has_libomp = TRUE;
    api_set_variable(launch, LIBOMP_VARIABLE, libomp);
    api_preload_probe(launch, "gomp", "that probe");
}

static void note_runtime(ApiContext *context, OpenmpEvent event, const char *function)
{
    Recording *recording = context->recording;
    if (event == OPENMP_NO_DISPATCH)
        recording_note(recording, SEVERITY_INFO,
                       "this OpenMP runtime does not report the dispatch of loop chunks and "
                       "sections; LLVM's does from version 15");
    else if (event == OPENMP_RAN_ON_LLVM)
        recording_note(recording, SEVERITY_INFO,
                       "GCC's OpenMP runtime cannot be traced, so the program ran on LLVM's in its "
                       "place, whose overheads differ");
    else if (function)
        recording_note(
            recording, SEVERITY_WARNING,
            "OpenMP was not traced in process %u: it uses %s, which needs GCC's runtime, "
            "and that cannot be traced; building it with clang would do",
            context->id.pid, function);
    else
        recording_note(recording, SEVERITY_WARNING,
                       "OpenMP was not traced in process %u: GCC's runtime cannot be traced, and "
                       "the file that " LIBOMP_VARIABLE " names could not be loaded",
                       context->id.pid);
}

static gboolean decode(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body)
{
    OpenmpRun *run = context->run;
    OpenmpEvent event = header->small;
    run->saw_runtime = TRUE;
    if (event < OPENMP_NO_DISPATCH)
        return openmp_thread_events(context, header, time, *body);
    if (event > OPENMP_KEPT_ON_GCC)
        return FALSE;
    if (!(run->noted >> event & 1))
        note_runtime(context, event, api_name(context, header->value));
    run->noted |= 1ULL << event;
    return TRUE;
}

static void finish(void *state, Recording *recording)
{
    OpenmpRun *run = state;
    g_clear_pointer(&run->programs, g_hash_table_unref);
    if (run->saw_runtime || !recording->window.finished)
        return;
    recording_note(recording, SEVERITY_WARNING, "no OpenMP was recorded. %s",
                   run->has_libomp
                       ? "The program used none, has its runtime linked in statically, or has "
                         "OMP_TOOL=disabled or a tool of its own"
                       : "GCC's runtime cannot be traced: " HOW_TO_INSTALL);
}

static char *status(const char *probes_folder G_GNUC_UNUSED, gboolean *works)
{
    g_auto(GStrv) environment = g_get_environ();
    g_autofree char *libomp = find_libomp(environment);
    *works = libomp != NULL;
    return libomp ? g_strdup_printf("programs built by GCC run on %s", libomp)
                  : g_strdup("only on a runtime with OMPT, which GCC's lacks: " HOW_TO_INSTALL);
}

const TracedApi openmp_api = {
    .traces = (const char *const[]){"openmp", NULL},
    .run_size = sizeof(OpenmpRun),
    .process_size = sizeof(OpenmpProcess),
    .thread_size = sizeof(OpenmpThread),
    .start = start,
    .decode = decode,
    .end_thread = openmp_end_thread,
    .end_process = openmp_end_process,
    .finish = finish,
    .title = "OpenMP",
    .status = status,
};
