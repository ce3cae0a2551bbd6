// y += scale * A x, where LANES threads share a row. Try: hone tune examples/custom/matvec.json
__kernel void matvec(__global float* y, __global const float* a, __global const float* x, int rows,
                     int columns, float scale, __local float* parts) {
  const int lane = get_local_id(0);
  const int row = get_global_id(1);
  float sum = 0;
  for (int at = lane * RUN; row < rows && at < columns; at += LANES * RUN) {
    for (int i = 0; i < RUN; ++i) sum += a[row * columns + at + i] * x[at + i];
  }
  parts += get_local_id(1) * LANES;
  parts[lane] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane > 0 || row >= rows) return;
  for (int other = 1; other < LANES; ++other) sum += parts[other];
  y[row] += scale * sum;
}
