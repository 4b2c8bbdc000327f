/*
 * CUPTI serves one profiler, and the program's own comes first. Before any of its calls that set
 * CUPTI up, weft collects its records and leaves CUPTI as it found it.
 */
#include <errno.h>
#include <pthread.h>

#include "probe/cuda/cuda.h"

/* clang-format off */
#define SETUP_FUNCTIONS(F) \
    F(Subscribe) F(Subscribe_v2) F(ActivityRegisterCallbacks) F(ActivityRegisterCallbacks_v2) \
    F(ActivityRegisterTimestampCallback) F(ActivitySetAttribute) F(SetThreadIdType) \
    F(ActivityEnable) F(ActivityEnableAndDump) F(ActivityDisable) F(Finalize)
/* clang-format on */

#define PLACE(name) PLACE_OF_##name,
enum {
    SETUP_FUNCTIONS(PLACE) SETUP_FUNCTION_COUNT
};

static Redirection redirections[SETUP_FUNCTION_COUNT];
static _Atomic bool has_other_buffers;

static void leave_cupti(void)
{
    send_news(CUDA_HANDED_OVER, 0, NULL);
    flushing_give_way();
    cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
    cupti.Unsubscribe(cupti.subscriber);
}

static void give_way(int place)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (has_other_buffers || !buffers_are_ours())
        return;
    int saved_errno = errno;
    pthread_once(&once, leave_cupti);
    /* A buffer that is still lent would be returned to the new profiler, which might free it. */
    flushing_reclaim();
    if (place == PLACE_OF_ActivityRegisterCallbacks ||
        place == PLACE_OF_ActivityRegisterCallbacks_v2)
        has_other_buffers = true;
    errno = saved_errno;
}

/* None of them takes more than this. */
typedef CuptiResult SetupFunction(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#define REPLACEMENT(name) \
    static CuptiResult before_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) \
    { \
        give_way(PLACE_OF_##name); \
        return ((SetupFunction *)redirections[PLACE_OF_##name].original)(a, b, c, d); \
    }
SETUP_FUNCTIONS(REPLACEMENT)

void handover_prepare(void)
{
#define DESCRIBE(name) redirections[PLACE_OF_##name] = (Redirection){"cupti" #name, before_##name};
    SETUP_FUNCTIONS(DESCRIBE)
    redirect_functions(cupti.library, redirections, SETUP_FUNCTION_COUNT);
}
