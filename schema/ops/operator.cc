#include "schema/ops/operator.h"

#include <algorithm>
#include <cmath>

namespace hone {

TensorValues reference_results(const Workload& workload, const TensorValues& inputs) {
  const TensorBytes bytes = encode(workload, inputs);
  TensorValues results = workload.op().scalar_results(workload, views_of(bytes));
  Values& output = results[Role::output] = Values(tensor_of(workload, Role::output).elements());
  workload.op().evaluate(workload, views_of(bytes), [&](const OutputRun& run) {
    for (int64_t i = 0; i < std::ssize(run.values); ++i)
      output[run.first + i * run.step] = run.values[i];
  });
  return results;
}

double doublings(int64_t a, int64_t b) {
  return std::abs(std::log2(static_cast<double>(std::max<int64_t>(a, 1)) /
                            static_cast<double>(std::max<int64_t>(b, 1))));
}

}  // namespace hone
