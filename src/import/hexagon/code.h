/*
 * What is at an address: functions, lines and variables from the ELF files, and functions known
 * only because they were called. Each gets its row in the report when it is first met.
 */
#pragma once

#include "import/hexagon/packet.h"
#include "import/import.h"

enum {
    MAX_FUNCTIONS = 200000,
};

typedef struct {
    guint32 id;
    guint32 entry;
    gint64 name; /* in StringIds */
    gboolean has_symbol;
    guint32 size; /* 0 if that is unknown, or if a label inside it names its end */
} Function;

/* An address as one software thread sees it. */
typedef struct {
    guint32 asid;
    guint32 address;
} Address;

typedef struct Code Code;

/* Opens the files of --symbols. */
Code *code_new(Import *import, GError **error);
void code_free(Code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Code, code_free)

/* The function whose symbol covers `at`, or NULL. */
Function *code_symbol(Code *code, Address at);
/* The same, or else the function that is named after `at`. */
Function *code_callee(Code *code, Address at);
/* What code_callee has given for `at`, or NULL. For an address without a symbol. */
Function *code_known_callee(const Code *code, Address at);
/* Code without a symbol whose entry the log does not show. */
Function *code_unknown(Code *code);
Function *code_marker(Code *code, gboolean is_trap, guint32 number);
/* `at` will soon be asked about. Only a hint, for speed. */
void code_expect(const Code *code, Address at);
guint code_function_count(const Code *code);

/* A row of WEFT_HEXAGON_SITES. */
gint64 code_site(Code *code, Address at, const Function *function);
/* A row of WEFT_HEXAGON_DATA, or 0. */
gint64 code_variable(Code *code, Address at);
PacketKind code_packet(const Code *code, Address at);

/* Tells of each ELF file that named nothing. */
void code_finish(const Code *code);
