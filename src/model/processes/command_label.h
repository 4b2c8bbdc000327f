/*
 * What people call a command: its program, and what that works on.
 *
 *     /usr/lib/gcc/x86_64-linux-gnu/12/cc1 -quiet slow.c -dumpbase slow.c -o -    cc1 slow.c
 *     /usr/bin/python3 -u train.py --epochs 3                                     python3 train.py
 *     postgres: walwriter                                                         the same
 */
#pragma once

/* At most a few dozen characters, on one line. Empty for an empty command. */
char *command_label(const char *command);
