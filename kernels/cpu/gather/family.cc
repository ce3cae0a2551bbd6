#include "kernels/cpu/gather/family.h"

#include <algorithm>

#include "kernels/cpu/tiling.h"
#include "schema/ops/gather.h"

namespace hone::cpu {
namespace {

constexpr int64_t kGatheredBytesWorthAThread = 64 << 10;
constexpr int64_t kUsualSummedVectors = 4;

class GatherFamily final : public Family {
 public:
  std::string name() const override { return "gather"; }
  bool is_for(const Operator& op) const override { return &op == &Gather::op(); }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_ranges() const override { return true; }
  std::optional<std::string> refusal(const Workload&, const Target&) const override {
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const auto& gather = workload.get<Gather>();
    const int64_t vectors =
        gather.taps > 0 ? ceil_div(gather.inner, isa_named(target.isa).lanes) : 1;
    const int64_t threads = std::min<int64_t>(target.threads, gather.outer * gather.picks);
    return {{number_knob("vectors", ladder(1, std::min(vectors, 2 * kUsualSummedVectors))),
             number_knob("threads", ladder(1, threads))},
            {}};
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const int64_t bytes = workload.op().steps(workload) * element_bytes(workload.out);
    const int64_t threads =
        std::clamp<int64_t>(bytes / kGatheredBytesWorthAThread, 1, target.threads);
    return {{{{"vectors", kUsualSummedVectors}, {"threads", threads}}, static_cast<double>(bytes)}};
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const auto& gather = workload.get<Gather>();
    const Isa& isa = isa_named(target.isa);
    const TaskGrid tasks({1, gather.outer * gather.picks}, {}, number(config, "threads"), 1);
    Constants constants = {{"LANES", isa.lanes},
                           {"TAPS", gather.taps},
                           {"INDEX_BYTES", element_bytes(gather.index)},
                           {"ELEMENT_BYTES", element_bytes(workload.out)},
                           {"VECTORS", number(config, "vectors")}};
    add_size(workload, "outer", "OUTER", gather.outer, constants);
    add_size(workload, "size", "SIZE", gather.size, constants);
    add_size(workload, "picks", "PICKS", gather.picks, constants);
    add_size(workload, "inner", "INNER", gather.inner, constants);
    tasks.add_to(constants);
    Program program{
        .code = code_of("kernels/cpu/gather/device.cc", std::move(constants), isa.features),
        .run = {tasks.launch("hone_run",
                             arguments_for(workload,
                                           std::array{Role::input, Role::indices, Role::weights,
                                                      Role::output, Role::sizes},
                                           Stage::run))},
        .workload = workload};
    add_buffers(program, Regions().bytes(), Regions().bytes());
    return program;
  }
};

}  // namespace

const Family& gather_family() {
  static const GatherFamily family;
  return family;
}

}  // namespace hone::cpu
