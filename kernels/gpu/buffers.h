// A Program's buffers on a GPU, by their names: the workload's tensors, and two of its own.
#pragma once

#include <map>
#include <string>

#include "kernels/runtime.h"

namespace hone::gpu {

template <class DeviceBuffer>
class Buffers {
 public:
  // The tensors must outlive this.
  template <class Queue>
  Buffers(const Program& program, std::map<Role, DeviceBuffer>& tensors, const Queue& queue) {
    for (const Buffer& buffer : program.buffers) {
      const bool own = buffer.role == Role::packed || buffer.role == Role::workspace;
      const auto found = own ? own_.try_emplace(buffer.role, queue, buffer.bytes).first
                             : tensors.find(buffer.role);
      if ((!own && found == tensors.end()) || found->second.size() != buffer.bytes) {
        fail("the Program's buffer {} does not fit its workload", buffer.name);
      }
      named_[buffer.name] = &found->second;
    }
  }

  const DeviceBuffer& at(const std::string& name) const { return *named_.at(name); }

  void reset_own(Placement placement) {
    for (auto& [role, buffer] : own_) buffer.reset(placement);
  }

  // As Kernel::overrun_buffer.
  std::string overrun() const {
    for (const auto& [name, buffer] : named_) {
      if (!buffer->guards_are_intact()) return name;
    }
    return "";
  }

 private:
  std::map<Role, DeviceBuffer> own_;
  std::map<std::string, const DeviceBuffer*> named_;
};

}  // namespace hone::gpu
