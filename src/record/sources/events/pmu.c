#include "record/sources/events/pmu.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#define DEVICES "bus/event_source/devices"

enum {
    HIGHEST_CPU = 65535,
};

static const char *sysfs(void)
{
    return g_getenv("WEFT_SYSFS") ?: "/sys";
}

static char *read_trimmed(const char *path)
{
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

GPtrArray *folder_entries(const char *path)
{
    GPtrArray *names = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    return names;
}

gboolean parse_event_number(const char *text, guint64 *value)
{
    char *end;
    errno = 0;
    *value = g_ascii_strtoull(text, &end, 0);
    return g_ascii_isdigit(*text) && !*end && errno != ERANGE;
}

Array *parse_ranges(const char *text, int highest)
{
    g_autoptr(Array) numbers = array_new(sizeof(int));
    g_auto(GStrv) ranges = g_strsplit(text, ",", -1);
    for (char **range = ranges; *range; range++) {
        g_auto(GStrv) ends = g_strsplit(*range, "-", 2);
        guint64 first, last;
        if (!ends[0] || !g_ascii_string_to_unsigned(ends[0], 10, 0, highest, &first, NULL) ||
            !g_ascii_string_to_unsigned(ends[1] ?: ends[0], 10, first, highest, &last, NULL) ||
            numbers->len + (last - first) > (guint)highest)
            return NULL;
        for (int number = first; number <= (int)last; number++)
            array_add(numbers, number);
    }
    return g_steal_pointer(&numbers);
}

char *pmu_read(const Pmu *pmu, const char *folder, const char *file)
{
    if (strchr(file, '/'))
        return NULL;
    g_autofree char *path = g_build_filename(sysfs(), DEVICES, pmu->name, folder, file, NULL);
    return read_trimmed(path);
}

GPtrArray *pmu_list_files(const Pmu *pmu, const char *folder)
{
    g_autofree char *path = g_build_filename(sysfs(), DEVICES, pmu->name, folder, NULL);
    return folder_entries(path);
}

void pmu_free(Pmu *pmu)
{
    if (!pmu)
        return;
    g_free(pmu->name);
    array_unref(pmu->cpus);
    g_free(pmu);
}

static int number_in(const char *name)
{
    const char *last = strrchr(name, '_');
    guint64 number;
    return last && g_ascii_string_to_unsigned(last + 1, 10, 0, G_MAXINT, &number, NULL)
               ? (int)number
               : -1;
}

static Pmu *pmu_new(const char *name)
{
    Pmu *pmu = g_new0(Pmu, 1);
    pmu->name = g_strdup(name);
    pmu->number = number_in(name);
    g_autofree char *mask = pmu_read(pmu, "", "cpumask");
    pmu->cpus = parse_ranges(mask ?: "", HIGHEST_CPU) ?: array_new(sizeof(int));

    g_autofree char *type = pmu_read(pmu, "", "type");
    guint64 value = 0;
    if (!type || !g_ascii_string_to_unsigned(type, 10, 0, G_MAXUINT32, &value, NULL)) {
        pmu_free(pmu);
        return NULL;
    }
    pmu->type = value;
    return pmu;
}

static gboolean answers_to(const char *name, const char *pattern)
{
    g_autofree char *family =
        number_in(name) < 0 ? g_strdup(name) : g_strndup(name, strrchr(name, '_') - name);
    if (fnmatch(pattern, name, FNM_CASEFOLD) == 0 || fnmatch(pattern, family, FNM_CASEFOLD) == 0)
        return TRUE;
    return g_str_has_prefix(name, "uncore_") && answers_to(name + strlen("uncore_"), pattern);
}

GPtrArray *pmu_find(const char *pattern)
{
    GPtrArray *pmus = g_ptr_array_new_with_free_func((GDestroyNotify)pmu_free);
    g_autofree char *path = g_build_filename(sysfs(), DEVICES, NULL);
    g_autoptr(GPtrArray) names = folder_entries(path);
    for (guint i = 0; i < names->len; i++) {
        Pmu *pmu = answers_to(names->pdata[i], pattern) ? pmu_new(names->pdata[i]) : NULL;
        if (pmu)
            g_ptr_array_add(pmus, pmu);
    }
    return pmus;
}

Pmu *pmu_of_type(guint32 type)
{
    g_autoptr(GPtrArray) pmus = pmu_find("*");
    for (guint i = 0; i < pmus->len; i++) {
        if (((Pmu *)pmus->pdata[i])->type == type)
            return g_ptr_array_steal_index(pmus, i);
    }
    return NULL;
}

int cpu_socket(int cpu)
{
    g_autofree char *path =
        g_strdup_printf("%s/devices/system/cpu/cpu%d/topology/physical_package_id", sysfs(), cpu);
    g_autofree char *text = read_trimmed(path);
    guint64 socket = 0;
    g_ascii_string_to_unsigned(text ?: "", 10, 0, G_MAXINT, &socket, NULL);
    return (int)socket;
}
