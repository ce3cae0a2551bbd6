// A compiled Program loaded into this process, with its packed weights and workspace.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kernels/cpu/guarded_buffer.h"
#include "kernels/cpu/module.h"
#include "kernels/runtime.h"

namespace hone::cpu {

class HostTensors : public Tensors {
 public:
  explicit HostTensors(const Workload& workload);

  void write(Role role, const Bytes& bytes) override;
  Bytes read(Role role) const override;
  View view(Role role) const override { return View(buffers_.at(role).bytes()); }
  void edit(Role role, bool, const Editor& editor) override { editor(buffers_.at(role).bytes()); }
  std::unique_ptr<Kernel> load(const Program& program, const Path& binary) const override;

 private:
  void reset(Role role, Placement placement) override { buffers_.at(role).reset(placement); }

  std::map<Role, GuardedBuffer> buffers_;
};

class HostKernel : public Kernel {
 public:
  HostKernel(const Program& program, const Path& library,
             const std::map<Role, GuardedBuffer>& tensors);

  void prepare() override;
  void run() override { call(run_); }
  Samples take_samples(double seconds, Cache cache) override;
  std::string overrun_buffer() const override;
  void release() override;

 private:
  struct Call {
    Module::Entry entry;
    std::vector<const GuardedBuffer*> buffers;
    std::vector<void*> arguments;
  };
  struct Named {
    Role role;
    const GuardedBuffer* buffer;
  };

  double seconds_per_run(int runs, Cache cache = Cache::warm) const;
  // Drops from the caches the weights that `run` reads, or all of a custom kernel's arrays.
  void evict_weights() const;
  std::vector<Call> resolve(const std::vector<Launch>& launches) const;
  static void call(const std::vector<Call>& calls) {
    for (const Call& each : calls) each.entry(each.arguments.data());
  }

  Module module_;
  std::map<std::string, GuardedBuffer> own_;
  std::map<std::string, Named> buffers_;
  std::vector<Call> pack_;
  std::vector<Call> run_;
};

}  // namespace hone::cpu
