// An OpenCL device that is in use: its context, a queue of work, and memory between guard zones.
#pragma once

#include <vector>

#include "kernels/opencl/api.h"
#include "kernels/opencl/devices.h"
#include "kernels/runtime/tensors.h"

namespace hone::opencl {

// Lists those of all platforms, in the order of Listing::number. Never empty: throws `unavailable`.
std::vector<cl_device_id> device_ids();
Listing describe_device(int number);

// Only one thread may use it. All else here must not outlive it.
class Queue {
 public:
  explicit Queue(int device_number);

  const Listing& listing() const { return listing_; }
  cl_device_id device() const { return device_; }
  cl_context context() const { return context_.get(); }
  cl_command_queue get() const { return queue_.get(); }

  // Throws CompileError, with the driver's log.
  Owned<cl_program> build_source(const std::string& source, const std::string& options = "") const;

  // Throws unless so many bytes fit in one buffer.
  void require_room(int64_t bytes) const;

 private:
  cl_device_id device_;
  Listing listing_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
};

class DeviceBuffer {
 public:
  // Starts out aligned and poisoned.
  DeviceBuffer(const Queue& queue, int64_t bytes);

  // Poisons it, guards and all. OpenCL aligns every buffer, and has no unmapped pages to offer. So
  // `at_the_end` gives a buffer without guards, past which a checking driver sees even a read.
  void reset(Placement placement);
  bool guards_are_intact() const;

  void write(const Bytes& bytes) const;
  Bytes read() const { return read(guard_, size_); }

  // Changes with the placement.
  cl_mem get() const { return part_ ? part_.get() : whole_.get(); }
  void* address() const { return get(); }
  int64_t size() const { return size_; }

 private:
  int64_t whole_bytes() const;
  Bytes read(int64_t offset, int64_t size) const;

  const Queue& queue_;
  int64_t size_;
  int64_t guard_ = -1;
  Owned<cl_mem> whole_;
  Owned<cl_mem> part_;
};

}  // namespace hone::opencl
