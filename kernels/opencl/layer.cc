#include "kernels/opencl/layer.h"

#include <map>
#include <mutex>

#include "kernels/opencl/launch.h"
#include "kernels/opencl/queue.h"
#include "kernels/refusals.h"

namespace hone::opencl {
namespace {

template <class Value, class Handle, class Ask>
Value property(Ask ask, Handle handle, cl_uint what, const std::string& of) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers.
  if (const cl_int status = ask(handle, what, sizeof value, &value, nullptr); status != CL_SUCCESS)
    reject("{} is not a valid OpenCL object: {}", of, status_name(status));
  return value;
}

// Of a queue that runs its work in order on `device`.
cl_context context_of(cl_command_queue queue, cl_device_id device) {
  if (queue == nullptr) reject("an OpenCL kernel needs a cl_command_queue as its stream");
  const auto ask = api().clGetCommandQueueInfo;
  if (property<cl_device_id>(ask, queue, CL_QUEUE_DEVICE, "the queue") != device)
    reject("the queue is on another device than the kernel; the option device=N chooses that");
  if ((property<cl_command_queue_properties>(ask, queue, CL_QUEUE_PROPERTIES, "the queue") &
       CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    reject("the queue must run its work in order");
  }
  return property<cl_context>(ask, queue, CL_QUEUE_CONTEXT, "the queue");
}

class DeviceLayer : public DeployedLayer {
 public:
  DeviceLayer(const Program& program, const Path& binary, int device_number,
              const Addresses& constants, cl_command_queue queue)
      : device_(device_ids().at(device_number)),
        context_(context_of(queue, device_)),
        code_(load_binary(context_, device_, read_file(binary, SIZE_MAX))),
        buffers_(program.buffers),
        packed_(allocate(program.bytes(Role::packed))),
        workspace_bytes_(program.bytes(Role::workspace)),
        run_(calls_of(steps_of(program, program.run))) {
    check_buffers(constants);
    require_exact_results(
        program.workload, constants, [&](const void* from, void* to, size_t bytes) {
          check(api().clEnqueueReadBuffer(queue, static_cast<cl_mem>(const_cast<void*>(from)),
                                          CL_TRUE, 0, bytes, to, 0, nullptr, nullptr),
                "reading the constants");
        });
    execute(calls_of(steps_of(program, program.pack)), constants, queue);
    check(api().clFinish(queue), "packing the weights");
  }

  void run(Addresses tensors, void* stream) const override {
    auto* queue = static_cast<cl_command_queue>(stream);
    if (context_of(queue, device_) != context_)
      reject("the queue is of another context than the one that the weights were packed in");
    execute(run_, tensors, queue);
  }

 private:
  using Calls = std::vector<std::pair<Owned<cl_kernel>, Step>>;

  Owned<cl_mem> allocate(int64_t bytes) const {
    return make("allocating the kernel's memory", api().clReleaseMemObject, api().clCreateBuffer,
                context_, CL_MEM_READ_WRITE, std::max<int64_t>(bytes, 1), nullptr);
  }

  Calls calls_of(const std::vector<Step>& steps) const {
    Calls calls;
    for (const Step& step : steps)
      calls.emplace_back(find_kernel(code_.get(), device_, step.launch), step);
    return calls;
  }

  void check_buffers(const Addresses& tensors) const {
    const auto ask = api().clGetMemObjectInfo;
    for (const Buffer& buffer : buffers_) {
      auto* given = static_cast<cl_mem>(tensors[buffer.role]);
      if (given == nullptr) continue;
      if (property<cl_context>(ask, given, CL_MEM_CONTEXT, buffer.name) != context_)
        reject("{} is of another context than the queue", buffer.name);
      const auto bytes =
          static_cast<int64_t>(property<size_t>(ask, given, CL_MEM_SIZE, buffer.name));
      if (bytes < buffer.bytes)
        reject("the cl_mem of {} has {} bytes, but needs {}", buffer.name, bytes, buffer.bytes);
    }
  }

  void execute(const Calls& calls, Addresses tensors, cl_command_queue queue) const {
    check_buffers(tensors);
    const std::lock_guard lock(mutex_);
    if (!workspaces_.contains(queue)) workspaces_.emplace(queue, allocate(workspace_bytes_));
    tensors[Role::packed] = packed_.get();
    tensors[Role::workspace] = workspaces_.at(queue).get();
    Events events;
    for (const auto& [kernel, step] : calls) {
      std::vector<cl_mem> arguments;
      for (const std::optional<Role>& role : step.roles)
        arguments.push_back(role ? static_cast<cl_mem>(tensors[*role]) : nullptr);
      set_arguments(kernel.get(), step.launch, arguments);
      enqueue(queue, kernel.get(), step.launch, events);
    }
  }

  cl_device_id device_;
  cl_context context_;  // Which `code_` keeps alive.
  Owned<cl_program> code_;
  std::vector<Buffer> buffers_;
  Owned<cl_mem> packed_;
  int64_t workspace_bytes_;
  Calls run_;
  mutable std::mutex mutex_;  // A kernel object holds its arguments.
  // Runs on one queue follow each other, and so can share one.
  mutable std::map<cl_command_queue, Owned<cl_mem>> workspaces_;
};

}  // namespace

std::unique_ptr<DeployedLayer> make_layer(const Program& program, const Path& binary,
                                          int device_number, const Addresses& constants,
                                          void* queue) {
  return std::make_unique<DeviceLayer>(program, binary, device_number, constants,
                                       static_cast<cl_command_queue>(queue));
}

}  // namespace hone::opencl
