/* The input is a list for --counters. Bytes from 128 up stand for words that are hard to guess. */
#include <stdint.h>

#include "record/sources/events/counter_list.h"
#include "record/sources/events/terms.h"

static const char *const words[] = {
    "skx_unc_cha*::UNC_C_",
    "skx_unc_cha27::UNC_C_",
    "TOR_INSERTS",
    "TOR_OCCUPANCY",
    "LLC_LOOKUP",
    "CLOCKTICKS",
    ":IA_MISS",
    ":IPQ",
    ":OPC0_DRD",
    ":OPC1_SNP_CUR",
    ":STATE_LLC_F",
    ":loc",
    ":rmem",
    ":t=",
    ":e",
    "cha-latency",
    "cha-locality",
    "page-faults",
    "software/",
    "config1=",
    "name=",
    "skx::INST_RETIRED",
    "skx_unc_imc*::UNC_M_CAS_COUNT",
    "config:",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_new(NULL);
    /*
     * Most inputs begin with a whole event, or few would get as far as its modifiers. A name
     * without a PMU is also slow, since libpfm compares it with every event that it knows.
     */
    if (size % 16)
        g_string_printf(text, "%s%s", words[0], words[2 + size % 4]);
    for (size_t i = 0; i < MIN(size, 64); i++) {
        if (data[i] < 128)
            g_string_append_c(text, (char)data[i]);
        else
            g_string_append(text, words[data[i] % G_N_ELEMENTS(words)]);
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(CounterList) list = counter_list_parse((const char *[]){text->str, NULL}, &error);
    g_assert(!list != !error);
    terms_deposit(&(struct perf_event_attr){0}, text->str, size, NULL);
    return 0;
}
