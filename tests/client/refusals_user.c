/* A user's program that gives the kernels of refusals_test.cc what they cannot compute exactly. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "net.h"

static void long_sum(void) {
  static char input[70000], weights[70000];
  memset(input, 255, sizeof input);
  memset(weights, 127, sizeof weights);
  void* packed = aligned_alloc(64, net_0_packed_bytes());
  puts(net_error(net_0_pack((const void*[]){weights}, packed)));
  float sum = 0;
  const int status =
      net_0_run((const void*[]){input}, packed, &sum, aligned_alloc(64, net_0_workspace_bytes()));
  printf("refused %d, NaN %d\n", status != 0, isnan(sum) != 0);
}

static void large_bias(void) {
  const int8_t data[] = {2, 3}, weights[] = {10, -1}, bias = -3;
  const float ranges[] = {0, 31.75f, -508, 508};
  void* packed = aligned_alloc(64, net_1_packed_bytes());
  void* workspace = aligned_alloc(64, net_1_workspace_bytes());
  puts(net_error(net_1_pack(
      (const void*[]){weights, &bias, &ranges[0], &ranges[1], &ranges[2], &ranges[3]}, packed)));
  int32_t sum = 0;
  float least = 0, most = 0;
  const void* inputs[] = {data};
  puts(net_error(net_1_run_minmax(inputs, packed, &sum, workspace, 0, 1e-7f, &least, &most)));
  printf("NaN %d\n", isnan(most) != 0);
  puts(net_error(net_1_run_minmax(inputs, packed, &sum, workspace, -63.5f, 1, &least, &most)));
  printf("%d\n", sum);
}

int main(void) {
  long_sum();
  large_bias();
  return 0;
}
