#include "worker/evaluator.h"

#include <algorithm>

#include "base/clock.h"
#include "base/numbers.h"
#include "kernels/runtime/backend.h"
#include "kernels/runtime/device_lock.h"
#include "kernels/verify/referee.h"
#include "schema/custom/definition.h"
#include "schema/machine_fault.h"
#include "schema/workload_text.h"
#include "worker/timing/steal.h"

namespace hone {
namespace {

using Step = RunnerRequest::Step;

constexpr int kLeastRounds = 3;
constexpr int kMostThrottledTries = 3;
constexpr int kMostFinalRounds = 200;
constexpr double kFinalTurnSeconds = 0.004;

// Samples that are spread wider than this have no median worth the name.
constexpr double kMostSpread = 0.5;
// A contended race is run once more, unless it took this much longer than it was given.
constexpr double kMostRepeatedSeconds = 1;

// The float64 reference is slower than a kernel, and so is the start of a vendor's library.
constexpr double kReferenceSlowness = 10;

// The yardstick only has to be right: within so many times its type's bound, not the job's.
constexpr double kYardstickSlack = 10;

// The runner has a custom kernel's definition already, and that can be megabytes.
std::string text_for_runner(Program program) {
  if (auto* kernel = program.workload.attributes.as<Custom>()) kernel->definition.reset();
  program.trusted.clear();
  return to_json_text(program);
}

}  // namespace

Evaluator::Evaluator(CompileCache& cache, Path runner_program, int parallel_builds, Device device,
                     Cooling cooling)
    : cache_(cache),
      runner_program_(std::move(runner_program)),
      parallel_builds_(parallel_builds),
      device_(std::move(device)),
      cooling_(std::move(cooling)) {}

Binaries Evaluator::build(const Lease& lease, const KeepWaiting& keep_waiting) try {
  return build_for_another(lease, cache_, parallel_builds_, keep_waiting, wait_observer_);
} catch (const Recalled&) {
  return {};
}

void Evaluator::evaluate(const Lease& lease, const Reporter& report,
                         const KeepWaiting& keep_waiting) {
  lease_ = &lease;
  keep_waiting_ = keep_waiting;
  prepared_.reset();
  trusted_.reset();
  subjects_.clear();
  for (const LeaseEntry& entry : lease.entries) {
    subjects_.push_back({subjects_.size(), &entry.program, entry.max_error});
  }
  if (lease.yardstick && lease.yardstick->id() != failed_yardstick_) {
    subjects_.push_back({subjects_.size(), &*lease.yardstick,
                         kYardstickSlack * default_max_error(lease.yardstick->workload.out)});
  }
  if (lease.trusted() != nullptr) trusted_ = {.program = lease.trusted()};
  try {
    carry_out(report);
  } catch (const Recalled&) {
    // What was reported stands.
  }
  builder_ = nullptr;
  if (runner_ && !runner_->is_sound()) runner_.reset();
  subjects_.clear();
  trusted_.reset();
}

// Nothing compiles on a chip that is being timed, but a GPU that is apart from the cores is timed
// while the next kernels build.
void Evaluator::carry_out(const Reporter& report) {
  std::optional<DeviceLock> cores(std::in_place);
  if (!cores->acquire(DeviceLock::Use::building, keep_waiting_, wait_observer_)) throw Recalled();
  std::vector<const Program*> programs(subjects_.size());
  for (const Subject& subject : subjects_) programs[subject.slot] = subject.program;
  // The first entry needs the yardstick.
  std::rotate(programs.begin(), programs.begin() + std::ssize(lease_->entries), programs.end());
  if (trusted_) programs.insert(programs.begin(), trusted_->program);
  const std::optional<Program> referee = referee_for(*programs.back());
  if (referee) programs.insert(programs.begin(), &*referee);
  // However this ends, the compilers are gone before the cores are given up.
  Builder builder(programs, lease_->binaries, cache_, parallel_builds_, device_.number);
  builder_ = &builder;
  if (trusted_) await_build(*trusted_);
  referee_ = referee ? builder.take(&*referee, keep_waiting_).library : std::nullopt;
  if (device_.address.empty()) {
    for (Subject& subject : subjects_) await_build(subject);
    cores.reset();
  }
  lease_->phase == Phase::search ? search(report) : finals(report);
}

void Evaluator::await_build(Subject& subject) {
  if (subject.build) return;
  subject.build = builder_->take(subject.program, keep_waiting_);
  if (!subject.build->library) subject.outcome = subject.build->failure;
  if (subject.program->backend != device_.backend) {
    subject.outcome = failure(Status::infeasible, fmt::format("this worker runs only {} Programs",
                                                              name(device_.backend)));
  }
}

void Evaluator::search(const Reporter& report) {
  Subject* yardstick = subjects_.size() > lease_->entries.size() ? &subjects_.back() : nullptr;
  for (size_t entry = 0; entry < lease_->entries.size(); ++entry) {
    Subject& subject = subjects_[entry];
    std::vector<Subject*> field = {&subject};
    if (yardstick != nullptr) field.push_back(yardstick);
    race(field, lease_->timing_seconds / (2 * kLeastRounds), 0, kLeastRounds);
    if (yardstick != nullptr && yardstick->outcome.ok() && subject.outcome.ok()) {
      // A starved yardstick would flatter the entry.
      const bool is_contended = yardstick->outcome.conditions.contended;
      subject.outcome.yardstick_us = is_contended ? 0 : yardstick->outcome.time_us;
      subject.outcome.conditions.contended |= is_contended;
    }
    if (yardstick != nullptr && (yardstick->outcome.status == Status::crash ||
                                 yardstick->outcome.status == Status::timeout)) {
      failed_yardstick_ = yardstick->program->id();
    }
    report({{entry, subject.outcome}});
    if (subject.loaded && runner_->is_sound()) call(subject, {Step::drop});
  }
}

void Evaluator::finals(const Reporter& report) {
  std::vector<Subject*> field(subjects_.size());
  for (Subject& subject : subjects_) field[subject.slot] = &subject;
  race(field, kFinalTurnSeconds, lease_->timing_seconds, kMostFinalRounds);
  std::vector<Report> reports(lease_->entries.size());
  for (size_t entry = 0; entry < reports.size(); ++entry) {
    reports[entry] = {entry, subjects_[entry].outcome};
  }
  report(std::move(reports));
}

// Each failure takes one subject out, and the race starts again without it.
void Evaluator::race(const std::vector<Subject*>& subjects, double turn_seconds, double seconds,
                     int most_rounds) {
  for (Subject* subject : subjects) await_build(*subject);
  DeviceLock lock = DeviceLock::for_device(device_);
  if (!keep_waiting_() || !lock.acquire(DeviceLock::Use::timing, keep_waiting_, wait_observer_))
    throw Recalled();
  std::vector<Subject*> field = subjects;
  bool has_repeated = false;
  for (int tries = 0; tries < kMostThrottledTries;) {
    std::erase_if(field, [](const Subject* subject) { return !subject->outcome.ok(); });
    // A yardstick is not timed for its own sake.
    if (field.empty() || field[0]->slot >= lease_->entries.size()) return;
    const double start = steady_seconds();
    if (!try_race(field, turn_seconds, seconds, most_rounds)) continue;
    const bool is_throttled = field[0]->outcome.conditions.throttled;
    const bool is_contended = std::ranges::any_of(
        field, [](const Subject* subject) { return subject->outcome.conditions.contended; });
    if (is_contended && !is_throttled &&
        steady_seconds() < start + seconds + kMostRepeatedSeconds &&
        !std::exchange(has_repeated, true)) {
      seconds /= 2;
      continue;
    }
    if (!is_throttled || !cooling_.may_recover()) return;
    ++tries;
  }
}

bool Evaluator::try_race(const std::vector<Subject*>& subjects, double turn_seconds, double seconds,
                         int most_rounds) {
  if (const Outcome ready = ready_runner(); !ready.ok()) {
    for (Subject* subject : subjects) subject->outcome = ready;
    return false;
  }
  if (!std::all_of(subjects.begin(), subjects.end(), [&](Subject* each) { return load(*each); })) {
    return false;
  }
  cooling_.await(keep_waiting_);
  std::vector<RoundSamples> sampled(subjects.size());
  std::vector<size_t> disturbed_rounds(subjects.size());
  Conditions conditions;
  const ProcessorTime before = ProcessorTime::now();
  const double end = steady_seconds() + seconds;
  for (int round = 1, last = most_rounds; round <= last; ++round) {
    if (round >= kLeastRounds && steady_seconds() >= end) last = round;
    for (size_t i = 0; i < subjects.size(); ++i) {
      const auto reply =
          call(*subjects[i], {.step = Step::time, .seconds = turn_seconds, .cache = lease_->cache});
      if (!reply) return false;
      sampled[i].push_back(reply->samples.times_us);
      disturbed_rounds[i] += reply->samples.disturbed ? 1 : 0;
      if (round == 1 && i == 1 && subjects[0]->program->vendor.empty() && is_too_slow(sampled))
        last = round;
      // While the clock is still up.
      if (round == last && i + 1 == subjects.size()) conditions = cooling_.conditions();
      // A fault that shows only now and then has had many runs to do so.
      if (round > 1 && round == last && !checks_quickly() && !call(*subjects[i], {Step::inspect}))
        return false;
    }
    cooling_.watch();
    if (!keep_waiting_()) throw Recalled();
  }
  const std::vector<Timing> timings = summarise(sampled);
  const bool was_starved =
      device_.address.empty() && ProcessorTime::now().was_starved_since(before);
  for (size_t i = 0; i < subjects.size(); ++i) {
    subjects[i]->outcome.time_us = timings[i].time_us;
    subjects[i]->outcome.spread = timings[i].spread;
    subjects[i]->outcome.uncertainty = timings[i].uncertainty;
    subjects[i]->outcome.conditions = conditions;
    subjects[i]->outcome.conditions.contended = was_starved ||
                                                2 * disturbed_rounds[i] >= sampled[i].size() ||
                                                timings[i].spread > kMostSpread;
  }
  return true;
}

// This is asked after the first round of an entry and the yardstick.
bool Evaluator::is_too_slow(const std::vector<RoundSamples>& sampled) const {
  return lease_->too_slow > 0 &&
         std::ranges::min(sampled[0][0]) > lease_->too_slow * median(sampled[1][0]);
}

// Whatever a search lets through has the finals to pass.
bool Evaluator::checks_quickly() const {
  return lease_->phase == Phase::search && is_checked_quickly(subjects_[0].program->workload);
}

void Evaluator::rest() {
  runner_.reset();
  reference_file_.clear();
}

Outcome Evaluator::ready_runner() {
  if (prepared_ && (!prepared_->ok() || runner_->is_sound())) return *prepared_;
  if (!runner_ || !runner_->is_sound()) runner_.emplace(runner_program_, reference_file_);
  for (Subject& subject : subjects_) subject.loaded = false;
  const Workload& workload = subjects_[0].program->workload;
  RunnerRequest request{.step = Step::prepare, .text = to_text(workload), .device = device_};
  if (workload.custom() != nullptr) request.definition = custom::definition_of(workload).text;
  reference_file_.assign(workload);
  if (referee_) request.library = referee_->path;
  // A GPU's timeout does not allow for the host's sums.
  const double seconds =
      std::max(lease_->timeout_seconds,
               static_cast<double>(workload.op().steps(workload)) / kSlowestHostRate);
  Outcome outcome = runner_->call(request, kReferenceSlowness * seconds, keep_waiting_).outcome;
  if (outcome.ok() && trusted_) outcome = run_trusted();
  // No candidate has run yet, so none is to blame.
  return prepared_.emplace(
      outcome.ok() ? outcome
                   : failure(Status::infeasible, "no reference result: " + outcome.reason));
}

Outcome Evaluator::run_trusted() {
  if (trusted_->outcome.ok()) {
    call(*trusted_, {.step = Step::trust,
                     .text = text_for_runner(*trusted_->program),
                     .library = trusted_->build->library->path});
  }
  Outcome outcome = trusted_->outcome;
  outcome.reason = "the ReferenceConfig failed: " + outcome.reason;
  return outcome;
}

bool Evaluator::load(Subject& subject) {
  if (subject.loaded) return true;
  const auto reply = call(subject, {.step = Step::load,
                                    .text = text_for_runner(*subject.program),
                                    .library = subject.build->library->path,
                                    .quick = checks_quickly() || !subject.program->vendor.empty()});
  if (reply) subject.outcome = reply->outcome;
  return subject.loaded = reply.has_value();
}

// Empty, with the failure noted in the subject, unless the step succeeded.
std::optional<RunnerReply> Evaluator::call(Subject& subject, RunnerRequest request) {
  request.slot = subject.slot;
  request.max_error = subject.max_error;
  const bool slow = request.step == Step::trust ||
                    (request.step == Step::load && !subject.program->vendor.empty());
  RunnerReply reply = runner_->call(
      request, lease_->timeout_seconds * (slow ? kReferenceSlowness : 1), keep_waiting_);
  if (reply.outcome.ok()) return reply;
  subject.outcome = reply.outcome;
  // Any library in the runner can bring it down, if its file has been damaged since the build.
  for (const Subject& each : subjects_) {
    if (each.build && each.build->library && !each.build->library->is_intact())
      subject.outcome = machine_fault(each.build->library->path.string() + " changed while in use");
  }
  return std::nullopt;
}

}  // namespace hone
