// What timing a whole model on one target has settled. A later compile of a model with the same
// steps takes it over, and so tunes nothing. It holds configs, and no code. See docs/models.md.
#pragma once

#include <map>

#include "schema/trial.h"

namespace hone {

constexpr size_t kMostPlanBytes = 2 << 20;

struct StepTime {
  std::string name;  // This is the node that the step ends with.
  std::string workload;
  std::string family;
  double time_us = 0;
  double least_us = 0;  // This is by the roofline.
};

struct PlannedKernel {
  Candidate candidate;
  std::string program_id;  // It tells whether this release still generates the code that was timed.
};

struct PlanRecord {
  std::string key;  // This is a digest of the model's steps and of the settings that limit kernels.
  std::string target;
  std::string model;                             // This is the file's name, for people.
  int64_t job = 0;                               // It is 0 if no layer needed tuning.
  Config choices;                                // These concern layouts and fusion.
  std::map<std::string, PlannedKernel> kernels;  // The key is the workload's text.
  double untuned_us = 0;
  double time_us = 0;
  std::vector<StepTime> steps;
};

std::string to_json_text(const PlanRecord& record);
// Rejects a text that is no record, or is longer than kMostPlanBytes.
PlanRecord parse_plan_record(std::string_view text);

}  // namespace hone
