// The commands on whole models. Their JSON keys are a public interface; see docs/models.md.
#include <algorithm>

#include "client/commands/commands.h"
#include "client/export/folder.h"
#include "client/model/built_library.h"
#include "client/model/step_times.h"
#include "client/model/tuning.h"
#include "client/output/destination.h"
#include "client/output/output.h"
#include "client/output/table.h"
#include "client/run/core_lock.h"
#include "graph/export/model_library.h"
#include "graph/run/remote.h"
#include "kernels/lookup/roofline.h"
#include "kernels/runtime/backend.h"

namespace hone {
namespace {

constexpr double kProfileSeconds = 1;

// A size that changes with the ranges is a text.
Json ports_json(const std::vector<graph::Port>& ports, const graph::Samples* samples = nullptr) {
  Json list = Json::array();
  for (const auto& [port, tensor, slots] : ports) {
    Json shape = tensor.shape;
    for (size_t axis = 0; samples != nullptr && axis < slots.size(); ++axis) {
      const auto [least, most] = samples->formulas.ends_of(slots[axis]);
      if (least < most) shape[axis] = samples->formulas.text(slots[axis]);
    }
    list.push_back({{"name", port},
                    {"dtype", name(tensor.element)},
                    {"shape", shape},
                    {"bytes", tensor.bytes()}});
  }
  return list;
}

Json plan_json(const ModelSession& session, const graph::LoadedPlan& plan) {
  Json json = {{"target", session.target().name()},
               {"isa", session.target().isa},
               {"threads", session.target().threads},
               {"key", session.key()},
               {"choices", to_json(plan.plan().choices)},
               {"workspace_bytes", plan.arena().bytes},
               {"live_bytes", plan.arena().live_bytes},
               {"weights_bytes", plan.weight_bytes()},
               {"steps", Json::array()}};
  for (const graph::PlanStep& step : plan.plan().steps) {
    const Answer& answer = plan.kernels().at(step.text)->answer;
    json["steps"].push_back({{"name", step.name},
                             {"workload", step.text},
                             {"match", name(answer.match)},
                             {"family", answer.kernel.candidate.family},
                             {"config", to_json(answer.kernel.candidate.config)}});
  }
  return json;
}

Json tuned_json(const ModelSession& session, const graph::LoadedPlan& plan,
                const PlanRecord& record) {
  const auto figure = [](double time_us) { return time_us > 0 ? Json(time_us) : Json(); };
  Json json = {{"time_us", figure(record.time_us)},
               {"untuned_us", figure(record.untuned_us)},
               {"job", record.job > 0 ? Json(record.job) : Json()}};
  json.update(plan_json(session, plan));
  return json;
}

std::string bytes_text(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e6 ? fmt::format("{:.1f} kB", size / 1e3) : fmt::format("{:.1f} MB", size / 1e6);
}

std::string memory_line(const graph::LoadedPlan& plan) {
  return fmt::format("  memory  {} of weights, and a workspace of {}\n",
                     bytes_text(plan.weight_bytes()), bytes_text(plan.arena().bytes));
}

std::string heading(const ModelSession& session, const graph::LoadedPlan& plan) {
  const bool is_mean = plan.plan().model->samples && session.options().input_arrays.empty();
  return fmt::format("{} on {}: {} steps{}\n", session.options().inputs[0], session.target().name(),
                     plan.plan().steps.size(),
                     is_mean ? ", with times that are means over the ranges" : "");
}

std::string time_line(const PlanRecord& record) {
  if (record.time_us == 0) return "  time    not measured, since this machine is not the target\n";
  if (record.time_us == record.untuned_us)
    return fmt::format("  time    {}, untuned\n", time_text(record.time_us));
  return fmt::format("  time    {} tuned, {} untuned ({:.2f}x)\n", time_text(record.time_us),
                     time_text(record.untuned_us), record.untuned_us / record.time_us);
}

std::optional<GivenInputs> given_inputs(const graph::Lowered& model, const Options& options) {
  if (options.input_arrays.empty()) return std::nullopt;
  return read_arrays(model, options.input_arrays);
}

// The widest instruction set comes first. Each is refused, if it has to be, before any is tuned.
std::deque<ModelSession> sessions_for(const std::shared_ptr<const graph::Lowered>& model,
                                      Options options) {
  std::vector<std::string> isas;
  for (const std::string& piece : split(options.isa, ',')) {
    const std::string& isa = isas.emplace_back(trim(piece));
    if (std::ranges::count(isas, isa) > 1 || (isa.empty() && !options.isa.empty()))
      reject("--isa {} is not a list of different instruction sets, such as avx2,avx512",
             printable(options.isa));
  }
  if (isas.size() > 1 && !is_host(options.choices()[0].backend()))
    reject("--isa takes a list only for a CPU");
  std::ranges::stable_sort(isas, std::greater(), [](const std::string& isa) {
    return backend_of(kHostBackend).rank_of_isa(isa);
  });
  std::deque<ModelSession> sessions;
  for (const std::string& isa : isas) {
    options.isa = isa;
    sessions.emplace_back(model, options);
  }
  return sessions;
}

TunedModel settled(ModelSession& session, Stopwatch& stopwatch) {
  const Options& options = session.options();
  const std::optional<PlanRecord> record = session.stored_record();
  if (options.tuning_seconds > 0 && (!record || options.retunes)) {
    remark(fmt::format("tuning for {} on {}", clock_text(options.tuning_seconds),
                       session.target().name()));
    return tune_model(session, stopwatch, options.tuning_seconds);
  }
  if (record && options.tuning_seconds > 0)
    remark("the database has this model, so nothing is tuned; --retune tunes it again");
  graph::LoadedPlan plan = session.best_known(record);
  PlanRecord figures = record ? *record : measured_record(session, stopwatch, plan);
  return {std::move(plan), std::move(figures)};
}

// Holds the library to the kernels that were checked, unless it is null since it cannot run here.
// Raises each plan's error against the plain graph to what it is on the stopwatch's inputs.
void check_library(const Options& options, const Path* folder,
                   const std::vector<graph::LoadedPlan>& plans, Stopwatch& stopwatch,
                   Values& errors) {
  const graph::Lowered& model = *plans[0].plan().model;
  const Shape& sizes = stopwatch.sizes();
  std::vector<Arrays> outputs;
  outputs.reserve(plans.size());
  for (const graph::LoadedPlan& plan : plans) outputs.push_back(stopwatch.run(plan));
  if (folder != nullptr &&
      outputs_of_library(options.name, *folder, model, stopwatch.inputs(), sizes) != outputs[0])
    fail("the library does not give the outputs of the kernels that were checked");
  std::vector<Values> inputs;
  for (const graph::Port& port : model.at(model.inputs, sizes))
    inputs.push_back(decode(port.tensor, stopwatch.inputs()[inputs.size()]));
  const std::vector<Values> reference = graph::plain_outputs(*model.graph_at(sizes), inputs);
  for (size_t i = 0; i < plans.size(); ++i)
    errors[i] =
        std::max(errors[i], error_against(model.at(model.outputs, sizes), outputs[i], reference));
}

// This is for libhone, ONNX Runtime and PyTorch, which load a plan from the database.
int tune_only(const Options& options) {
  const std::shared_ptr<const graph::Lowered> model = read_whole_model(options);
  Stopwatch stopwatch(*model, given_inputs(*model, options));
  Json json = {{"model", Path(options.inputs[0]).filename().string()}};
  std::string text;
  for (ModelSession& session : sessions_for(model, options)) {
    const auto [plan, record] = settled(session, stopwatch);
    json["plans"].push_back(tuned_json(session, plan, record));
    text += heading(session, plan) + time_line(record) + memory_line(plan);
  }
  print(options.json ? json_text(json) : text);
  return 0;
}

void refuse_options_of_layers(const Options& options) {
  const bool has_files =
      std::ranges::any_of(options.tensors, [](const auto& entry) { return !entry.second.empty(); });
  const bool names_family =
      !options.settings.family.empty() && options.settings.family != kPlainSums;
  if (has_files || names_family || !options.quant.empty() || !options.knobs.empty() ||
      options.model.layout || options.model.dtype) {
    reject(
        "a whole model runs with --inputs and --outputs; --input, --output, --weights, --bias, "
        "--add, --quant, --set, --family, --layout and --dtype are for one layer");
  }
}

}  // namespace

int compile_command(const Options& options) {
  if (options.retunes && options.tuning_seconds == 0)
    reject("--retune and --time 0 cannot go together");
  if (options.name.empty() && options.out.empty()) return tune_only(options);
  check_destination(options.name, options.out, true);
  check_output(options.out, Output::model, options);
  const std::shared_ptr<const graph::Lowered> model = read_whole_model(options);
  Stopwatch stopwatch(*model, given_inputs(*model, options));
  std::deque<ModelSession> sessions = sessions_for(model, options);
  const Target& target = sessions[0].target();
  const Architecture architecture =
      backend_of(target.backend).host_architecture(target, options.architecture);
  sessions[0].cache().compiler(architecture);  // Without one, nothing is tuned in vain.
  std::vector<graph::LoadedPlan> plans;
  std::vector<PlanRecord> records;
  for (ModelSession& session : sessions) {
    auto [plan, record] = settled(session, stopwatch);
    if (plan.is_remote()) graph::fetch_packed_weights(plan);
    plans.push_back(std::move(plan));
    records.push_back(std::move(record));
  }

  remark("building the library, and checking it against the plain graph");
  DeviceLock cores = lock_cores();
  const ScratchFolder staged;
  graph::write_model_library(options.name, plans, staged.path(), architecture, sessions[0].cache());
  if (std::ranges::any_of(sessions, &ModelSession::is_remote)) cores.release();
  const bool runs_here =
      architecture == kHostArchitecture && (!sessions[0].is_remote() || sessions[0].is_on_target());
  const Path* library = runs_here ? &staged.path() : nullptr;
  Values errors(plans.size());
  check_library(options, library, plans, stopwatch, errors);
  const std::vector<Shape> spread = timed_sizes(model->dims());
  for (size_t i = 0; i < 2 && i + 1 < spread.size() && options.input_arrays.empty(); ++i) {
    Stopwatch smaller(*model, spread[i]);
    check_library(options, library, plans, smaller, errors);
  }

  Json manifest = {{"generator", "hone"},
                   {"name", options.name},
                   {"architecture", name(architecture)},
                   {"model", Path(options.inputs[0]).filename().string()},
                   {"weights", options.name + ".weights"},
                   {"inputs", ports_json(model->inputs, model->samples.get())},
                   {"outputs", ports_json(model->outputs, model->samples.get())},
                   {"dims", to_json(model->dims())}};
  std::string text;
  for (size_t i = 0; i < plans.size(); ++i) {
    const double error = errors[i];
    Json plan = tuned_json(sessions[i], plans[i], records[i]);
    plan["error"] = error;
    manifest["plans"].push_back(plan);
    text +=
        heading(sessions[i], plans[i]) + time_line(records[i]) + memory_line(plans[i]) +
        fmt::format("  error   {:.1e} of the largest output, against the plain graph in float64\n",
                    error);
  }
  write_file(staged.path() / kManifest, json_text(manifest));
  throw_if_stopped();
  install_export(staged.path(), options.name, options.out);
  cores.release();  // A pager may hold up the printing.
  print(options.json ? json_text(manifest) : text);
  remark(fmt::format("wrote {0}.h, {0}.weights, lib{0}.so and their sources to {1}", options.name,
                     options.out.string()));
  return 0;
}

int run_model_command(const Options& options) {
  refuse_options_of_layers(options);
  if (options.output_arrays.empty()) reject("--outputs is required: the .npz file to write");
  check_output(options.output_arrays, Output::arrays, options);
  const std::shared_ptr<const graph::Lowered> model = read_whole_model(options);
  Stopwatch stopwatch(*model, read_arrays(*model, options.input_arrays));
  ModelSession session(model, options, false);
  const graph::LoadedPlan plan = session.best_known(session.stored_record());
  // A worker on this machine could not run the model while the command held the cores.
  DeviceLock cores = session.is_remote() ? DeviceLock() : lock_cores();
  const Arrays& outputs = stopwatch.run(plan);
  cores.release();  // The output may be a pipe that nobody reads.
  const std::vector<graph::Port> ports = model->at(model->outputs, stopwatch.sizes());
  write_arrays(ports, outputs, options.output_arrays);

  Json json = {{"output", options.output_arrays.string()}, {"outputs", ports_json(ports)}};
  json.update(plan_json(session, plan));
  std::vector<std::string> listed;
  listed.reserve(ports.size());
  for (const auto& [port, tensor, slots] : ports)
    listed.push_back(fmt::format("{} {}", printable(port), shape_text(tensor.shape)));
  print(options.json
            ? json_text(json)
            : fmt::format("wrote {} ({})\n", options.output_arrays.string(), join(listed, ", ")));
  return 0;
}

int profile_command(const Options& options) {
  const std::shared_ptr<const graph::Lowered> model = read_whole_model(options);
  Stopwatch stopwatch(*model, given_inputs(*model, options));
  ModelSession session(model, options);
  if (!session.can_time())
    reject("this machine is not {}, and no worker with that target is attached",
           session.target().name());
  const std::optional<PlanRecord> record = session.stored_record();
  if (!record) remark("the database does not have this model as a whole; `hone compile` tunes it");
  const graph::LoadedPlan plan = session.best_known(record);
  const PlanTimes times = stopwatch.time({&plan}, kProfileSeconds)[0];
  const std::vector<StepTime> steps = step_times(session, plan, times);

  Json json = {{"model", options.inputs[0]}, {"time_us", times.total_us}};
  json.update(plan_json(session, plan));
  Table table({"node", "family", ">time", ">share", ">roofline", ">of that speed"});
  double least_us = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepTime& step = steps[i];
    json["steps"][i].update({{"time_us", step.time_us}, {"least_us", step.least_us}});
    table.add(
        {printable(step.name, 48), step.family, time_text(step.time_us),
         fmt::format("{:.1f}%", 100 * step.time_us / times.total_us), time_text(step.least_us),
         share_of_roof(step.least_us, step.time_us).value_or("sets it")},
        {step.workload});
    least_us += step.least_us;
  }
  json["least_us"] = least_us;
  print(options.json ? json_text(json)
                     : table.text() + heading(session, plan) +
                           fmt::format("  time    {}, and {} at the roofline\n",
                                       time_text(times.total_us), time_text(least_us)) +
                           memory_line(plan));
  return 0;
}

}  // namespace hone
