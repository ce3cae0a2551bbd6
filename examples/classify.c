/* Prints the class of a 3x224x224 image, which comes as floats on standard input. See
 * docs/models.md. */
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

int main(void) {
  static float image[3 * 224 * 224], scores[1000];
  net_model* model;
  if (fread(image, sizeof image, 1, stdin) != 1 || net_open("net/net.weights", &model) != 0)
    return 1;
  void* workspace = aligned_alloc(64, net_workspace_bytes(model));
  if (net_run(model, NULL, (const void*[]){image}, (void*[]){scores}, workspace) != 0) return 1;
  int best = 0;
  for (int i = 0; i < 1000; ++i) best = scores[i] > scores[best] ? i : best;
  printf("%d\n", best);
}
