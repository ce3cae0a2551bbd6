#include "kernels/cpu/layer.h"

#include <sys/mman.h>

#include <cstdlib>

#include "base/numbers.h"
#include "kernels/cpu/huge_pages.h"
#include "kernels/cpu/module.h"
#include "kernels/refusals.h"

namespace hone::cpu {
namespace {

constexpr int64_t kLineBytes = 64;

class Memory {
 public:
  Memory() = default;
  explicit Memory(int64_t bytes) : bytes_(bytes) {
    const int64_t unit = is_worth_huge_pages(bytes) ? kHugePageBytes : kLineBytes;
    const int64_t whole = round_up(std::max<int64_t>(bytes, 1), unit);
    data_.reset(std::aligned_alloc(unit, whole));
    if (!data_) fail("there is not enough memory for {} MiB", ceil_div(bytes, 1 << 20));
    if (unit == kHugePageBytes) madvise(data_.get(), whole, MADV_HUGEPAGE);
  }

  void* data() const { return data_.get(); }
  int64_t size() const { return bytes_; }

 private:
  std::unique_ptr<void, void (*)(void*)> data_{nullptr, std::free};
  int64_t bytes_ = -1;
};

// All the layers that a thread runs share one workspace, which so stays in the caches.
void* workspace_of(int64_t bytes) {
  thread_local Memory workspace;
  if (workspace.size() < bytes) workspace = Memory(bytes);
  return workspace.data();
}

class HostLayer : public DeployedLayer {
 public:
  HostLayer(const Program& program, const Path& binary, const Addresses& constants)
      : module_(program, binary),
        packed_(program.bytes(Role::packed)),
        workspace_bytes_(program.bytes(Role::workspace)),
        run_(calls_of(program, program.run)) {
    require_exact_results(program.workload, constants);
    execute(calls_of(program, program.pack), constants);
  }

  void run(Addresses tensors, void*) const override {
    execute(run_, tensors);
    if (tensors[Role::max_output] != nullptr) require_accepted_run(tensors[Role::max_output]);
  }

 private:
  using Calls = std::vector<std::pair<Module::Entry, Step>>;

  Calls calls_of(const Program& program, const std::vector<Launch>& launches) const {
    Calls calls;
    for (const Step& step : steps_of(program, launches)) {
      if (step.roles.size() > kMostArguments) fail("{} has too many arguments", step.launch.entry);
      calls.emplace_back(module_.entry(step.launch), step);
    }
    return calls;
  }

  void execute(const Calls& calls, Addresses tensors) const {
    tensors[Role::packed] = packed_.data();
    tensors[Role::workspace] = workspace_of(workspace_bytes_);
    for (const auto& [entry, step] : calls) {
      std::array<void*, kMostArguments> arguments{};
      for (size_t i = 0; i < step.roles.size(); ++i) {
        if (step.roles[i]) arguments[i] = tensors[*step.roles[i]];
      }
      entry(arguments.data());
    }
  }

  Module module_;
  Memory packed_;
  int64_t workspace_bytes_;
  Calls run_;
};

}  // namespace

std::unique_ptr<DeployedLayer> make_layer(const Program& program, const Path& binary,
                                          const Addresses& constants) {
  return std::make_unique<HostLayer>(program, binary, constants);
}

}  // namespace hone::cpu
