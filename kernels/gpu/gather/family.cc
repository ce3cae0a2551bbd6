#include "kernels/gpu/gather/family.h"

#include "kernels/gpu/launches.h"
#include "schema/ops/gather.h"

namespace hone::gpu {
namespace {

class GpuGather final : public Family {
 public:
  std::string name() const override { return "gather"; }
  bool is_for(const Operator& op) const override { return &op == &Gather::op(); }
  bool runs_on(BackendId backend) const override { return backend != BackendId::cpu; }
  std::optional<std::string> refusal(const Workload&, const Target&) const override {
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target&) const override {
    const int64_t element = element_bytes(workload.out);
    std::vector<int64_t> loads = {1, 2, 4, 8, 16};
    std::erase_if(loads, [&](int64_t bytes) {
      return bytes < element || workload.get<Gather>().inner * element % bytes != 0;
    });
    return {{number_knob("load_bytes", loads), number_knob("threads", {16, 32, 64, 128, 256})}, {}};
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    return {{{{"load_bytes", 16}, {"threads", traits_of(target).group_threads}},
             real(workload.op().steps(workload))}};
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const auto& gather = workload.get<Gather>();
    Constants constants = {{"OUTER", gather.outer},
                           {"SIZE", gather.size},
                           {"PICKS", gather.picks},
                           {"INNER", gather.inner},
                           {"TAPS", gather.taps},
                           {"ELEMENT_BYTES", element_bytes(workload.out)},
                           {"INDEX_BYTES", element_bytes(gather.index)}};
    add_knobs(config, constants);
    const int64_t threads = number(config, "threads");
    const int64_t items = tensor_of(workload, Role::output).bytes() / number(config, "load_bytes");
    return single_launch(workload, target, "kernels/gpu/gather/device.cc", std::move(constants),
                         {"gather",
                          {"input", "indices", gather.taps > 0 ? "weights" : "", "output"},
                          {ceil_div(items, threads)},
                          {threads}});
  }
};

}  // namespace

const Family& gather_family() {
  static const GpuGather family;
  return family;
}

}  // namespace hone::gpu
