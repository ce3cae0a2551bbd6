// Opens and runs a compiled model, whose plans are tables. It needs only libc, and is compiled in
// the model's own folder, beside the headers that it includes.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include "cpu/export/launcher.h"
#include "formulas.h"
#include "indices.h"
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
  kBadSize
};

static inline const char* explain(int status) {
  switch (status) {
    case kOk: return "there is no error";
    case kUnreadable: return "the weights file cannot be read, and errno says why";
    case kNoWeights: return "this is no weights file of Hone's";
    case kOtherBuild: return "the weights are those of another build of the model";
    case kDamaged: return "the weights are damaged or cut short";
    case kOtherProcessor:
      return "this processor lacks instructions that the model was compiled for";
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

struct Kernel {
  const hone_cpu::Entry* entries;
  const hone_launch::Step* launches;
  int first;
  int end;
};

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
};

struct Model {
  const Plan* plan;
  const char* weights;
  size_t mapped_bytes;  // It is 0 if the weights are the caller's.
};

static inline int check_weights(const Build& build, const void* weights, size_t bytes) {
  const auto* header = static_cast<const WeightsHeader*>(weights);
  if (bytes < sizeof *header || memcmp(header->magic, kMagic, sizeof kMagic) != 0)
    return kNoWeights;
  if (strncmp(header->build, build.id, sizeof header->build) != 0) return kOtherBuild;
  return bytes == build.bytes && checksum(weights, bytes) == build.checksum ? kOk : kDamaged;
}

// Starts the calling thread's helpers, so that not even its first run allocates.
static inline void start_threads(int count) {
  const hone_cpu::Entry nothing = [](void* const*, long, long) {};
  const auto tasks = static_cast<size_t>(count);
  const hone_launch::Step step = {"", {tasks, 1, 1}, {tasks, 1, 1}, 0, 0, 0, {}};
  hone_cpu::launch_steps(&nothing, &step, 0, 1, nullptr, nullptr);
}

static inline void release(Model& model) {
  if (model.mapped_bytes > 0) munmap(const_cast<char*>(model.weights), model.mapped_bytes);
}

template <class Handle>
static int finish_opening(const Build& build, Model model, size_t bytes, Handle** result) {
  for (int i = build.plan_count; i-- > 0;)
    model.plan = build.plans[i].is_supported() ? &build.plans[i] : model.plan;
  int status = model.plan == nullptr ? kOtherProcessor : check_weights(build, model.weights, bytes);
  if (status == kOk && (*result = static_cast<Handle*>(malloc(sizeof(Handle)))) == nullptr)
    status = kNoMemory;
  if (status != kOk) {
    release(model);
    return status;
  }
  (*result)->own = model;
  start_threads(model.plan->threads);
  return kOk;
}

template <class Handle>
static int open_file(const Build& build, const char* path, Handle** result) {
  if (result != nullptr) *result = nullptr;
  if (path == nullptr || result == nullptr) return kBadArgument;
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return kUnreadable;
  const off_t bytes = lseek(file, 0, SEEK_END);
  void* mapping = bytes > 0 ? mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  if (mapping == MAP_FAILED) return bytes == 0 ? kNoWeights : kUnreadable;
  // Weights are streamed, and with small pages some of that time goes to finding the pages.
  madvise(mapping, bytes, MADV_HUGEPAGE);
  return finish_opening(build,
                        {nullptr, static_cast<const char*>(mapping), static_cast<size_t>(bytes)},
                        bytes, result);
}

// Weights that are not aligned are copied.
template <class Handle>
static int open_memory(const Build& build, const void* weights, size_t bytes, Handle** result) {
  if (result != nullptr) *result = nullptr;
  if (weights == nullptr || result == nullptr) return kBadArgument;
  if (reinterpret_cast<uintptr_t>(weights) % kAlignment == 0 || bytes == 0)
    return finish_opening(build, {nullptr, static_cast<const char*>(weights), 0}, bytes, result);
  void* copy = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy == MAP_FAILED) return kNoMemory;
  return finish_opening(build,
                        {nullptr, static_cast<const char*>(memcpy(copy, weights, bytes)), bytes},
                        bytes, result);
}

static inline int run(const Build& build, const Model& model, const int64_t* dims,
                      const void* const* inputs, void* const* outputs, void* workspace,
                      const hone_threads* threads) {
  if (workspace == nullptr || reinterpret_cast<uintptr_t>(workspace) % kAlignment != 0)
    return kBadArgument;
  for (int i = 0; i < build.dim_count; ++i) {
    if (dims == nullptr || dims[i] < build.dims[i].least || dims[i] > build.dims[i].most)
      return kBadSize;
  }
  int64_t slots[kMostSlots];
  fill_slots(dims, build.dim_count, model.plan->formulas, model.plan->formula_count, slots);
  for (const Step* step = model.plan->steps; step < model.plan->steps + model.plan->step_count;
       ++step) {
    const void* buffers[hone_launch::kMostArguments] = {};
    for (int i = 0; i < step->places; ++i) {
      const auto [home, port, offset, slot] = model.plan->places[step->first_place + i];
      if (home == kNowhere) continue;
      const void* const* list = home == kInput ? inputs : outputs;
      const void* base = home == kWorkspace ? workspace
                         : home == kWeights ? model.weights
                         : home == kSlots   ? slots
                         : list != nullptr  ? list[port]
                                            : nullptr;
      if (base == nullptr) return kBadArgument;
      buffers[i] = static_cast<const char*>(base) + offset + (slot >= 0 ? slots[slot] : 0);
    }
    if (!step->check.passes(buffers[step->indices], slots)) return kBadIndex;
    const Kernel& kernel = *step->kernel;
    hone_cpu::launch_steps(kernel.entries, kernel.launches, kernel.first, kernel.end, buffers,
                           threads);
  }
  return kOk;
}

}  // namespace hone_compiled
