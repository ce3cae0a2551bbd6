// Says which of a model's terms are computed on each run, and what reads each.
#pragma once

#include "graph/lowering.h"

namespace hone::graph {

class Readers {
 public:
  explicit Readers(const Lowered& model);

  // They are in order, and none is a constant.
  const std::vector<Term>& terms() const { return terms_; }
  const std::vector<Term>& of(Term term) const { return readers_[term->place]; }
  // Tells whether its readers end up in different steps, which would each compute it.
  bool is_shared(Term term) const { return is_shared_[term->place]; }

 private:
  std::vector<Term> terms_;
  std::vector<std::vector<Term>> readers_;
  std::vector<bool> is_shared_;
};

}  // namespace hone::graph
