// What the verifier and the runner need of a back end: memory for a workload's tensors, and kernels
// that are loaded against it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "kernels/runtime/executable.h"
#include "schema/elements.h"
#include "schema/ranges.h"
#include "schema/trial.h"

namespace hone {

enum class Placement {
  aligned,     // It starts on a cache line.
  misaligned,  // It has the least alignment that the back end allows.
  at_the_end,  // On a CPU against an unmapped page, so that even a read that is thrown away faults.
};

// One round of timing gives these for one kernel.
struct Samples {
  std::vector<double> times_us;  // There is at least one.
  bool disturbed = false;        // Other work held the device during every one of them.
};

// A Kernel is an Executable with guarded memory for its packed weights and its workspace.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Binds to where the tensors now are, poisons the kernel's own buffers, and packs the weights.
  virtual void prepare() = 0;
  virtual void run() = 0;
  // Times runs for about `seconds`.
  virtual Samples take_samples(double seconds, Cache cache) = 0;
  // Names a buffer whose guards were written to, if there is one.
  virtual std::string overrun_buffer() const = 0;

  // Gives up the host's memory for the packed weights and the workspace, until the next `prepare`.
  virtual void release() {}

  // This is for a kernel that updates its tensors in place. Each timed run then comes after
  // `restore`.
  void restore_with(std::function<void()> restore) { restore_ = std::move(restore); }

  bool lifts_rules = false;  // It does so if its Program does.
  // If its workload has ranges, `prepare` and `run` are for these sizes, and so are its tensors.
  Shape sizes;

 protected:
  // Tells whether runs can be timed back to back.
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
  // Does the same with inputs that `put` writes, once each has been moved.
  void fill_each(const std::function<void(Role)>& put, Placement placement);
  // These bytes are dense, whatever strides the tensor has.
  void write(Role role, const Bytes& bytes);
  Bytes read(Role role) const;
  TensorBytes results() const;
  // Tells whether the gaps of an output with strides have been written to since it was filled.
  bool has_spoilt_gaps() const;

  // These copy nothing where the host can address the tensor. An editor may read the old bytes only
  // if it `keeps` some.
  View view(Role role) const;
  TensorViews result_views() const;
  using Editor = std::function<void(std::span<std::byte>)>;
  void edit(Role role, bool keeps, const Editor& editor);

  // It is null unless the back end has a referee.
  virtual void* device_memory(Role) const { return nullptr; }

  // Throws if the binary does not load, or the Program is over a limit of the device.
  std::unique_ptr<Kernel> load(const Program& program, const Path& binary) const {
    require_fitting_buffers(program, tensors_);
    return load_at(program, binary, largest_sizes(ranges_of(program.workload)));
  }
  // These tensors are those of the Program's workload at these sizes.
  std::unique_ptr<Kernel> load_at(const Program& program, const Path& binary, Shape sizes) const {
    std::unique_ptr<Kernel> kernel = make_kernel(program, binary);
    kernel->sizes = std::move(sizes);
    return kernel;
  }

 private:
  virtual std::unique_ptr<Kernel> make_kernel(const Program& program, const Path& binary) const = 0;
  // Moves a tensor and poisons it, guards and all.
  virtual void reset(Role role, Placement placement) = 0;
  // These two take a tensor's memory with its gaps.
  virtual void write_memory(Role role, const Bytes& bytes) = 0;
  virtual Bytes read_memory(Role role) const = 0;
  // It is null unless the host can address that memory.
  virtual std::byte* host_memory(Role) const { return nullptr; }

  const Tensor& tensor(Role role) const;
  // It is empty unless the tensor is dense, and the host can address it.
  std::span<std::byte> in_place(Role role) const;

  std::vector<Tensor> tensors_;
  Bytes poisoned_output_;  // Only one with strides is kept.
};

}  // namespace hone
