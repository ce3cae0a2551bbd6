// A compiled model's plans, as tables. This header stands alone, because compiled models get a
// copy.
#pragma once

#include "formulas.h"
#include "runtime/indices.h"
#include "weights.h"

namespace hone_compiled {

enum Status {
  kOk,
  kUnreadable,
  kNoWeights,
  kOtherBuild,
  kDamaged,
  kOtherProcessor,
  kNoMemory,
  kBadArgument,
  kBadIndex,
  kBadSize,
  kDriver = 1000  // The error of a GPU's driver is added to this.
};

static inline const char* explain(int status) {
  switch (status) {
    case kOk: return "there is no error";
    case kUnreadable: return "the weights file cannot be read, and errno says why";
    case kNoWeights: return "this is no weights file of Hone's";
    case kOtherBuild: return "the weights are those of another build of the model";
    case kDamaged: return "the weights are damaged or cut short";
    case kOtherProcessor:
      return "this machine lacks the instructions or the GPU that the model was compiled for";
    case kNoMemory: return "there is not enough memory";
    case kBadArgument: return "a pointer is null, or the workspace is not aligned to 64 bytes";
    case kBadIndex: return "an input gives an index that is out of range";
    case kBadSize: return "dims is null, or one of them is outside its range";
    default: return "this is no status of a compiled model";
  }
}

enum Home { kNowhere, kWorkspace, kWeights, kInput, kOutput, kSlots };

struct Place {
  Home home;
  int port;
  int64_t offset;
  int slot;  // If not negative, this formula adds to the offset.
};

struct Kernel;  // The engine has it.

// It has a place for each of its kernel's buffers.
struct Step {
  const Kernel* kernel;
  int first_place;
  int places;
  int indices;  // If there is a check, this is the buffer that it is for.
  IndexCheck check;
};

struct Plan {
  bool (*is_supported)();
  const char* isa;
  const Step* steps;
  int step_count;
  const Place* places;
  size_t workspace_bytes;
  int threads;
  const Formula* formulas;
  int formula_count;
};

struct Dim {
  int64_t least;
  int64_t most;
};

// The plans are in the order of preference.
struct Build {
  const char* id;
  size_t bytes;
  uint64_t checksum;
  const Plan* plans;
  int plan_count;
  const Dim* dims;
  int dim_count;
  const size_t* port_bytes;  // It has those of the inputs, and then those of the outputs.
  int inputs;
  int outputs;
  int kernel_count;
};

// Tells whether each tensor that has elements has a pointer.
static inline bool has_ports(const Build& build, const void* const* inputs,
                             const void* const* outputs) {
  for (int i = 0; i < build.inputs + build.outputs; ++i) {
    const void* const* list = i < build.inputs ? inputs : outputs;
    if (build.port_bytes[i] > 0 &&
        (list == nullptr || list[i < build.inputs ? i : i - build.inputs] == nullptr))
      return false;
  }
  return true;
}

// The homes start here.
struct Bases {
  const void* workspace;
  const void* weights;
  const void* const* inputs;
  const void* const* outputs;
  const int64_t* slots;
};

// Gives each of a step's buffers its address. The result is false if a pointer is null.
static inline bool place_buffers(const Plan& plan, const Step& step, const Bases& bases,
                                 const void** buffers) {
  for (int i = 0; i < step.places; ++i) {
    const auto [home, port, offset, slot] = plan.places[step.first_place + i];
    if (home == kNowhere) continue;
    const void* const* list = home == kInput ? bases.inputs : bases.outputs;
    const void* base = home == kWorkspace ? bases.workspace
                       : home == kWeights ? bases.weights
                       : home == kSlots   ? bases.slots
                       : list != nullptr  ? list[port]
                                          : nullptr;
    if (base == nullptr) return false;
    buffers[i] = static_cast<const char*>(base) + offset + (slot >= 0 ? bases.slots[slot] : 0);
  }
  return true;
}

}  // namespace hone_compiled
