#include "client/model/session.h"

#include "base/parallel.h"
#include "client/model/arrays.h"
#include "client/output/output.h"
#include "client/run/core_lock.h"
#include "client/service/answers.h"
#include "client/service/service.h"
#include "graph/run/records.h"
#include "graph/run/remote.h"
#include "kernels/lookup/lookup.h"
#include "kernels/lookup/roofline.h"
#include "kernels/runtime/discovery.h"
#include "kernels/space/catalog.h"
#include "kernels/verify/check_once.h"
#include "schema/workload_text.h"

namespace hone {

std::shared_ptr<const graph::Lowered> read_whole_model(const Options& options) {
  if (options.inputs.size() != 1)
    reject("this command takes one model, not {}", options.inputs.size());
  const Path file = options.inputs[0];
  const InputSizes& given = options.model;
  const SizeRanges& dims = given.ranges;
  const FileBytes bytes(read_file(file, kMaxModelBytes));
  InputSizes sizes = given;
  if (dims.empty() && std::filesystem::is_regular_file(options.input_arrays))
    take_open_sizes(stated_ports(bytes.view(), file, sizes).inputs, options.input_arrays, sizes);
  const graph::GraphAt reader = onnx_reader(bytes, file, sizes);
  const std::shared_ptr<const graph::Graph> graph = reader(largest_sizes(dims));
  for (const std::string& note : graph->notes()) remark(fmt::format("{}: {}", file.string(), note));
  try {
    std::shared_ptr<const graph::Lowered> model =
        dims.empty() ? graph::lower(graph) : graph::lower(dims, reader);
    graph::make_plan(model, {}, options.choices()[0].backend());
    return model;
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", file.string(), error.what());
  }
}

ModelSession::ModelSession(std::shared_ptr<const graph::Lowered> model, Options options,
                           bool takes_times)
    : options_(std::move(options)),
      usual_(graph::make_plan(std::move(model), {}, options_.choices()[0].backend())),
      key_(graph::plan_key(*usual_, options_.settings)) {
  options_.settings.cache = options_.cache.value_or(Cache::cold);
  // Any workload's answer says which target the options mean.
  Options any = options_;
  any.settings = {};
  any.require_exact = false;
  const TargetChoice choice = options_.choices()[0];
  const std::vector<Target> local = local_targets(choice);
  if (matching_targets(choice, local).empty()) need_ = Need::state;
  target_ =
      answers_for({{Roofline::probes({}, DataType::f32)[1]}}, any, false, need_)[0].problem.target;
  const Backend& backend = backend_of(target_.backend);
  const bool runs_here = std::ranges::count(local, target_.isa, &Target::isa) > 0;
  is_remote_ =
      !backend.has_addresses() || (!(takes_times ? is_on_target() : runs_here) && has_worker());
  if (!is_remote_ && !runs_here) {
    fail(
        "this machine cannot run, and so cannot check, a model for {}, and no worker with that "
        "target is attached; `hone doctor` and `hone workers` say what there is",
        target_.name());
  }
  if (!is_remote_ && !is_host(target_.backend))
    device_ = backend.device_for({.features = {target_.isa}}, target_).value();
  for (const auto& [workload, count] : usual_->workloads())
    validate_max_error(options_.settings.max_error, workload);
}

bool ModelSession::is_on_target() const {
  return std::ranges::any_of(local_targets(options_.choices()[0]),
                             [&](const Target& own) { return own.serves(target_); });
}

bool ModelSession::has_worker() const {
  return std::ranges::any_of(
      open_service(options_, Need::state)->workers(), [&](const WorkerStatus& worker) {
        return std::ranges::any_of(worker.info.targets,
                                   [&](const Target& offer) { return offer.serves(target_); });
      });
}

graph::Worker ModelSession::worker() const {
  return [options = std::make_shared<Options>(options_), target = target_](
             const PlanRun& run, const std::string& data) {
    catch_stop_signals();
    return open_service(*options, Need::server)->run_plan(target, run, data);
  };
}

std::vector<Outcome> ModelSession::check_remotely(const std::vector<Answer>& answers,
                                                  PlanRun::Purpose purpose) const {
  if (answers.empty()) return {};
  PlanRun run{.purpose = purpose};
  for (const Answer& answer : answers)
    run.kernels.push_back(
        graph::described(answer, purpose == PlanRun::Purpose::probe
                                     ? default_max_error(answer.problem.workload.out)
                                     : options_.settings.max_error_for(answer.problem.workload)));
  return worker()(run, "").outcomes;
}

// A worker gets only what the server generates, which the code of a stale best is not.
Answer ModelSession::current(Answer answer) const {
  const Catalog catalog = Catalog::of_every_family(answer.problem.workload, target_);
  if (!catalog.contains(answer.kernel.candidate))
    return default_for(answer.problem.workload, "its best config is no longer valid");
  answer.kernel.program = catalog.generate(answer.kernel.candidate);
  return answer;
}

std::shared_ptr<const graph::Plan> ModelSession::plan(const Config& choices) const {
  return choices.empty() || choices == usual_->choices
             ? usual_
             : graph::make_plan(usual_->model, choices, usual_->backend);
}

std::optional<PlanRecord> ModelSession::stored_record() const {
  std::optional<PlanRecord> record =
      open_service(options_, Need::records)->plan(target_.name(), key_);
  if (!record) return std::nullopt;
  for (const auto& [workload, count] : plan(record->choices)->workloads()) {
    if (!graph::planned_answer(*record, problem(workload))) return std::nullopt;
  }
  return record;
}

std::vector<Answer> ModelSession::best_answers(const graph::Plan& plan,
                                               const std::optional<PlanRecord>& record) const {
  if (plan.steps.empty()) return {};
  if (!record) return answers_for(plan.workloads(), options_, true, need_);
  std::vector<Answer> answers;
  for (const auto& [workload, count] : plan.workloads())
    answers.push_back(graph::planned_answer(*record, problem(workload)).value());
  return answers;
}

Answer ModelSession::default_for(const Workload& workload, std::string note) const {
  const JobSettings& settings = options_.settings;
  return default_answer({problem(workload), settings.max_error_for(workload), settings.family},
                        std::move(note));
}

std::vector<Answer> ModelSession::default_answers(const graph::Plan& plan) const {
  std::vector<Answer> answers;
  for (const auto& [workload, count] : plan.workloads())
    answers.push_back(default_for(workload, ""));
  return answers;
}

graph::Kernels ModelSession::build(const std::vector<Answer>& answers, bool tentative) {
  graph::Kernels kernels;
  if (is_remote_) {
    const graph::Worker elsewhere = worker();
    for (const Answer& answer : answers)
      kernels[to_text(answer.problem.workload)] =
          std::make_shared<graph::LoadedKernel>(current(answer), elsewhere);
    return kernels;
  }
  const DeviceLock cores = lock_cores();
  std::vector<std::optional<Library>> libraries(answers.size());
  parallel_for(std::ssize(answers), INT64_MAX, [&](int64_t i) {
    throw_if_stopped();
    try {
      libraries[i] = cache_.build(answers[i].kernel.program, {}, device_.number);
    } catch (const CompileError& error) {
      if (!tentative)
        fail("the kernel for '{}' does not compile: {}", to_text(answers[i].problem.workload),
             printable(error.what(), 2000));
    }
  });
  for (size_t i = 0; i < answers.size(); ++i) {
    if (std::optional<Library>& library = libraries[i])
      kernels[to_text(answers[i].problem.workload)] =
          std::make_shared<graph::LoadedKernel>(answers[i], *std::move(library), device_);
  }
  return kernels;
}

graph::LoadedPlan ModelSession::load(std::shared_ptr<const graph::Plan> plan,
                                     const std::vector<Answer>& answers) {
  return {std::move(plan), build(answers), &constants_};
}

std::map<std::string, std::string> ModelSession::faults_of(const graph::Kernels& kernels) {
  const std::vector all(kernels.begin(), kernels.end());
  std::vector<std::string> reasons(all.size());
  if (is_remote_) {
    std::vector<Answer> answers(all.size());
    std::ranges::transform(all, answers.begin(),
                           [](const auto& each) { return each.second->answer; });
    if (!all.empty()) remark(fmt::format("verifying {} kernels on {}", all.size(), target_.name()));
    const std::vector<Outcome> outcomes = check_remotely(answers, PlanRun::Purpose::verify);
    for (size_t i = 0; i < all.size(); ++i) {
      if (!outcomes.at(i).ok())
        reasons[i] = fmt::format("{}: {}", name(outcomes[i].status), outcomes[i].reason);
    }
  } else {
    const DeviceLock cores = lock_cores();
    parallel_for(std::ssize(all), INT64_MAX, [&](int64_t i) {
      throw_if_stopped();
      const graph::LoadedKernel& kernel = *all[i].second;
      const Program& program = kernel.answer.kernel.program;
      try {
        check_once(program, kernel.library.path, {}, kernel.device,
                   options_.settings.max_error_for(program.workload), cache_);
      } catch (const Error& error) {
        reasons[i] = error.what();
      }
    });
  }
  throw_if_stopped();
  std::map<std::string, std::string> faults;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!reasons[i].empty()) faults[all[i].first] = reasons[i];
  }
  return faults;
}

graph::LoadedPlan ModelSession::checked(const graph::LoadedPlan& plan) {
  std::vector<Answer> defaults;
  for (const auto& [text, reason] : faults_of(plan.kernels())) {
    defaults.push_back(
        default_for(plan.kernels().at(text)->answer.problem.workload,
                    "this is the default config, since another did not pass: " + reason));
  }
  const graph::Kernels kernels = build(defaults);
  for (const auto& [text, reason] : faults_of(kernels))
    fail("the kernel for '{}' failed its check: {}", text, reason);
  for (const auto& [text, kernel] : kernels)
    remark(fmt::format("'{}': {}", text, kernel->answer.note));
  return replace(plan, kernels);
}

graph::LoadedPlan ModelSession::best_known(const std::optional<PlanRecord>& record) {
  const std::shared_ptr<const graph::Plan> chosen = plan(record ? record->choices : Config{});
  return checked(load(chosen, best_answers(*chosen, record)));
}

}  // namespace hone
