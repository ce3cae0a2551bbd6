// A sequence of steps that a GPU has recorded once, on memory that stays where it is. Replaying it
// costs the host as little as one launch.
#pragma once

#include <functional>
#include <span>

namespace hone {

// Either side may be on the host or on the GPU.
struct Copy {
  void* to;
  const void* from;
  size_t bytes;
};

// Puts the launches of the step with this number into the stream.
using EnqueueStep = std::function<void(size_t step, void* stream)>;

// Only one thread may use it at a time.
class Recording {
 public:
  virtual ~Recording() = default;

  // It begins once the last replay has ended, whatever stream that was in.
  virtual void replay(std::span<const Copy> before, std::span<const Copy> after, void* stream,
                      bool waits) = 0;
  // Replays it without any copies, and gives each step's part of the time.
  virtual void time_steps(std::span<double> seconds) = 0;
};

}  // namespace hone
