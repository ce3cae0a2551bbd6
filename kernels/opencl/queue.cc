#include "kernels/opencl/queue.h"

#include <CL/cl_ext.h>

#include "base/numbers.h"
#include "base/resources.h"
#include "kernels/compile/compiler.h"
#include "kernels/opencl/binary.h"
#include "kernels/verify/seeded_reference.h"

namespace hone::opencl {
namespace {

constexpr int64_t kGuardBytes = 4096;

std::string text_info(cl_device_id device, cl_device_info what) {
  return join(split_words(printable(info<std::array<char, 1024>>(device, what).data(), 150)), " ");
}

cl_device_id device_numbered(int number) {
  const std::vector<cl_device_id> ids = device_ids();
  if (number < 0 || number >= std::ssize(ids)) fail("there is no OpenCL device {}", number);
  return ids[number];
}

}  // namespace

std::vector<cl_device_id> device_ids() {
  constexpr cl_uint kMost = 64;
  std::vector<cl_platform_id> platforms(kMost);
  cl_uint count = 0;
  check(api().clGetPlatformIDs(kMost, platforms.data(), &count), "listing the OpenCL platforms");
  platforms.resize(std::min(count, kMost));
  std::vector<cl_device_id> all;
  for (cl_platform_id platform : platforms) {
    std::array<cl_device_id, kMost> ids{};
    if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, kMost, ids.data(), &count) == CL_SUCCESS)
      all.insert(all.end(), ids.begin(), ids.begin() + std::min(count, kMost));
  }
  return all;
}

Listing describe_device(int number) {
  cl_device_id device = device_numbered(number);
  const bool is_cpu = (info<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  Listing listing{
      number,
      target_named(text_info(device, CL_DEVICE_NAME), !is_cpu,
                   static_cast<int>(info<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS))),
      fmt::format("{}, driver {}", text_info(device, CL_DEVICE_VERSION),
                  text_info(device, CL_DRIVER_VERSION))};
  listing.target.l2_bytes =
      static_cast<int64_t>(info<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE));
  if (is_cpu || is_mali(listing.target) || info<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY))
    return listing;
  // In CUDA's form, so that the two back ends take one lock for one GPU.
  const auto bus = info<cl_device_pci_bus_info_khr>(device, CL_DEVICE_PCI_BUS_INFO_KHR);
  listing.address = fmt::format("{:04x}:{:02x}:{:02x}.{}", bus.pci_domain, bus.pci_bus,
                                bus.pci_device, bus.pci_function);
  return listing;
}

Queue::Queue(int device_number)
    : device_(device_numbered(device_number)),
      listing_(describe_device(device_number)),
      context_(make("opening the OpenCL device", api().clReleaseContext, api().clCreateContext,
                    nullptr, 1, &device_, nullptr, nullptr)),
      queue_(make("making a queue", api().clReleaseCommandQueue, api().clCreateCommandQueue,
                  context(), device_, CL_QUEUE_PROFILING_ENABLE)) {}

Owned<cl_program> Queue::build_source(const std::string& source, const std::string& options) const {
  const char* text = source.c_str();
  auto program = make("reading the source", api().clReleaseProgram, api().clCreateProgramWithSource,
                      context(), 1, &text, nullptr);
  std::vector<std::string> all = split_words(build_options(device_) + (" " + options));
  if (options.find("-cl-std=") != std::string::npos) all.erase(all.begin());
  const cl_int status =
      api().clBuildProgram(program.get(), 1, &device_, join(all, " ").c_str(), nullptr, nullptr);
  if (status == CL_SUCCESS) return program;
  size_t size = 0;
  api().clGetProgramBuildInfo(program.get(), device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::string log(size, '\0');
  api().clGetProgramBuildInfo(program.get(), device_, CL_PROGRAM_BUILD_LOG, size, log.data(),
                              nullptr);
  throw CompileError(fmt::format("{}: {}", status_name(status), log.c_str()));
}

void Queue::require_room(int64_t bytes) const {
  const auto most = static_cast<int64_t>(info<cl_ulong>(device_, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
  if (bytes > most)
    fail("a buffer takes {} MiB, but the device allows {} MiB", bytes >> 20, most >> 20);
  // Such a driver promises any amount, and the process is killed when it takes it.
  if (listing_.address.empty()) require_memory(bytes, "a buffer on the device");
}

DeviceBuffer::DeviceBuffer(const Queue& queue, int64_t bytes)
    : queue_(queue),
      size_(bytes),
      whole_(nullptr, api().clReleaseMemObject),
      part_(nullptr, api().clReleaseMemObject) {
  queue.require_room(bytes + 2 * kGuardBytes);
  reset(Placement::aligned);
}

int64_t DeviceBuffer::whole_bytes() const {
  return guard_ == 0 ? size_ : round_up(size_, 4) + 2 * guard_;
}

void DeviceBuffer::reset(Placement placement) {
  const int64_t guard = placement == Placement::at_the_end ? 0 : kGuardBytes;
  const std::string doing = fmt::format("allocating {} MiB", ceil_div(size_, 1 << 20));
  if (std::exchange(guard_, guard) != guard || !whole_) {
    part_.reset();
    whole_.reset();
    whole_ = make(doing, api().clReleaseMemObject, api().clCreateBuffer, queue_.context(),
                  CL_MEM_READ_WRITE, whole_bytes(), nullptr);
  }
  if (guard > 0 && !part_) {
    const cl_buffer_region region = {kGuardBytes, static_cast<size_t>(size_)};
    part_ = make(doing, api().clReleaseMemObject, api().clCreateSubBuffer, whole_.get(),
                 CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region);
  }
  if (whole_bytes() < 4) return;
  check(api().clEnqueueFillBuffer(queue_.get(), whole_.get(), &kPoison, 4, 0, whole_bytes() / 4 * 4,
                                  0, nullptr, nullptr),
        doing);
  check(api().clFinish(queue_.get()), doing);
}

bool DeviceBuffer::guards_are_intact() const {
  return guard_ == 0 || (is_poison(read(0, guard_), 0) &&
                         is_poison(read(guard_ + size_, whole_bytes() - guard_ - size_), size_));
}

void DeviceBuffer::write(const Bytes& bytes) const {
  check(api().clEnqueueWriteBuffer(queue_.get(), whole_.get(), CL_TRUE, guard_, size_, bytes.data(),
                                   0, nullptr, nullptr),
        "copying to the device");
}

Bytes DeviceBuffer::read(int64_t offset, int64_t size) const {
  Bytes bytes(size);
  check(api().clEnqueueReadBuffer(queue_.get(), whole_.get(), CL_TRUE, offset, size, bytes.data(),
                                  0, nullptr, nullptr),
        "copying from the device");
  return bytes;
}

}  // namespace hone::opencl
