#include "kernels/verify/expected.h"

#include <sys/mman.h>

#include <atomic>
#include <cmath>
#include <new>

#include "kernels/verify/referee.h"

namespace hone {
namespace {

constexpr int64_t kMostWideOutputs = 1 << 20;

}  // namespace

bool Expected::is_wide(const Workload& workload) {
  return workload.out == Element::s64 ||
         tensor_of(workload, Role::output).elements() <= kMostWideOutputs;
}

int64_t Expected::bytes_for(const Workload& workload) {
  return static_cast<int64_t>(sizeof(Header)) +
         tensor_of(workload, Role::output).elements() * (is_wide(workload) ? 8 : 4);
}

Expected::Expected(const Workload& workload, int file) : workload_(workload) {
  const auto bytes = static_cast<size_t>(bytes_for(workload));
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {static_cast<std::byte*>(mapping), Unmap{bytes}};
  madvise(mapping, bytes, MADV_HUGEPAGE);
}

void Expected::compute(const TensorViews& inputs, std::span<double> slack, const Referee* referee) {
  std::atomic<double> largest = 0;
  with_outputs([&]<class Stored>(Stored* outputs) {
    const TakeOutputs take = [&](const OutputRun& run) {
      double own = 0;
      for (int64_t i = 0; i < std::ssize(run.values); ++i) {
        outputs[run.first + i * run.step] = static_cast<Stored>(run.values[i]);
        if (std::isfinite(run.values[i])) own = std::max(own, std::abs(run.values[i]));
      }
      for (int64_t i = 0; !slack.empty() && i < std::ssize(run.slack); ++i)
        slack[run.first + i * run.step] = run.slack[i];
      double known = largest.load(std::memory_order_relaxed);
      while (known < own && !largest.compare_exchange_weak(known, own)) {
      }
    };
    if (referee == nullptr) return workload_.op().evaluate(workload_, inputs, take);
    evaluate_product(workload_, inputs, take, std::bind_front(&Referee::sum_products, referee));
  });
  header().largest = largest;
}

void Expected::seal(uint64_t seed) {
  header().seed = seed;
  mprotect(mapping_.get(), mapping_.get_deleter().bytes, PROT_READ);
}

}  // namespace hone
