#include "kernels/cpu/ranged_depthwise/family.h"

#include "kernels/cpu/ranged_windows.h"

namespace hone::cpu {
namespace {

class RangedDepthwiseFamily final : public ProductFamily {
 public:
  std::string name() const override { return "ranged_depthwise"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_strides() const override { return true; }
  bool takes_ranges() const override { return true; }

  std::optional<std::string> refusal(const Workload& workload, const Target&) const override {
    const Conv* conv = workload.as<Conv>();
    if (conv == nullptr || !RangedWindows::serve(workload) || conv->transposed ||
        conv->groups != conv->c || conv->groups != conv->k || conv->layout != Layout::nhwc ||
        conv->changes_layout || !is_float(workload.dtype.input) ||
        workload.weights != Weights::constant)
      return "a depthwise conv of floats in nhwc, whose length is a range and whose weights are "
             "const";
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    return {{number_knob("rows_per_tile", ladder(1, 12)), threads_knob(target, workload.macs())},
            {}};
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const int64_t threads = usual_threads(target, 4 * workload.macs());
    return {{{{"rows_per_tile", 8}, {"threads", threads}},
             static_cast<double>(workload.macs()) /
                 static_cast<double>(threads * isa_named(target.isa).lanes)}};
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const RangedWindows windows(workload);
    const Isa& isa = isa_named(target.isa);
    const Arithmetic arithmetic = Arithmetic::plain(workload, isa);
    Regions packed;
    packed.take(round_up(windows.conv.k, isa.lanes) * (windows.conv.taps() + 1) * kWordBytes);
    Constants constants = windows.constants(workload, target, arithmetic);
    constants["PARAMETERS_AT"] = packed.take(parameter_bytes(workload));
    const TaskGrid tasks = add_row_tasks(windows.rows, config, constants);
    Program program{.code = code_of("kernels/cpu/ranged_depthwise/device.cc", std::move(constants),
                                    arithmetic.features),
                    .pack = {{"hone_pack", entry_arguments(workload, Stage::pack)}},
                    .run = {tasks.launch("hone_run", entry_arguments(workload, Stage::run))},
                    .workload = workload};
    add_buffers(program, packed.bytes(), Regions().bytes());
    return program;
  }
};

}  // namespace

const Family& ranged_depthwise_family() {
  static const RangedDepthwiseFamily family;
  return family;
}

}  // namespace hone::cpu
