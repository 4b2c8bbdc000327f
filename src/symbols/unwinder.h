/* Turns registers and a copy of the stack into frames. Each thread needs its own unwinder. */
#pragma once

#include "symbols/address_space.h"

enum {
    MAX_FRAMES = 4096,
    /* A frame's saved registers lie within so many bytes of its return address. */
    SAVED_REGISTERS_REACH = 256,
};

typedef struct {
    Registers registers;
    gboolean at_return_address; /* the registers are a caller's, as from a traced call */
    StackCopy stack;
    StackCopy far_end; /* of a stack that is too long for one copy; may be empty */
    /* The kernel's walk of the frame pointers, starting with the instruction pointer. */
    const guint64 *chain;
    size_t chain_length;
    gboolean chain_is_cut;
} UnwindInput;

typedef struct {
    CodeSite *site;
    guint64 ip;
    gboolean by_frame_pointer;
    guint32 sp; /* the low half of its stack pointer, or 0 if unknown */
} Frame;

/* Where the unwind rules asked for a part of the stack that was not copied. */
typedef struct {
    guint64 address; /* 0 if they did not */
    size_t count;    /* of the frames until then */
    Registers registers;
    const UnwindRule *rule;
} StackCut;

typedef struct {
    size_t count;
    gboolean reached_root;
    StackCut cut;
    Frame frames[MAX_FRAMES]; /* innermost first */
} Backtrace;

typedef struct Unwinder Unwinder;

Unwinder *unwinder_new(void);
void unwinder_free(Unwinder *unwinder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Unwinder, unwinder_free)

/* One that never waits or reads a file. It gives up at the first address that is new to all. */
Unwinder *unwinder_new_nonblocking(void);
/* Whether it has given up since this was last asked. The backtrace is then of no use. */
gboolean unwinder_gave_up(Unwinder *unwinder);

/* module_site, with a cache. The kernel has no file, so even a nonblocking one never gives up on
 * it. */
CodeSite *unwinder_module_site(Unwinder *unwinder, Module *module, guint64 offset);
/* NULL if nothing is mapped there. */
CodeSite *unwinder_site(Unwinder *unwinder, const AddressSpace *space, guint64 address);

/* Appends to `backtrace`. Its sites are valid while `space` and the unwinder are. */
void unwinder_run(Unwinder *unwinder, const AddressSpace *space, const UnwindInput *input,
                  Backtrace *backtrace);
/* Goes on from the cut of `backtrace`, in another part of the stack. */
void unwinder_resume(Unwinder *unwinder, const AddressSpace *space, const StackCopy *stack,
                     Backtrace *backtrace);
