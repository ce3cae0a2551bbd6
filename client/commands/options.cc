#include "client/commands/options.h"

#include <algorithm>

#include "client/import/inputs.h"
#include "schema/job_name.h"

namespace hone {

void add_size(const std::string& text, ModelOptions& options) {
  add_named_size(text, "--dim", options);
}

void add_input_shape(const std::string& text, ModelOptions& options) {
  add_named_shape(text, "--input-shape", options.input_shapes);
}

std::vector<TargetChoice> Options::choices(BackendId usual) const {
  std::vector<TargetChoice> all;
  for (const std::string& target : targets.empty() ? std::vector{hone::name(usual)} : targets) {
    all.push_back({printable(target, 200), printable(isa), threads});
  }
  return all;
}

std::vector<TargetChoice> Options::filters() const {
  if (!targets.empty()) return choices();
  if (isa.empty() && threads == 0) return {};
  return {{"", printable(isa), threads}};
}

bool Options::wants(const Target& target) const {
  const std::vector<TargetChoice> all = filters();
  return all.empty() ||
         std::ranges::any_of(all, [&](const TargetChoice& each) { return each.covers(target); });
}

std::string Options::name_for_job() const {
  if (!job_name.empty()) return job_name;
  const std::vector<std::string> titles = titles_of(inputs);
  return default_job_name(titles.at(0), titles.size());
}

}  // namespace hone
