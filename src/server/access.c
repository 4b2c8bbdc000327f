#include "server/access.h"

#include <stdint.h>
#include <string.h>
#include <sys/random.h>

#include "base/error.h"

char *access_token_new(GError **error)
{
    guint64 bits[2];
    if (getrandom(bits, sizeof bits, 0) != sizeof bits) {
        set_errno_error(error, "cannot make an access token");
        return NULL;
    }
    return g_strdup_printf("%016jx%016jx", (uintmax_t)bits[0], (uintmax_t)bits[1]);
}

gboolean access_token_matches(const char *token, const char *given)
{
    if (!given || strlen(given) != strlen(token))
        return FALSE;
    volatile char difference = 0;
    for (size_t i = 0; token[i]; i++)
        difference |= token[i] ^ given[i];
    return difference == 0;
}

gboolean access_host_is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < G_N_ELEMENTS(names); i++) {
        if (g_ascii_strncasecmp(host, names[i], strlen(names[i])) != 0)
            continue;
        const char *port = host + strlen(names[i]);
        return !*port ||
               (*port == ':' && g_ascii_string_to_unsigned(port + 1, 10, 1, 65535, NULL, NULL));
    }
    return FALSE;
}
