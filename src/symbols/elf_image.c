#include "symbols/elf_image.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/containers/array.h"
#include "base/cursor.h"
#include "symbols/debug_file.h"
#include "symbols/mini_debug_info.h"
#include "symbols/symbol_table.h"

enum {
    /* The dynamic loader's entry code has no unwind rules, and is no longer than this. */
    ENTRY_CODE_BYTES = 96,
};

/* A row of the search table in .eh_frame_hdr; both are relative to that section. */
typedef struct {
    gint32 function;
    gint32 description;
} FunctionRow;

struct ElfImage {
    Elf *elf;
    Elf *debug_elf;
    int debug_fd;
    MiniDebugInfo mini_debug_info;
    guint64 entry;
    Array *segments; /* GElf_Phdr */
    SymbolTable *symbols;
    Dwarf_CFI *eh_frame;
    guint64 last_in_eh_frame; /* a name is mostly asked for right after a rule, and libdw is slow */
    Dwarf *debug_frame;
    gboolean debug_frame_tried;
    const guint8 *function_rows;
    size_t function_count;
    guint64 function_base;
};

static Elf *open_elf(int fd, Elf_Cmd how)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, how, NULL);
    if (elf_kind(elf) == ELF_K_ELF)
        return elf;
    elf_end(elf);
    return NULL;
}

Elf *elf_open_fd(int fd)
{
    return open_elf(fd, ELF_C_READ);
}

Elf *elf_map_own_fd(int fd)
{
    return open_elf(fd, ELF_C_READ_MMAP_PRIVATE);
}

Elf *elf_open_own_vdso(void)
{
    static char *copy; /* libelf may write to what it is given */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    if (!copy)
        copy = g_memdup2(header, size);
    elf_version(EV_CURRENT);
    return elf_memory(copy, size);
}

gboolean file_was_overwritten(int fd, const struct stat *when_opened)
{
    struct stat now;
    return fstat(fd, &now) != 0 || now.st_size != when_opened->st_size ||
           memcmp(&now.st_mtim, &when_opened->st_mtim, sizeof now.st_mtim) != 0;
}

char *hexadecimal(const guint8 *bytes, size_t size)
{
    char *text = g_malloc0(2 * size + 1);
    for (size_t i = 0; i < 2 * size; i++)
        text[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return text;
}

char *elf_build_id(Elf *elf)
{
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    return size > 0 ? hexadecimal(id, size) : NULL;
}

/* Every linker writes the table in this one encoding. */
static void read_function_table(ElfImage *image, const GElf_Phdr *segment)
{
    static const guint8 usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4};
    Elf_Data *data =
        elf_getdata_rawchunk(image->elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    Cursor cursor = data ? cursor_over(data->d_buf, data->d_size) : (Cursor){0};
    const guint8 *encoding = cursor_take(&cursor, sizeof usual);
    cursor_u32(&cursor);
    size_t count = cursor_u32(&cursor);
    image->function_rows = cursor_take(&cursor, count * sizeof(FunctionRow));
    image->function_base = segment->p_vaddr;
    if (!cursor.failed && encoding && memcmp(encoding, usual, sizeof usual) == 0)
        image->function_count = count;
}

static void add_stripped_names(ElfImage *image, const char *path)
{
    image->debug_fd = debug_file_open(image->elf, path);
    image->debug_elf = image->debug_fd >= 0 ? elf_open_fd(image->debug_fd) : NULL;
    if (image->debug_elf && symbol_table_add_elf(image->symbols, image->debug_elf))
        return;
    image->mini_debug_info = mini_debug_info_open(elf_section(image->elf, ".gnu_debugdata"));
    if (image->mini_debug_info.elf)
        symbol_table_add_elf(image->symbols, image->mini_debug_info.elf);
}

ElfImage *elf_image_new(Elf *elf, const char *path)
{
    ElfImage *image = g_new0(ElfImage, 1);
    image->elf = elf;
    image->eh_frame = dwarf_getcfi_elf(elf);
    GElf_Ehdr header;
    image->entry = gelf_getehdr(elf, &header) ? header.e_entry : 0;

    image->segments = array_new(sizeof(GElf_Phdr));
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            array_add(image->segments, segment);
        else if (segment.p_type == PT_GNU_EH_FRAME)
            read_function_table(image, &segment);
    }

    image->symbols = symbol_table_new();
    image->debug_fd = -1;
    if (!symbol_table_add_elf(image->symbols, elf))
        add_stripped_names(image, path);
    return image;
}

void elf_image_free(ElfImage *image)
{
    if (!image)
        return;
    symbol_table_free(image->symbols);
    array_unref(image->segments);
    dwarf_end(image->debug_frame);
    dwarf_cfi_end(image->eh_frame);
    mini_debug_info_close(&image->mini_debug_info);
    elf_end(image->debug_elf);
    if (image->debug_fd >= 0)
        close(image->debug_fd);
    elf_end(image->elf);
    g_free(image);
}

guint64 elf_image_address_of_offset(const ElfImage *image, guint64 file_offset)
{
    for (guint i = 0; i < image->segments->len; i++) {
        const GElf_Phdr *segment = &array_index(image->segments, GElf_Phdr, i);
        if (file_offset - segment->p_offset < segment->p_filesz)
            return file_offset - segment->p_offset + segment->p_vaddr;
    }
    return file_offset;
}

Elf_Scn *elf_section(Elf *elf, const char *wanted)
{
    size_t names = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(section, &header) &&
            g_strcmp0(elf_strptr(elf, names, header.sh_name), wanted) == 0)
            return section;
    }
    return NULL;
}

/* Opening it reads all debug sections, so it waits until .eh_frame has failed. Go needs it. */
static Dwarf_CFI *debug_frame(ElfImage *image)
{
    Elf *elf = image->debug_elf ? image->debug_elf : image->elf;
    if (!image->debug_frame_tried && elf_section(elf, ".debug_frame"))
        image->debug_frame = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    image->debug_frame_tried = TRUE;
    return image->debug_frame ? dwarf_getcfi(image->debug_frame) : NULL;
}

void elf_image_rule(ElfImage *image, guint64 address, UnwindRule *rule)
{
    if (unwind_rule_init(rule, image->eh_frame, address)) {
        image->last_in_eh_frame = address;
        return;
    }
    if (unwind_rule_init(rule, debug_frame(image), address))
        return;
    gboolean is_entry_code = image->entry && address - image->entry < ENTRY_CODE_BYTES;
    *rule = (UnwindRule){.kind = is_entry_code ? RULE_ROOT : RULE_FRAME_POINTER};
}

/* From the last function that starts by `address` to the one after it. */
static AddressRange search_function_table(const ElfImage *image, guint64 address)
{
    AddressRange found = {0, G_MAXUINT64};
    for (size_t low = 0, high = image->function_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        FunctionRow row;
        memcpy(&row, image->function_rows + middle * sizeof row, sizeof row);
        guint64 start = image->function_base + (guint64)(gint64)row.function;
        if (start <= address) {
            found.start = start;
            low = middle + 1;
        } else {
            found.end = start;
            high = middle;
        }
    }
    return found;
}

/* Unwind tables outlive stripping, and tell where each function starts. 0 if they do not. */
static guint64 find_function_start(const ElfImage *image, guint64 address)
{
    g_autofree Dwarf_Frame *frame = NULL;
    if (!image->eh_frame || (address != image->last_in_eh_frame &&
                             dwarf_cfi_addrframe(image->eh_frame, address, &frame) != 0))
        return 0;
    return search_function_table(image, address).start;
}

AddressRange elf_image_function(ElfImage *image, guint64 address)
{
    SymbolExtent symbol = symbol_table_find(image->symbols, address);
    if (symbol.name && address - symbol.start < symbol.size)
        return (AddressRange){symbol.start, symbol.start + symbol.size};
    return find_function_start(image, address) ? search_function_table(image, address)
                                               : (AddressRange){0};
}

char *elf_image_name(ElfImage *image, guint64 address, guint64 *function_start)
{
    guint64 start = find_function_start(image, address);
    *function_start = start ? start : address;
    return symbol_table_name(image->symbols, address, start);
}
