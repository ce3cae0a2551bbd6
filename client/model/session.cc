#include "client/model/session.h"

#include "base/parallel.h"
#include "client/model/arrays.h"
#include "client/output/output.h"
#include "client/run/core_lock.h"
#include "client/service/answers.h"
#include "client/service/service.h"
#include "graph/run/records.h"
#include "kernels/lookup/lookup.h"
#include "kernels/lookup/roofline.h"
#include "kernels/runtime/discovery.h"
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

ModelSession::ModelSession(std::shared_ptr<const graph::Lowered> model, Options options)
    : options_(std::move(options)),
      usual_(graph::make_plan(std::move(model), {}, options_.choices()[0].backend())),
      key_(graph::plan_key(*usual_, options_.settings)) {
  options_.settings.cache = options_.cache.value_or(Cache::cold);
  // Any workload's answer says which target the options mean.
  Options any = options_;
  any.settings = {};
  any.require_exact = false;
  const Answer probe = answers_for({{Roofline::probes({}, DataType::f32)[1]}}, any, false)[0];
  target_ = probe.problem.target;
  if (std::ranges::count(local_targets(options_.choices()[0]), target_.isa, &Target::isa) == 0) {
    fail(
        "this machine cannot run, and so cannot check, a model for {}; `hone doctor` says what it "
        "has",
        target_.name());
  }
  if (!is_host(target_.backend))
    device_ = backend_of(target_.backend).device_for({.features = {target_.isa}}, target_).value();
  for (const auto& [workload, count] : usual_->workloads())
    validate_max_error(options_.settings.max_error, workload);
}

bool ModelSession::is_on_target() const {
  return std::ranges::any_of(local_targets(options_.choices()[0]),
                             [&](const Target& own) { return own.serves(target_); });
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
  if (!record) return answers_for(plan.workloads(), options_);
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
  graph::Kernels kernels;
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
  const DeviceLock cores = lock_cores();
  const std::vector all(kernels.begin(), kernels.end());
  std::vector<std::string> reasons(all.size());
  parallel_for(std::ssize(all), INT64_MAX, [&](int64_t i) {
    throw_if_stopped();
    const auto& [answer, library, device, executable] = *all[i].second;
    const Program& program = answer.kernel.program;
    try {
      check_once(program, library.path, {}, device,
                 options_.settings.max_error_for(program.workload), cache_);
    } catch (const Error& error) {
      reasons[i] = error.what();
    }
  });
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
