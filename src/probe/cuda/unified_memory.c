/*
 * The counters of unified memory cost a thread that polls the driver, can take seconds to stop, and
 * fail on Arm and on GPUs that cannot reach each other. So they are on only where there is managed
 * memory to watch: from the first call that concerns it, or from the start if the program has
 * __managed__ variables or the user asked for page faults.
 */
#include <elf.h>
#include <fcntl.h>
#include <link.h>

#include "probe/cuda/cuda.h"

#define MANAGED_SECTION "__nv_managed_data__"

enum {
    MAX_SECTIONS = 256,
};

static _Atomic bool is_on;
static atomic_flag is_settled = ATOMIC_FLAG_INIT;

static bool read_at(long fd, void *to, size_t size, uint64_t offset)
{
    return system_call(SYS_pread64, fd, to, size, offset) == (long)size;
}

static bool has_managed_section(long fd)
{
    Elf64_Ehdr file;
    static Elf64_Shdr sections[MAX_SECTIONS];
    if (!read_at(fd, &file, sizeof file, 0) || file.e_shnum > MAX_SECTIONS ||
        file.e_shstrndx >= file.e_shnum ||
        !read_at(fd, sections, file.e_shnum * sizeof *sections, file.e_shoff))
        return false;
    uint64_t names = sections[file.e_shstrndx].sh_offset;
    char name[sizeof MANAGED_SECTION + 1] = {0};
    for (const Elf64_Shdr *section = sections; section < sections + file.e_shnum; section++) {
        if (section->sh_flags & SHF_WRITE && section->sh_type == SHT_PROGBITS &&
            read_at(fd, name, sizeof MANAGED_SECTION, names + section->sh_name) &&
            text_equal(name, MANAGED_SECTION))
            return true;
    }
    return false;
}

static int has_managed_variables(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)size, (void)unused;
    const char *path = file->dlpi_name && *file->dlpi_name ? file->dlpi_name : "/proc/self/exe";
    long fd = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool has_some = fd >= 0 && has_managed_section(fd);
    if (fd >= 0)
        system_call(SYS_close, fd);
    return has_some;
}

void unified_memory_start(void)
{
    const CudaConfig *config = &weft_config->cuda;
    if (!config->cpu_page_faults && !config->gpu_page_faults &&
        !dl_iterate_phdr(has_managed_variables, NULL))
        return;
    /* CUPTI takes the counters only once the driver has started, which it has not yet. */
    cupti.EnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
    cupti.EnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
}

static CuptiResult configure(uint32_t scope, bool between_gpus)
{
    const CudaConfig *config = &weft_config->cuda;
    const uint32_t kinds[] = {
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
        between_gpus ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD : 0,
        config->cpu_page_faults ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT
                                : 0,
        config->gpu_page_faults ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT : 0,
    };
    CuptiUnifiedMemoryCounterConfig counters[COUNT_OF(kinds)];
    uint32_t count = 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i])
            counters[count++] = (CuptiUnifiedMemoryCounterConfig){scope, kinds[i], .enable = 1};
    }
    return cupti.ActivityConfigureUnifiedMemoryCounter(counters, count);
}

void unified_memory_enable(bool is_last_chance)
{
    if (atomic_flag_test_and_set(&is_settled))
        return;
    CuptiResult result =
        configure(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, true);
    if (result != CUPTI_SUCCESS)
        result =
            configure(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_SINGLE_DEVICE, false);
    if (result == CUPTI_SUCCESS)
        result = cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
    if (result == CUPTI_SUCCESS)
        is_on = true;
    else if (is_last_chance)
        send_news(CUDA_NO_MIGRATIONS, 0, cupti_message(result));
    else
        atomic_flag_clear(&is_settled);
}

void unified_memory_stop(void)
{
    atomic_flag_test_and_set(&is_settled);
    if (is_on)
        cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
}
