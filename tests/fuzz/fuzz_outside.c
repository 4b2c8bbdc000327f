/* What weft reads of a process that it attaches to: texts of /proc, code, and a mapped library. */
#include <stdint.h>
#include <unistd.h>

#include "record/outside/blocked_thread.h"
#include "record/outside/descriptors.h"
#include "record/outside/sockets.h"
#include "symbols/elf_in_memory.h"

static void read_as_library(const uint8_t *data, size_t size)
{
    static struct {
        Elf64_Ehdr header;
        Elf64_Phdr code;
        guint8 rest[1024];
    } file = {{ELFMAG "\2\1\1", .e_phoff = sizeof(Elf64_Ehdr), .e_phnum = 4},
              {PT_LOAD, PF_R | PF_X, .p_filesz = sizeof file}};
    memset(file.rest, 0, sizeof file.rest);
    memcpy(file.rest, data, MIN(size, sizeof file.rest));
    int fd = elf_copy_from_memory(&(MappedFile){getpid(), (uintptr_t)&file, sizeof file});
    if (fd >= 0)
        module_unref(module_new_file("/library", elf_open_fd(fd), fd));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autofree char *connection = g_strconcat("0: 0100007F:0050 ", text, NULL);
    g_hash_table_unref(sockets_parse_internet("tcp", connection));
    g_hash_table_unref(sockets_parse_unix(text));
    file_lock_holder(text, 1, 1);
    system_call_parse(text, &(SystemCall){0});
    arch_prologue_reserves(data, size);
    read_as_library(data, size);
    return 0;
}
