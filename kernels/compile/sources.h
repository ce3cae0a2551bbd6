// The parts of a Program that every back end makes alike.
#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>

#include "base/numbers.h"
#include "schema/config.h"
#include "schema/ops/conv.h"
#include "schema/program.h"

namespace hone {

constexpr int64_t kWordBytes = 4;  // This is what a step of a reduction takes from each side.

using Constants = std::map<std::string, Constant>;

// The embedded `main_file` with only what it really includes, so that a change to one family leaves
// the others current.
Code code_of(const std::string& main_file, Constants constants, std::vector<std::string> features);

// These keep a constant that is there already.
void add_shape(const Conv& conv, Constants& constants);
void add_types(const Workload& workload, Constants& constants);
// Each knob that is a number, under its name in capitals.
void add_knobs(const Config& config, Constants& constants);

// Adds the size under the name `macro`, and with _AT after that its place among a call's sizes.
void add_size(const Workload& workload, std::string_view adjustable, const std::string& macro,
              int64_t most, Constants& constants);

// The workload's tensors, and the buffers of the Program's own.
void add_buffers(Program& program, int64_t packed_bytes, int64_t workspace_bytes);

// Names the buffers of these roles as a launch's arguments. One that the workload lacks is null, as
// is one that its caller does not hand over at that stage.
std::vector<std::string> arguments_for(const Workload& workload, std::span<const Role> roles,
                                       Stage stage);

// Hands out consecutive regions of a buffer, each starting on a cache line.
class Regions {
 public:
  static constexpr int64_t kLineBytes = 64;

  int64_t take(int64_t bytes) { return std::exchange(end_, end_ + round_up(bytes, kLineBytes)); }
  // It is never 0, so that a caller's allocation cannot come back null.
  int64_t bytes() const { return std::max(end_, kLineBytes); }

 private:
  int64_t end_ = 0;
};

}  // namespace hone
