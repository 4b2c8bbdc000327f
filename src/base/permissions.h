/*
 * Who may read what this process writes: nobody who could not read one of its inputs. The limit is
 * the process's, not a file's, so that no command can forget to pass it on.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Any thread may call these. A pipe or a missing file sets no limit. */
void permissions_note_input(const char *path);
void permissions_keep_to_owner(void);

/*
 * Gives the new file `fd` the mode `usual`, less what the inputs and the file at `replaced_path`
 * deny. Where their group or access list says who may read, the file gets the same, or else is
 * its owner's alone.
 */
void permissions_apply(int fd, mode_t usual, const char *replaced_path);
