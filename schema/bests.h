// What lookup reads. The database has it, and so does a snapshot.
#pragma once

#include <vector>

#include "schema/plan_record.h"

namespace hone {

class Bests {
 public:
  virtual ~Bests() = default;

  // The best comes first.
  virtual std::vector<Finalist> finalists(const Problem& problem) const = 0;
  // The problems of one workload, or on one target, that have finalists.
  virtual std::vector<Problem> tuned(const Workload& workload) const = 0;
  virtual std::vector<Problem> tuned(const Target& target) const = 0;
  // Gives the same workload, and a custom kernel with its definition if that is stored.
  virtual Workload defined(const Workload& workload) const = 0;
  // Lists the tuned custom kernels of this name, without their definitions. The one that a job
  // brought last comes first.
  virtual std::vector<Workload> kernels_named(const std::string& name) const = 0;
  // Most recently added first.
  virtual std::vector<Target> targets() const = 0;
  // Gives the records of whole models for a target's name. An empty key stands for any.
  virtual std::vector<PlanRecord> plans(const std::string& /*target*/,
                                        const std::string& /*key*/) const {
    return {};
  }
};

}  // namespace hone
