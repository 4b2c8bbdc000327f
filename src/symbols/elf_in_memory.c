#include "symbols/elf_in_memory.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    MOST_SEGMENTS = 32,
    MOST_DYNAMIC_ENTRIES = 256,
    /* Linkers leave up to so many pages more before the code in memory than in the file. */
    MOST_PAGES_OF_SHIFT = 64,
    /* Reading a segment brings all of it into the process's memory. */
    LARGEST_SEGMENT = 64 << 20,
    LARGEST_FILE = 1 << 30,
};

static const char section_names[] = "\0.dynsym\0.dynstr";

typedef struct {
    guint32 pid;
    guint64 bias; /* what the loader added to each address */
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
} Image;

static gboolean read_memory(const Image *image, guint64 address, void *to, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)address, size};
    return process_vm_readv((pid_t)image->pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* Whether the file that begins at `base` is the one that has the mapping. */
static gboolean read_headers(Image *image, guint64 base, const MappedFile *mapped)
{
    const Elf64_Ehdr *header = &image->header;
    if (!read_memory(image, base, &image->header, sizeof image->header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_phnum > MOST_SEGMENTS ||
        !read_memory(image, base + header->e_phoff, image->segments,
                     header->e_phnum * sizeof(Elf64_Phdr)))
        return FALSE;
    for (const Elf64_Phdr *part = image->segments; part < image->segments + header->e_phnum;
         part++) {
        if (part->p_type != PT_LOAD)
            continue;
        if (!part->p_offset)
            image->bias = base - part->p_vaddr;
        if (part->p_flags & PF_X &&
            image->bias + part->p_vaddr - part->p_offset == mapped->start - mapped->offset)
            return TRUE;
    }
    return FALSE;
}

/* The program's variables are no part of it. */
static void copy_segments(const Image *image, int fd)
{
    for (const Elf64_Phdr *part = image->segments; part < image->segments + image->header.e_phnum;
         part++) {
        if (part->p_type != PT_LOAD || part->p_flags & PF_W || part->p_filesz > LARGEST_SEGMENT ||
            part->p_offset > LARGEST_FILE)
            continue;
        g_autofree guint8 *bytes = g_malloc(part->p_filesz);
        if (read_memory(image, image->bias + part->p_vaddr, bytes, part->p_filesz) &&
            pwrite(fd, bytes, part->p_filesz, (off_t)part->p_offset) < 0)
            return;
    }
}

/* The tables of symbols lie in the first segment, where addresses are offsets in a library. */
static void add_symbol_sections(const Image *image, const Elf64_Phdr *dynamic, Array *sections)
{
    Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES] = {0};
    read_memory(image, image->bias + dynamic->p_vaddr, entries,
                MIN(dynamic->p_filesz, sizeof entries));
    Elf64_Shdr symbols = {1, SHT_DYNSYM, .sh_link = sections->len + 1,
                          .sh_entsize = sizeof(Elf64_Sym)};
    Elf64_Shdr names = {sizeof "\0.dynsym", SHT_STRTAB};
    for (Elf64_Dyn *entry = entries; entry < entries + MOST_DYNAMIC_ENTRIES; entry++) {
        /* glibc relocates some of them in place. */
        entry->d_un.d_ptr -= entry->d_un.d_ptr >= image->bias ? image->bias : 0;
        symbols.sh_offset = entry->d_tag == DT_SYMTAB ? entry->d_un.d_ptr : symbols.sh_offset;
        names.sh_offset = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : names.sh_offset;
        names.sh_size = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : names.sh_size;
    }
    /* Nothing gives the number of symbols, but another table follows them. */
    for (const Elf64_Dyn *entry = entries; entry < entries + MOST_DYNAMIC_ENTRIES; entry++) {
        gint64 tag = entry->d_tag;
        guint64 size = entry->d_un.d_ptr - symbols.sh_offset;
        if ((tag == DT_STRTAB || tag == DT_VERSYM || tag == DT_GNU_HASH || tag == DT_HASH) &&
            entry->d_un.d_ptr > symbols.sh_offset && (!symbols.sh_size || size < symbols.sh_size))
            symbols.sh_size = size / sizeof(Elf64_Sym) * sizeof(Elf64_Sym);
    }
    array_add(sections, symbols);
    array_add(sections, names);
}

/* The headers of sections are never mapped. Those that libelf's readers need are made anew. */
static gboolean write_sections(Image *image, int fd)
{
    off_t end = (lseek(fd, 0, SEEK_END) + 7) / 8 * 8;
    g_autoptr(Array) sections = array_new(sizeof(Elf64_Shdr));
    array_set_size(sections, 2);
    for (const Elf64_Phdr *part = image->segments; part < image->segments + image->header.e_phnum;
         part++) {
        Elf64_Shdr note = {0,
                           SHT_NOTE,
                           SHF_ALLOC,
                           part->p_vaddr,
                           part->p_offset,
                           part->p_filesz,
                           .sh_addralign = part->p_align};
        array_append(sections, &note, part->p_type == PT_NOTE);
        if (part->p_type == PT_DYNAMIC)
            add_symbol_sections(image, part, sections);
    }
    ssize_t size = (ssize_t)(sections->len * sizeof(Elf64_Shdr));
    array_index(sections, Elf64_Shdr, 1) =
        (Elf64_Shdr){0, SHT_STRTAB, .sh_offset = end + size, sizeof section_names};
    image->header.e_shoff = end;
    image->header.e_shentsize = sizeof(Elf64_Shdr);
    image->header.e_shnum = sections->len;
    image->header.e_shstrndx = 1;
    return pwrite(fd, sections->data, size, end) == size &&
           pwrite(fd, section_names, sizeof section_names, end + size) > 0 &&
           pwrite(fd, &image->header, sizeof image->header, 0) > 0;
}

int elf_copy_from_memory(const MappedFile *mapped)
{
    Image image = {mapped->pid};
    guint64 page = getpagesize(), shift = 0;
    while (!read_headers(&image, mapped->start - mapped->offset - shift * page, mapped)) {
        if (++shift > MOST_PAGES_OF_SHIFT)
            return -1;
    }
    int fd = memfd_create("weft", MFD_CLOEXEC);
    if (fd < 0)
        return -1;
    copy_segments(&image, fd);
    if (write_sections(&image, fd))
        return fd;
    close(fd);
    return -1;
}
