/* Sums one number over a communicator of one GPU. */
#include <cuda_runtime.h>
#include <nccl.h>
#include <stdio.h>

#define MUST(call)                               \
  if ((call) != 0) {                             \
    fprintf(stderr, "failed: %s\n", #call);      \
    return 1;                                    \
  }

int main(void) {
  int version = 0, gpus = 0, value = 42, *buffer = NULL;
  ncclComm_t communicator;

  MUST(ncclGetVersion(&version));
  printf("NCCL %d\n", version);
  if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    puts("no GPU");
    return 0;
  }
  MUST(ncclCommInitAll(&communicator, 1, NULL));
  MUST(cudaMalloc((void **)&buffer, 2 * sizeof value));
  MUST(cudaMemcpy(buffer, &value, sizeof value, cudaMemcpyHostToDevice));
  MUST(ncclAllReduce(buffer, buffer + 1, 1, ncclInt, ncclSum, communicator, 0));
  value = 0;
  MUST(cudaMemcpy(&value, buffer + 1, sizeof value, cudaMemcpyDeviceToHost));
  printf("sum: %d\n", value);
  return ncclCommDestroy(communicator);
}
