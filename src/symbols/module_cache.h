/*
 * Opens the files that processes map, as soon as the mapping is heard of, so that a file which is
 * deleted or replaced later still gives its names. One thread uses it.
 */
#pragma once

#include "symbols/module.h"

/* An executable mapping, as the kernel describes it. */
typedef struct {
    guint32 pid;
    guint64 start;
    guint64 size;
    guint64 offset;
    const char *path;
    guint64 inode;        /* 0 if there is a build id instead */
    const char *build_id; /* or NULL */
} MappedFile;

typedef struct ModuleCache ModuleCache;

ModuleCache *module_cache_new(void);
void module_cache_free(ModuleCache *cache);

/* A new reference, or NULL for anonymous memory. Never a file other than the one mapped. */
Module *module_cache_get(ModuleCache *cache, const MappedFile *mapped);
