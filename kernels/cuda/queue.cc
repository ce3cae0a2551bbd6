#include "kernels/cuda/queue.h"

#include "base/numbers.h"
#include "kernels/cuda/cubin.h"
#include "kernels/verify/seeded_reference.h"

namespace hone::cuda {
namespace {

constexpr int64_t kGuardBytes = 4096;

// Its work is in order with the copies, which go through the default stream.
Owned<Stream> stream_in(const PrimaryContext& context) {
  check(driver().set_context(context.get()), "opening the GPU");
  return make_stream(0);
}

}  // namespace

Owned<Stream> make_stream(unsigned flags) {
  Stream* stream = nullptr;
  check(driver().create_stream(&stream, flags), "making a stream");
  return {stream, driver().destroy_stream};
}

Owned<Event> make_event(unsigned flags) {
  Event* event = nullptr;
  check(driver().create_event(&event, flags), "making an event");
  return {event, driver().destroy_event};
}

double microseconds_between(Event* start, Event* end) {
  float milliseconds = 0;
  check(driver().elapsed_ms(&milliseconds, start, end), "timing the kernel");
  return std::max(1e3 * milliseconds, 1e-3);
}

void copy_any(void* to, const void* from, size_t bytes, Stream* stream) {
  if (bytes > 0)
    check(driver().copy_any(pointer_at(to), pointer_at(from), bytes, stream), "copying a tensor");
}

PrimaryContext::PrimaryContext(int gpu_number) {
  check(driver().device(&device_, gpu_number), "finding the GPU");
  check(driver().retain_context(&context_, device_), "opening the GPU");
}

Queue::Queue(int gpu_number)
    : gpu_(find_gpus().at(gpu_number)),
      context_(gpu_number),
      stream_(stream_in(context_)),
      start_(make_event()),
      end_(make_event()) {}

Owned<GraphExec> capture(Stream* stream, const std::function<void()>& enqueue) {
  Graph* graph = nullptr;
  check(driver().begin_capture(stream, kCaptureRelaxed), "starting a graph");
  try {
    enqueue();
  } catch (const Error&) {
    // Whatever refused to be recorded has not run, so the context is as good as before.
    if (driver().end_capture(stream, &graph) == 0) driver().destroy_graph(graph);
    throw;
  }
  if (driver().end_capture(stream, &graph) != 0) fail("the kernel cannot be recorded in a graph");
  const Owned<Graph> recorded(graph, driver().destroy_graph);
  GraphExec* ready = nullptr;
  check(driver().instantiate(&ready, graph, 0), "building a graph");
  return {ready, driver().destroy_graph_exec};
}

double Queue::microseconds_of(const std::function<void()>& enqueue) const {
  check(driver().record_event(start_.get(), stream()), "timing the kernel");
  enqueue();
  check(driver().record_event(end_.get(), stream()), "timing the kernel");
  wait("running the kernel");
  return microseconds_between(start_.get(), end_.get());
}

double Queue::microseconds_each(const std::function<void()>& enqueue) const {
  constexpr int kCalls = 5;
  enqueue();
  const Owned<GraphExec> calls = capture(stream(), [&] {
    for (int i = 0; i < kCalls; ++i) enqueue();
  });
  const auto launch = [&] {
    check(driver().launch_graph(calls.get(), stream()), "running a graph");
  };
  launch();
  return microseconds_of(launch) / kCalls;
}

DeviceBuffer::DeviceBuffer(const Queue& queue, int64_t bytes)
    : queue_(queue),
      size_(bytes),
      whole_(round_up(bytes, 4) + 2 * kGuardBytes),
      memory_(allocate(whole_)) {
  reset(Placement::aligned);
}

void DeviceBuffer::reset(Placement placement) {
  offset_ = kGuardBytes + (placement == Placement::misaligned ? kLeastAlignment : 0);
  check(driver().fill_words(memory_, kPoison, whole_ / 4, queue_.stream()), "filling GPU memory");
}

bool DeviceBuffer::guards_are_intact() const {
  const int64_t end = offset_ + size_;
  return is_poison(read(0, offset_), 0) && is_poison(read(end, whole_ - end), end);
}

void DeviceBuffer::write(const Bytes& bytes) const {
  check(driver().upload(data(), bytes.data(), size_), "copying to the GPU");
}

Bytes DeviceBuffer::read(int64_t offset, int64_t size) const {
  Bytes bytes(size);
  check(driver().download(bytes.data(), memory_ + offset, size), "copying from the GPU");
  return bytes;
}

}  // namespace hone::cuda
