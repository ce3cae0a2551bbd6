/* Loads the best known kernel for a fully connected layer, and runs it.
 *
 *   cc deploy.c $(pkg-config --cflags --libs hone) -o deploy && ./deploy [SNAPSHOT]
 */
#include <hone/hone.h>
#include <stdio.h>
#include <stdlib.h>

static void check(hone_status status) {
  if (status == HONE_OK) return;
  fprintf(stderr, "%s\n", hone_last_error());
  exit(1);
}

static DLTensor floats(float* data, int ndim, int64_t* shape) {
  return (DLTensor){.data = data,
                    .device = {kDLCPU, 0},
                    .ndim = ndim,
                    .dtype = {kDLFloat, 32, 1},
                    .shape = shape};
}

int main(int argc, char** argv) {
  float x[] = {1, 2, 3, 4, 5, 6}, weights[] = {1, 0, -1, 1, 1, 1}, bias[] = {1, -4}, y[4];
  int64_t two_by_three[] = {2, 3}, two_by_two[] = {2, 2};

  hone_snapshot* snapshot;
  hone_kernel* kernel;
  check(hone_open(argc > 1 ? argv[1] : NULL, &snapshot));
  check(hone_load(snapshot, "gemm m=2 n=2 k=3 b=nk epilogue=bias+relu", NULL, &kernel));
  printf("%s match\n", hone_kernel_best(kernel)->match);

  hone_layer* layer;
  const DLTensor constants[] = {floats(weights, 2, two_by_three), floats(bias, 1, two_by_two)};
  check(hone_pack(kernel, constants, 2, NULL, &layer));
  hone_kernel_free(kernel);
  hone_close(snapshot);

  const DLTensor input = floats(x, 2, two_by_three), output = floats(y, 2, two_by_two);
  check(hone_run(layer, &input, 1, &output, 1, NULL));
  printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
  hone_layer_free(layer);
  return 0;
}
