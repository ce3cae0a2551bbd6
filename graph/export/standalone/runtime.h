// Opens a compiled model. It is compiled in the model's own folder, where engine.h is that of its
// back end. That has the Kernel and the Engine, and the functions `start`, `stop` and `run`.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "engine.h"

namespace hone_compiled {

struct Model {
  const Plan* plan;
  const char* weights;
  size_t mapped_bytes;  // It is 0 if the weights are the caller's.
  Engine* engine;
};

static inline int check_weights(const Build& build, const void* weights, size_t bytes) {
  const auto* header = static_cast<const WeightsHeader*>(weights);
  if (bytes < sizeof *header || memcmp(header->magic, kMagic, sizeof kMagic) != 0)
    return kNoWeights;
  if (strncmp(header->build, build.id, sizeof header->build) != 0) return kOtherBuild;
  return bytes == build.bytes && checksum(weights, bytes) == build.checksum ? kOk : kDamaged;
}

static inline void release(Model& model) {
  stop(model.engine);
  if (model.mapped_bytes > 0) munmap(const_cast<char*>(model.weights), model.mapped_bytes);
}

template <class Handle>
static int finish_opening(const Build& build, Model model, size_t bytes, Handle** result) {
  for (int i = build.plan_count; i-- > 0;)
    model.plan = build.plans[i].is_supported() ? &build.plans[i] : model.plan;
  int status = model.plan == nullptr ? kOtherProcessor : check_weights(build, model.weights, bytes);
  if (status == kOk) status = start(build, *model.plan, model.weights, &model.engine);
  if (status == kOk && (*result = static_cast<Handle*>(malloc(sizeof(Handle)))) == nullptr)
    status = kNoMemory;
  if (status != kOk) {
    release(model);
    return status;
  }
  (*result)->own = model;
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

}  // namespace hone_compiled
