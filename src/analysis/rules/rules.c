#include "analysis/rules/rules.h"

#include <string.h>

#include "base/error.h"

/* Each is a Rule called NAME_rule. */
/* clang-format off */
#define ALL_RULES(R) \
    R(cuda_memcpy_async) R(cuda_memcpy_sync) R(cuda_memset_sync) R(cuda_api_sync) \
    R(gpu_gaps) R(gpu_time_util) R(cuda_launch_bound) R(gpu_throttling) R(frame_stutter) \
    R(lock_contention) R(cpu_starvation) R(tiny_io) \
    R(heap_churn) R(heap_growth) R(heap_refault)
/* clang-format on */

#define DECLARE_RULE(name) extern const Rule name##_rule;
ALL_RULES(DECLARE_RULE)
#define RULE_ADDRESS(name) &name##_rule,
const Rule *const rules[] = {ALL_RULES(RULE_ADDRESS) NULL};

RuleRequest rule_request(const Rule *rule)
{
    RuleRequest request = {rule, DEFAULT_FINDING_LIMIT};
    for (size_t i = 0; i < MAX_RULE_OPTIONS; i++)
        request.options[i] = rule->options[i].usual;
    return request;
}

static gboolean parse_limit(const char *value, RuleRequest *request, GError **error)
{
    guint64 limit = G_MAXINT32;
    if (!g_strv_contains((const char *[]){"all", "-1", NULL}, value) &&
        !g_ascii_string_to_unsigned(value, 10, 1, G_MAXINT32, &limit, NULL))
        return fail_usage(error, "rows= takes a whole number from 1 up, or all, not '%s'", value);
    request->limit = limit;
    return TRUE;
}

static gboolean parse_option(const char *word, RuleRequest *request, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(word, "=", 2);
    const char *name = sides[0] ?: "", *value = sides[0] && sides[1] ? sides[1] : "";
    if (strcmp(name, "rows") == 0)
        return parse_limit(value, request, error);

    for (size_t i = 0; i < MAX_RULE_OPTIONS; i++) {
        const RuleOption *option = &request->rule->options[i];
        if (g_strcmp0(option->name, name) != 0)
            continue;
        char *end;
        request->options[i] = g_ascii_strtod(value, &end);
        if (end != value && !*end && request->options[i] >= option->least &&
            request->options[i] <= option->most)
            return TRUE;
        return fail_usage(error, "%s= takes a number from %.0f to %.0f, not '%s'", name,
                          option->least, option->most, value);
    }
    return fail_usage(error, "%s has no option '%s'; see 'weft analyze --help-rules'",
                      request->rule->name, name);
}

gboolean rule_request_parse(const char *text, RuleRequest *request, GError **error)
{
    g_auto(GStrv) words = g_strsplit(text, ":", -1);
    const Rule *const *rule = rules;
    while (*rule && g_strcmp0((*rule)->name, words[0]) != 0)
        rule++;
    if (!*rule)
        return fail_usage(error, "there is no rule '%s'; see 'weft analyze --help-rules'", text);

    *request = rule_request(*rule);
    for (char **word = words + 1; *word; word++) {
        if (!parse_option(*word, request, error))
            return FALSE;
    }
    return TRUE;
}
