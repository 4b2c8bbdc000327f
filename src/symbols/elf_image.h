/* An ELF file with its separate debug file: addresses, unwind rules and names. Not thread-safe. */
#pragma once

#include <sys/stat.h>

#include "symbols/unwind_rule.h"

typedef struct ElfImage ElfImage;

/* Takes `elf`. `path` is where to look for a debug link from. */
ElfImage *elf_image_new(Elf *elf, const char *path);
void elf_image_free(ElfImage *image);

/* Files are read, not mapped, so one that shrinks meanwhile cannot crash us. NULL if not ELF. */
Elf *elf_open_fd(int fd);

/*
 * For a file that weft has made. If it has no .eh_frame section, libdw needs all of it in memory,
 * and when libelf reads it for that, it leaks the sections that it had read before.
 */
Elf *elf_map_own_fd(int fd);
Elf *elf_open_own_vdso(void);
gboolean file_was_overwritten(int fd, const struct stat *when_opened);
/* NULL if it has none of that name. */
Elf_Scn *elf_section(Elf *elf, const char *wanted);
/* In hexadecimal, or NULL. */
char *elf_build_id(Elf *elf);
char *hexadecimal(const guint8 *bytes, size_t size);

guint64 elf_image_address_of_offset(const ElfImage *image, guint64 file_offset);
void elf_image_rule(ElfImage *image, guint64 address, UnwindRule *rule);

typedef struct {
    guint64 start, end;
} AddressRange;

/* The function that holds `address`, perhaps with what lies before the next one. Zeros if unknown.
 */
AddressRange elf_image_function(ElfImage *image, guint64 address);
/* NULL if it has none. Sets `function_start` to the function's start, or else to `address`. */
char *elf_image_name(ElfImage *image, guint64 address, guint64 *function_start);
