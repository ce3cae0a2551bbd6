// What is known about one workload on each of its targets.
#include <algorithm>
#include <cmath>

#include "base/times.h"
#include "report/pages.h"
#include "report/parts.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

constexpr int64_t kMostTrials = 20'000;
constexpr size_t kMostDots = 300;  // Each family gets so many.
constexpr size_t kMostFailures = 30;
constexpr int64_t kMostOthers = 200;
constexpr double kLeastError = 1e-9;

struct FamilyTrials {
  size_t tried = 0;
  std::vector<const Trial*> passed;  // Fastest first.
};
using ByFamily = std::map<std::string, FamilyTrials>;

ByFamily by_family(const std::vector<Trial>& trials) {
  ByFamily families;
  for (const Trial& trial : trials) {
    if (trial.phase == Phase::final) continue;
    FamilyTrials& family = families[trial.candidate.family];
    ++family.tried;
    if (trial.outcome.ok()) family.passed.push_back(&trial);
  }
  for (auto& [name, family] : families) {
    std::sort(family.passed.begin(), family.passed.end(), [](const Trial* a, const Trial* b) {
      return a->outcome.time_us < b->outcome.time_us;
    });
  }
  return families;
}

Html finalists_table(const std::vector<Finalist>& finalists) {
  HtmlTable table({"family", ">time", ">spread", ">over default", ">error", "config"});
  for (const Finalist& each : finalists) {
    table.add(
        each.candidate.family, time_text(each.time_us), fmt::format("{:.1f}%", 100 * each.spread),
        each.doubt == Doubt::none ? ratio_text(each.time_us, each.default_time_us)
                                  : name(each.doubt),
        fmt::format("{:.1e}", each.error), Html("<code>{}</code>", to_text(each.candidate.config)));
  }
  return table.html("No kernel has passed the finals.");
}

Html families_table(const ByFamily& families) {
  HtmlTable table({"family", ">trials", ">passed", ">fastest", ">median", ">error of the fastest"});
  for (const auto& [name, family] : families) {
    const std::vector<const Trial*>& passed = family.passed;
    if (passed.empty()) {
      table.add(name, family.tried, 0, "", "", "");
      continue;
    }
    table.add(name, family.tried, passed.size(), time_text(passed[0]->outcome.time_us),
              time_text(passed[passed.size() / 2]->outcome.time_us),
              fmt::format("{:.1e}", passed[0]->outcome.error.value_or(0)));
  }
  return table.html("No trials are stored.");
}

Chart time_against_error(const ByFamily& families) {
  Chart chart{"Time against error", {"max |y - ref| / max |ref|", true}, {"time (us)", true}};
  for (const auto& [name, family] : families) {
    Chart::Series& series = chart.series.emplace_back(Chart::Series{name});
    for (size_t i = 0; i < std::min(family.passed.size(), kMostDots); ++i) {
      const Outcome& outcome = family.passed[i]->outcome;
      if (outcome.error < kLeastError)
        chart.note = fmt::format("Exact results are drawn at {:g}.", kLeastError);
      series.points.push_back({std::max(kLeastError, outcome.error.value_or(0)), outcome.time_us,
                               to_text(family.passed[i]->candidate.config)});
    }
    if (family.passed.size() > kMostDots)
      series.name += fmt::format(" (the fastest {})", kMostDots);
  }
  return chart;
}

Html failures_list(const std::vector<Trial>& trials) {
  Html list;
  size_t count = 0;
  for (const Trial& trial : trials) {
    if (trial.outcome.ok() || ++count > kMostFailures) continue;
    list += Html(
        R"(<details><summary><span class="failed">{}</span> <code>{}</code> on {}</summary><pre>{}</pre></details>)",
        name(trial.outcome.status), to_text(trial.candidate), trial.provenance.worker,
        trial.outcome.reason);
  }
  if (count == 0) return Html(R"(<p class="quiet">None.</p>)");
  if (count > kMostFailures)
    list += Html("<p>And {} more; <code>hone trials</code> lists all.</p>", count - kMostFailures);
  return list;
}

// Operations a byte, and thousands of them a microsecond.
Chart::Point placed(const Demand& demand, double time_us, std::string hint = "") {
  return {2 * demand.macs / demand.bytes, 2 * demand.macs / time_us / 1000, std::move(hint)};
}

}  // namespace

const ProblemSections::Roof& ProblemSections::roof_of(const Problem& problem) {
  const auto [entry, is_new] =
      roofs_.try_emplace({problem.target.name(), problem.cache, problem.workload.dtype});
  Roof& roof = entry->second;
  if (!is_new) return roof;
  std::vector<std::pair<Workload, double>> times =
      store_.trials.probes(problem.target, problem.cache);
  for (const Answer& other :
       store_.finals.search({" " + problem.target.name() + " " + name(problem.cache)}, kMostOthers))
    times.emplace_back(other.problem.workload, other.kernel.time_us);
  roof.others = {"others on this target"};
  for (const auto& [workload, time_us] : times) {
    if (workload.dtype != problem.workload.dtype || workload.macs() == 0) continue;
    const Demand demand = Demand::of(workload, problem.target, families_);
    roof.line.note(demand, time_us);
    roof.others.points.push_back(placed(demand, time_us, to_text(workload)));
  }
  return roof;
}

Chart ProblemSections::roofline(const Problem& problem, const Finalist& best) {
  const Demand demand = Demand::of(problem.workload, problem.target, families_);
  const Chart::Point own = placed(demand, best.time_us, time_text(best.time_us));
  auto [line, others] = roof_of(problem);
  line.note(demand, best.time_us);
  std::erase_if(others.points,
                [&](const Chart::Point& point) { return point.hint == to_text(problem.workload); });
  const double peak = 2 * line.macs_per_us() / 1000;
  const double ridge = 2 * line.macs_per_us() / line.bytes_per_us();
  double least = std::min(own.x, ridge);
  double most = std::max(own.x, ridge);
  for (const Chart::Point& point : others.points) {
    least = std::min(least, point.x);
    most = std::max(most, point.x);
  }
  const std::optional<std::string> share = share_of_roof(line.least_us(demand), best.time_us);
  const std::string rates =
      fmt::format("the highest rates timed on this target: {:.4g} GOP/s and {:.3g} GB/s.", peak,
                  line.bytes_per_us() / 1000);
  const std::string note =
      share
          ? fmt::format("At {} of the roof, which is {}", *share, rates)
          : "This kernel sets the roof itself, so the device may allow more. The roof is " + rates;
  return {"Roofline",
          {"operations a byte", true},
          {"GOP/s", true},
          {{"roof", true, {{least / 2, peak * least / 2 / ridge}, {ridge, peak}, {2 * most, peak}}},
           {"the best", false, {own}, 6},
           others},
          note};
}

Html ProblemSections::of(const Problem& problem, int64_t job) {
  const std::vector<Trial> trials = store_.trials.list(
      {problem.workload, problem.target.name(), problem.cache, job, 0, kMostTrials});
  const std::vector<Finalist> finalists = store_.finals.finalists(problem);
  const ByFamily families = by_family(trials);
  const bool has_roof = !finalists.empty() && problem.workload.macs() > 0;
  return Html(
      R"(<p>On <b>{}</b>, with {} weights. {}{}</p><h3>Finalists</h3>{}<div class="charts">{}{}</div>
<h3>Families</h3>{}<h3>Failures</h3>{})",
      problem.target.name(), name(problem.cache),
      problem.workload.is_verified()
          ? ""
          : "Unverified: it has no reference, so no error was measured. ",
      std::ssize(trials) == kMostTrials
          ? fmt::format("Only the first {} trials are shown.", kMostTrials)
          : "",
      finalists_table(finalists), time_against_error(families).html(),
      has_roof ? roofline(problem, finalists[0]).html() : Html(), families_table(families),
      failures_list(trials));
}

std::string workload_page(const Store& store, const Workload& workload, const Families& families) {
  const std::vector<Problem> tuned = store.finals.tuned(workload);
  ProblemSections sections(store, families);
  Html body;
  for (const Target& target : store.finals.targets()) {
    for (const Cache cache : {Cache::warm, Cache::cold}) {
      const Problem problem{workload, target, cache};
      if (std::ranges::count(tuned, problem) > 0 ||
          !store.trials.list({workload, target.name(), cache, 0, 0, 1}).empty())
        body += Html("<section>{}</section>", sections.of(problem, 0));
    }
  }
  if (body.text().empty()) body = Html(R"(<p class="quiet">It has not been tuned.</p>)");
  return linked_page(to_text(workload), Html("<h1>{}</h1>{}", to_text(workload), body));
}

}  // namespace hone
