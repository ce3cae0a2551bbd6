#include "server/jobs/vendors.h"

#include <algorithm>

#include "kernels/runtime/backend.h"

namespace hone {
namespace {

// A library only has to be right: within so many times its type's bound. With TF32 it may round its
// factors in any way.
constexpr double kVendorSlack = 10;
constexpr double kSlackOfTf32 = 100;

}  // namespace

Vendors::Vendors(const Problem& problem, double max_error) {
  for (const Program& call :
       backend_of(problem.target.backend).vendor_programs(problem.workload, problem.target)) {
    const double slack = call.allows_tf32() ? kSlackOfTf32 : kVendorSlack;
    calls_.push_back(
        {{.candidate = {call.vendor, {}},
          .program = call,
          .max_error = std::max(max_error, slack * default_max_error(call.workload.out)),
          .program_id = call.id()}});
  }
}

std::vector<Entrant> Vendors::lend() {
  std::vector<Entrant> entrants;
  for (Call& call : calls_) {
    if (!call.outcome && !std::exchange(call.is_lent, true)) entrants.push_back(call.entrant);
  }
  return entrants;
}

bool Vendors::awaits(const Candidate& candidate) const {
  return std::ranges::any_of(calls_, [&](const Call& call) {
    return !call.outcome && call.entrant.candidate == candidate;
  });
}

bool Vendors::awaits_any() const {
  return std::ranges::any_of(calls_, [](const Call& call) { return !call.outcome; });
}

Vendors::Call& Vendors::call_for(const Candidate& candidate) {
  return *std::ranges::find_if(
      calls_, [&](const Call& call) { return call.entrant.candidate == candidate; });
}

std::optional<Entrant> Vendors::lend_again(const Candidate& candidate,
                                           const std::string& program_id) {
  Call& call = call_for(candidate);
  call.is_lent = call.entrant.program_id == program_id;
  return call.is_lent ? std::optional(call.entrant) : std::nullopt;
}

void Vendors::add_times(Finalist& finalist) const {
  for (const auto& [entrant, is_lent, outcome] : calls_) {
    if (!outcome || !outcome->ok() || outcome->conditions.contended) return;
    const bool levelled = outcome->yardstick_us > 0 && finalist.default_time_us > 0;
    const bool is_first = &entrant == &calls_[0].entrant;
    if (is_first) finalist.vendor = entrant.candidate.family;
    (is_first ? finalist.vendor_time_us : finalist.vendor_tf32_time_us) =
        outcome->time_us * (levelled ? finalist.default_time_us / outcome->yardstick_us : 1);
  }
}

std::string Vendors::note() const {
  for (const auto& [entrant, is_lent, outcome] : calls_) {
    const std::string start = entrant.candidate.family + " was not timed: ";
    if (!outcome) return start + "the time ran out";
    if (outcome->conditions.contended) return start + "the machine was too busy";
    if (!outcome->ok()) return start + printable(outcome->reason, 500);
  }
  return "";
}

}  // namespace hone
