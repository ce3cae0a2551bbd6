/* Calls the model of compiled_model_test.cc in each way that its header allows, and prints what it
 * gets. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net.h"

static net_model* model;

/* Gives the sum of the outputs, or minus the status. */
static float total(int64_t token) {
  const int64_t tokens[2] = {token, 0};
  float y[4];
  void* workspace = aligned_alloc(64, net_workspace_bytes(model));
  const int status = net_run(model, NULL, (const void*[]){tokens}, (void*[]){y}, workspace);
  free(workspace);
  return status == 0 ? y[0] + y[1] + y[2] + y[3] : (float)-status;
}

static void* repeat(void* sum) {
  for (int i = 0; i < 100; ++i) *(float*)sum += total(1);
  return NULL;
}

int main(int count, char** arguments) {
  const int status = count == 2 ? net_open(arguments[1], &model) : -1;
  if (status != 0) return puts(net_error(status)) < 0;
  float sums[2] = {0, 0};
  pthread_t other;
  pthread_create(&other, NULL, repeat, &sums[1]);
  repeat(&sums[0]);
  pthread_join(other, NULL);
  if (fork() == 0) _exit((int)total(2));
  int child = 0;
  wait(&child);
  printf("%s %g %g %d; %s\n", net_isa(model), sums[0], sums[1], WEXITSTATUS(child),
         net_error((int)-total(3)));
  net_close(model);
  return 0;
}
