/* Moves code into other memory at the same address, as loaders do to have it in huge pages. */
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include "support.h"

FRAME void hot_loop(void)
{
    burn(200);
}

#ifndef LIBRARY
typedef struct {
    char *start;
    size_t size;
} Code;

static Code code_around(void *function)
{
    Dl_info file;
    CHECK(dladdr(function, &file));
    const ElfW(Ehdr) *header = file.dli_fbase;
    const ElfW(Phdr) *segment = (const void *)((const char *)header + header->e_phoff);
    while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
        segment++;
    size_t page = getpagesize(), lead = segment->p_vaddr % page;
    return (Code){(char *)header + segment->p_vaddr - lead,
                  (lead + segment->p_memsz + page - 1) / page * page};
}

static void *map(void *address, size_t size, int flags, int fd)
{
    void *start = mmap(address, size, PROT_READ | PROT_WRITE | PROT_EXEC, flags, fd, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static void move_by_mremap(Code code)
{
    void *copy =
        memcpy(map(NULL, code.size, MAP_PRIVATE | MAP_ANONYMOUS, -1), code.start, code.size);
    CHECK(mremap(copy, code.size, code.size, MREMAP_MAYMOVE | MREMAP_FIXED, code.start) ==
          code.start);
    CHECK(mprotect(code.start, code.size, PROT_READ | PROT_EXEC) == 0);
}

static void *library, (*in_library)(void);

static Code load_library(void)
{
    CHECK((library = dlopen(arguments[0], RTLD_NOW)) && (in_library = dlsym(library, "hot_loop")));
    return code_around(in_library);
}

FRAME static void program_by_mremap(void)
{
    move_by_mremap(code_around(hot_loop));
    hot_loop();
}

FRAME static void program_by_memfd(void)
{
    Code code = code_around(hot_loop);
    int fd = memfd_create("text", 0);
    CHECK(write(fd, code.start, code.size) == (ssize_t)code.size);
    map(code.start, code.size, MAP_PRIVATE | MAP_FIXED, fd);
    hot_loop();
}

FRAME static void library_by_mremap(void)
{
    move_by_mremap(load_library());
    in_library();
}

FRAME static void library_by_mmap(void)
{
    Code code = load_library();
    void *copy = memcpy(malloc(code.size), code.start, code.size);
    memcpy(map(code.start, code.size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1), copy,
           code.size);
    free(copy);
    in_library();
}

/* Other code takes the place of a library that is gone: an x86-64 loop that counts down. */
FRAME static void generated_in_its_place(void)
{
    static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    Code code = load_library();
    nap(150);
    CHECK(dlclose(library) == 0);
    memset(map(code.start, code.size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1), 0xcc,
           code.size);
    void (*generated)(long) = memcpy(in_library, loop, sizeof loop);
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.2)
        generated(1000000);
}

MAIN(MODE(program_by_mremap) MODE(program_by_memfd) MODE(library_by_mremap) MODE(library_by_mmap)
         MODE(generated_in_its_place))
#endif
