#include "kernels/catalog.h"

#include <algorithm>
#include <set>

#include "schema/workload_text.h"

namespace hone {
namespace {

void check_setting(const Space& space, const std::string& family, const std::string& name,
                   const KnobValue& value) {
  std::vector<std::string_view> names;
  for (const Knob& knob : space.knobs()) {
    names.push_back(knob.name);
    if (knob.name != name) continue;
    if (std::find(knob.values.begin(), knob.values.end(), value) != knob.values.end()) return;
    std::vector<std::string> values(knob.values.size());
    std::transform(knob.values.begin(), knob.values.end(), values.begin(),
                   [](const KnobValue& each) { return to_text(each); });
    reject("{}={} is not one of {}", name, printable(to_text(value)), join(values, ", "));
  }
  reject("the family {} has no knob '{}'; its nearest is '{}'", family, printable(name),
         nearest_word(name, names));
}

}  // namespace

Families Catalog::require_served(const Workload& workload, const Target& target,
                                 const std::string& only, const Families& families) {
  Families serving;
  std::vector<std::string> names;
  std::vector<std::string> refusals;
  for (const Family* family : families) {
    if (family->backend() != target.backend) continue;
    names.push_back(family->name());
    if (!only.empty() && family->name() != only) continue;
    if (const std::optional<std::string> need = family->refusal(workload)) {
      refusals.push_back(fmt::format("{} needs {}", family->name(), *need));
    } else {
      serving.push_back(family);
    }
  }
  if (names.empty()) reject("this release has no {} kernels", name(target.backend));
  if (serving.empty() && refusals.empty()) {
    reject("family={} is not one of {}", printable(only), join(names, ", "));
  }
  if (serving.empty()) {
    reject("no kernel for '{}': {}", to_text(workload), join(refusals, "; "));
  }
  return serving;
}

Catalog::Catalog(const Workload& workload, const Target& target, const std::string& only,
                 const Families& families)
    : workload_(workload), target_(target) {
  for (const Family* family : require_served(workload, target, only, families)) {
    entries_.push_back({family, family->space(workload, target)});
  }
  choose_starting_points();
}

void Catalog::choose_starting_points() {
  for (const Entry& entry : entries_) {
    for (const Guess& guess : entry.family->guesses(workload_, target_)) {
      const std::optional<Config> valid = entry.space.nearest(guess.config);
      if (!valid)
        fail("the family {} has no config for '{}'", entry.family->name(), to_text(workload_));
      guesses_.insert({guess.cycles, {{entry.family->name(), *valid}, guess.error}});
    }
  }
  std::set<std::string> has_default;
  for (const auto& [cycles, guess] : guesses_) {
    const Candidate& candidate = guess.first;
    if (has_default.insert(candidate.family).second) starting_points_.push_back(candidate);
  }
  for (const auto& [cycles, guess] : guesses_) {
    const Candidate& candidate = guess.first;
    if (std::count(starting_points_.begin(), starting_points_.end(), candidate) == 0) {
      starting_points_.push_back(candidate);
    }
  }
}

const Candidate& Catalog::default_candidate(double max_error) const {
  const auto* most_exact = &guesses_.begin()->second;
  for (const auto& [cycles, guess] : guesses_) {
    if (guess.second <= max_error) return guess.first;
    if (guess.second < most_exact->second) most_exact = &guess;
  }
  return most_exact->first;
}

const Catalog::Entry* Catalog::find(const std::string& family) const {
  for (const Entry& entry : entries_) {
    if (entry.family->name() == family) return &entry;
  }
  return nullptr;
}

bool Catalog::contains(const Candidate& candidate) const {
  const Entry* entry = find(candidate.family);
  return entry != nullptr && entry->space.contains(candidate.config);
}

Program Catalog::generate(const Candidate& candidate) const {
  if (!contains(candidate)) {
    fail("{} {} is not a valid config for '{}'", candidate.family, to_text(candidate.config),
         to_text(workload_));
  }
  return find(candidate.family)->family->generate(workload_, target_, candidate.config);
}

bool Catalog::is_current(const Candidate& candidate, const std::string& program_id) const {
  return contains(candidate) && generate(candidate).id() == program_id;
}

Candidate Catalog::with_settings(const Candidate& base, const Config& settings) const {
  const Entry* entry = find(base.family);
  if (entry == nullptr) reject("the family {} no longer serves this workload", base.family);
  for (const auto& [knob, value] : settings) check_setting(entry->space, base.family, knob, value);
  if (const std::optional<Config> config = entry->space.nearest(base.config, settings)) {
    return {base.family, *config};
  }
  std::vector<std::string> reasons;
  for (const Constraint& rule : entry->space.constraints()) {
    const auto is_set = [&](const std::string& knob) { return settings.contains(knob); };
    if (std::any_of(rule.knobs.begin(), rule.knobs.end(), is_set)) reasons.push_back(rule.reason);
  }
  reject("no valid {} config has {}; the constraints on them: {}", base.family, to_text(settings),
         join(reasons, "; "));
}

}  // namespace hone
