// What the back ends of GPUs have in common: a device has one target, and code is generated for its
// ISA.
#pragma once

#include "kernels/runtime/backend.h"

namespace hone::gpu {

class GpuBackend : public Backend {
 public:
  explicit GpuBackend(BackendId id) : id_(id) {}

  std::optional<Device> device_for(const Code& code, const Target& preferred) const final;
  void require_isa(const std::string& isa) const final;
  double slowest_rate(const Target& target) const final;

 private:
  // Tells whether code with this one feature is for a device with that ISA.
  virtual bool is_for(const std::string& feature, const std::string& isa) const {
    return feature == isa;
  }

  BackendId id_;
};

// An export loads its driver with dlopen, which before glibc 2.34 is in this library and no other.
constexpr const char* kLinkDlopen = "-Wl,--no-as-needed,-l:libdl.so.2,--as-needed";

}  // namespace hone::gpu
