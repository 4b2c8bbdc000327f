/* cmocka with the headers that it needs first, and a skip that gives its reason. */
#pragma once

#include <fnmatch.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

static inline bool list_has_skip(const char *path, const char *skipped)
{
    FILE *list = fopen(path, "r");
    if (!list)
        return false;
    bool found = false;
    char pattern[512];
    while (!found && fgets(pattern, sizeof pattern, list)) {
        pattern[strcspn(pattern, "\n")] = '\0';
        found = pattern[0] != '#' && fnmatch(pattern, skipped, 0) == 0;
    }
    fclose(list);
    return found;
}

/* Fails instead if WEFT_ALLOWED_SKIPS names a list that lacks this skip. */
static inline void skip_test(const char *test, const char *reason)
{
    char skipped[512];
    snprintf(skipped, sizeof skipped, "%s: %s", test, reason);
    const char *path = getenv("WEFT_ALLOWED_SKIPS");
    if (path && *path && !list_has_skip(path, skipped))
        fail_msg("this skip is not in %s: %s", path, skipped);
    print_message("%s\n", skipped);
    skip();
}

/* cmocka's own skip would pass by the list. */
#undef skip
#define skip_because(reason) skip_test(__func__, reason)
