/* Names by address, from an ELF file, the kernel or a JIT compiler's map. */
#pragma once

#include <gelf.h>
#include <glib.h>

typedef struct SymbolTable SymbolTable;

SymbolTable *symbol_table_new(void);
void symbol_table_free(SymbolTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SymbolTable, symbol_table_free)

/* `elf` must outlive the table. Returns whether it had a full .symtab. */
gboolean symbol_table_add_elf(SymbolTable *table, Elf *elf);
/* The variables of `elf`, where the above takes its functions. */
void symbol_table_add_elf_data(SymbolTable *table, Elf *elf);
void symbol_table_add_kallsyms(SymbolTable *table, const char *path);
/* Appends the symbols up to the one named `last`, as kallsyms would. FALSE if there is none. */
gboolean symbol_table_print_kallsyms(const SymbolTable *table, const char *last, GString *text);
/* Lines of "START SIZE NAME" in hexadecimal. Where code was replaced, the later line wins. */
void symbol_table_add_perf_map(SymbolTable *table, const char *path);

/*
 * The demangled name of the function that holds `address`, or NULL. `function_start`, if known,
 * keeps a symbol without a size from lending its name to the functions after it.
 */
char *symbol_table_name(SymbolTable *table, guint64 address, guint64 function_start);

typedef struct {
    const char *name; /* as the file spells it; NULL for no symbol */
    guint64 start;
    guint32 size; /* 0 if unknown */
} SymbolExtent;

SymbolExtent symbol_table_find(SymbolTable *table, guint64 address);

/* Demangled, and without the suffix of a compiler's copy, such as ".isra.0". */
char *symbol_readable_name(const char *symbol);
