/*
 * A small pipeline with a planted flaw: three workers take tiles from a queue, but they compress
 * their results while holding the output lock. `make demo` profiles it.
 */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "mini_nvtx.h"

enum {
    WORKERS = 3,
    TILES = 120,
    PIXELS = 1 << 16,
};

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t tile_arrived = PTHREAD_COND_INITIALIZER;
static int tiles_read, tiles_taken;

static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long checksum;

__attribute__((noinline)) static void read_tiles(void)
{
    for (int i = 0; i < TILES; i++) {
        nvtxRangePushA("read");
        nanosleep(&(struct timespec){.tv_nsec = 1500000}, NULL);
        nvtxRangePop();
        pthread_mutex_lock(&queue_lock);
        tiles_read++;
        pthread_cond_broadcast(&tile_arrived);
        pthread_mutex_unlock(&queue_lock);
    }
}

/* -1 when all are taken. */
__attribute__((noinline)) static int take_tile(void)
{
    pthread_mutex_lock(&queue_lock);
    while (tiles_taken == tiles_read && tiles_taken < TILES)
        pthread_cond_wait(&tile_arrived, &queue_lock);
    int tile = tiles_taken < TILES ? tiles_taken++ : -1;
    pthread_mutex_unlock(&queue_lock);
    return tile;
}

__attribute__((noinline)) static void shade(int tile, float *pixels)
{
    nvtxRangePushA("shade");
    for (int i = 0; i < PIXELS; i++)
        pixels[i] = (float)(sin(i * 0.001 + tile) * exp(cos(i * 0.002)));
    nvtxRangePop();
}

__attribute__((noinline)) static unsigned long compress(const float *pixels)
{
    nvtxRangePushA("compress");
    unsigned long hash = 0;
    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < PIXELS; i++)
            hash = hash * 1099511628211UL + (unsigned long)(long)(pixels[i] * 255);
    }
    nvtxRangePop();
    return hash;
}

__attribute__((noinline)) static void write_tile(const float *pixels)
{
    nvtxRangePushA("write");
    pthread_mutex_lock(&output_lock);
    checksum ^= compress(pixels);
    pthread_mutex_unlock(&output_lock);
    nvtxRangePop();
}

static void *work(void *name)
{
    static _Thread_local float pixels[PIXELS];
    pthread_setname_np(pthread_self(), name);
    for (int tile; (tile = take_tile()) >= 0;) {
        nvtxRangePushA("tile");
        shade(tile, pixels);
        write_tile(pixels);
        nvtxRangePop();
    }
    return NULL;
}

int main(void)
{
    static char *names[WORKERS] = {"worker 1", "worker 2", "worker 3"};
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, work, names[i]);
    read_tiles();
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    printf("%d tiles, checksum %lx\n", TILES, checksum);
    return 0;
}
