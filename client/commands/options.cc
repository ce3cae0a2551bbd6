#include "client/commands/options.h"

#include <algorithm>

#include "client/import/inputs.h"
#include "schema/job_name.h"
#include "schema/workload_rules.h"

namespace hone {

void add_size(const std::string& text, ModelOptions& options) {
  add_named_size(text, "--dim", options);
}

void add_input_shape(const std::string& text, ModelOptions& options) {
  add_named_shape(text, "--input-shape", options.input_shapes);
}

void add_kernel_sizes(const std::string& text, std::vector<Shape>& sizes) {
  for (const std::string& size : split(text, ',')) {
    Shape& shape = sizes.emplace_back();
    for (const std::string& piece : split(size, 'x')) {
      shape.push_back(parse_integer(piece).value_or(0));
      if (shape.back() < 1 || shape.back() > kMaxSize || shape.size() > kMostSizes) {
        reject("--size {} needs up to {} numbers from 1 to {}, as in 1024 or 64x64,128x128",
               printable(text), kMostSizes, kMaxSize);
      }
    }
  }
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
