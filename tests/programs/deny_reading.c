/* deny_reading COMMAND...: runs it with process_vm_readv refused, as some containers do. */
#include "filter.h"

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    filter_call(SYS_process_vm_readv, SECCOMP_RET_ERRNO | EPERM);
    CHECK(execvp(argv[1], argv + 1) == 0);
}
