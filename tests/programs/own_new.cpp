// A plugin with an operator new of its own, which no other delete can free.
#include <cstdio>
#include <new>

static char pool[1024];

void *operator new(size_t)
{
    return pool;
}

void operator delete(void *, size_t) noexcept
{
}

extern "C" void run()
{
    int *volatile number = new int;
    printf("%d\n", (void *)number == pool);
    fflush(stdout);
    delete number; // NOLINT: it comes from the pool
}
