#include "kernels/space/catalog.h"

#include <algorithm>
#include <cmath>

#include "base/spelling.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

// An expected error can be so many times the real one.
constexpr double kCaution = 3;
// A guess that looks so many times slower than the default is left for the search to find.
constexpr double kHopeless = 2;
// The same for the default of another family, whose cost model may err further.
constexpr double kLongShot = 3;
// A winner's kind of config may look so much worse for another shape than for its own, and still
// carry over.
constexpr double kAsPromising = 1.1;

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
    reject("{}={} is not one of {}, the values for this workload", name, printable(to_text(value)),
           join(values, ", "));
  }
  reject("the family {} has no knob '{}'; {}", family, printable(name), suggestion(name, names));
}

}  // namespace

Families Catalog::require_served(const Workload& workload, const Target& target,
                                 const std::string& only, const Families& families) {
  Families serving;
  std::vector<std::string> names;
  std::vector<std::string> refusals;
  for (const Family* family : families) {
    if (!family->is_for(workload.op()) || !family->runs_on(target.backend)) continue;
    names.push_back(family->name());
    if (!allows(only, family->name(), {workload, target}, families)) continue;
    if (const std::optional<std::string> need = refusal_of(*family, workload, target)) {
      refusals.push_back(fmt::format("{} needs {}", family->name(), *need));
    } else {
      serving.push_back(family);
    }
  }
  if (names.empty()) {
    reject("this release has no {} kernels for {}", name(target.backend), workload.op().title());
  }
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
    : Catalog(require_served(workload, target, only, families), workload, target) {}

Catalog Catalog::of_every_family(const Workload& workload, const Target& target,
                                 const Families& families) {
  Families serving = require_served(workload, target, "", families);
  for (const Family* family : families) {
    if (family->is_for(workload.op()) && family->mixes_samples(workload) &&
        family->runs_on(target.backend) && !refusal_of(*family, workload, target))
      serving.push_back(family);
  }
  return {serving, workload, target};
}

Catalog::Catalog(const Families& serving, const Workload& workload, const Target& target)
    : workload_(workload), target_(target), threads_(target.threads) {
  // With equal shares, the big cores would wait for the little ones. So the work is cut as if for
  // more threads, and each core takes another share when it comes free.
  constexpr int kSharesOfUnequalCores = 4;
  if (target.core.find(kBetweenKindsOfCore) != std::string::npos && threads_ > 1)
    target_.threads *= kSharesOfUnequalCores;
  for (const Family* family : serving)
    entries_.push_back({family, family->space(workload, target_)});
  for (const auto& [family, space] : entries_) {
    for (const Guess& guess : family->guesses(workload_, target_)) {
      const std::optional<Config> valid = space.nearest(guess.config);
      if (!valid) fail("the family {} has no config for '{}'", family->name(), to_text(workload_));
      guesses_.insert(
          {guess.cycles,
           {{family->name(), *valid}, family->expected_error(workload_, target_, *valid)}});
    }
  }
}

std::vector<Candidate> Catalog::starting_points(double max_error) const {
  const std::vector<Candidate> left_out = long_shots(max_error);
  std::vector<Candidate> points;
  double least_cycles = HUGE_VAL;
  for (const bool defaults : {true, false}) {
    for (const auto& [cycles, guess] : guesses_) {
      const auto& [candidate, error] = guess;
      if (std::ranges::count(left_out, candidate.family, &Candidate::family) > 0) continue;
      const bool wanted = defaults
                              ? candidate == first_choice(max_error, candidate.family)
                              : error <= kCaution * max_error && cycles <= kHopeless * least_cycles;
      if (wanted) least_cycles = std::min(least_cycles, cycles);
      if (wanted && std::count(points.begin(), points.end(), candidate) == 0)
        points.push_back(candidate);
    }
  }
  return points;
}

std::vector<Candidate> Catalog::long_shots(double max_error) const {
  const double most_cycles = kLongShot * default_cycles(max_error);
  std::vector<Candidate> shots;
  for (const Entry& entry : entries_) {
    const std::string family = entry.family->name();
    const auto is_near = [&](const auto& guess) {
      return guess.second.first.family == family && guess.first <= most_cycles;
    };
    if (std::ranges::none_of(guesses_, is_near)) shots.push_back(first_choice(max_error, family));
  }
  return shots;
}

const Candidate& Catalog::default_candidate(double max_error) const {
  return first_choice(max_error, "");
}

const Candidate& Catalog::first_choice(double max_error, const std::string& family) const {
  const std::pair<Candidate, double>* most_exact = nullptr;
  for (const auto& [cycles, guess] : guesses_) {
    const bool is_excluded =
        family.empty()
            ? entries_.size() > 1 && find(guess.first.family)->family->mixes_samples(workload_)
            : guess.first.family != family;
    if (is_excluded) continue;
    if (guess.second <= max_error) return guess.first;
    if (most_exact == nullptr || guess.second < most_exact->second) most_exact = &guess;
  }
  if (most_exact == nullptr) fail("there is no guess for '{}'", to_text(workload_));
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
  Program program = find(candidate.family)->family->generate(workload_, target_, candidate.config);
  for (Launch& launch : program.run) {
    if (threads_ < target_.threads && launch.group_threads() > threads_) launch.group = {threads_};
  }
  return program;
}

bool Catalog::is_current(const Candidate& candidate, const std::string& program_id) const {
  return contains(candidate) && generate(candidate).id() == program_id;
}

// A family's guesses already fit their tiles and blocks to a shape, which a config that is only
// copied would not. So what carries over is which guess the winner was closest to, and how it
// departed from it.
std::optional<Candidate> Catalog::adapted(const Candidate& finalist, const Problem& source,
                                          bool won, double max_error, Sources& sources) const {
  const Entry* entry = find(finalist.family);
  if (entry == nullptr || refusal_of(*entry->family, source.workload, source.target))
    return std::nullopt;
  const bool same_cores = source.target.isa == target_.isa && source.target.threads == threads_;
  if (source.workload == workload_ && (same_cores || !is_host(target_.backend)) &&
      contains(finalist))
    return finalist;
  // Its guesses say nothing of a shape.
  if (workload_.custom() != nullptr) return with_settings(finalist, {});

  // It has never raced a family that does not serve its workload.
  if (find(default_candidate(max_error).family)->family->refusal(source.workload, source.target))
    return std::nullopt;

  Families families;
  for (const Entry& each : entries_) families.push_back(each.family);
  std::erase_if(families,
                [&](const Family* each) { return each->refusal(source.workload, source.target); });
  const Catalog& there = sources.of(families, source);
  const auto [base, cycles] = there.closest_guess(finalist, HUGE_VAL, HUGE_VAL).value();
  // A winner has shown by how much the guesses underrate its kind.
  const double underrated = won ? std::max(1.0, cycles / there.default_cycles(max_error)) : 1;
  const auto counterpart = closest_guess(
      {finalist.family, base}, default_cycles(max_error) * underrated * kAsPromising, max_error);
  if (!counterpart) return std::nullopt;
  Config wish = counterpart->first;
  for (const auto& [knob, value] : finalist.config) {
    if (base.contains(knob) && base.at(knob) != value) wish[knob] = value;
  }
  const Candidate candidate = with_settings({finalist.family, wish}, {});
  return entry->family->expected_error(workload_, target_, candidate.config) <= max_error
             ? std::optional(candidate)
             : std::nullopt;
}

const Catalog& Catalog::Sources::of(const Families& families, const Problem& source) {
  std::string key = to_text(source.workload) + source.target.name();
  for (const Family* family : families) key += " " + family->name();
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Catalog>& known = catalogs_[key];
  if (!known) known.reset(new Catalog(families, source.workload, source.target));
  return *known;
}

double Catalog::default_cycles(double max_error) const {
  const Candidate& choice = default_candidate(max_error);
  return std::ranges::find_if(guesses_,
                              [&](const auto& guess) { return guess.second.first == choice; })
      ->first;
}

std::optional<std::pair<Config, double>> Catalog::closest_guess(const Candidate& candidate,
                                                                double most_cycles,
                                                                double max_error) const {
  std::optional<std::pair<Config, double>> closest;
  int64_t most_shared = -1;
  for (const auto& [cycles, guess] : guesses_) {
    if (guess.first.family != candidate.family || cycles > most_cycles || guess.second > max_error)
      continue;
    const int64_t shared = std::ranges::count_if(guess.first.config, [&](const auto& knob) {
      return candidate.config.contains(knob.first) &&
             candidate.config.at(knob.first) == knob.second;
    });
    if (shared <= most_shared) continue;
    most_shared = shared;
    closest = {guess.first.config, cycles};
  }
  return closest;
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
