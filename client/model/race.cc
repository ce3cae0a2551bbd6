#include "client/model/race.h"

#include <cmath>
#include <deque>
#include <random>
#include <set>

#include "base/clock.h"
#include "base/resources.h"
#include "base/signals.h"
#include "client/output/progress.h"
#include "kernels/space/catalog.h"

namespace hone {
namespace {

constexpr size_t kBuildsOnEachCore = 6;
constexpr double kRoundSeconds = 0.5;
// A challenger has to be faster by this factor, and then again in the next round.
constexpr double kWinningFactor = 0.99;
// A workload with less of the model's time than this is left as it is.
constexpr double kLeastShare = 0.001;
// So many challengers in a row that lose end a workload's race.
constexpr int kMostLosses = 24;
constexpr int kMostDraws = 40;
// The winners' checks need about this share of the time.
constexpr double kShareOfChecks = 0.08;

using Loaded = std::shared_ptr<const graph::LoadedKernel>;

// This is the race for one workload.
class Contest {
 public:
  Contest(const Loaded& first, const JobSettings& settings, const std::vector<Candidate>& leaders)
      : winners_{first},
        catalog_(problem().workload, problem().target, settings.family),
        max_error_(settings.max_error_for(problem().workload)),
        queue_(leaders.begin(), leaders.end()),
        tried_{first->answer.kernel.program.id()} {
    for (const Candidate& guess : catalog_.starting_points(max_error_)) queue_.push_back(guess);
  }

  // A workload that takes more time, and has lost less of late, has more to gain.
  double promise(double time_us) const {
    return losses_ >= kMostLosses ? 0 : time_us / (2 + losses_);
  }

  std::optional<Answer> next(std::mt19937_64& random) {
    for (int draw = 0; draw < kMostDraws; ++draw) {
      const Candidate candidate = queue_.empty() ? neighbour(random) : queue_.front();
      if (!queue_.empty()) queue_.pop_front();
      if (!catalog_.contains(candidate) ||
          catalog_.find(candidate.family)
                  ->family->expected_error(problem().workload, problem().target, candidate.config) >
              2 * max_error_)
        continue;
      Program program = catalog_.generate(candidate);
      if (tried_.insert(program.id()).second)
        return Answer{
            .problem = problem(), .match = Match::exact, .kernel = {candidate, std::move(program)}};
    }
    losses_ = kMostLosses;
    return std::nullopt;
  }

  // A narrow win has to be repeated, so that noise does not choose.
  void judge(const Loaded& challenger, double ratio) {
    constexpr double kClearWin = 0.96;
    const bool is_second = std::exchange(unconfirmed_, nullptr) != nullptr;
    if (ratio >= (is_second ? 1 : kWinningFactor)) {
      ++losses_;
    } else if (is_second || ratio < kClearWin) {
      winners_.push_back(challenger);
      losses_ /= 2;
    } else {
      unconfirmed_ = challenger;
    }
  }

  const Loaded& best() const { return winners_.back(); }
  const Loaded& unconfirmed() const { return unconfirmed_; }
  // The result is false if there is no earlier one.
  bool fall_back() {
    if (winners_.size() == 1) return false;
    winners_.pop_back();
    return true;
  }

 private:
  const Problem& problem() const { return winners_[0]->answer.problem; }

  Candidate neighbour(std::mt19937_64& random) const {
    const Candidate& own = best()->answer.kernel.candidate;
    const Catalog::Entry* entry = catalog_.find(own.family);
    if (entry == nullptr) return own;
    const Space& space = entry->space;
    Ranks ranks = space.ranks_near(own.config);
    for (uint64_t changes = 1 + random() % 2; changes > 0; --changes) {
      const size_t knob = random() % ranks.size();
      const auto step = static_cast<int>(1 + random() % 2) * (random() % 2 == 0 ? 1 : -1);
      ranks[knob] = std::clamp<int>(ranks[knob] + step, 0,
                                    static_cast<int>(space.knobs()[knob].values.size()) - 1);
    }
    space.repair(ranks);
    return {own.family, space.config_of(ranks)};
  }

  std::vector<Loaded> winners_;
  Loaded unconfirmed_;
  Catalog catalog_;
  double max_error_;
  std::deque<Candidate> queue_;
  std::set<std::string> tried_;
  int losses_ = 0;
};

class Race {
 public:
  Race(ModelSession& session, Stopwatch& stopwatch, graph::LoadedPlan plan,
       const Challengers& challengers)
      : session_(session),
        stopwatch_(stopwatch),
        plan_(std::move(plan)),
        times_(stopwatch.time({&plan_}, 0)[0]) {
    for (const auto& [text, time_us] : times_by_workload(plan_.plan(), times_)) {
      if (time_us < kLeastShare * times_.total_us) continue;
      const auto leaders = challengers.find(text);
      contests_.try_emplace(
          text, plan_.kernels().at(text), session.options().settings,
          leaders == challengers.end() ? std::vector<Candidate>() : leaders->second);
    }
  }

  // The result is false once there are no challengers.
  bool run_round(bool builds) {
    graph::Kernels round = builds ? session_.build(draw(), true) : graph::Kernels();
    for (const auto& [text, contest] : contests_) {
      if (contest.unconfirmed()) round[text] = contest.unconfirmed();
    }
    if (round.empty()) return false;
    const graph::LoadedPlan other = session_.replace(plan_, round);
    const std::vector<PlanTimes> both = stopwatch_.time({&plan_, &other}, kRoundSeconds);
    const std::map<std::string, double> ours = times_by_workload(plan_.plan(), times_ = both[0]);
    const std::map<std::string, double> theirs = times_by_workload(plan_.plan(), both[1]);
    for (const auto& [text, kernel] : round)
      contests_.at(text).judge(kernel, theirs.at(text) / ours.at(text));
    trials_ += std::ssize(round);
    take_bests();
    return true;
  }

  graph::LoadedPlan checked_winners() && {
    for (bool has_changed = true; std::exchange(has_changed, false); take_bests()) {
      for (const auto& [text, reason] : session_.faults_of(plan_.kernels()))
        has_changed |= contests_.contains(text) && contests_.at(text).fall_back();
    }
    return session_.checked(plan_);
  }

  std::string state() const {
    return fmt::format("{} trials in the model  {}", trials_, time_text(times_.total_us));
  }

 private:
  std::vector<Answer> draw() {
    const std::map<std::string, double> times = times_by_workload(plan_.plan(), times_);
    std::multimap<double, Contest*, std::greater<>> ranked;
    for (auto& [text, contest] : contests_) {
      if (!contest.unconfirmed() && contest.promise(times.at(text)) > 0)
        ranked.emplace(contest.promise(times.at(text)), &contest);
    }
    // Those with far less promise than the first would only hold up its next challenger.
    constexpr double kLeastPromise = 1.0 / 16;
    std::vector<Answer> answers;
    for (const auto& [promise, contest] : ranked) {
      const size_t cores = usable_processors().size();
      if (answers.size() == kBuildsOnEachCore * cores ||
          (answers.size() % cores == 0 && !answers.empty() &&
           promise < kLeastPromise * ranked.begin()->first))
        break;
      if (std::optional<Answer> answer = contest->next(random_))
        answers.push_back(*std::move(answer));
    }
    return answers;
  }

  void take_bests() {
    graph::Kernels bests;
    for (const auto& [text, contest] : contests_) bests[text] = contest.best();
    plan_ = session_.replace(plan_, bests);
  }

  ModelSession& session_;
  Stopwatch& stopwatch_;
  graph::LoadedPlan plan_;
  PlanTimes times_;
  std::map<std::string, Contest> contests_;
  std::mt19937_64 random_{static_cast<uint64_t>(unix_milliseconds())};
  int64_t trials_ = 0;
};

}  // namespace

std::map<std::string, double> times_by_workload(const graph::Plan& plan, const PlanTimes& times) {
  std::map<std::string, double> sums;
  for (size_t i = 0; i < plan.steps.size(); ++i) sums[plan.steps[i].text] += times.steps_us[i];
  return sums;
}

graph::LoadedPlan race(ModelSession& session, Stopwatch& stopwatch, graph::LoadedPlan plan,
                       const Challengers& challengers, double deadline) {
  const double start = steady_seconds();
  const double end = deadline - kShareOfChecks * (deadline - start);
  Race all(session, stopwatch, std::move(plan), challengers);
  ProgressBar bar;
  double round_seconds = 0;
  for (double now = steady_seconds(); now + round_seconds < end && all.run_round(true);) {
    round_seconds = steady_seconds() - now;
    now += round_seconds;
    bar.show((now - start) / (deadline - start), all.state());
  }
  all.run_round(false);
  return std::move(all).checked_winners();
}

}  // namespace hone
