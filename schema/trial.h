// What measuring gives: an Outcome, the Trial that records it, and the Finalists that lookup
// serves.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "schema/access.h"
#include "schema/config.h"
#include "schema/program.h"

namespace hone {

// The bound on max|y - ref| / max|ref| unless the user sets another. A 16-bit output adds its own
// rounding, of up to 2^-11 or 2^-8.
constexpr double kDefaultMaxError = 1e-4;
constexpr double default_max_error(Element output) {
  if (output == Element::f16) return 1e-3;
  return output == Element::bf16 ? 5e-3 : kDefaultMaxError;
}

// This says whether the weights are in the caches when a timed run starts.
enum class Cache { warm, cold };
constexpr auto names_of(Cache) { return words("warm", "cold"); }

enum class Status { ok, infeasible, compile_error, wrong_result, crash, timeout };
constexpr auto names_of(Status) {
  return words("ok", "infeasible", "compile_error", "wrong_result", "crash", "timeout");
}

// A vendor's library is timed in a search's lease, and only its trial has a phase of its own.
enum class Phase { search, final, vendor };
constexpr auto names_of(Phase) { return words("search", "final", "vendor"); }

// The state of a device as it was timed, as far as its machine says.
struct Conditions {
  std::optional<double> frequency_mhz;
  std::optional<double> temperature_c;  // This is the chip's hottest part.
  std::string governor;
  bool throttled = false;  // Even in the last of several tries.
  bool contended = false;  // Other work had the device, or the samples were too uneven to trust.

  bool operator==(const Conditions&) const = default;
};

struct Outcome {
  Status status = Status::ok;
  std::string reason;  // Why it failed.
  double time_us = 0;  // The median of the samples, when ok.
  double spread = 0;   // Their interquartile range over that median.
  // When ok, and for a wrong result whose only fault is its distance from the reference.
  std::optional<double> error;
  // The time of the yardstick kernel, interleaved with this one; 0 if there was none.
  double yardstick_us = 0;
  Conditions conditions;
  // This is the standard error of `time_us` beside the kernels that it was interleaved with, as a
  // fraction.
  double uncertainty = 0;

  bool ok() const { return status == Status::ok; }
};

inline Outcome failure(Status status, std::string_view reason) {
  return {.status = status, .reason = printable(reason, 4000)};
}

// This is what a best is the best for.
struct Problem {
  Workload workload;
  Target target;
  Cache cache = Cache::warm;

  bool operator==(const Problem& other) const {
    return workload == other.workload && cache == other.cache &&
           target.threads == other.target.threads && target.serves(other.target);
  }
};

struct Candidate {
  std::string family;
  Config config;

  bool operator==(const Candidate&) const = default;
};

inline std::string to_text(const Candidate& candidate) {
  return candidate.family + " " + to_text(candidate.config);
}

struct Trial {
  int64_t id = 0;
  int64_t job = 0;
  Problem problem;
  Phase phase = Phase::search;
  Candidate candidate;
  std::string program_id;
  std::string yardstick_id;
  Outcome outcome;
  Provenance provenance;
  std::string toolchain;
  int64_t created_ms = 0;
};

// Why a finalist's time cannot be relied on. An unraced one led a search whose finals never ended.
enum class Doubt { none, contended, unraced };
constexpr auto names_of(Doubt) { return words("none", "contended", "unraced"); }

// A kernel that kept its place in the last finals of its problem.
struct Finalist {
  Candidate candidate;
  Program program;
  double time_us = 0;
  double spread = 0;
  double error = 0;
  double default_time_us = 0;  // In the same finals; 0 if the two could not be compared there.
  std::string vendor;          // A library that was timed on the same problem, or empty.
  double vendor_time_us = 0;
  std::string toolchain;  // The compiler or driver of those finals.
  Provenance provenance;
  Doubt doubt = Doubt::none;
  double vendor_tf32_time_us = 0;  // That library takes this if it may round f32 to TF32.
};

}  // namespace hone
