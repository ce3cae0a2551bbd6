// Runs a compiled model's plan on a CUDA GPU, as one graph on memory of its own. It is compiled in
// the model's own folder, beside the headers that it includes.
#pragma once

#include <pthread.h>

#include <cstdlib>

#include "cuda/export/launcher.h"
#include "tables.h"

namespace hone_compiled {

struct Kernel {
  int number;
  const unsigned char* cubin;
  const hone_launch::Step* launches;
  int first;
  int end;
};

struct Engine : hone_cuda::Loaded {
  const Build* build = nullptr;
  const Plan* plan = nullptr;
  hone_cuda::Loaded* kernels = nullptr;
  // These are on the GPU. The ports are the inputs, and then the outputs.
  void* weights = nullptr;
  void* arena = nullptr;
  void** ports = nullptr;
  void* stream = nullptr;
  void* graph = nullptr;
  void* done = nullptr;  // This event follows the last run.
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  void* indices = nullptr;  // The host has room for any step's, if there are any.

  void place(const Step& step, const void** buffers) const {
    place_buffers(*plan, step, {arena, weights, ports, ports + build->inputs, nullptr}, buffers);
  }
};

// Leaves the function with the status of a call to the driver that fails.
#define HONE_TRY(call) \
  if (const int result = (call)) return kDriver + result

static inline const char* explain_with_driver(int status) {
  if (status <= kDriver) return explain(status);
  const char* known = nullptr;
  return HONE_DRIVER(cuGetErrorName, status - kDriver, &known) == 0 ? known
                                                                    : "the GPU's driver has failed";
}

static inline int allocate(Engine& engine, const char* weights) {
  const Build& build = *engine.build;
  HONE_TRY(HONE_DRIVER(cuMemAlloc_v2, &engine.weights, build.bytes));
  HONE_TRY(HONE_DRIVER(cuMemcpyHtoD_v2, engine.weights, weights, build.bytes));
  // The copy may still be under way, and other streams do not wait for the default one.
  HONE_TRY(HONE_DRIVER(cuStreamSynchronize, static_cast<void*>(nullptr)));
  HONE_TRY(HONE_DRIVER(cuMemAlloc_v2, &engine.arena, engine.plan->workspace_bytes));
  for (int i = 0; i < build.inputs + build.outputs; ++i)
    HONE_TRY(HONE_DRIVER(cuMemAlloc_v2, &engine.ports[i], build.port_bytes[i] + 1));
  return kOk;
}

static inline int load_kernels(Engine& engine) {
  int64_t index_bytes = 0;
  for (const Step* step = engine.plan->steps; step < engine.plan->steps + engine.plan->step_count;
       ++step) {
    if (step->check.bytes() > index_bytes) index_bytes = step->check.bytes();
    hone_cuda::Loaded& loaded = engine.kernels[step->kernel->number];
    if (loaded.module != nullptr) continue;
    loaded.context = engine.context;
    loaded.steps = step->kernel->launches;
    HONE_TRY(hone_cuda::load(loaded, step->kernel->cubin, step->kernel->end));
  }
  return index_bytes > 0 && (engine.indices = malloc(index_bytes)) == nullptr ? kNoMemory : kOk;
}

static inline int record(Engine& engine) {
  HONE_TRY(HONE_DRIVER(cuStreamCreate, &engine.stream, hone_cuda::kOwnStream));
  HONE_TRY(HONE_DRIVER(cuEventCreate, &engine.done, hone_cuda::kUntimedEvent));
  HONE_TRY(HONE_DRIVER(cuStreamBeginCapture_v2, engine.stream, hone_cuda::kRelaxedCapture));
  int status = 0;
  for (int i = 0; status == 0 && i < engine.plan->step_count; ++i) {
    const Step& step = engine.plan->steps[i];
    const void* buffers[hone_launch::kMostArguments] = {};
    engine.place(step, buffers);
    hone_cuda::Call call(&engine.kernels[step.kernel->number], engine.stream);
    call.launch(step.kernel->first, step.kernel->end, buffers);
    status = call.status();
  }
  void* recorded = nullptr;
  const int ended = HONE_DRIVER(cuStreamEndCapture, engine.stream, &recorded);
  if (status == 0) status = ended;
  if (status == 0)
    status = HONE_DRIVER(cuGraphInstantiateWithFlags, &engine.graph, recorded, uint64_t{0});
  if (recorded != nullptr) HONE_DRIVER(cuGraphDestroy, recorded);
  HONE_TRY(status);
  return kOk;
}

// Whatever the status, `*made` is to be stopped.
static inline int start(const Build& build, const Plan& plan, const char* weights, Engine** made) {
  if ((*made = new (std::nothrow) Engine) == nullptr) return kNoMemory;
  Engine& engine = **made;
  engine.build = &build;
  engine.plan = &plan;
  engine.kernels = new (std::nothrow) hone_cuda::Loaded[build.kernel_count];
  engine.ports = new (std::nothrow) void*[build.inputs + build.outputs]();
  if (engine.kernels == nullptr || engine.ports == nullptr) return kNoMemory;
  HONE_TRY(hone_cuda::find_context(engine));
  const hone_cuda::Call entered(&engine, nullptr);
  HONE_TRY(entered.status());
  int status = allocate(engine, weights);
  if (status == kOk) status = load_kernels(engine);
  return status == kOk ? record(engine) : status;
}

static inline void stop(Engine* engine) {
  if (engine == nullptr) return;
  if (engine->context != nullptr) {
    const hone_cuda::Call entered(engine, nullptr);
    const auto give_back = [](void* memory) {
      return memory != nullptr && HONE_DRIVER(cuMemFree_v2, memory);
    };
    if (engine->done != nullptr) {
      HONE_DRIVER(cuStreamWaitEvent, engine->stream, engine->done, 0U);
      HONE_DRIVER(cuStreamSynchronize, engine->stream);
      HONE_DRIVER(cuEventDestroy_v2, engine->done);
    }
    if (engine->graph != nullptr) HONE_DRIVER(cuGraphExecDestroy, engine->graph);
    if (engine->stream != nullptr) HONE_DRIVER(cuStreamDestroy_v2, engine->stream);
    for (int i = 0; i < engine->build->kernel_count; ++i) {
      if (engine->kernels[i].module != nullptr)
        HONE_DRIVER(cuModuleUnload, engine->kernels[i].module);
    }
    for (int i = 0; i < engine->build->inputs + engine->build->outputs; ++i)
      give_back(engine->ports[i]);
    give_back(engine->arena);
    give_back(engine->weights);
  }
  delete[] engine->kernels;
  delete[] engine->ports;
  free(engine->indices);
  hone_cuda::destroy(engine);
}

// A gather's kernel is safe with any index, so those are checked afterwards.
static inline int check_indices(Engine& engine, void* stream) {
  for (const Step* step = engine.plan->steps; step < engine.plan->steps + engine.plan->step_count;
       ++step) {
    if (step->check.count == 0) continue;
    const void* buffers[hone_launch::kMostArguments] = {};
    engine.place(*step, buffers);
    HONE_TRY(HONE_DRIVER(cuMemcpyAsync, engine.indices, buffers[step->indices], step->check.bytes(),
                         stream));
    HONE_TRY(HONE_DRIVER(cuStreamSynchronize, stream));
    if (!step->check.passes(engine.indices, nullptr)) return kBadIndex;
  }
  return kOk;
}

static inline int replay(Engine& engine, const void* const* inputs, void* const* outputs,
                         void* stream) {
  const Build& build = *engine.build;
  HONE_TRY(HONE_DRIVER(cuStreamWaitEvent, stream, engine.done, 0U));
  for (int i = 0; i < build.inputs; ++i) {
    if (build.port_bytes[i] > 0)
      HONE_TRY(HONE_DRIVER(cuMemcpyAsync, engine.ports[i], inputs[i], build.port_bytes[i], stream));
  }
  HONE_TRY(HONE_DRIVER(cuGraphLaunch, engine.graph, stream));
  for (int i = 0; i < build.outputs; ++i) {
    const size_t bytes = build.port_bytes[build.inputs + i];
    if (bytes > 0)
      HONE_TRY(
          HONE_DRIVER(cuMemcpyAsync, outputs[i], engine.ports[build.inputs + i], bytes, stream));
  }
  HONE_TRY(HONE_DRIVER(cuEventRecord, engine.done, stream));
  return check_indices(engine, stream);
}

static inline int run(Engine& engine, const void* const* inputs, void* const* outputs, void* stream,
                      bool waits) {
  if (!has_ports(*engine.build, inputs, outputs)) return kBadArgument;
  const hone_cuda::Call entered(&engine, stream);
  HONE_TRY(entered.status());
  pthread_mutex_lock(&engine.mutex);
  const int status = replay(engine, inputs, outputs, stream);
  pthread_mutex_unlock(&engine.mutex);
  if (status == kOk && waits) HONE_TRY(HONE_DRIVER(cuStreamSynchronize, stream));
  return status;
}

}  // namespace hone_compiled
