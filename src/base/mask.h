/*
 * Hides the secrets in a command line: each becomes "***", and the rest stays as it is.
 *
 *     curl -u ann:hunter2 https://h/?token=a1b2&page=2   gives
 *     curl -u ann:*** https://h/?token=***&page=2
 *
 * Masking twice gives the same as once, and takes time in proportion to the length. Any thread may
 * call these, with any bytes. docs/privacy.md lists what counts as a secret.
 */
#pragma once

#include <glib.h>

/* As many words as `argv` has. Prefer this where the words are known: a secret may hold spaces. */
GStrv mask_arguments(const char *const *argv);

/* For a command line that is one string, a script, JSON, a URL, a path or a message. */
char *mask_text(const char *text);
