// The command line, parsed. Each command reads the fields that main.cc declares for it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/times.h"
#include "client/import/model.h"
#include "schema/job.h"

namespace hone {

enum class TrialFormat { t4, csv };
constexpr auto names_of(TrialFormat) { return words("t4", "csv"); }

struct Options {
  Path database = "hone.db";
  std::string server;  // In place of the database, if set.
  bool insecure = false;
  bool json = false;

  std::vector<std::string> inputs;
  ModelOptions model;
  std::vector<Shape> kernel_sizes;  // Each custom kernel among the inputs is taken at these.
  std::vector<std::string> targets;
  std::string isa;
  int threads = 0;
  JobSettings settings;
  std::optional<Cache> cache;        // As given; `settings` has it or the default.
  std::optional<Strategy> strategy;  // Likewise.
  std::optional<TrialFormat> format;
  bool unverified = false;
  bool detach = false;
  bool stale = false;
  bool prebuild = false;
  bool require_exact = false;
  bool trust_code = false;
  int64_t job = 0;
  std::string job_name;  // It is empty unless --name gives one.
  TokenRole role = TokenRole::read;
  Suspect suspect;
  double older_than_seconds = 0;

  std::map<Role, Path> tensors;
  Path quant;
  Path input_arrays;  // These two are .npz files of a whole model's tensors.
  Path output_arrays;
  double tuning_seconds = 120;  // This is for a whole model on each instruction set.
  bool retunes = false;
  std::vector<std::string> knobs;  // KNOB=VALUE
  std::string name;
  Path out;
  std::optional<Architecture> architecture;

  // One for each --target, or for `usual` if there is none.
  std::vector<TargetChoice> choices(BackendId usual = kHostBackend) const;
  // Gives them as a filter on records, where no --target means any.
  std::vector<TargetChoice> filters() const;
  bool wants(const Target& target) const;
  // Gives the name for a job on the inputs.
  std::string name_for_job() const;
};

// NAME=N and NAME=1x3x224x224. A name may hold any character.
void add_size(const std::string& text, ModelOptions& options);
void add_input_shape(const std::string& text, ModelOptions& options);
// The text is a list such as 64x64,128x128.
void add_kernel_sizes(const std::string& text, std::vector<Shape>& sizes);

}  // namespace hone
