/* Calls the model and the kernel of ranges_test.cc at a few sizes, and prints what it gets. */
#include <stdio.h>
#include <stdlib.h>

#include "layer.h"
#include "net.h"

int main(void) {
  const float x[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  const float weights[2] = {1, 10};
  net_model* model = NULL;
  if (net_open("net/net.weights", &model) != 0) return 1;
  void* arena = aligned_alloc(64, net_workspace_bytes(model));
  void* packed = aligned_alloc(64, layer_packed_bytes());
  void* workspace = aligned_alloc(64, layer_workspace_bytes());
  layer_pack((const void*[]){weights}, packed);
  for (int64_t rows = 0; rows <= 6; ++rows) {
    float mean = 0;
    float sums[7] = {0};
    const int whole = net_run(model, &rows, (const void*[]){x}, (void*[]){&mean}, arena);
    const int alone = layer_run(&rows, (const void*[]){x}, packed, sums, workspace);
    if (whole != 0 && alone != 0) printf("refused; ");
    if (whole == 0 && alone == 0) printf("%g %g %g; ", mean, sums[rows - 1], sums[rows]);
  }
  puts(net_error(net_run(model, NULL, (const void*[]){x}, (void*[]){packed}, arena)));
  free(arena);
  free(packed);
  free(workspace);
  net_close(model);
  return 0;
}
