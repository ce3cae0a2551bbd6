// A compiled Program with its packed weights, which runs on its caller's tensors. This is what is
// deployed; runtime.h has the guarded form that is verified and timed.
#pragma once

#include <array>
#include <memory>

#include "kernels/runtime.h"

namespace hone {

// Where each tensor is: an address, or in OpenCL a cl_mem. Null for those that a call does not use.
class Addresses {
 public:
  void*& operator[](Role role) { return by_role_[static_cast<size_t>(role)]; }
  void* operator[](Role role) const { return by_role_[static_cast<size_t>(role)]; }

 private:
  std::array<void*, kRoles> by_role_{};
};

// A launch with the role of each argument, or nothing for a null one.
struct Step {
  Launch launch;
  std::vector<std::optional<Role>> roles;
};
std::vector<Step> steps_of(const Program& program, const std::vector<Launch>& launches);

// Thread-safe. A `stream` is a CUstream or a cl_command_queue, and null on a CPU.
class DeployedLayer {
 public:
  virtual ~DeployedLayer() = default;

  // On a GPU it returns once the work is in the stream.
  virtual void run(Addresses tensors, void* stream) const = 0;
};

// Returns once the constants have been read. The caller has checked their sizes.
std::unique_ptr<DeployedLayer> make_layer(const Program& program, const Path& binary,
                                          const Device& device, const Addresses& constants,
                                          void* stream);

}  // namespace hone
