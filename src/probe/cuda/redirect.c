/*
 * Sends the program's calls of a loaded library's functions elsewhere, by changing the loader's
 * tables. Preloading would miss those that are fetched with dlsym, and would cost every program
 * that never uses CUDA. No code is changed, and the library's calls to itself go on as they did.
 */
#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "probe/cuda/cuda.h"

typedef struct {
    Redirection *list;
    size_t count;
} Job;

static bool segment_holds(const struct dl_phdr_info *file, const ElfW(Phdr) * segment,
                          const void *address)
{
    return (uintptr_t)address - file->dlpi_addr - segment->p_vaddr < segment->p_memsz;
}

/* As the loader left it; 0 if the address is not in that file. */
static int protection_of(const struct dl_phdr_info *file, const void *address)
{
    uintptr_t page = getauxval(AT_PAGESZ);
    int protection = 0, denied = 0;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        if (!segment_holds(file, part, address))
            continue;
        if (part->p_type == PT_LOAD)
            protection = PROT_READ | (part->p_flags & PF_W ? PROT_WRITE : 0) |
                         (part->p_flags & PF_X ? PROT_EXEC : 0);
        /* Its last page is protected only if it is whole. */
        if (part->p_type == PT_GNU_RELRO &&
            (uintptr_t)address < ((file->dlpi_addr + part->p_vaddr + part->p_memsz) & -page))
            denied = PROT_WRITE;
    }
    return protection & ~denied;
}

/* Where the system forbids it, the word stays as it is. */
static void overwrite(const struct dl_phdr_info *file, uintptr_t *word, uintptr_t value)
{
    int protection = protection_of(file, word);
    uintptr_t size = getauxval(AT_PAGESZ), page = (uintptr_t)word & -size;
    bool is_locked = !(protection & PROT_WRITE);
    if (!protection ||
        (is_locked && system_call(SYS_mprotect, page, size, protection | PROT_WRITE)))
        return;
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    if (is_locked)
        system_call(SYS_mprotect, page, size, protection);
}

/* For all later look-ups. */
static int change_symbols(struct dl_phdr_info *file, size_t size, void *data)
{
    (void)size;
    const Job *job = data;
    for (const Redirection *each = job->list; each < job->list + job->count; each++) {
        if (each->symbol_value)
            overwrite(file, each->symbol_value, (uintptr_t)each->replacement - file->dlpi_addr);
    }
    return 0;
}

static void change_slots(const struct dl_phdr_info *file, const Job *job, uintptr_t table,
                         size_t size)
{
    /* The loader relocates the dynamic section, except where that is read-only. */
    const ElfW(Rela) *first =
        (const void *)(table < file->dlpi_addr ? table + file->dlpi_addr : table);
    for (const ElfW(Rela) *entry = first; table && entry < first + size / sizeof *entry; entry++) {
        uintptr_t *slot = (uintptr_t *)(file->dlpi_addr + entry->r_offset);
        if (!ELF64_R_SYM(entry->r_info) || (uintptr_t)slot % sizeof *slot)
            continue;
        for (const Redirection *each = job->list; each < job->list + job->count; each++) {
            if (each->original && *slot == (uintptr_t)each->original &&
                !protection_of(file, each->original))
                overwrite(file, slot, (uintptr_t)each->replacement);
        }
    }
}

/* For the references that are bound already. */
static int change_references(struct dl_phdr_info *file, size_t size, void *job)
{
    (void)size;
    uintptr_t values[DT_JMPREL + 1] = {0};
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        const ElfW(Dyn) *entry = (const void *)(file->dlpi_addr + part->p_vaddr);
        for (; part->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
            if ((uintptr_t)entry->d_tag < COUNT_OF(values))
                values[entry->d_tag] = entry->d_un.d_val;
        }
    }
    change_slots(file, job, values[DT_RELA], values[DT_RELASZ]);
    change_slots(file, job, values[DT_JMPREL], values[DT_PLTRELSZ]);
    return 0;
}

void redirect_functions(void *library, Redirection *list, size_t count)
{
    Dl_info found;
    for (Redirection *each = list; each < list + count; each++) {
        ElfW(Sym) *symbol = NULL;
        each->original = dlsym(library, each->name);
        if (each->original && dladdr1(each->original, &found, (void **)&symbol, RTLD_DL_SYMENT) &&
            symbol && text_equal(found.dli_sname, each->name))
            each->symbol_value = &symbol->st_value;
    }
    dlerror();
    Job job = {list, count};
    dl_iterate_phdr(change_symbols, &job);
    /* This waits for a load in another thread, which may still be writing its references. */
    dladdr(list, &found);
    dl_iterate_phdr(change_references, &job);
}
