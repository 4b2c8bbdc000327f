/*
 * Finds the function that a wrapper stands in front of, by reading the loader's tables. dlsym will
 * not do: it may allocate, it takes the loader's lock, and it clears the program's dlerror().
 */
#include <errno.h>
#include <link.h>

#include "probe/core/core.h"

enum {
    VERSION_NOT_DEFAULT = 0x8000,
};

typedef struct {
    const ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Half) * versions;
    const uint32_t *gnu_hash;
    const uint32_t *hash;
    const char *wanted;
    const ElfW(Sym) * found;
} Search;

static uintptr_t distance(uintptr_t address, const void *other)
{
    return address > (uintptr_t)other ? address - (uintptr_t)other : (uintptr_t)other - address;
}

static Search search_in(const struct link_map *library, const char *name)
{
    Search search = {.wanted = name};
    for (const ElfW(Dyn) *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these, except where the section is read-only. */
        uintptr_t value = entry->d_un.d_ptr, moved = value + library->l_addr;
        bool is_relocated = distance(value, entry) < distance(moved, entry);
        const void *address = (void *)(is_relocated ? value : moved);
        if (entry->d_tag == DT_SYMTAB)
            search.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            search.names = address;
        else if (entry->d_tag == DT_VERSYM)
            search.versions = address;
        else if (entry->d_tag == DT_GNU_HASH)
            search.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            search.hash = address;
    }
    return search;
}

/* The default version wins, but some functions live on only as old versions. */
static void consider(Search *search, uint32_t index)
{
    const ElfW(Sym) *symbol = &search->symbols[index];
    bool is_default = !search->versions || !(search->versions[index] & VERSION_NOT_DEFAULT);
    if (symbol->st_shndx != SHN_UNDEF && (is_default || !search->found) &&
        text_equal(search->names + symbol->st_name, search->wanted))
        search->found = symbol;
}

static void look_up_gnu_hash(Search *search)
{
    uint32_t hash = 5381;
    for (const char *at = search->wanted; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    uint32_t bucket_count = search->gnu_hash[0], first_hashed = search->gnu_hash[1];
    const ElfW(Addr) *bloom_filter = (const void *)(search->gnu_hash + 4);
    const uint32_t *buckets = (const void *)(bloom_filter + search->gnu_hash[2]);
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    for (bool last = index == 0; !last; index++) {
        uint32_t link = buckets[bucket_count + index - first_hashed];
        if ((link | 1) == (hash | 1))
            consider(search, index);
        last = link & 1;
    }
}

void *library_symbol(const struct link_map *library, const char *name)
{
    Search search = search_in(library, name);
    if (!search.symbols || !search.names)
        return NULL;
    if (search.gnu_hash)
        look_up_gnu_hash(&search);
    for (uint32_t i = 0; !search.gnu_hash && search.hash && i < search.hash[1]; i++)
        consider(&search, i);
    if (!search.found)
        return NULL;
    void *address = (void *)(library->l_addr + search.found->st_value);
    bool is_resolver = ELF64_ST_TYPE(search.found->st_info) == STT_GNU_IFUNC;
    return is_resolver ? arch_resolve_indirect(address) : address;
}

/* A library's data follows its dynamic section, so the nearest one below is its own. */
static const struct link_map *library_holding(const void *data)
{
    const struct link_map *nearest = NULL;
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
        if ((const void *)library->l_ld <= data && (!nearest || library->l_ld > nearest->l_ld))
            nearest = library;
        /* Probes that interpose come before the loader; what follows it can be unloaded. */
        if (library->l_addr == _r_debug.r_ldbase)
            break;
    }
    return nearest;
}

long missing_function(void)
{
    errno = ENOSYS;
    return -1;
}

void *weft_next_symbol(const char *name, const void *own_address)
{
    const struct link_map *own = library_holding(own_address);
    for (const struct link_map *library = own ? own->l_next : _r_debug.r_map; library;
         library = library->l_next) {
        void *address = library_symbol(library, name);
        if (address)
            return address;
    }
    return (void *)missing_function;
}
