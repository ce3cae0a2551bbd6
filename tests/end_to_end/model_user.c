/* Runs the model of tests/support/token_model.h, as any back end's library allows. */
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

int main(int count, char** arguments) {
  net_model* model = NULL;
  int status = count == 2 ? net_open(arguments[1], &model) : -1;
  if (status != 0) return puts(net_error(status)) < 0;
  int64_t tokens[2] = {2, 0};
  float y[4] = {0};
  void* workspace = aligned_alloc(64, net_workspace_bytes(model));
  net_run(model, NULL, (const void*[]){tokens}, (void*[]){y}, workspace);
  printf("%g %g %g %g; ", y[0], y[1], y[2], y[3]);
  tokens[1] = 3;
  status = net_run(model, NULL, (const void*[]){tokens}, (void*[]){y}, workspace);
  free(workspace);
  net_close(model);
  return puts(net_error(status)) < 0;
}
