/* A body of code, and what has been learnt of each address in it. Any thread may use one. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "symbols/code_segments.h"
#include "symbols/elf_image.h"
#include "symbols/source_lines.h"

#define KERNEL_MODULE_PATH "[kernel.kallsyms]"

typedef enum {
    MODULE_FILE,
    MODULE_KERNEL,
    MODULE_GENERATED, /* code in anonymous memory, as from a JIT compiler */
    MODULE_PYTHON,    /* a file of Python source */
} ModuleKind;

typedef struct {
    gint references;
    ModuleKind kind;
    guint64 serial; /* unlike its address, never used again */
    char *path;
    char *place; /* `path` under /proc/PID/root, if that is how it was opened; otherwise NULL */
    char *build_id;
    gboolean is_position_independent;
    gboolean is_libc;
    gboolean is_probe;
    gboolean is_interpreter; /* CPython's program or library, by its name */
    Array *code;             /* CodeSegment */
    guint32 pid;             /* of generated code */
    guint32 journal_id;      /* for the recorder's use */

    gboolean lines_tried; /* these two belong to the thread that asks for lines */
    SourceLines *lines;

    GMutex lock; /* guards the rest */
    gboolean loaded;
    int fd;
    struct stat when_opened;
    Elf *elf;        /* until it is loaded */
    ElfImage *image; /* NULL if the file could not be read */
    GHashTable *sites;
} Module;

/* An address in a module. It lives as long as the module. */
typedef struct CodeSite {
    guint64 offset; /* in the file; for other modules, the address itself */
    Module *module;
    _Atomic guint32 frame_id; /* these five are for the recorder's use */
    _Atomic bool runs_python, collects_garbage;
    guint32 last_stack_id;
    guint64 last_stack_hash;
    UnwindRule rule;
    _Atomic guint64 function; /* these two are what call_check.c has learnt */
    const struct CodeSite *_Atomic possible_callee;
} CodeSite;

/* Takes `elf` and `fd`, which may be NULL and -1. Symbols are not read until they are needed. */
Module *module_new_file(const char *path, Elf *elf, int fd);
/* Whatever file is at `path` now. Fails unless that is a regular ELF file. */
Module *module_open(const char *path, GError **error);
/* Gives a module that has no sites yet the file of `other`, or none. `other` gets the old one. */
void module_swap_file(Module *module, Module *other);
Module *module_new_python(const char *path);
Module *module_new_kernel(void);
Module *module_new_generated(guint32 pid);
/* Stands for addresses where nothing is known to be mapped. */
Module *module_new_unknown(void);
/* Stands for frames that were not seen at all. */
Module *module_new_unseen(void);
Module *module_ref(Module *module);
void module_unref(Module *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Module, module_unref)

CodeSite *module_site(Module *module, guint64 offset);
/* Neither waits nor reads the file: NULL if the site is new, or another thread has the module. */
CodeSite *module_known_site(Module *module, guint64 offset);

typedef struct {
    char *name;      /* NULL if unknown, or not in a file; the caller frees it */
    guint64 address; /* as the file's symbols count */
    guint64 function_start;
} SiteName;

SiteName code_site_name(const CodeSite *site);
/* By an address as the file's symbols count. */
SiteName module_name_at(Module *module, guint64 address);

/* NULL without DWARF, or if the file is no longer what was mapped. Only one thread may ask. */
SourceLines *module_source_lines(Module *module);
/* Frees them until that thread next asks. */
void module_forget_source_lines(Module *module);
