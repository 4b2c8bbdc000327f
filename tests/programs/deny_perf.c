/* deny_perf COMMAND...: runs it as a container would, with perf_event_open refused. */
#include "filter.h"

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    filter_call(SYS_perf_event_open, SECCOMP_RET_ERRNO | EPERM);
    CHECK(execvp(argv[1], argv + 1) == 0);
}
