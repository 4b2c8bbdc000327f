/* Managed memory that no call allocates. */
#include <stdio.h>

const int COUNT = 1 << 20, BLOCK = 256;

__managed__ float numbers[COUNT];

__global__ void add(void)
{
    numbers[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

int main(void)
{
    for (int i = 0; i < COUNT; i++)
        numbers[i] = 1;
    add<<<COUNT / BLOCK, BLOCK>>>();
    if (cudaDeviceSynchronize() != cudaSuccess)
        return 1;
    printf("%g\n", numbers[COUNT - 1]);
}
