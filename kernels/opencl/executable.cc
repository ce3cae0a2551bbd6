#include "kernels/opencl/executable.h"

#include <bit>

#include "kernels/gpu/launches.h"
#include "kernels/opencl/binary.h"
#include "kernels/opencl/enqueue.h"
#include "kernels/opencl/queue.h"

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

// The queue must run its work in order on `device`.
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

struct Calls {
  int set_argument(cl_uint index, size_t bytes, const void* value) const {
    return api().clSetKernelArg(kernel, index, bytes, value);
  }
  int enqueue_range(cl_uint axes, const size_t* first, const size_t* count,
                    const size_t* group) const {
    cl_event event = nullptr;
    const cl_int status = api().clEnqueueNDRangeKernel(
        queue, kernel, axes, first, count, group, 0, nullptr, events != nullptr ? &event : nullptr);
    if (event != nullptr) events->emplace_back(event, api().clReleaseEvent);
    return status;
  }
  int flush() const { return api().clFlush(queue); }
  void* make_image(const hone_opencl::ImageFormat& format,
                   const hone_opencl::ImageDescription& description, int& status) const {
    const auto own_format = std::bit_cast<cl_image_format>(format);
    const auto own_description = std::bit_cast<cl_image_desc>(description);
    return api().clCreateImage(context, CL_MEM_READ_ONLY, &own_format, &own_description, nullptr,
                               &status);
  }
  static void ask(const void* memory, unsigned what, void* value) {
    api().clGetMemObjectInfo(static_cast<cl_mem>(const_cast<void*>(memory)), what, sizeof(size_t),
                             value, nullptr);
  }
  static int retain(void* memory) { return api().clRetainMemObject(static_cast<cl_mem>(memory)); }
  static void release(void* memory) { api().clReleaseMemObject(static_cast<cl_mem>(memory)); }

  cl_context context;
  cl_kernel kernel;
  cl_command_queue queue;
  Events* events;
};

}  // namespace

OpenClExecutable::OpenClExecutable(const Program& program, const Path& binary, int device_number,
                                   cl_command_queue queue)
    : device_(device_ids().at(device_number)),
      context_(context_of(queue, device_)),
      code_(load_binary(context_, device_, read_file(binary, SIZE_MAX))),
      table_(program),
      buffers_(program.buffers),
      takes_skips_(program.code.constants.contains(gpu::kTakesSkips)) {
  for (const std::vector<Launch>* launches : {&program.pack, &program.run}) {
    for (const Launch& launch : *launches)
      kernels_.push_back(find_kernel(code_.get(), device_, launch));
  }
  images_.resize(kernels_.size());
}

// NOLINTNEXTLINE(bugprone-exception-escape): api() throws only before the driver has loaded.
OpenClExecutable::~OpenClExecutable() {
  for (hone_opencl::Image& image : images_) hone_opencl::release<Calls>(image);
}

void OpenClExecutable::check_buffers(const Addresses& addresses) const {
  const auto ask = api().clGetMemObjectInfo;
  for (const Buffer& buffer : buffers_) {
    auto* given = static_cast<cl_mem>(addresses[buffer.role]);
    if (given == nullptr) continue;
    if (property<cl_context>(ask, given, CL_MEM_CONTEXT, buffer.name) != context_)
      reject("{} is of another context than the queue", buffer.name);
    const auto bytes = static_cast<int64_t>(property<size_t>(ask, given, CL_MEM_SIZE, buffer.name));
    if (addresses.skip_of(buffer.role) != 0 && !takes_skips_)
      reject("{} must be at the start of its cl_mem", buffer.name);
    if (bytes < buffer.bytes)
      reject("the cl_mem of {} has {} bytes, but needs {}", buffer.name, bytes, buffer.bytes);
  }
}

void OpenClExecutable::launch(Stage stage, const Addresses& addresses, cl_command_queue queue,
                              Events* events) const {
  if (context_of(queue, device_) != context_)
    reject("the queue is of another context than the one that the weights were packed in");
  check_buffers(addresses);
  const LaunchTable::Buffers buffers = table_.buffers(addresses);
  std::array<int, Addresses::kCapacity> skips{};
  for (size_t i = 0; i < buffers_.size(); ++i)
    skips[i] = static_cast<int>(addresses.skip_of(buffers_[i].role));
  const std::lock_guard lock(mutex_);
  for (size_t i = table_.first_of(stage); i < table_.end_of(stage); ++i) {
    const hone_launch::Step& step = table_.steps()[i];
    const Calls calls{context_, kernels_[i].get(), queue, events};
    int argument = 0;
    if (const int status =
            hone_opencl::set_arguments(calls, step, buffers.data(), images_[i], argument))
      check(status, fmt::format("passing argument {} to {}", argument, step.entry));
    if (takes_skips_) check(hone_opencl::set_skips(calls, step, skips.data()), "passing offsets");
    check(hone_opencl::enqueue(calls, step), "launching the kernel");
  }
}

void OpenClExecutable::wait(void* stream) const {
  check(api().clFinish(static_cast<cl_command_queue>(stream)), "waiting for the device");
}

Memory OpenClExecutable::allocate(int64_t bytes) const {
  return make("allocating the kernel's memory", api().clReleaseMemObject, api().clCreateBuffer,
              context_, CL_MEM_READ_WRITE, std::max<int64_t>(bytes, 1), nullptr);
}

Memory OpenClExecutable::part_of(const Memory& whole, int64_t offset, int64_t bytes) const {
  const cl_buffer_region region = {static_cast<size_t>(offset), static_cast<size_t>(bytes)};
  return make("taking a part of a buffer", api().clReleaseMemObject, api().clCreateSubBuffer,
              static_cast<cl_mem>(whole.get()), CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION,
              &region);
}

void OpenClExecutable::upload(void* buffer, const void* from, size_t bytes, void* stream) const {
  check(
      api().clEnqueueWriteBuffer(static_cast<cl_command_queue>(stream), static_cast<cl_mem>(buffer),
                                 CL_TRUE, 0, bytes, from, 0, nullptr, nullptr),
      "copying to the device");
}

void OpenClExecutable::download(const void* buffer, void* to, size_t bytes, void* stream) const {
  const cl_int status = api().clEnqueueReadBuffer(static_cast<cl_command_queue>(stream),
                                                  static_cast<cl_mem>(const_cast<void*>(buffer)),
                                                  CL_TRUE, 0, bytes, to, 0, nullptr, nullptr);
  if (status == CL_INVALID_VALUE || status == CL_INVALID_CONTEXT || status == CL_INVALID_MEM_OBJECT)
    reject("a constant is too small, or no cl_mem of the queue's context: {}", status_name(status));
  check(status, "reading the constants");
}

}  // namespace hone::opencl
