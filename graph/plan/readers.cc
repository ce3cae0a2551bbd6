#include "graph/plan/readers.h"

#include <set>

#include "graph/evaluate.h"

namespace hone::graph {

Readers::Readers(const Lowered& model)
    : readers_(model.terms->all().size()), is_shared_(readers_.size()) {
  const std::vector<bool> is_needed = needed_by(model.results, true);
  for (const Operation& operation : model.terms->all()) {
    if (!is_needed[operation.place] || operation.is_constant) continue;
    const Term term = terms_.emplace_back(&operation);
    for (const Term operand : term->operands) readers_[operand->place].push_back(term);
  }
  // A step is known by the term that it stores, or by the term and the operand that it is for.
  using StepKey = std::pair<size_t, size_t>;
  constexpr size_t kItself = SIZE_MAX;
  std::vector<std::set<StepKey>> steps(readers_.size());
  for (size_t port = 0; port < model.results.size(); ++port)
    steps[model.results[port]->place].emplace(kItself, port);
  for (size_t at = terms_.size(); at-- > 0;) {
    const Term term = terms_[at];
    const size_t place = term->place;
    is_shared_[place] = steps[place].size() > 1;
    const StepKey own = is_shared_[place] ? StepKey(place, kItself) : *steps[place].begin();
    for (size_t i = 0; i < term->operands.size(); ++i)
      steps[term->operands[i]->place].insert(term->kind >= Kind::concat ? StepKey(place, i) : own);
  }
}

}  // namespace hone::graph
