#include "symbols/dwarf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <unistd.h>
#include <zstd.h>

#include "base/containers/array.h"
#include "symbols/debug_file.h"
#include "symbols/elf_image.h"

enum {
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    /* The most that deflate can do. A section that claims more is not believed. */
    MAX_COMPRESSION = 1032,
};

typedef struct {
    guint64 start, size;
} CodeSection;

struct DwarfFile {
    int fd;
    struct stat when_opened;
    Elf *elf;
    Dwarf *dwarf;
    Array *code;         /* CodeSection */
    GPtrArray *unpacked; /* the bytes of compressed sections */
};

static gboolean unpack_bytes(const GElf_Chdr *header, const guint8 *packed, size_t size, void *out)
{
    if (header->ch_type == COMPRESSED_BY_ZSTD)
        return ZSTD_decompress(out, header->ch_size, packed, size) == header->ch_size;
    struct libdeflate_decompressor *inflater =
        header->ch_type == ELFCOMPRESS_ZLIB ? libdeflate_alloc_decompressor() : NULL;
    gboolean ok = inflater && libdeflate_zlib_decompress(inflater, packed, size, out,
                                                         header->ch_size, NULL) == 0;
    libdeflate_free_decompressor(inflater);
    return ok;
}

/* libdw would do this at a third of the speed, and before 0.189 not for zstd. */
static gboolean unpack(DwarfFile *file, Elf_Scn *section, GElf_Shdr *header)
{
    GElf_Chdr packing;
    Elf_Data *data = elf_getdata(section, NULL);
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (!data || data->d_size < skipped || !gelf_getchdr(section, &packing) ||
        packing.ch_size / MAX_COMPRESSION > data->d_size)
        return FALSE;
    g_autofree void *bytes = g_try_malloc(packing.ch_size);
    if (!bytes ||
        !unpack_bytes(&packing, (guint8 *)data->d_buf + skipped, data->d_size - skipped, bytes))
        return FALSE;
    data->d_buf = bytes;
    data->d_type = ELF_T_BYTE;
    data->d_size = header->sh_size = packing.ch_size;
    header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    g_ptr_array_add(file->unpacked, g_steal_pointer(&bytes));
    return TRUE;
}

/* Hides the sections that lines and functions do not need, as libdw unpacks all that it sees. */
static void prepare_sections(DwarfFile *file)
{
    static const char *const needed[] = {"info",   "abbrev",   "line",        "line_str",
                                         "str",    "rnglists", "str_offsets", "addr",
                                         "ranges", "aranges",  NULL};
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_flags & SHF_EXECINSTR)
            array_append(file->code, &(CodeSection){header.sh_addr, header.sh_size}, 1);
        const char *name = elf_strptr(file->elf, names, header.sh_name);
        if (!name || !g_str_has_prefix(name, ".debug_"))
            continue;
        if (!g_strv_contains(needed, name + strlen(".debug_")) ||
            ((header.sh_flags & SHF_COMPRESSED) && !unpack(file, section, &header)))
            header.sh_type = SHT_NOBITS;
        gelf_update_shdr(section, &header);
    }
}

/* dwz moves what binaries share to a file of its own, which libdw takes by its name alone. */
static gboolean has_wrong_shared_part(Dwarf *dwarf)
{
    const char *name;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id);
    Dwarf *shared = size > 0 ? dwarf_getalt(dwarf) : NULL;
    if (!shared)
        return FALSE;
    g_autofree char *wanted = hexadecimal(id, size);
    g_autofree char *found = elf_build_id(dwarf_getelf(shared));
    return g_strcmp0(wanted, found) != 0;
}

static int open_holder(int fd, const char *path)
{
    Elf *elf = elf_open_fd(fd);
    int holder = -1;
    if (elf_section(elf, ".debug_info") || elf_section(elf, ".zdebug_info"))
        holder = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    else if (elf)
        holder = debug_file_open(elf, path);
    elf_end(elf);
    return holder;
}

DwarfFile *dwarf_file_open(int fd, const char *path)
{
    g_autoptr(DwarfFile) file = g_new0(DwarfFile, 1);
    file->code = array_new(sizeof(CodeSection));
    file->unpacked = g_ptr_array_new_with_free_func(g_free);
    file->fd = open_holder(fd, path);
    if (file->fd < 0 || fstat(file->fd, &file->when_opened) != 0 ||
        !(file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL)))
        return NULL;
    prepare_sections(file);
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return file->dwarf && !has_wrong_shared_part(file->dwarf) ? g_steal_pointer(&file) : NULL;
}

void dwarf_file_free(DwarfFile *file)
{
    if (!file)
        return;
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    g_ptr_array_unref(file->unpacked);
    array_unref(file->code);
    g_free(file);
}

Dwarf *dwarf_file_dwarf(const DwarfFile *file)
{
    return file->dwarf;
}

gboolean dwarf_file_has_code_at(const DwarfFile *file, guint64 address)
{
    for (guint i = 0; i < file->code->len; i++) {
        const CodeSection *section = &array_index(file->code, CodeSection, i);
        if (address - section->start < section->size)
            return TRUE;
    }
    return FALSE;
}

gboolean dwarf_file_was_overwritten(const DwarfFile *file)
{
    return file_was_overwritten(file->fd, &file->when_opened);
}
