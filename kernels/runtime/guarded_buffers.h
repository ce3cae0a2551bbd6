// The buffers that a Program is verified and timed on: the workload's tensors, and its own.
#pragma once

#include <map>

#include "kernels/runtime/tensors.h"

namespace hone {

// `Guarded` is a back end's memory between guard zones.
template <class Guarded>
class GuardedBuffers {
 public:
  // The tensors must outlive this. `context` comes ahead of the size in the constructor of a
  // Guarded.
  template <class... Context>
  GuardedBuffers(const Program& program, const std::map<Role, Guarded>& tensors,
                 const Context&... context) {
    for (const Buffer& buffer : program.buffers) {
      const bool is_own = is_of_program(buffer.role);
      all_.emplace_back(
          buffer, is_own ? &own_.try_emplace(buffer.role, context..., buffer.bytes).first->second
                         : &tensors.at(buffer.role));
    }
  }

  std::map<Role, Guarded>& own() { return own_; }
  const std::vector<std::pair<Buffer, const Guarded*>>& all() const { return all_; }

  // Moves the Program's own buffers, and poisons them.
  void reset_own(Placement placement) {
    for (auto& [role, memory] : own_) memory.reset(placement);
  }

  // Says where all the buffers now are.
  Addresses addresses() const {
    Addresses addresses;
    for (const auto& [buffer, memory] : all_) addresses.set(buffer.role, memory->address());
    return addresses;
  }

  // Names a buffer whose guards were written to, if there is one.
  std::string overrun() const {
    for (const auto& [buffer, memory] : all_) {
      if (!memory->guards_are_intact()) return buffer.name;
    }
    return "";
  }

 private:
  std::map<Role, Guarded> own_;
  std::vector<std::pair<Buffer, const Guarded*>> all_;
};

}  // namespace hone
