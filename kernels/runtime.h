// What the verifier and the runner need of a back end: memory for a workload's tensors, and kernels
// that are loaded against it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "kernels/elements.h"
#include "schema/trial.h"

namespace hone {

// One of this machine's.
struct Device {
  Backend backend = Backend::cpu;
  int number = 0;               // Among those of its back end.
  std::vector<int> processors;  // That a CPU's kernels are pinned to; empty for any.
  // Of a GPU with memory and cooling of its own. Empty for what shares them with the cores.
  std::string address;
};

// The device is in no state to go on. Only a new process can use it again.
class DeviceFault : public Error {
 public:
  explicit DeviceFault(const std::string& message) : Error(ErrorKind::failed, message) {}
};

enum class Placement {
  aligned,     // To a cache line.
  misaligned,  // To the least that the back end allows.
  at_the_end,  // On a CPU against an unmapped page, so that even a read that is thrown away faults.
};

// What one turn of timing gives.
struct Samples {
  std::vector<double> times_us;  // At least one.
  bool disturbed = false;        // Other work held the device during every one of them.
};

// A compiled Program, with its packed weights and workspace.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Binds to where the tensors now are, poisons the kernel's own buffers, and packs the weights.
  virtual void prepare() = 0;
  virtual void run() = 0;
  // Times runs for about `seconds`.
  virtual Samples take_samples(double seconds, Cache cache) = 0;
  // The name of a buffer whose guards were written to, or empty.
  virtual std::string overrun_buffer() const = 0;

  // Gives up the host's memory for the packed weights and the workspace, until the next `prepare`.
  virtual void release() {}

  // For a kernel that updates its tensors in place. Each timed run then comes after `restore`.
  void restore_with(std::function<void()> restore) { restore_ = std::move(restore); }

  bool lifts_rules = false;  // As its Program does.

 protected:
  // Whether runs can be timed back to back.
  bool is_repeatable() const { return !restore_; }
  void restore() const {
    if (restore_) restore_();
  }

 private:
  std::function<void()> restore_;
};

// A workload's tensors, between guard zones. Several kernels can share them, and none may outlive
// them.
class Tensors {
 public:
  explicit Tensors(const Workload& workload) : tensors_(tensors_of(workload)) {}
  virtual ~Tensors() = default;

  // Copies `inputs` in at `placement`, and poisons the results that have no first value.
  void fill(const TensorBytes& inputs, Placement placement);
  // The same, with inputs that `source` writes.
  using Source = std::function<void(Role, std::span<std::byte>)>;
  void fill(const Source& source, Placement placement);
  virtual void write(Role role, const Bytes& bytes) = 0;
  virtual Bytes read(Role role) const = 0;
  TensorBytes results() const;

  // These copy nothing where the host can address the tensor. An editor may read the old bytes only
  // if it `keeps` some.
  virtual View view(Role role) const { return View::owning(read(role)); }
  TensorViews result_views() const;
  using Editor = std::function<void(std::span<std::byte>)>;
  virtual void edit(Role role, bool keeps, const Editor& editor);

  // Throws if the binary does not load, or the Program is over a limit of the device.
  virtual std::unique_ptr<Kernel> load(const Program& program, const Path& binary) const = 0;

 private:
  // Moves a tensor and poisons it, guards and all.
  virtual void reset(Role role, Placement placement) = 0;

  std::vector<Tensor> tensors_;
};

std::unique_ptr<Tensors> make_tensors(const Workload& workload, const Device& device);

struct Gpu {
  Device device;
  Target target;
  std::string driver;
};

// Never empty: throws `unavailable`, with the reason.
std::vector<Gpu> gpus_of(Backend backend);

// The device here that can run `program`, of the `preferred` target if there is one.
std::optional<Device> device_for(const Program& program, const Target& preferred = {});

// This machine's, of the back end that `choice` means. Empty if there are none.
std::vector<Target> gpu_targets(const TargetChoice& choice);

}  // namespace hone
