#include "probe/rendering/references.h"

#include <link.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe/rendering/exports.h"

/* Has the kernel add 0 to the word, which fails if its page is read-only. */
static bool is_writable(void *address)
{
    uint32_t unused = 0;
    return system_call(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
                       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

bool overwrite_pointer(void **place, void *value)
{
    uintptr_t page_size = getpagesize(), page = (uintptr_t)place & -page_size;
    bool was_writable = is_writable(place);
    if (!was_writable && system_call(SYS_mprotect, page, page_size, PROT_READ | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(place, value, __ATOMIC_RELEASE);
    if (!was_writable)
        system_call(SYS_mprotect, page, page_size, PROT_READ);
    return true;
}

static uintptr_t dynamic_entry(const ElfW(Dyn) * entry, long tag)
{
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

static void restore(void **place, const ElfW(Sym) * symbol, uintptr_t base)
{
    bool is_variable = ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT;
    bool is_defined = symbol->st_shndx != SHN_UNDEF;
    bool is_optional = !is_defined && ELF64_ST_BIND(symbol->st_info) == STB_WEAK;
    const Function *function =
        is_variable || is_optional ? thunks_function_at(&exports, *place) : NULL;
    if (!function)
        return;
    void *right = is_defined ? (void *)(base + symbol->st_value)
                             : next_definition(thunks_name(&exports, function));
    if (is_variable || !right)
        overwrite_pointer(place, right);
}

static void restore_library(const ElfW(Dyn) * dynamic, uintptr_t base)
{
    uintptr_t table = dynamic_entry(dynamic, DT_RELA), symbols = dynamic_entry(dynamic, DT_SYMTAB);
    if (!table || !symbols)
        return;
    /* The loader relocates these, except where the section is read-only. */
    const ElfW(Rela) *relocations = (void *)(table < base ? table + base : table);
    const ElfW(Sym) *symbol_table = (void *)(symbols < base ? symbols + base : symbols);
    size_t count = dynamic_entry(dynamic, DT_RELASZ) / sizeof *relocations;
    for (size_t i = dynamic_entry(dynamic, DT_RELACOUNT); i < count; i++) {
        const ElfW(Rela) *relocation = &relocations[i];
        if (ELF64_R_SYM(relocation->r_info) && relocation->r_offset % sizeof(void *) == 0 &&
            !relocation->r_addend)
            restore((void **)(base + relocation->r_offset),
                    &symbol_table[ELF64_R_SYM(relocation->r_info)], base);
    }
}

/*
 * New libraries join the end of the loader's list, so earlier ones are skipped until a library is
 * unloaded. Each is visited twice, since another thread may still have been relocating it the first
 * time. The loader's lock is held, and guards these counts too.
 */
static int visit(struct dl_phdr_info *library, size_t size, void *visited)
{
    (void)size;
    static unsigned long long loads_seen, unloads_seen;
    static size_t seen_once, seen_twice, to_skip;
    size_t place = (*(size_t *)visited)++;
    if (place == 0) {
        if (library->dlpi_adds == loads_seen)
            return 1;
        if (library->dlpi_subs != unloads_seen)
            seen_once = seen_twice = 0;
        loads_seen = library->dlpi_adds;
        unloads_seen = library->dlpi_subs;
        to_skip = seen_twice;
        seen_twice = seen_once;
    }
    seen_once = place + 1;
    if (place < to_skip)
        return 0;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        if (library->dlpi_phdr[i].p_type == PT_DYNAMIC)
            restore_library((void *)(library->dlpi_addr + library->dlpi_phdr[i].p_vaddr),
                            library->dlpi_addr);
    }
    return 0;
}

__attribute__((constructor)) void restore_references(void)
{
    dl_iterate_phdr(visit, &(size_t){0});
}
