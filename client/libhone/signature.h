// The tensors that a kernel takes, and the checks of those that a caller gives.
#pragma once

#include <hone/hone.h>

#include <array>
#include <span>

#include "kernels/runtime/layer.h"
#include "schema/ranges.h"

namespace hone {

class Signature {
 public:
  Signature(const Workload& workload, const Device& device);
  Signature(const Signature&) = delete;
  Signature& operator=(const Signature&) = delete;

  // The result is null past the last.
  const hone_tensor* tensor(hone_use use, size_t index) const;

  // These reject what the kernel could not safely use, naming the tensor and the cause.
  Addresses constants(std::span<const DLTensor> given) const;
  // `sizes` gets those of the workload's ranges, and the result points at it.
  Addresses arguments(std::span<const DLTensor> inputs, std::span<const DLTensor> outputs,
                      Shape& sizes) const;

  bool has_ranges() const { return workload_.has_ranges(); }
  Shape output_shape(std::span<const DLTensor> inputs, size_t index) const;

 private:
  struct Parameter {
    Role role;
    Shape shape;
    Shape strides;
    int64_t bytes;
    hone_tensor description;
  };

  void require_count(hone_use use, size_t count) const;
  Shape sizes_for(std::span<const DLTensor> inputs) const;
  void bind(hone_use use, std::span<const DLTensor> given, Addresses& addresses) const;

  Workload workload_;
  Device device_;
  SizeReader size_reader_;
  DLDeviceType device_type_;
  std::array<std::vector<Parameter>, 3> parameters_;  // The index is the use.
};

}  // namespace hone
