// A question to the database, "which kernel for this workload?", and its answer.
#pragma once

#include <optional>
#include <string>

#include "schema/trial.h"

namespace hone {

enum class Match { exact, compatible, nearest, fallback };
constexpr auto names_of(Match) { return words("exact", "compatible", "nearest", "default"); }

// In place of a family's name: any family that uses no fast algorithm.
constexpr const char* kPlainSums = "plain_sums";

struct Query {
  Problem problem;
  double max_error = kDefaultMaxError;
  std::string family;        // Or kPlainSums; empty for any that keeps the rules.
  bool with_program = true;  // Else the answer's may be left out.
};

struct Answer {
  Problem problem;  // It has the cache mode that the kernel was measured in.
  Match match = Match::fallback;
  bool stale = false;  // This release would generate other code for the same config.
  Finalist kernel;     // Its figures are set only for an exact match.
  // This is what the user should know about a less than perfect answer.
  std::string note;
  std::optional<Problem> source;  // A compatible or nearest match was tuned for this.

  // Tells whether this very code has passed a whole verification on its target.
  bool is_vouched_for() const {
    return match == Match::exact && !stale && kernel.doubt != Doubt::unraced;
  }
  void add_note(const std::string& more) { note += (note.empty() ? "" : "; ") + more; }
};

}  // namespace hone
