// For many lookups in a row: reads each record once, and may be used from several threads. What has
// been stored since a record was read is not seen.
#pragma once

#include <map>
#include <mutex>

#include "schema/bests.h"

namespace hone {

class RememberedBests : public Bests {
 public:
  // `bests` must outlive this.
  explicit RememberedBests(const Bests& bests) : bests_(bests) {}

  std::vector<Finalist> finalists(const Problem& problem) const override;
  std::vector<Problem> tuned(const Workload& workload) const override;
  std::vector<Problem> tuned(const Target& target) const override;
  Workload defined(const Workload& workload) const override;
  std::vector<Workload> kernels_named(const std::string& name) const override;
  std::vector<Target> targets() const override;

 private:
  const Bests& bests_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::vector<Finalist>> finalists_;
  mutable std::map<std::string, std::vector<Problem>> on_targets_;
};

}  // namespace hone
