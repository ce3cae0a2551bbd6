#include "kernels/cuda/recording.h"

#include <numeric>

#include "kernels/cuda/queue.h"

namespace hone::cuda {
namespace {

// A stream that is recording must not wait for the default one, which other threads may be using.
struct Recorded {
  Owned<Stream> stream = make_stream(kNonBlocking);
  Owned<Event> done = make_event(kUntimed);
  Owned<GraphExec> plain{nullptr, nullptr};
  // This one has an event before each step and after the last. Two more are for the whole.
  Owned<GraphExec> timed{nullptr, nullptr};
  std::vector<Owned<Event>> marks;
};

class GraphRecording final : public Recording {
 public:
  GraphRecording(int gpu_number, size_t steps, EnqueueStep enqueue)
      : context_(gpu_number), steps_(steps), enqueue_(std::move(enqueue)) {
    const InContext entered(context_);
    entered.require();
    auto own = std::make_unique<Recorded>();
    own->plain = capture(own->stream.get(), [&] {
      for (size_t step = 0; step < steps_; ++step) enqueue_(step, own->stream.get());
    });
    own_ = std::move(own);
  }
  GraphRecording(const GraphRecording&) = delete;
  GraphRecording& operator=(const GraphRecording&) = delete;
  // Its memory is about to be freed, so it waits for a replay that is still under way.
  // NOLINTNEXTLINE(bugprone-exception-escape): the driver was loaded before this was made.
  ~GraphRecording() override {
    const InContext entered(context_);
    driver().await_event(own_->stream.get(), own_->done.get(), 0);
    driver().synchronise(own_->stream.get());
    own_.reset();
  }

  void replay(std::span<const Copy> before, std::span<const Copy> after, void* given,
              bool waits) override {
    const InContext entered(context_);
    entered.require();
    auto* stream = static_cast<Stream*>(given);
    check(driver().await_event(stream, own_->done.get(), 0), "starting the model");
    for (const Copy& each : before) copy_any(each.to, each.from, each.bytes, stream);
    launch(own_->plain, stream);
    for (const Copy& each : after) copy_any(each.to, each.from, each.bytes, stream);
    mark(own_->done, stream);
    if (waits) check(driver().synchronise(stream), "running the model");
  }

  // The events between the steps take time of their own. So they only share out that of a plain
  // replay.
  void time_steps(std::span<double> seconds) override {
    const InContext entered(context_);
    entered.require();
    Stream* stream = own_->stream.get();
    std::vector<Owned<Event>>& marks = own_->marks;
    while (marks.size() < steps_ + 3) marks.push_back(make_event());
    if (!own_->timed) {
      own_->timed = capture(stream, [&] {
        for (size_t step = 0; step <= steps_; ++step) {
          check(driver().record_event_as(marks[step].get(), stream, kInGraph), "timing the model");
          if (step < steps_) enqueue_(step, stream);
        }
      });
    }
    check(driver().await_event(stream, own_->done.get(), 0), "starting the model");
    launch(own_->timed, stream);
    mark(marks[steps_ + 1], stream);
    launch(own_->plain, stream);
    mark(marks[steps_ + 2], stream);
    check(driver().synchronise(stream), "running the model");
    const auto after = [&](size_t at) {
      return microseconds_between(marks[at].get(), marks[at + 1].get());
    };
    for (size_t step = 0; step < steps_; ++step) seconds[step] = after(step);
    const double scale = 1e-6 * after(steps_ + 1) / std::reduce(seconds.begin(), seconds.end());
    for (double& each : seconds) each *= scale;
  }

 private:
  static void launch(const Owned<GraphExec>& graph, Stream* stream) {
    check(driver().launch_graph(graph.get(), stream), "starting the model");
  }
  static void mark(const Owned<Event>& event, Stream* stream) {
    check(driver().record_event(event.get(), stream), "running the model");
  }

  PrimaryContext context_;
  size_t steps_;
  EnqueueStep enqueue_;
  std::unique_ptr<Recorded> own_;  // The context must be current when it is made and destroyed.
};

}  // namespace

std::unique_ptr<Recording> record_steps(int gpu_number, size_t steps, EnqueueStep enqueue) {
  return std::make_unique<GraphRecording>(gpu_number, steps, std::move(enqueue));
}

}  // namespace hone::cuda
