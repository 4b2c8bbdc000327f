/* Finding the file that holds a stripped binary's symbols, in the places that gdb looks. */
#pragma once

#include <gelf.h>

/* An open descriptor of a file that is known to match `elf`, or -1. */
int debug_file_open(Elf *elf, const char *path);
