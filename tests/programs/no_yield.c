/* Preloaded, it keeps a loop that yields as short on a busy machine as on an idle one. */
#include <sched.h>

int sched_yield(void)
{
    return 0;
}
