// Looks ahead from a term for the place where it will be wanted: in the caller's output, in its
// part of a Concat, or where a transpose leaves it ready for the next kernel. A step that writes
// there saves a copy.
#pragma once

#include "graph/plan/builder.h"
#include "graph/plan/readers.h"

namespace hone::graph {

class Destinations {
 public:
  Destinations(const Lowered& model, const Readers& readers, PlanBuilder& builder);

  // `order` is that in which its step would lay out the term's axes, or is empty.
  std::optional<BufferView> wish(Term term, const Shape& order) { return wish(term, order, {}); }
  // Gives the place of a whole Concat. The first call settles it.
  BufferView of_concat(Term concat, Shape order) { return of_concat(concat, std::move(order), 0); }

 private:
  // This is what lies between the term that was asked about and the present one.
  struct Way {
    int length = 0;
    bool transposes = false;
    bool branches = false;
  };

  std::optional<BufferView> wish(Term term, const Shape& order, Way way);
  std::optional<BufferView> wish_of(Term reader, Term term, const Shape& order, Way way);
  BufferView of_concat(Term concat, Shape order, int length);

  const Readers& readers_;
  PlanBuilder& builder_;
  std::map<size_t, BufferView> settled_;  // The key is a term's place.
};

// `whole` is where the Concat is.
BufferView part_of(Term concat, BufferView whole, size_t part);

}  // namespace hone::graph
