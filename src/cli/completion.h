/* What the scripts in completions/ ask of weft, so that they need to know no flag. */
#pragma once

#include <glib.h>

/*
 * `words` are those after "weft", up to the one at the cursor. The first line printed is one of
 *
 *     words           each later line replaces that word, and may end with a tab and a meaning
 *     files PATTERN
 *     folders
 *     program N       the Nth word after "weft" begins another program's command line
 */
void completion_print(char **words);
