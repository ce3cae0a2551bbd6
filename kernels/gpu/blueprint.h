// The host's side of kernels/gpu/device: turns what a family says about its kernels into a Program.
#pragma once

#include <string>
#include <vector>

#include "kernels/gpu/launches.h"
#include "kernels/space/lines.h"
#include "kernels/space/product_family.h"

namespace hone::gpu {

// Says how many units apart an operand's pixels or rows lie, and its images or matrices.
struct Pitch {
  int64_t line;
  int64_t whole;

  bool is_multiple_of(int64_t units) const { return line % units == 0 && whole % units == 0; }
};

// The workload as device/convolution.h sees it.
struct Convolution : Lines {
  explicit Convolution(const Workload& workload);

  int64_t batch;  // So many runs of images have weights of their own.
  bool input_channels_first;
  bool output_channels_first;
  bool weights_by_output;
  Pitch in_pitch;
  Pitch weights_pitch;
  Pitch out_pitch;
};

// Collects a Program's regions and launches. Regions are counted in words.
class Blueprint {
 public:
  // A word of the reduction holds `per_word` elements. The constants start with the config's knobs.
  Blueprint(const Workload& workload, const Target& target, const Config& config, int64_t per_word);

  Constants constants;

  int64_t number(const std::string& constant) const {
    return std::get<int64_t>(constants.at(constant));
  }
  // The code is built for this in place of the target's ISA.
  void need_isa(std::string isa) { target_.isa = std::move(isa); }
  const Workload& workload() const { return program_.workload; }

  // The buffer that packed weights go to, whose start they take.
  std::string weights_buffer() const;
  void reserve_weights(int64_t words);
  // A further region of that buffer.
  int64_t extend_weights(int64_t words);
  int64_t reserve_workspace(int64_t words);

  // A launch with a thread for each item.
  Launch for_items(const std::string& entry, int64_t items,
                   std::vector<std::string> arguments) const;
  // These add one: with the weights, or on each run.
  void pack(const std::string& entry, int64_t items, std::vector<std::string> arguments);
  void run(const std::string& entry, int64_t items, std::vector<std::string> arguments);
  // The one that has the workload's multiply-adds.
  void run(Launch launch);
  // `first`, and then the OUTPUT_PARAMETERS of device/epilogue.h.
  std::vector<std::string> with_output(std::vector<std::string> first) const;

  Program finish(const std::string& main_file) &&;

 private:
  bool is_dynamic() const { return program_.workload.weights == Weights::dynamic; }
  std::vector<std::string> present(std::initializer_list<Role> roles) const;

  Target target_;
  Program program_;
  Regions packed_;
  Regions workspace_;
};

// This is what a launch costs beyond its work, and a pass over so many bytes of device memory.
constexpr double kLaunchCycles = 3000;
double pass_cycles(int64_t bytes, const Target& target);

}  // namespace hone::gpu
