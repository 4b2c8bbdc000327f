/* The kernel's PMUs, as sysfs describes them. WEFT_SYSFS names a tree to read in place of /sys. */
#pragma once

#include "base/containers/array.h"

typedef struct {
    char *name;
    guint32 type;
    int number;  /* 3 for uncore_cha_3, and -1 if its name has none */
    Array *cpus; /* int: where to open an event that counts for a socket; else empty */
} Pmu;

void pmu_free(Pmu *pmu);

/*
 * The PMUs that `pattern` names, in natural order. As in perf, "uncore_cha" and "cha" also stand
 * for uncore_cha_0, uncore_cha_1 and so on.
 */
GPtrArray *pmu_find(const char *pattern);
/* NULL if there is none. */
Pmu *pmu_of_type(guint32 type);

/* The trimmed text of a file in `folder`, such as "format", or NULL. Any `file` is safe. */
char *pmu_read(const Pmu *pmu, const char *folder, const char *file);
GPtrArray *pmu_list_files(const Pmu *pmu, const char *folder);

int cpu_socket(int cpu);

/* The entries of a folder in natural order; empty if it cannot be read. */
GPtrArray *folder_entries(const char *path);
/* A number in C's notation with no sign, and nothing after it. */
gboolean parse_event_number(const char *text, guint64 *value);
/* Text such as "0-3,8", as an array of int. NULL if it is malformed or goes beyond `highest`. */
Array *parse_ranges(const char *text, int highest);
