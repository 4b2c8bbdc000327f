/* A library. Built with -DWORK=NAME, it spends its time in a function of that name. */
#include <dlfcn.h>

#include "support.h"

#ifndef WORK
#define WORK original_work
#endif

FRAME static void WORK(void)
{
    burn(400);
}

FRAME void plugin_work(void)
{
    WORK();
}

/* Found through this library's RUNPATH alone, so only if the loader sees who called. */
FRAME void plugin_open_sibling(void)
{
    CHECK(dlopen("libsibling.so", RTLD_NOW));
}
