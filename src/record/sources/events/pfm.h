/* libpfm4, loaded on first use: its tables would add 2 ms to the start of every command. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>

/* The library has its own copy of the kernel's header. */
#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib_perf_event.h>

#include "base/containers/array.h"

#define PFM_FUNCTIONS(F) \
    F(initialize) \
    F(strerror) \
    F(find_event) \
    F(get_pmu_info) \
    F(get_event_next) F(get_event_info) F(get_event_attr_info) F(get_os_event_encoding)

#define PFM_MEMBER(name) __typeof__(pfm_##name) *name;
typedef struct {
    PFM_FUNCTIONS(PFM_MEMBER)
} Pfm;

/* It also encodes for PMUs that this machine lacks. Call it first before any thread starts. */
const Pfm *pfm_load(GError **error);

/* Every PMU that it knows, as pfm_pmu_info_t. */
Array *pfm_list_pmus(const Pfm *pfm);
/* An event's umasks and modifiers, as pfm_event_attr_info_t. */
Array *pfm_list_attributes(const Pfm *pfm, int event, pfm_os_t os);
/* The attribute of that array that a word such as "IA_MISS" or "t=1" names, or NULL. */
const pfm_event_attr_info_t *pfm_attribute_of(const Array *attributes, const char *word);
/* The two parts of [PMU::]EVENT:WORD.WORD. */
char *pfm_name_of(const char *text);
GStrv pfm_words_of(const char *text);
/* "skx_unc_cha*" for skx_unc_cha3; for a PMU that is no numbered box, its name. */
char *pfm_family_name(const pfm_pmu_info_t *pmu);
