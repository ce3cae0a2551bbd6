#include <algorithm>

#include "base/signals.h"
#include "client/commands/commands.h"
#include "client/export/folder.h"
#include "client/export/library.h"
#include "client/import/npy.h"
#include "client/output/destination.h"
#include "client/output/model_report.h"
#include "client/output/output.h"
#include "client/run/checked_kernel.h"
#include "client/run/core_lock.h"
#include "client/run/tensor_files.h"
#include "client/service/answers.h"
#include "kernels/runtime/discovery.h"
#include "kernels/runtime/refusals.h"
#include "kernels/space/catalog.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

bool has_knobs(const Space& space, const Config& settings) {
  return std::count_if(space.knobs().begin(), space.knobs().end(), [&](const Knob& knob) {
           return settings.contains(knob.name);
         }) == std::ssize(settings);
}

void require_built_in(const Workload& workload, const char* command) {
  if (workload.custom() == nullptr) return;
  reject(
      "`hone {}` does not take a kernel of your own; `hone best` gives its config, and libhone "
      "runs it",
      command);
}

// Lookup's answer, changed by --set. Knobs that its family lacks lead to a family that has them.
Answer kernel_to_run(const Workload& workload, Options options) {
  Answer answer = answers_for({{workload}}, options)[0];
  const Config settings = parse_config(join(options.knobs, " "));
  if (settings.empty()) return answer;
  const Catalog catalog(workload, answer.problem.target, options.settings.family);
  std::vector<std::string> suitable;
  for (const Catalog::Entry& entry : catalog.entries()) {
    if (has_knobs(entry.space, settings)) suitable.push_back(entry.family->name());
  }
  const auto own = std::find(suitable.begin(), suitable.end(), answer.kernel.candidate.family);
  if (own == suitable.end() && !suitable.empty()) {
    options.settings.family = suitable.front();
    answer = answers_for({{workload}}, options)[0];
  }
  const Candidate candidate = catalog.with_settings(answer.kernel.candidate, settings);
  return {.problem = answer.problem, .kernel = {candidate, catalog.generate(candidate)}};
}

}  // namespace

int run_command(const Options& options) {
  if (!options.input_arrays.empty() || !options.output_arrays.empty())
    return run_model_command(options);
  if (options.tensors.at(Role::output).empty() && std::ranges::any_of(options.inputs, is_model))
    reject("a model runs with --inputs X.npz --outputs Y.npz");
  const Workload asked = read_one_workload(options.inputs, options.model);
  require_built_in(asked, "run");
  check_output(options.tensors.at(Role::output), Output::tensor, options);
  Answer answer = kernel_to_run(asked, options);
  const Shape sizes = sizes_in_files(asked, options.tensors);
  const Workload workload = at_sizes(asked, sizes);
  const TensorBytes inputs = read_tensors(workload, options.tensors, options.quant);
  DeviceLock cores = lock_cores();
  CompileCache cache;
  const TensorBytes results =
      CheckedKernel::or_default(answer, options.settings, cache).run(inputs, sizes);
  if (workload.quant == Quant::minmax) require_accepted_run(results.at(Role::max_output).data());
  const Tensor output = tensor_of(workload, Role::output);
  const Path& path = options.tensors.at(Role::output);
  throw_if_stopped();
  cores.release();  // The output may be a pipe that nobody reads.
  write_file(path, to_npy(output, results.at(Role::output)));

  if (!answer.note.empty()) remark(answer.note);
  Json json = to_json(answer);
  if (!options.knobs.empty()) json["match"] = "set";
  json["output"] = path.string();
  json["shape"] = output.shape;
  const Candidate& ran = answer.kernel.candidate;
  std::string text = fmt::format("wrote {} ({}) with {} {}\n", path.string(),
                                 shape_text(output.shape), ran.family, to_text(ran.config));
  for (const Tensor& tensor : tensors_of(workload)) {
    const Role role = tensor.role;
    if (tensor.use != Use::output || role == Role::output) continue;
    const double value = decode(tensor, results.at(role))[0];
    json[name(role)] = value;
    text += fmt::format("{} {}\n", name(role), static_cast<float>(value));
  }
  print(options.json ? json_text(json) : text);
  return 0;
}

int export_command(const Options& options) {
  const Inputs inputs = required_inputs(options);
  for (const CountedWorkload& entry : inputs.workloads) require_built_in(entry.workload, "export");
  check_destination(options.name, options.out, false);
  check_output(options.out, Output::library, options);
  std::vector<Answer> answers = answers_for(inputs.workloads, options);
  const Target target = answers.at(0).problem.target;
  const Architecture architecture =
      backend_of(target.backend).host_architecture(target, options.architecture);
  DeviceLock cores = lock_cores();
  const Export library(options.name, inputs);
  CompileCache cache;
  for (Answer& answer : answers) {
    // Another machine's best was verified there, and cannot be again here.
    if (device_for(answer.kernel.program) || !answer.is_vouched_for())
      CheckedKernel::or_default(answer, options.settings, cache);
  }
  const Json manifest = library.write(answers, options.out, architecture, cache);
  cores.release();  // A pager may hold up the printing.
  print(options.json ? json_text(manifest) : answers_table(answers));
  remark(fmt::format("wrote {0}.h, lib{0}.so and their sources to {1}{2}", options.name,
                     options.out.string(),
                     inputs.models.empty() ? "" : ", with the layers' weights"));
  return 0;
}

}  // namespace hone
