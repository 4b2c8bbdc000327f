/*
 * A library that was replaced on disk, as by an upgrade, can be opened again only by root. But what
 * the loader mapped of it has its unwind rules, its build id and the names that it exports.
 */
#pragma once

#include "symbols/module_cache.h"

/* Returns a descriptor of an ELF file that is made of those parts, or -1. */
int elf_copy_from_memory(const MappedFile *mapped);
