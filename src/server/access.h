/* Who may use the viewer. Other users of the machine can connect, and so can any web page. */
#pragma once

#include <glib.h>

/* 128 random bits in hexadecimal. */
char *access_token_new(GError **error);
/* Takes the same time wherever the two differ. `given` may be NULL. */
gboolean access_token_matches(const char *token, const char *given);

/*
 * Whether a Host header names this machine, on any port since a tunnel may change it. A page that
 * points its own name at 127.0.0.1 to get round the browser's rules still sends that name.
 */
gboolean access_host_is_loopback(const char *host);
