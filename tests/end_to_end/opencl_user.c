/* A user's program, in C, for the kernels that opencl_test.cc exports. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

#define CHECK(status) \
  if ((status) != 0) exit(__LINE__)

static cl_context context;
static cl_command_queue queue;

static cl_mem on_device(const void* values, size_t bytes) {
  return clCreateBuffer(context, values != NULL ? CL_MEM_COPY_HOST_PTR : 0, bytes, (void*)values,
                        NULL);
}

static void fetch(cl_mem from, void* to, size_t bytes) {
  CHECK(clEnqueueReadBuffer(queue, from, CL_TRUE, 0, bytes, to, 0, NULL, NULL));
}

static void use_gemm(void) {
  const float a[] = {1, 2, 3, 4, 5, 6, 7, 8}, b[] = {1, 1, 1, 1, 0, 0, 0, 1}, bias[] = {1, 100};
  float out[4];
  net_0_kernel* kernel;
  cl_mem packed = on_device(NULL, net_0_packed_bytes()), output = on_device(NULL, sizeof out);
  CHECK(net_0_create(&kernel, queue));
  CHECK(net_0_pack(kernel, (const void*[]){on_device(bias, sizeof bias)}, packed, queue));
  CHECK(net_0_run(kernel, (const void*[]){on_device(a, sizeof a), on_device(b, sizeof b)}, packed,
                  output, on_device(NULL, net_0_workspace_bytes()), queue));
  fetch(output, out, sizeof out);
  printf("%g %g %g %g\n", out[0], out[1], out[2], out[3]);
  CHECK(net_0_destroy(kernel));
}

static cl_mem number(float value) { return on_device(&value, sizeof value); }

static void use_minmax(void) {
  const int8_t data[] = {2, 3}, weights[] = {10, -1};
  net_1_kernel* kernel;
  cl_mem packed = on_device(NULL, net_1_packed_bytes()), output = number(0), most = number(0);
  cl_mem workspace = on_device(NULL, net_1_workspace_bytes());
  const void* inputs[] = {on_device(data, 2), number(-63.5f), number(1)};
  int32_t sum;
  float range;
  CHECK(net_1_create(&kernel, queue));
  CHECK(net_1_pack(kernel, (const void*[]){on_device(weights, 2), number(0), number(31.75f)},
                   packed, queue));
  CHECK(net_1_run(kernel, inputs, packed, output, workspace, queue));
  fetch(output, &sum, sizeof sum);
  CHECK(net_1_run_minmax(kernel, inputs, packed, output, workspace, number(0), most, queue));
  fetch(most, &range, sizeof range);
  printf("minmax %d %d\n", sum, range == 0x1p28f);
}

/* One kernel serves two sets of packed weights in turn. */
static void use_image(void) {
  const float weights[2][4] = {{1, 2, 3, 4}, {10, 20, 30, 40}};
  net_2_kernel* kernel;
  cl_mem packed[2], output = on_device(NULL, sizeof weights[0]);
  CHECK(net_2_create(&kernel, queue));
  for (int i = 0; i < 2; ++i) {
    packed[i] = on_device(NULL, net_2_packed_bytes());
    CHECK(net_2_pack(kernel, (const void*[]){on_device(weights[i], sizeof weights[i])}, packed[i],
                     queue));
  }
  printf("image");
  for (int i = 0; i < 3; ++i) {
    float out[4];
    CHECK(net_2_run(kernel, (const void*[]){number(2)}, packed[i % 2], output,
                    on_device(NULL, net_2_workspace_bytes()), queue));
    fetch(output, out, sizeof out);
    printf(" %g", out[3]);
  }
  puts("");
  CHECK(net_2_destroy(kernel));
}

int main(void) {
  if (!net_0_supported()) return puts("unsupported") < 0;
  cl_platform_id platform;
  cl_device_id device;
  CHECK(clGetPlatformIDs(1, &platform, NULL));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);
  use_gemm();
  use_minmax();
  use_image();
  return 0;
}
