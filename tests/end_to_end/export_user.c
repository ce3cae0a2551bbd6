/* A user's program, in C, for the kernels that deploy_test.cc exports. All values are small
 * integers, so the results are exact. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net.h"

enum { M = 96, N = 160, K = 200 };
static float a[M * K + 1], b[K * N], bias[N], residual[M * N];
static void* packed;

/* Counts the calling thread's allocations, the OpenMP runtime's among them. */
static _Thread_local long allocations;
void* __libc_malloc(size_t);
void* __libc_memalign(size_t, size_t);
void* malloc(size_t bytes) { return ++allocations, __libc_malloc(bytes); }
void* memalign(size_t alignment, size_t bytes) {
  return ++allocations, __libc_memalign(alignment, bytes);
}

static void* use_gemm(void* failed) {
  float* out = malloc(sizeof(float) * M * N);
  void* workspace = aligned_alloc(64, net_0_workspace_bytes());
  const void* inputs[] = {a + 1, residual};
  net_0_run(inputs, packed, out, workspace);
  allocations = 0;
  for (int i = 0; i < 20; ++i) net_0_run(inputs, packed, out, workspace);
  if (allocations != 0) *(const char**)failed = "run allocated";
  for (int i = 0; i < M * N; ++i) {
    float sum = bias[i % N] + residual[i];
    for (int k = 0; k < K; ++k) sum += a[1 + i / N * K + k] * b[k * N + i % N];
    if (out[i] != (sum > 0 ? sum : 0)) *(const char**)failed = "the GEMM is wrong";
  }
  return NULL;
}

/* Both processes compute after a fork that follows a call. A hang ends in SIGALRM. */
static const char* use_fork(void) {
  const char* failed = "ok";
  use_gemm(&failed);
  const pid_t child = fork();
  alarm(100);
  use_gemm(&failed);
  if (child == 0) _exit(failed[0] != 'o');
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0 ? failed : "the forked child failed";
}

static void use_integers(void) {
  const uint8_t left[] = {0x07, 0x01}, right[] = {0x01, 0xfe}; /* Seven bits are spare. */
  int32_t differences;
  packed = aligned_alloc(64, net_2_packed_bytes());
  net_2_pack((const void*[]){right}, packed);
  net_2_run((const void*[]){left}, packed, &differences,
            aligned_alloc(64, net_2_workspace_bytes()));

  const int8_t data[] = {2, 3}, weights[] = {10, -1}, offset = -3;
  const float ranges[] = {0, 31.75f, -508, 508, -63.5f, 1};
  const void* inputs[] = {data, &ranges[4], &ranges[5]};
  void* workspace = aligned_alloc(64, net_3_workspace_bytes());
  int32_t sums[2];
  float least, most;
  packed = aligned_alloc(64, net_3_packed_bytes());
  net_3_pack((const void*[]){weights, &offset, &ranges[0], &ranges[1], &ranges[2], &ranges[3]},
             packed);
  net_3_run(inputs, packed, &sums[0], workspace);
  net_3_run_minmax((const void*[]){data}, packed, &sums[1], workspace, -63.5f, 1, &least, &most);
  printf("bits %d minmax %d %d %d\n", differences, sums[0], sums[1],
         least == -0x1p28f && most == 0x1p28f);
}

int main(void) {
  if (!net_0_supported() || !net_1_supported() || net_0_pack_id() == net_1_pack_id()) return 1;
  for (int i = 0; i < M * K; ++i) a[1 + i] = i % 7 - 3;
  for (int i = 0; i < K * N; ++i) b[i] = i % 11 - 5;
  for (int i = 0; i < N; ++i) bias[i] = i % 13;
  for (int i = 0; i < M * N; ++i) residual[i] = i % 3;
  packed = aligned_alloc(64, net_0_packed_bytes());
  net_0_pack((const void*[]){b, bias}, packed);

  const char* failed[3] = {"ok", "ok", "ok"};
  pthread_t threads[3];
  for (int i = 0; i < 3; ++i) pthread_create(&threads[i], NULL, use_gemm, &failed[i]);
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);

  printf("%s ", use_fork());

  const float signal[] = {1, 2, 3}, filter[] = {10, 1};
  float filtered[2];
  packed = aligned_alloc(64, net_1_packed_bytes());
  net_1_pack(NULL, packed);
  net_1_run((const void*[]){signal, filter}, packed, filtered,
            aligned_alloc(64, net_1_workspace_bytes()));
  printf("%s %s %s %g %g\n", failed[0], failed[1], failed[2], filtered[0], filtered[1]);
  use_integers();
  return 0;
}
