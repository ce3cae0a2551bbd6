// The stand-in for cuDNN, in f32 alone. It computes what the manual says of its
// arguments, so a wrong stride or transposition fails verification.
#include <algorithm>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "kernels/cuda/vendor/constants.h"
#include "tests/cuda/emulator/stand_in.h"

namespace hone::emulator {
namespace {

using cuda::DevicePointer;
using Numbers = std::vector<int64_t>;
namespace dnn = cuda::cudnn;

constexpr int kNotSupported = 15;

struct Handle {
  cuda::Stream* stream = nullptr;
};

struct Descriptor {
  int kind;
  std::map<int, Numbers> attributes;

  const Numbers& operator[](int attribute) const { return attributes.at(attribute); }
  const Descriptor& child(int attribute) const {
    return *host<Descriptor>(DevicePointer(attributes.at(attribute).at(0)));
  }
};

// Calls visit(position) for each position within `sizes`.
template <class Visit>
void for_each_position(const Numbers& sizes, Visit visit) {
  for (Numbers position(sizes.size()); position[0] < sizes[0];) {
    visit(position);
    for (size_t axis = sizes.size() - 1; ++position[axis] == sizes[axis] && axis > 0; --axis)
      position[axis] = 0;
  }
}

// Forward, y += w x. Backward, x += w y.
void convolve(const Descriptor& operation, const Descriptor& binding, bool uses_tf32) {
  const bool back = operation.kind == dnn::kBackward;
  const Descriptor& x = operation.child(back ? dnn::kBackwardOutput : dnn::kForwardInput);
  const Descriptor& y = operation.child(back ? dnn::kBackwardInput : dnn::kForwardOutput);
  const Descriptor& w = operation.child(back ? dnn::kBackwardWeights : dnn::kForwardWeights);
  const Descriptor& how =
      operation.child(back ? dnn::kBackwardConvolution : dnn::kForwardConvolution);
  const auto element = [&](const Descriptor& tensor, const Numbers& position) -> float& {
    const Numbers& ids = binding[dnn::kBoundIds];
    auto* at = host<float>(DevicePointer(
        binding[dnn::kBoundPointers]
               [std::find(ids.begin(), ids.end(), tensor[dnn::kId][0]) - ids.begin()]));
    for (size_t axis = 0; axis < position.size(); ++axis)
      at += position[axis] * tensor[dnn::kStrides][axis];
    return *at;
  };
  for_each_position((back ? x : y)[dnn::kSizes],
                    [&](const Numbers& at) { element(back ? x : y, at) = 0; });
  Numbers filter = w[dnn::kSizes];
  const int64_t group_out = std::exchange(filter[0], 1) / (x[dnn::kSizes][1] / filter[1]);
  for_each_position(y[dnn::kSizes], [&](const Numbers& out) {
    for_each_position(filter, [&](Numbers tap) {
      tap[0] = out[1];
      Numbers in = {out[0], out[1] / group_out * filter[1] + tap[1]};
      for (size_t i = 0; i + 2 < out.size(); ++i) {
        in.push_back(out[i + 2] * how[dnn::kFilterStrides][i] +
                     tap[i + 2] * how[dnn::kDilations][i] - how[dnn::kPadsBefore][i]);
        if (in.back() < 0 || in.back() >= x[dnn::kSizes][i + 2]) return;
      }
      (back ? element(x, in) : element(y, out)) +=
          cut_to_tf32(element(w, tap), uses_tf32) *
          cut_to_tf32(back ? element(y, out) : element(x, in), uses_tf32);
    });
  });
}

}  // namespace

extern "C" {

size_t cudnnGetVersion() { return 0; }
const char* cudnnGetErrorString(int) { return "CUDNN_STATUS_NOT_SUPPORTED"; }
int cudnnCreate(Handle** handle) { return (*handle = new Handle) == nullptr; }
int cudnnDestroy(Handle* handle) {
  delete handle;
  return 0;
}
int cudnnSetStream(Handle* handle, cuda::Stream* stream) {
  return (handle->stream = stream) == nullptr;
}
int cudnnBackendCreateDescriptor(int kind, Descriptor** made) {
  return (*made = new Descriptor{kind}) == nullptr;
}
int cudnnBackendDestroyDescriptor(Descriptor* descriptor) {
  delete descriptor;
  return 0;
}
int cudnnBackendFinalize(Descriptor* descriptor) {
  return descriptor->kind == dnn::kTensor && (*descriptor)[dnn::kDataType][0] != dnn::kF32
             ? kNotSupported
             : 0;
}

int cudnnBackendSetAttribute(Descriptor* descriptor, int attribute, int type, int64_t count,
                             const char* values) {
  const int64_t size = type == dnn::kIntegers || type == dnn::kPointers ||
                               type == dnn::kDescriptors || type == dnn::kHandles
                           ? 8
                           : 4;
  Numbers& numbers = descriptor->attributes[attribute] = Numbers(count);
  for (int64_t i = 0; i < count; ++i) std::memcpy(&numbers[i], values + i * size, size);
  return 0;
}

// There are two engines. The first uses tensor cores, and so cuts its factors to TF32.
int cudnnBackendGetAttribute(Descriptor* descriptor, int attribute, int, int64_t, int64_t* count,
                             void* values) {
  auto* const* children = static_cast<Descriptor* const*>(values);
  *count = attribute == dnn::kHeuristicResults ? 2
           : attribute == dnn::kEngineNotes    ? std::ssize((*descriptor)[attribute])
                                               : 1;
  if (attribute == dnn::kHeuristicResults || attribute == dnn::kConfigEngine) {
    for (int64_t i = 0; i < *count; ++i) children[i]->attributes = descriptor->attributes;
  }
  if (attribute == dnn::kHeuristicResults) {
    children[0]->attributes[dnn::kEngineNotes] = {dnn::kUsesTensorCores};
    children[1]->attributes[dnn::kEngineNotes] = {};
  }
  if (attribute == dnn::kEngineNotes) *static_cast<int*>(values) = dnn::kUsesTensorCores;
  if (attribute == dnn::kPlanWorkspace) *static_cast<int64_t*>(values) = 0;
  return 0;
}

int cudnnBackendExecute(Handle* handle, const Descriptor* plan, const Descriptor* binding) {
  const Descriptor& config = plan->child(dnn::kPlanConfig);
  return submit(handle->stream, [&config, binding] {
    convolve(config.child(dnn::kHeuristicGraph).child(dnn::kGraphOperations), *binding,
             !config[dnn::kEngineNotes].empty());
  });
}
}

}  // namespace hone::emulator
