// A family of 10 x 10 configs whose Programs are never run, for tests that make up the times.
#pragma once

#include <cstdlib>

#include "kernels/space/product_family.h"

namespace hone::test {

class ToyFamily : public ProductFamily {
 public:
  std::string name() const override { return "toy"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  std::optional<std::string> refusal(const Workload&, const Target&) const override {
    return std::nullopt;
  }

  Space space(const Workload&, const Target&) const override {
    const std::vector<int64_t> digits = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    return {{number_knob("x", digits), number_knob("y", digits)}, {}};
  }

  std::vector<Guess> guesses(const Workload&, const Target&) const override {
    return {{parse_config("x=1 y=1")}};
  }

  Program generate(const Workload& workload, const Target&, const Config& config) const override {
    return {.code = {"toy.cc",
                     {{"toy.cc", source}},
                     {{"X", std::get<int64_t>(config.at("x"))},
                      {"Y", std::get<int64_t>(config.at("y"))}}},
            .workload = workload};
  }

  // 190 us for the default, falling to 100 us at x=7 y=4.
  static Outcome outcome(const Program& program) {
    const int64_t steps = std::abs(std::get<int64_t>(program.code.constants.at("X")) - 7) +
                          std::abs(std::get<int64_t>(program.code.constants.at("Y")) - 4);
    return {.time_us = 100 + 10 * static_cast<double>(steps), .error = 1e-6};
  }

  std::string source = "// The first release.";
};

}  // namespace hone::test
