// Runs a compiled model's plan on an OpenCL device, on memory of its own. Each launch has a kernel
// object with its arguments set, so a run only enqueues them. It is compiled in the model's own
// folder, beside the headers that it includes.
#pragma once

#include <pthread.h>

#include <cstdlib>

#include "opencl/export/launcher.h"
#include "tables.h"

namespace hone_compiled {

struct Kernel {
  int number;
  const unsigned char* source;
  const hone_launch::Step* launches;
  int first;
  int end;
  const size_t* buffer_bytes;
  bool takes_skips;
  uint64_t device_type;
};

struct ReadyStep {
  void* parts[hone_launch::kMostArguments];
  void* kernels[hone_opencl::Loaded::kMostSteps];
  hone_opencl::Image images[hone_opencl::Loaded::kMostSteps];
};

struct Engine {
  const Build* build;
  const Plan* plan;
  void* device;
  void* context;
  void* queue;
  void** programs;
  // These are buffers. The ports are the inputs, and then the outputs.
  void* weights;
  void* arena;
  void** ports;
  ReadyStep* steps;
  void* indices;  // The host has room for any step's.
  pthread_mutex_t mutex;
};

using hone_opencl::kNone;
constexpr uint64_t kReadAndWrite = 1;

// Leaves the function with the status of a call to the driver that fails.
#define HONE_TRY(call) \
  if (const int result = (call)) return kDriver - result

static inline const char* explain_with_driver(int status) {
  if (status <= kDriver) return explain(status);
  return kDriver - status == hone_opencl::kGroupTooLarge
             ? "this driver allows a kernel a smaller group than the one that it was tuned on"
             : "the OpenCL driver has failed, with the cl_int that is 1000 less this status";
}

static inline int allocate(const Engine& engine, size_t bytes, void*& buffer) {
  int status = 0;
  buffer =
      HONE_OPENCL(void*, clCreateBuffer, engine.context, kReadAndWrite, bytes + 1, kNone, &status);
  return status;
}

static inline int copy_in(const Engine& engine, void* buffer, const void* from, size_t bytes,
                          bool waits) {
  return bytes == 0 ? 0
                    : HONE_OPENCL(int, clEnqueueWriteBuffer, engine.queue, buffer, unsigned{waits},
                                  size_t{0}, bytes, from, 0U, kNone, kNone);
}

static inline int copy_out(const Engine& engine, void* buffer, void* to, size_t bytes) {
  return bytes == 0 ? 0
                    : HONE_OPENCL(int, clEnqueueReadBuffer, engine.queue, buffer, 1U, size_t{0},
                                  bytes, to, 0U, kNone, kNone);
}

static inline int open_device(Engine& engine, const char* weights) {
  const Build& build = *engine.build;
  engine.device =
      hone_opencl::first_device(hone_opencl::library(), engine.plan->steps[0].kernel->device_type);
  if (engine.device == nullptr) return kOtherProcessor;
  int status = 0;
  engine.context =
      HONE_OPENCL(void*, clCreateContext, kNone, 1U, &engine.device, kNone, kNone, &status);
  HONE_TRY(status);
  engine.queue =
      HONE_OPENCL(void*, clCreateCommandQueue, engine.context, engine.device, uint64_t{0}, &status);
  HONE_TRY(status);
  HONE_TRY(allocate(engine, build.bytes, engine.weights));
  HONE_TRY(copy_in(engine, engine.weights, weights, build.bytes, true));
  HONE_TRY(allocate(engine, engine.plan->workspace_bytes, engine.arena));
  for (int i = 0; i < build.inputs + build.outputs; ++i)
    HONE_TRY(allocate(engine, build.port_bytes[i], engine.ports[i]));
  return kOk;
}

static inline int prepare(Engine& engine, const Step& step, ReadyStep& ready) {
  constexpr unsigned kRegion = 0x1220;
  const Kernel& kernel = *step.kernel;
  int skips[hone_launch::kMostArguments] = {};
  for (int i = 0; i < step.places; ++i) {
    const auto [home, port, offset, slot] = engine.plan->places[step.first_place + i];
    if (home == kNowhere || kernel.buffer_bytes[i] == 0) continue;
    void* whole = home == kWorkspace ? engine.arena
                  : home == kWeights
                      ? engine.weights
                      : engine.ports[port + (home == kOutput ? engine.build->inputs : 0)];
    skips[i] = kernel.takes_skips ? static_cast<int>(offset % hone_opencl::kPartAlignment) : 0;
    const size_t region[] = {static_cast<size_t>(offset - skips[i]),
                             skips[i] + kernel.buffer_bytes[i]};
    int status = 0;
    ready.parts[i] =
        HONE_OPENCL(void*, clCreateSubBuffer, whole, kReadAndWrite, kRegion, &region[0], &status);
    HONE_TRY(status);
  }
  void*& program = engine.programs[kernel.number];
  if (program == nullptr)
    HONE_TRY(hone_opencl::build(engine.context, engine.device,
                                reinterpret_cast<const char*>(kernel.source), program));
  for (int i = kernel.first; i < kernel.end; ++i) {
    void*& own = ready.kernels[i - kernel.first];
    HONE_TRY(hone_opencl::make_kernel(program, engine.device, kernel.launches[i], own));
    const hone_opencl::Calls calls{own, engine.queue};
    int argument = 0;
    HONE_TRY(hone_opencl::set_arguments(calls, kernel.launches[i], ready.parts,
                                        ready.images[i - kernel.first], argument));
    if (kernel.takes_skips) HONE_TRY(hone_opencl::set_skips(calls, kernel.launches[i], skips));
  }
  return kOk;
}

template <class Element>
static bool make_zeros(Element*& array, size_t count) {
  return (array = static_cast<Element*>(calloc(count + 1, sizeof(Element)))) != nullptr;
}

// Whatever the status, `*made` is to be stopped.
static inline int start(const Build& build, const Plan& plan, const char* weights, Engine** made) {
  if (!make_zeros(*made, 0)) return kNoMemory;
  Engine& engine = **made;
  engine.build = &build;
  engine.plan = &plan;
  pthread_mutex_init(&engine.mutex, nullptr);
  int64_t index_bytes = 1;
  for (int i = 0; i < plan.step_count; ++i) {
    if (plan.steps[i].check.bytes() > index_bytes) index_bytes = plan.steps[i].check.bytes();
  }
  if (!make_zeros(engine.programs, build.kernel_count) ||
      !make_zeros(engine.ports, build.inputs + build.outputs) ||
      !make_zeros(engine.steps, plan.step_count) ||
      (engine.indices = malloc(index_bytes)) == nullptr)
    return kNoMemory;
  int status = open_device(engine, weights);
  for (int i = 0; status == kOk && i < plan.step_count; ++i)
    status = prepare(engine, plan.steps[i], engine.steps[i]);
  return status;
}

#define HONE_RELEASE(function, object) \
  if (void* own = (object)) HONE_OPENCL(int, function, own)

static inline void stop(Engine* engine) {
  if (engine == nullptr) return;
  if (engine->context != nullptr) {
    for (int i = 0; i < engine->plan->step_count; ++i) {
      for (void* kernel : engine->steps[i].kernels) HONE_RELEASE(clReleaseKernel, kernel);
      for (auto& image : engine->steps[i].images) hone_opencl::release<hone_opencl::Calls>(image);
      for (void* part : engine->steps[i].parts) HONE_RELEASE(clReleaseMemObject, part);
    }
    for (int i = 0; i < engine->build->kernel_count; ++i)
      HONE_RELEASE(clReleaseProgram, engine->programs[i]);
    for (int i = 0; i < engine->build->inputs + engine->build->outputs; ++i)
      HONE_RELEASE(clReleaseMemObject, engine->ports[i]);
    HONE_RELEASE(clReleaseMemObject, engine->arena);
    HONE_RELEASE(clReleaseMemObject, engine->weights);
    HONE_RELEASE(clReleaseCommandQueue, engine->queue);
    HONE_RELEASE(clReleaseContext, engine->context);
  }
  free(engine->programs);
  free(engine->ports);
  free(engine->steps);
  free(engine->indices);
  free(engine);
}

// A gather's kernel is safe with any index, so those are checked afterwards.
static inline int enqueue_all(Engine& engine, const void* const* inputs, void* const* outputs) {
  const Build& build = *engine.build;
  const Plan& plan = *engine.plan;
  for (int i = 0; i < build.inputs; ++i) {
    if (build.port_bytes[i] > 0)
      HONE_TRY(copy_in(engine, engine.ports[i], inputs[i], build.port_bytes[i], false));
  }
  for (int i = 0; i < plan.step_count; ++i) {
    const Kernel& kernel = *plan.steps[i].kernel;
    for (int at = kernel.first; at < kernel.end; ++at) {
      const hone_opencl::Calls calls{engine.steps[i].kernels[at - kernel.first], engine.queue};
      HONE_TRY(hone_opencl::enqueue(calls, kernel.launches[at]));
    }
  }
  for (int i = build.inputs; i < build.inputs + build.outputs; ++i) {
    if (build.port_bytes[i] > 0)
      HONE_TRY(copy_out(engine, engine.ports[i], outputs[i - build.inputs], build.port_bytes[i]));
  }
  for (int i = 0; i < plan.step_count; ++i) {
    const Step& step = plan.steps[i];
    HONE_TRY(
        copy_out(engine, engine.steps[i].parts[step.indices], engine.indices, step.check.bytes()));
    if (!step.check.passes(engine.indices, nullptr)) return kBadIndex;
  }
  return kOk;
}

static inline int run(Engine& engine, const void* const* inputs, void* const* outputs) {
  if (!has_ports(*engine.build, inputs, outputs)) return kBadArgument;
  pthread_mutex_lock(&engine.mutex);
  const int status = enqueue_all(engine, inputs, outputs);
  // Even after a failure, the driver must be done with the caller's inputs.
  const int waited = HONE_OPENCL(int, clFinish, engine.queue);
  pthread_mutex_unlock(&engine.mutex);
  if (status == kOk) HONE_TRY(waited);
  return status;
}

}  // namespace hone_compiled
