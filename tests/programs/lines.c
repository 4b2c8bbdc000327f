/* Spends its CPU time on two known lines: three parts inlined from lines.h, and one part here. */
#include "lines.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void with_inlined(long rounds)
{
    middle(rounds); /* call of middle */
}

__attribute__((noinline)) void plain(long rounds)
{
    SPIN(rounds); /* plain loop: <b>"&amp;"</b> */
}

/* Usage: lines MILLISECONDS [CHILDREN] */
int main(int argc, char **argv)
{
    for (int children = argc > 2 ? atoi(argv[2]) : 0; children > 0 && fork() > 0;)
        children--;
    /* A loop of one length can fall into step with the samples, which then miss a part of it. */
    long rounds = 0;
    while (clock() < atol(argv[1]) * (CLOCKS_PER_SEC / 1000)) {
        rounds = 500000 + (rounds + 309017) % 500000;
        with_inlined(3 * rounds); /* call of with_inlined */
        plain(rounds);            /* call of plain */
    }
    usleep(2000); /* call of usleep */
    while (wait(NULL) > 0)
        ;
    return 0;
}
