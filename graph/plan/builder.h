// Adds buffers and steps to a plan, and knows what each term has become so far.
#pragma once

#include "graph/plan/fusion.h"
#include "graph/plan/plan.h"

namespace hone::graph {

inline Walk dense_walk(const Shape& shape) { return joined({{product(shape), 1}}); }

class PlanBuilder {
 public:
  PlanBuilder(Plan& plan, bool has_ranges);

  // Tells whether the plan is one of several whose steps have to serve a range of sizes.
  bool has_ranges() const { return has_ranges_; }
  bool is_for_host() const { return is_host(plan_.backend); }
  bool chooses(const std::string& knob, const std::string& value) const {
    return to_text(plan_.choices.at(knob)) == value;
  }
  // Gives the order in memory of the axes of images with this rank, in the plan's usual layout.
  Shape image_order(int64_t rank) const;

  BufferView allocate(Type type, Walk walk);
  BufferView output(size_t port) const;

  Fusion value_of(Term term);
  void define(Term term, Fusion fusion) {
    values_.insert_or_assign(term->place, std::move(fusion));
  }
  void define(Term term, BufferView view);

  // Adds the steps that put a value at its destination, unless it is there.
  void store(const std::string& name, const Fusion& fusion, const BufferView& destination);
  // From now on the term is a view or a number.
  void compute(Term term);
  // Gives the term in this layout, from a copy if need be.
  BufferView laid_out(Term term, const Walk& walk);

  // An operand that is not aligned as the back end needs goes through a copy.
  PlanStep& add_step(const std::string& name, const Workload& workload,
                     std::map<Role, BufferView> operands);

 private:
  Fusion constant_value(Term term);
  bool add_map(const std::string& name, const Fusion& fusion, const BufferView& destination);
  void copy(const std::string& name, Element element, BufferView from, BufferView to);
  Fusion copied(const std::string& name, const Fusion& fusion, const Walk& walk);

  Plan& plan_;
  bool has_ranges_;
  std::map<size_t, Fusion> values_;  // The key is a term's place.
  std::multimap<size_t, BufferView> copies_;
};

}  // namespace hone::graph
