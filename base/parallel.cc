#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "base/resources.h"

namespace hone {
namespace {

constexpr int64_t kLeastWorkForAThread = 1 << 20;

const std::vector<int>& task_processors() {
  static const std::vector<int> processors = usable_processors();
  return processors;
}

}  // namespace

void reserve_parallel_processors() { task_processors(); }

void parallel_for(int64_t count, int64_t work, const std::function<void(int64_t)>& task) {
  static const int64_t cores = std::min<int64_t>(std::ssize(task_processors()), core_quota());
  std::atomic<int64_t> next = 0;
  const auto take_tasks = [&] {
    for (int64_t number = next++; number < count; number = next++) task(number);
  };
  std::vector<std::future<void>> helpers;
  for (int64_t i = 1; i < std::min({cores, count, work / kLeastWorkForAThread}); ++i) {
    helpers.push_back(std::async(std::launch::async, [&] {
      try_to_pin_to(task_processors());
      take_tasks();
    }));
  }
  // A new thread inherits this one's binding, and must get to run before it can leave that core.
  if (!helpers.empty()) std::this_thread::yield();
  take_tasks();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace hone
