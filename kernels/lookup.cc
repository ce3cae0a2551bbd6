#include "kernels/lookup.h"

#include "kernels/catalog.h"

namespace hone {

Answer look_up(const Store& store, const Query& query, const Families& families) {
  validate_max_error(query.max_error);
  const Problem& asked = query.problem;
  const Catalog catalog(asked.workload, asked.target, query.family, families);
  Answer answer{.problem = asked};
  std::optional<double> least_error;
  for (const Cache cache : {asked.cache, asked.cache == Cache::warm ? Cache::cold : Cache::warm}) {
    for (Finalist& finalist : store.finalists({asked.workload, asked.target, cache})) {
      if (!query.family.empty() && finalist.candidate.family != query.family) continue;
      least_error = std::min(finalist.error, least_error.value_or(finalist.error));
      if (finalist.error > query.max_error) continue;

      answer.problem.cache = cache;
      answer.match = Match::exact;
      answer.stale = !catalog.is_current(finalist.candidate, finalist.program.id());
      answer.kernel = std::move(finalist);
      std::vector<std::string> notes;
      if (cache != asked.cache) {
        notes.push_back(fmt::format("tuned with {} weights, not {}", name(cache), name(asked.cache)));
      }
      if (answer.stale) notes.emplace_back("its family has changed since; `hone tune` renews it");
      answer.note = join(notes, "; ");
      return answer;
    }
  }
  answer.kernel = {catalog.default_candidate(), catalog.generate(catalog.default_candidate())};
  answer.note = least_error
                    ? fmt::format("no tuned kernel is within max-error {:g} (the least is {:.2g})",
                                  query.max_error, *least_error)
                    : fmt::format("not tuned for {}", asked.target.name());
  answer.note += ", so this is the default config; `hone tune` searches for a better one";
  return answer;
}

void validate_max_error(double max_error) {
  const bool valid = max_error > 0 && max_error < 1;
  if (!valid) reject("max-error={} must be above 0 and below 1", max_error);
}

}  // namespace hone
