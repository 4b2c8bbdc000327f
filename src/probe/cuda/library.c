/*
 * Chooses the CUPTI to use. The program's own comes first: the loader gives whoever asks for that
 * name later the one that is loaded, and PyTorch cannot start on an older one than its own.
 */
#include <link.h>

#include "probe/cuda/cuda.h"
#include "wire/cupti_search.h"

Cupti cupti;

/* Paths of loaded libraries, or "". */
typedef struct {
    char cupti[PATH_MAX];
    char runtime[PATH_MAX];
    char python_package[PATH_MAX];
} Loaded;

typedef enum {
    CONNECTED,
    REFUSED,
    BROKEN, /* another version may do, as when the driver is too old for this one */
} Outcome;

#define PACKAGES_FOLDER "-packages/"

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int notice_library(struct dl_phdr_info *library, size_t size, void *data)
{
    (void)size;
    Loaded *loaded = data;
    const char *path = library->dlpi_name ?: "";
    char *place = text_after(file_name(path), "libcupti")    ? loaded->cupti
                  : text_after(file_name(path), "libcudart") ? loaded->runtime
                  : strstr(path, PACKAGES_FOLDER)            ? loaded->python_package
                                                             : NULL;
    if (place && !*place)
        snprintf(place, PATH_MAX, "%s", path);
    return 0;
}

/* In a toolkit or a conda environment, or among pip's packages. */
static void *open_programs_own(const Loaded *loaded, int major)
{
    static const char *const near_runtime[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64",
                                               "../../../extras/CUPTI/lib64"};
    static const char *const in_packages[] = {"nvidia/cuda_cupti/lib", "nvidia/cu13/lib"};
    void *library = NULL;
    size_t length = file_name(loaded->runtime) - loaded->runtime;
    for (size_t i = 0; length && !library && i < COUNT_OF(near_runtime); i++)
        library = cupti_open_under(loaded->runtime, length - 1, near_runtime[i], major);

    const char *packages = strstr(loaded->python_package, PACKAGES_FOLDER);
    length = packages ? packages - loaded->python_package + strlen(PACKAGES_FOLDER) - 1 : 0;
    for (size_t i = 0; length && !library && i < COUNT_OF(in_packages); i++)
        library = cupti_open_under(loaded->python_package, length, in_packages[i], major);
    return library;
}

static bool take_functions(void *library)
{
    struct link_map *map = NULL;
    cupti = (Cupti){.path = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "CUPTI",
                    library};
    bool complete = true;
#define TAKE(name, parameters) cupti.name = dlsym(library, "cupti" #name);
#define REQUIRE(name, parameters) complete = complete && cupti.name;
    OPTIONAL_FUNCTIONS(TAKE)
    REQUIRED_FUNCTIONS(TAKE)
    REQUIRED_FUNCTIONS(REQUIRE)
    return cupti.GetVersion && cupti.GetVersion(&cupti.version) == CUPTI_SUCCESS && complete;
}

static bool knows_layouts(void)
{
    if (cupti.version >= VERSION_OF_CUDA_13_0)
        return cupti.version < VERSION_OF_CUDA_14_0;
    return cupti.version >= VERSION_OF_CUDA_12_0 && cupti.version <= LAST_VERSION_OF_CUDA_12 &&
           !strstr(file_name(cupti.path), ".so.11");
}

const char *cupti_message(CuptiResult result)
{
    const char *text = NULL;
    return cupti.GetResultString(result, &text) == CUPTI_SUCCESS && text ? text : "no reason given";
}

/* CUPTI asks that subscribing come first: it is how one profiler finds out about another. */
static Outcome subscribe(void *library, CuptiCallback *callback, CuptiResult *result)
{
    if (!take_functions(library) || !knows_layouts()) {
        send_news(CUDA_CUPTI_UNKNOWN, cupti.version, cupti.path);
        return REFUSED;
    }
    *result = cupti.Subscribe(&cupti.subscriber, callback, NULL);
    if (*result != CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return *result == CUPTI_SUCCESS ? CONNECTED : BROKEN;
    send_news(CUDA_CUPTI_TAKEN, 0, NULL);
    return REFUSED;
}

static bool connect_to(const char *path, CuptiCallback *callback)
{
    void *library = cupti_open(path);
    if (!library) {
        send_news(CUDA_CUPTI_UNLOADABLE, 0, dlerror());
        return false;
    }
    CuptiResult result = CUPTI_SUCCESS;
    Outcome outcome = subscribe(library, callback, &result);
    if (outcome == BROKEN)
        send_failure(CUDA_CUPTI_FAILED, cupti.path, result);
    return outcome == CONNECTED;
}

static bool search_and_connect(const Loaded *loaded, CuptiCallback *callback)
{
    int first = strstr(file_name(loaded->runtime), ".so.12") ? 12 : 13;
    const int majors[] = {first, first == 12 ? 13 : 12};
    bool tried[COUNT_OF(majors)] = {0};
    CuptiResult result = CUPTI_SUCCESS;
    for (int installed = 0; installed <= 1; installed++) {
        for (size_t i = 0; i < COUNT_OF(majors); i++) {
            void *library = tried[i]    ? NULL
                            : installed ? cupti_open_installed(majors[i])
                                        : open_programs_own(loaded, majors[i]);
            tried[i] |= library != NULL;
            Outcome outcome = library ? subscribe(library, callback, &result) : BROKEN;
            if (outcome != BROKEN)
                return outcome == CONNECTED;
        }
    }
    if (result == CUPTI_SUCCESS)
        send_news(CUDA_NO_CUPTI, 0, NULL);
    else
        send_failure(CUDA_CUPTI_FAILED, cupti.path, result);
    return false;
}

bool cupti_connect(CuptiCallback *callback)
{
    static Loaded loaded;
    dl_iterate_phdr(notice_library, &loaded);
    const char *named = getenv(CUPTI_VARIABLE);
    const char *path = named && *named ? named : loaded.cupti;
    bool connected = *path ? connect_to(path, callback) : search_and_connect(&loaded, callback);
    dlerror(); /* what we failed to find is not the program's concern */
    return connected;
}
