// A compiled Program that is loaded on a device. This is the one way to launch: timing, libhone and
// plans all go through it. It owns none of the memory that the Program works on.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "kernels/runtime/device.h"
#include "kernels/runtime/launch_table.h"
#include "schema/program.h"

namespace hone {

// Says where each buffer is: at an address, or in OpenCL in a cl_mem. It allocates nothing.
class Addresses {
 public:
  // A Program has no more buffers than this.
  static constexpr size_t kCapacity = kMostArguments + 3;

  // The buffer starts `skip` bytes into a cl_mem, which only a kernel for any alignment allows.
  void set(Role role, void* address, int64_t skip = 0) {
    const size_t at = find(role);
    entries_.at(at) = {role, address, skip};
    count_ = std::max(count_, at + 1);
  }
  // Gives null for a buffer that has not been set.
  void* operator[](Role role) const {
    const size_t at = find(role);
    return at < count_ ? entries_[at].address : nullptr;
  }
  int64_t skip_of(Role role) const {
    const size_t at = find(role);
    return at < count_ ? entries_[at].skip : 0;
  }

 private:
  struct Entry {
    Role role = Role("");
    void* address = nullptr;
    int64_t skip = 0;
  };

  size_t find(Role role) const {
    size_t at = 0;
    while (at < count_ && entries_[at].role != role) ++at;
    return at;
  }

  std::array<Entry, kCapacity> entries_;
  size_t count_ = 0;
};

// A Program's launches in the form of launch_table.h.
class LaunchTable {
 public:
  using Buffers = std::array<const void*, Addresses::kCapacity>;

  // Throws if the Program has too many buffers, or a launch too many arguments or axes.
  explicit LaunchTable(const Program& program);
  LaunchTable(const LaunchTable&) = delete;
  LaunchTable& operator=(const LaunchTable&) = delete;

  // Those of `pack` come first, and then those of `run`.
  std::span<const hone_launch::Step> steps() const { return steps_; }
  size_t first_of(Stage stage) const { return stage == Stage::pack ? 0 : pack_steps_; }
  size_t end_of(Stage stage) const { return stage == Stage::pack ? pack_steps_ : steps_.size(); }

  // Puts the addresses in the order of the Program's buffers.
  Buffers buffers(const Addresses& addresses) const;

 private:
  std::vector<Role> roles_;
  std::vector<std::string> entries_;  // The steps point into these.
  std::vector<hone_launch::Step> steps_;
  size_t pack_steps_;
};

// The memory is freed with the last copy, which may outlive its Executable.
using Memory = std::shared_ptr<void>;

// A `stream` is a CUstream, a cl_command_queue, or on a CPU a `const hone_threads*`, where null
// stands for Hone's own. Several threads may use an Executable at once, each with a workspace of
// its own.
class Executable {
 public:
  virtual ~Executable() = default;

  // `addresses` has each buffer that the stage uses, `packed` and `workspace` too. On a GPU it
  // returns once the work is in the stream. It throws before any launch if a buffer will not do.
  virtual void launch(Stage stage, const Addresses& addresses, void* stream) const = 0;
  virtual void wait(void* stream) const = 0;

  virtual Memory allocate(int64_t bytes) const = 0;
  // Gives a part of some memory, which starts at a multiple of the back end's plan_alignment().
  virtual Memory part_of(const Memory& whole, int64_t offset, int64_t /*bytes*/) const {
    return {whole, static_cast<std::byte*>(whole.get()) + offset};
  }
  // Fills the start of a buffer, and waits for that. On CUDA the bytes may be on the GPU too.
  virtual void upload(void* buffer, const void* from, size_t bytes, void* stream) const = 0;
  // Copies the start of a buffer to the host, once the stream has come that far.
  virtual void download(const void* buffer, void* to, size_t bytes, void* stream) const = 0;
  // Tells whether this handle means another stream in each thread.
  virtual bool is_per_thread(void* /*stream*/) const { return false; }
};

// Throws unless each tensor of the Program has the size that its workload gives it.
void require_fitting_buffers(const Program& program, const std::vector<Tensor>& tensors);

}  // namespace hone
