#include "kernels/lookup/lookup.h"

#include <algorithm>
#include <utility>

#include "base/parallel.h"
#include "kernels/lookup/named_kernels.h"
#include "kernels/lookup/remembered_bests.h"
#include "kernels/lookup/similarity.h"
#include "kernels/runtime/backend.h"
#include "kernels/space/catalog.h"
#include "kernels/space/number_rules.h"
#include "schema/elements.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

// So many of the closest problems are tried, in case none of a closer one's configs will do.
constexpr size_t kMostSources = 8;

constexpr const char* kUnverifiedNote = "unverified: it was tuned without a reference";
constexpr const char* kStaleNote =
    "its family has changed since; `hone tune --stale` races it against the new code";
constexpr const char* kContendedNote =
    "not measured reliably, since the machine was busy; `hone tune` measures it again";
constexpr const char* kUnracedNote =
    "provisional: it led a search whose finals never ended; `hone tune` races it";
constexpr const char* kRenewedNote =
    "it was tuned before the rules for numbers, so its code is made anew from its config and "
    "verified before use; `hone tune --stale` measures that code";

Answer exact_answer(Problem problem, Finalist finalist) {
  std::string note = problem.workload.is_verified() ? "" : kUnverifiedNote;
  Answer answer{std::move(problem), Match::exact, false, std::move(finalist), std::move(note)};
  if (const Doubt doubt = answer.kernel.doubt; doubt != Doubt::none) {
    answer.add_note(doubt == Doubt::contended ? kContendedNote : kUnracedNote);
    answer.kernel.default_time_us = answer.kernel.vendor_time_us =
        answer.kernel.vendor_tf32_time_us = 0;
    answer.kernel.vendor.clear();
  }
  return answer;
}

// `least_error` gets that of any finalist which was passed over for its error.
std::optional<Answer> exact(const FinalistsOf& finalists_of, const Query& query,
                            const Families& families, std::optional<double>& least_error) {
  const Problem& asked = query.problem;
  for (const Cache cache : {asked.cache, asked.cache == Cache::warm ? Cache::cold : Cache::warm}) {
    Problem tuned{asked.workload, asked.target, cache};
    for (Finalist& finalist : finalists_of(tuned)) {
      if (!allows(query.family, finalist.candidate.family, tuned, families)) continue;
      least_error = std::min(finalist.error, least_error.value_or(finalist.error));
      if (finalist.error > query.max_error) continue;
      Answer answer = exact_answer(std::move(tuned), std::move(finalist));
      if (cache != asked.cache)
        answer.add_note(
            fmt::format("tuned with {} weights, not {}", name(cache), name(asked.cache)));
      return answer;
    }
  }
  return std::nullopt;
}

// It does without a Catalog, whose guesses take far longer.
bool is_current(const Answer& answer, const Families& families) try {
  const Workload& workload = answer.kernel.program.workload;
  const Target& target = answer.problem.target;
  const Candidate& candidate = answer.kernel.candidate;
  const Family& family = *Catalog::require_served(workload, target, candidate.family, families)[0];
  return family.generate(workload, target, candidate.config) == answer.kernel.program;
} catch (const std::exception&) {
  return false;  // The family, or one of its knobs, is another release's.
}

// The result is false if its code must not run, and its family can no longer make other code in its
// place.
bool mark_if_stale(Answer& answer, const Families& families) {
  answer.stale = !is_current(answer, families);
  if (!answer.stale) return true;
  answer.add_note(predates_rules(answer.kernel.program) ? kRenewedNote : kStaleNote);
  std::optional<Finalist> renewed = servable(answer.kernel, answer.problem.target, families);
  if (renewed) answer.kernel = std::move(*renewed);
  return renewed.has_value();
}

// A GPU's code is built from its source for each device, so there only the config has to fit.
bool can_run(const Target& target, const Catalog& catalog, const Finalist& finalist) {
  return is_host(target.backend) ? backend_of(target.backend).runs(target, finalist.program.code)
                                 : catalog.contains(finalist.candidate);
}

Finalist kernel_for(const Query& query, const Catalog& catalog, const Candidate& candidate) {
  return {candidate, query.with_program ? catalog.generate(candidate) : Program()};
}

// The config is generated anew, since code has its threads and its shape built in.
std::optional<Answer> borrowed(Match match, const Bests& bests, const Query& query,
                               const Catalog& catalog, Catalog::Sources& catalogs) {
  const Problem& asked = query.problem;
  const bool is_compatible = match == Match::compatible;
  std::vector<Problem> sources =
      by_distance(asked, is_compatible ? bests.tuned(asked.workload) : bests.tuned(asked.target));
  std::erase_if(sources, [&](const Problem& source) {
    return source == Problem{asked.workload, asked.target, source.cache};
  });
  if (!is_compatible) sources.resize(std::min(sources.size(), kMostSources));
  for (const Problem& source : sources) {
    bool won = true;
    for (const Finalist& finalist : bests.finalists(source)) {
      if (finalist.error > query.max_error ||
          (is_compatible && !can_run(asked.target, catalog, finalist)))
        continue;
      const std::optional<Candidate> candidate = catalog.adapted(
          finalist.candidate, source, std::exchange(won, false), query.max_error, catalogs);
      if (!candidate) continue;
      return with_caveat({.problem = asked,
                          .match = match,
                          .kernel = kernel_for(query, catalog, *candidate),
                          .note = is_compatible
                                      ? fmt::format("tuned for {} ({})", source.target.name(),
                                                    differences(source.target, asked.target))
                                      : fmt::format("adapted from '{}'", to_text(source.workload)),
                          .source = source});
    }
  }
  return std::nullopt;
}

// Without `catalogs`, it borrows nothing.
Answer look_up_or_borrow(const Bests& bests, const Query& query, const Families& families,
                         Catalog::Sources* catalogs) {
  validate_max_error(query.max_error, query.problem.workload);
  const Problem& asked = query.problem;
  std::optional<double> least_error;
  const auto finalists_of = [&](const Problem& problem) { return bests.finalists(problem); };
  if (std::optional<Answer> answer = exact(finalists_of, query, families, least_error)) {
    const bool serves = mark_if_stale(*answer, families);
    if (!query.with_program) answer->kernel.program = {};
    if (serves) return std::move(*answer);
    least_error.reset();
  }
  const Catalog catalog(with_definition(bests, asked.workload), asked.target, query.family,
                        families);
  const std::string lack =
      least_error ? fmt::format("no tuned kernel is within max-error {:g} (the least is {:.2g})",
                                query.max_error, *least_error)
                  : fmt::format("not tuned for {}", asked.target.name());
  for (const Match match : {Match::compatible, Match::nearest}) {
    if (catalogs == nullptr) break;
    if (std::optional<Answer> answer = borrowed(match, bests, query, catalog, *catalogs)) {
      if (least_error) answer->add_note(lack);
      return std::move(*answer);
    }
  }
  const Candidate& fallback = catalog.default_candidate(query.max_error);
  return with_caveat(
      {.problem = asked,
       .kernel = kernel_for(query, catalog, fallback),
       .note = lack + ", so this is the default config; `hone tune` searches for a better one"});
}

// Gives answer(bests, i) for each i below `count`, or throws the first one's error.
std::vector<Answer> in_parallel(const Bests& bests, size_t count,
                                const std::function<Answer(const Bests&, size_t)>& answer) {
  constexpr int64_t kWorkOfALookup = 100'000;
  const RememberedBests remembered(bests);
  std::vector<Answer> answers(count);
  std::vector<std::exception_ptr> errors(count);
  parallel_for(std::ssize(answers), std::ssize(answers) * kWorkOfALookup, [&](int64_t i) {
    try {
      answers[i] = answer(remembered, i);
    } catch (...) {
      errors[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return answers;
}

Answer result_of(const Bests& bests, const JobItem& item, const JobSettings& settings,
                 const Families& families) {
  const Query query{.problem = {item.workload, item.target, settings.cache},
                    .max_error = settings.max_error_for(item.workload),
                    .family = settings.family,
                    .with_program = false};
  if (item.workload.custom() != nullptr && !bests.defined(item.workload).custom()->definition) {
    return {.problem = query.problem,
            .kernel = {{"custom", {}}},
            .note = "its code is not here; `hone db merge --trust-code` brings it"};
  }
  Answer answer = look_up_or_borrow(bests, query, families, nullptr);
  if (query.family.empty() || answer.match != Match::exact) return answer;
  Query of_any_family = query;
  of_any_family.family.clear();
  const Finalist overall = look_up(bests, of_any_family, families).kernel;
  if (overall.time_us > 0 && overall.time_us < answer.kernel.time_us) {
    answer.add_note(fmt::format("the best of all families is {}, at {:.1f} us",
                                overall.candidate.family, overall.time_us));
  }
  return answer;
}

}  // namespace

std::optional<Finalist> servable(Finalist finalist, const Target& target,
                                 const Families& families) {
  if (!predates_rules(finalist.program)) return finalist;
  try {
    const Catalog catalog(finalist.program.workload, target, finalist.candidate.family, families);
    finalist.candidate = catalog.with_settings(finalist.candidate, {});
    finalist.program = catalog.generate(finalist.candidate);
    return finalist;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Answer look_up(const Bests& bests, const Query& query, const Families& families) {
  Catalog::Sources catalogs;
  return look_up_or_borrow(bests, query, families, &catalogs);
}

std::vector<Answer> look_up_all(const Bests& bests, const std::vector<Query>& queries) {
  Catalog::Sources catalogs;
  return in_parallel(bests, queries.size(), [&](const Bests& remembered, size_t i) {
    return look_up_or_borrow(remembered, queries[i], all_families(), &catalogs);
  });
}

std::optional<Answer> exact_match(const FinalistsOf& finalists_of, const Query& query) {
  validate_max_error(query.max_error, query.problem.workload);
  std::optional<double> least_error;
  return exact(finalists_of, query, all_families(), least_error);
}

Answer default_answer(const Query& query, std::string note) {
  const Catalog catalog(query.problem.workload, query.problem.target, query.family);
  const Candidate& fallback = catalog.default_candidate(query.max_error);
  return with_caveat({.problem = query.problem,
                      .kernel = {fallback, catalog.generate(fallback)},
                      .note = std::move(note)});
}

Answer borrowed_after_edit(const Workload& edited, const Answer& before) {
  const Problem problem{edited, before.problem.target, before.problem.cache};
  if (before.match == Match::fallback)
    return default_answer({problem}, "it is not tuned, so this is the default config");
  const Problem source = before.source.value_or(before.problem);
  const Catalog catalog(edited, problem.target);
  const Candidate candidate = catalog.with_settings(before.kernel.candidate, {});
  return with_caveat({.problem = problem,
                      .match = Match::nearest,
                      .kernel = {candidate, catalog.generate(candidate)},
                      .note = fmt::format("adapted from '{}'", to_text(source.workload)),
                      .source = source});
}

Answer with_caveat(Answer answer) {
  const Workload& workload = answer.problem.workload;
  if (!workload.is_verified()) {
    answer.add_note("unverified: it has no reference");
  } else if (workload.custom() != nullptr && answer.source) {
    answer.add_note("the config is verified anew whenever Hone runs, exports or loads it");
  }
  return answer;
}

std::vector<Answer> winners_of(const Bests& bests, const Workload& workload,
                               const Families& families) {
  std::vector<Answer> winners;
  for (const Problem& problem : bests.tuned(workload)) {
    std::vector<Finalist> finalists = bests.finalists(problem);
    if (finalists.empty()) continue;  // A server has struck them out meanwhile.
    // One that serves only by name stands first in an older database.
    std::stable_partition(finalists.begin(), finalists.end(), [&](const Finalist& each) {
      return allows("", each.candidate.family, problem, families);
    });
    mark_if_stale(winners.emplace_back(exact_answer(problem, std::move(finalists[0]))), families);
  }
  return winners;
}

std::vector<Answer> results_of(const Bests& bests, const JobRecord& job, const Families& families) {
  return in_parallel(bests, job.items.size(), [&](const Bests& remembered, size_t i) {
    return result_of(remembered, job.items[i], job.settings, families);
  });
}

std::vector<Target> stored_targets(const Bests& bests) {
  const auto width = [](const Target& target) {
    return backend_of(target.backend).rank_of_isa(target.isa);
  };
  std::vector<Target> targets = bests.targets();
  std::stable_sort(targets.begin(), targets.end(),
                   [&](const Target& a, const Target& b) { return width(a) > width(b); });
  return targets;
}

void validate_max_error(std::optional<double> max_error) {
  const bool valid = !max_error || (*max_error > 0 && *max_error < 1);
  if (!valid) reject("max-error={} must be above 0 and below 1", *max_error);
}

void validate_max_error(std::optional<double> max_error, const Workload& workload) {
  validate_max_error(max_error);
  const Element out = workload.out;
  if (max_error && (out == Element::f16 || out == Element::bf16) && *max_error < rounding_of(out)) {
    reject(
        "max-error={} is below the {:.2g} that rounding to {} can cost; raise it, or use out=f32",
        *max_error, rounding_of(out), name(out));
  }
}

}  // namespace hone
