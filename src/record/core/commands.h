/* Puts what a process ran in the journal, masked as --command-lines says. */
#pragma once

#include "record/core/recording.h"

/* `words` are `size` bytes from a program, each with a NUL after it, as in /proc/PID/cmdline. */
void commands_add(Recording *recording, JournalCommand fields, const char *words, size_t size,
                  gboolean is_cut);
/* The program that weft launches, in case it ends before it is seen. */
void commands_add_launch(Recording *recording, guint32 pid, GStrv environment);
/* Its first argument by now. The builder keeps that only if the process has rewritten it. */
void commands_add_title(Recording *recording, guint32 pid, gint64 time, const char *title);
/* `variables` are laid out as `words` are. Nothing of them is kept but the rank. */
void commands_add_rank(Recording *recording, guint32 pid, const char *variables, size_t size);
