/* Programs whose CUDA work is known exactly. The first argument chooses one. */
#include <cuda_runtime.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../../examples/mini_nvtx.h"

/* A small toolkit lacks their header. */
extern "C" cudaError_t cudaProfilerStart(void);
extern "C" cudaError_t cudaProfilerStop(void);

#define CUDA(call) \
    do { \
        cudaError_t error = (call); \
        if (error != cudaSuccess) { \
            fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(error)); \
            exit(1); \
        } \
    } while (0)

const int COUNT = 1 << 20, BLOCK = 256;
const size_t BYTES = COUNT * sizeof(float);
const unsigned long long MILLISECOND = 1000000;

namespace examples
{

template <typename Number> __global__ void add(Number *numbers, Number amount)
{
    numbers[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

/* Lasts that long by the GPU's own timer. */
__global__ void spin(unsigned long long nanoseconds)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < nanoseconds);
}

} // namespace examples

static void add_one(float *numbers, cudaStream_t stream = 0)
{
    examples::add<<<COUNT / BLOCK, BLOCK, 0, stream>>>(numbers, 1.0f);
    CUDA(cudaGetLastError());
}

static void spin(unsigned long long nanoseconds)
{
    examples::spin<<<1, 1>>>(nanoseconds);
    CUDA(cudaGetLastError());
}

extern "C" __attribute__((noinline)) float *allocate_numbers(void)
{
    float *numbers;
    CUDA(cudaMalloc((void **)&numbers, BYTES));
    return numbers;
}

static void basics(void)
{
    float *host = (float *)calloc(COUNT, sizeof *host), *numbers = allocate_numbers();
    CUDA(cudaMemset(numbers, 7, BYTES));
    CUDA(cudaMemcpy(numbers, host, BYTES, cudaMemcpyHostToDevice));
    for (int i = 0; i < 10; i++)
        add_one(numbers);
    CUDA(cudaMemcpy(host, numbers, BYTES, cudaMemcpyDeviceToHost));
    nvtxRangePushA("spinning");
    spin(50 * MILLISECOND);
    CUDA(cudaDeviceSynchronize());
    nvtxRangePop();
    CUDA(cudaFree(numbers));
    printf("%g\n", host[COUNT - 1]);
}

static int argument;

static void *launch_many(void *unused)
{
    for (int i = 0; i < argument; i++)
        spin(0);
    return unused;
}

static void many(void)
{
    pthread_t threads[3];
    for (pthread_t &thread : threads)
        pthread_create(&thread, NULL, launch_many, NULL);
    launch_many(NULL);
    for (pthread_t thread : threads)
        pthread_join(thread, NULL);
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaDeviceReset());
}

/* Prints the nanoseconds of each kernel by CUDA's events. One before it keeps the queue full. */
static void events(void)
{
    cudaEvent_t before, after;
    CUDA(cudaEventCreate(&before));
    CUDA(cudaEventCreate(&after));
    for (unsigned long long length = MILLISECOND / 10; length <= 100 * MILLISECOND; length *= 10) {
        spin(10 * MILLISECOND);
        CUDA(cudaEventRecord(before, 0));
        spin(length);
        CUDA(cudaEventRecord(after, 0));
        CUDA(cudaDeviceSynchronize());
        float milliseconds;
        CUDA(cudaEventElapsedTime(&milliseconds, before, after));
        printf("%.0f\n", milliseconds * 1e6);
    }
}

/* Short kernels, each alone in a range, for long enough that the clocks could drift. */
static void clocks(void)
{
    for (int i = 0; i < argument; i++) {
        nvtxRangePushA("round trip");
        spin(MILLISECOND / 50);
        CUDA(cudaDeviceSynchronize());
        nvtxRangePop();
        usleep(20000);
    }
}

/* Prints the nanoseconds of a launch for each batch, which is too small to fill the queue. */
static void cost(void)
{
    const int BATCH = 250;
    for (int batch = 0; batch < argument; batch++) {
        timespec start, end;
        CUDA(cudaDeviceSynchronize());
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int i = 0; i < BATCH; i++)
            spin(0);
        clock_gettime(CLOCK_MONOTONIC, &end);
        printf("%.0f\n", ((end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec) / BATCH);
    }
    CUDA(cudaDeviceSynchronize());
}

static void busy(void)
{
    allocate_numbers();
    for (int i = 0; i < argument; i++)
        spin(100 * MILLISECOND);
    CUDA(cudaDeviceSynchronize());
}

static void graph(void)
{
    float *numbers = allocate_numbers();
    cudaStream_t stream;
    cudaGraph_t recipe;
    cudaGraphExec_t executable;
    CUDA(cudaStreamCreate(&stream));
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 3; i++)
        add_one(numbers, stream);
    /* Long enough for a flush to come in the middle of the capture. */
    usleep(300000);
    CUDA(cudaStreamEndCapture(stream, &recipe));
    CUDA(cudaGraphInstantiateWithFlags(&executable, recipe, 0));
    for (int i = 0; i < 5; i++)
        CUDA(cudaGraphLaunch(executable, stream));
    CUDA(cudaDeviceSynchronize());
}

static void managed(void)
{
    float *numbers;
    CUDA(cudaMallocManaged((void **)&numbers, BYTES, cudaMemAttachGlobal));
    for (int i = 0; i < COUNT; i++)
        numbers[i] = 1;
    add_one(numbers);
    CUDA(cudaDeviceSynchronize());
    double sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum += numbers[i];
    CUDA(cudaFree(numbers));
    printf("%g\n", sum);
}

static void peer(void)
{
    float *first = allocate_numbers();
    CUDA(cudaSetDevice(1));
    CUDA(cudaDeviceEnablePeerAccess(0, 0));
    float *second = allocate_numbers();
    CUDA(cudaMemcpyPeer(second, 1, first, 0, BYTES));
    add_one(second);
    CUDA(cudaDeviceSynchronize());
}

/* The kernel inside the range is still running when it ends. */
static void capture(void)
{
    float *numbers = allocate_numbers();
    add_one(numbers);
    CUDA(cudaDeviceSynchronize());
    usleep(10000);
    CUDA(cudaProfilerStart());
    spin(50 * MILLISECOND);
    CUDA(cudaProfilerStop());
    usleep(10000);
    add_one(numbers);
    CUDA(cudaDeviceSynchronize());
}

static void abrupt(void)
{
    spin(MILLISECOND);
    CUDA(cudaDeviceSynchronize());
    sleep(1);
    raise(SIGKILL);
}

/* The GPU always has work queued, so no plain flush returns the last buffer. */
static void endless(void)
{
    spin(0);
    CUDA(cudaDeviceSynchronize());
    nvtxRangePushA("five kernels");
    for (int i = 0; i < 5; i++)
        spin(MILLISECOND);
    CUDA(cudaDeviceSynchronize());
    for (int i = 0;; i++) {
        spin(100 * MILLISECOND);
        if (i == 0)
            nvtxRangePop();
        usleep(50000);
    }
}

static void describe(void)
{
    int count, processors, pages_on_demand, peers = 0;
    CUDA(cudaGetDeviceCount(&count));
    CUDA(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    CUDA(cudaDeviceGetAttribute(&pages_on_demand, cudaDevAttrConcurrentManagedAccess, 0));
    if (count > 1)
        CUDA(cudaDeviceCanAccessPeer(&peers, 1, 0));
    printf("{\"processors\": %d, \"pages_on_demand\": %d, \"peers\": %d}\n", processors,
           pages_on_demand, peers);
}

int main(int argc, char **argv)
{
#define MODE(name) \
    if (argc > 1 && strcmp(argv[1], #name) == 0) { \
        name(); \
        return 0; \
    }
    argument = argc > 2 ? atoi(argv[2]) : 0;
    MODE(basics) MODE(many) MODE(events) MODE(clocks) MODE(cost) MODE(busy) MODE(graph)
    MODE(managed) MODE(peer) MODE(capture) MODE(abrupt) MODE(endless) MODE(describe)
    return 2;
}
