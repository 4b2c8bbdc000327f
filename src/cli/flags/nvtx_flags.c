#include "cli/flags/nvtx_flags.h"

#include "base/error.h"

const Flag nvtx_flags[] = {
    {"nvtx-domain-include", 0, FLAG_TEXT, offsetof(NvtxRequest, included), "DOMAIN,...",
     "Record only these NVTX domains; default is the one without a name"},
    {"nvtx-domain-exclude", 0, FLAG_TEXT, offsetof(NvtxRequest, excluded), "DOMAIN,...",
     "Record all NVTX domains but these"},
    {0},
};

gboolean nvtx_request_read(const NvtxRequest *request, RecordOptions *options, GError **error)
{
    const char *list = request->included ?: request->excluded;
    const char *flag = request->included ? "--nvtx-domain-include" : "--nvtx-domain-exclude";
    if (!list)
        return TRUE;
    if (request->included && request->excluded)
        return fail_usage(error, "give --nvtx-domain-include or --nvtx-domain-exclude, not both");
    NvtxFilter *filter = &options->nvtx_filter;
    if (strlen(list) + 2 > sizeof filter->names)
        return fail_usage(error, "%s is too long", flag);
    filter->keeps_only_listed = request->included != NULL;
    char *name = filter->names, *out = name;
    for (const char *at = list;; at++) {
        if (*at && *at != ',') {
            *out++ = *at == '\\' && at[1] == ',' ? *++at : *at;
            continue;
        }
        if (out == name)
            return fail_usage(error, "%s takes names with commas between, not '%s'", flag, list);
        name = ++out;
        if (!*at)
            break;
    }
    if (!options_trace(options, "nvtx"))
        g_ptr_array_add(options->warnings,
                        g_strdup_printf("%s has no effect without --trace nvtx", flag));
    return TRUE;
}
