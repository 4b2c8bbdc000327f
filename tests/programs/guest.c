/* For C libraries other than the tests' own. It computes a little, and says what it was given. */
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    for (volatile long i = 0; i < 30000000; i = i + 1)
        ;
    const char *preload = getenv("LD_PRELOAD"), *options = getenv("ASAN_OPTIONS");
    if (getenv("SHOW_VARIABLES"))
        printf("%s %s %d\n", preload ? preload : "-", options ? options : "-",
               getenv("WEFT_SESSION") != NULL);
    puts("hello");
    return 0;
}
