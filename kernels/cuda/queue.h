// A GPU that is in use: its context, a stream of work, and memory between guard zones.
#pragma once

#include <bit>
#include <functional>

#include "kernels/cuda/driver.h"
#include "kernels/cuda/gpus.h"
#include "kernels/runtime/tensors.h"

namespace hone::cuda {

// Kernels move so many bytes at a time.
constexpr int64_t kLeastAlignment = 16;

inline void* address_of(DevicePointer pointer) { return std::bit_cast<void*>(pointer); }
inline DevicePointer pointer_at(const void* address) {
  return std::bit_cast<DevicePointer>(address);
}

// This is the one that CUDA's runtime uses too.
class PrimaryContext {
 public:
  explicit PrimaryContext(int gpu_number);
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the driver was loaded before this was made.
  ~PrimaryContext() { driver().release_context(device_); }

  Context* get() const { return context_; }

 private:
  int device_ = 0;
  Context* context_ = nullptr;
};

// Makes a context current, and afterwards leaves the caller's own as it was.
class InContext {
 public:
  explicit InContext(const PrimaryContext& context)
      : status_(driver().push_context(context.get())) {}
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the driver was loaded before this was made.
  ~InContext() {
    Context* ours = nullptr;
    if (status_ == 0) driver().pop_context(&ours);
  }

  void require() const { check(status_, "opening the GPU"); }

 private:
  int status_;
};

// These five work in the current context.
Owned<Stream> make_stream(unsigned flags);
Owned<Event> make_event(unsigned flags = 0);
// Records what `enqueue` puts on the stream, without running it.
Owned<GraphExec> capture(Stream* stream, const std::function<void()>& enqueue);
double microseconds_between(Event* start, Event* end);
// Either side may be on the host or on a GPU.
void copy_any(void* to, const void* from, size_t bytes, Stream* stream);

// Only one thread may use it. All else here must not outlive it.
class Queue {
 public:
  explicit Queue(int gpu_number);

  const Gpu& gpu() const { return gpu_; }
  Stream* stream() const { return stream_.get(); }
  void wait(const char* doing) const { check(driver().synchronise(stream()), doing); }

  // On the device's own clock. What is on the stream already hides the host's delays, and is not
  // counted.
  double microseconds_of(const std::function<void()>& enqueue) const;
  // Times a few calls as one graph, after a first that may have more to do.
  double microseconds_each(const std::function<void()>& enqueue) const;

 private:
  Gpu gpu_;
  PrimaryContext context_;
  Owned<Stream> stream_;
  Owned<Event> start_;
  Owned<Event> end_;
};

class DeviceBuffer {
 public:
  // Starts out aligned and poisoned.
  DeviceBuffer(const Queue& queue, int64_t bytes);
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the driver was loaded before this was made.
  ~DeviceBuffer() { driver().free(memory_); }

  // Moves the buffer and poisons it, guards and all. It does not wait.
  void reset(Placement placement);
  bool guards_are_intact() const;

  void write(const Bytes& bytes) const;
  Bytes read() const { return read(offset_, size_); }

  DevicePointer data() const { return memory_ + offset_; }
  void* address() const { return address_of(data()); }
  int64_t size() const { return size_; }

 private:
  Bytes read(int64_t offset, int64_t size) const;

  const Queue& queue_;
  int64_t size_;
  int64_t whole_;
  int64_t offset_ = 0;
  DevicePointer memory_;
};

}  // namespace hone::cuda
