#include "client/libhone/provider/race.h"

#include <cmath>
#include <future>
#include <random>

#include "base/clock.h"

namespace hone::provider {
namespace {

constexpr int kLeastTurns = 3;
constexpr int kMostTurns = 20;
constexpr double kRaceSeconds = 0.1;

// A one is a valid index, a mask that hides nothing, and a safe divisor.
Bytes made_up(const Tensor& tensor) {
  std::minstd_rand random(1);
  std::normal_distribution<double> normal;
  Values values(tensor.elements(), 1);
  if (is_float(tensor.element)) std::ranges::generate(values, [&] { return normal(random); });
  return encode(tensor, values);
}

// The first of two runs wakes the threads, and fills the caches.
template <class Run>
void take_turn(const Run& run, double& least_seconds) {
  run();
  const double start = steady_seconds();
  run();
  least_seconds = std::min(least_seconds, steady_seconds() - start);
}

}  // namespace

RaceTimes race(const DeployedPlan& plan, HostSession& host, const std::vector<Shape>& shapes) {
  const graph::Lowered& model = plan.model();
  const Shape sizes = model.sizes_for(shapes);
  const Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  std::vector<Bytes> buffers;
  std::vector<Ort::Value> tensors;
  std::vector<const OrtValue*> values;
  std::vector<const void*> inputs;
  for (const auto& [name, tensor, slots] : model.at(model.inputs, sizes)) {
    Bytes& bytes = buffers.emplace_back(made_up(tensor));
    inputs.push_back(bytes.data());
    values.push_back(tensors.emplace_back(Ort::Value::CreateTensor(
        memory, bytes.data(), bytes.size(), tensor.shape.data(), tensor.shape.size(),
        static_cast<ONNXTensorElementDataType>(graph::type_of(tensor.element)))));
  }
  std::vector<void*> outputs;
  for (const graph::Port& port : model.at(model.outputs, sizes))
    outputs.push_back(buffers.emplace_back(port.tensor.bytes()).data());

  RaceTimes times = {HUGE_VAL, HUGE_VAL};
  const double end = steady_seconds() + kRaceSeconds;
  for (int turn = 0; turn < kLeastTurns || (turn < kMostTurns && steady_seconds() < end); ++turn) {
    // A team of helpers ends with its thread, so none is left to spin in the other's turn.
    std::async(std::launch::async, [&] {
      take_turn([&] { plan.run_unchecked(sizes, inputs, outputs, nullptr); }, times.hone_seconds);
    }).get();
    take_turn([&] { host.run(values); }, times.host_seconds);
  }
  return times;
}

}  // namespace hone::provider
