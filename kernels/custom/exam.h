// The exam of a custom kernel: its own arguments, and its own reference.
#pragma once

#include "kernels/exam.h"
#include "schema/custom/definition.h"

namespace hone::custom {

class CustomExam : public Exam {
 public:
  explicit CustomExam(const Workload& workload);

  // Whether it cannot judge before it has the results of the trusted config.
  bool awaits_trusted() const { return awaits_trusted_; }
  // Throws if they could prove nothing.
  void trust(TensorBytes results);

  const TensorBytes& inputs() const override { return inputs_; }
  Outcome judge(const TensorBytes& results, double max_error) const override;

 private:
  Workload workload_;
  const Definition& definition_;
  bool awaits_trusted_;
  TensorBytes inputs_;
  TensorBytes expected_;
};

}  // namespace hone::custom
