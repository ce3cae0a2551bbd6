#include "kernels/cpu/repeated.h"

#include <deque>

#include "kernels/compile/sources.h"
#include "schema/ranges.h"

namespace hone::cpu {
namespace {

Workload with_samples(const Workload& workload, int64_t count) {
  return workload.has_ranges() ? at_sizes(workload, Shape{count}) : workload;
}

class RepeatedFamily final : public Family {
 public:
  explicit RepeatedFamily(const Family& family) : family_(family) {}

  std::string name() const override { return family_.name(); }
  bool is_for(const Operator& op) const override { return family_.is_for(op); }
  bool runs_on(BackendId backend) const override { return family_.runs_on(backend); }
  bool takes_strides() const override { return family_.takes_strides(); }
  bool scales_inputs() const override { return family_.scales_inputs(); }
  bool takes_ranges() const override { return true; }
  double saving() const override { return family_.saving(); }
  bool has_plain_sums() const override { return family_.has_plain_sums(); }

  std::optional<std::string> refusal(const Workload& workload,
                                     const Target& target) const override {
    if (workload.has_ranges() && !counts_samples(workload)) return "no range but one of images";
    return family_.refusal(with_samples(workload, 1), target);
  }
  bool mixes_samples(const Workload& workload) const override {
    return family_.mixes_samples(counts_samples(workload) ? with_samples(workload, 1) : workload);
  }
  Space space(const Workload& workload, const Target& target) const override {
    return family_.space(with_samples(workload, 1), target);
  }
  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    std::vector<Guess> all = family_.guesses(with_samples(workload, 1), target);
    for (const auto& [key, least, most] : ranges_of(workload)) {
      for (Guess& guess : all) guess.cycles *= static_cast<double>(least + most) / 2;
    }
    return all;
  }
  double expected_error(const Workload& workload, const Target& target,
                        const Config& config) const override {
    return family_.expected_error(with_samples(workload, 1), target, config);
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    Program single = family_.generate(with_samples(workload, 1), target, config);
    if (!workload.has_ranges()) return single;
    Program program{
        .code = single.code, .pack = single.pack, .run = single.run, .workload = workload};
    add_buffers(program, single.bytes(Role::packed), single.bytes(Role::workspace));
    for (Buffer& buffer : program.buffers) {
      if (is_of_program(buffer.role)) continue;
      buffer.stride = tensor_of(with_samples(workload, 2), buffer.role).span_bytes() -
                      single.bytes(buffer.role);
    }
    return program;
  }

 private:
  static bool counts_samples(const Workload& workload) {
    return workload.least.size() == 1 &&
           workload.least.begin()->first == workload.op().sample_count();
  }

  const Family& family_;
};

}  // namespace

const Family* for_any_batch(const Family& family) {
  static std::deque<RepeatedFamily> made;
  return &made.emplace_back(family);
}

}  // namespace hone::cpu
