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
#include "client/run/kernel_arrays.h"
#include "client/run/tensor_files.h"
#include "client/service/answers.h"
#include "client/service/kernel_inputs.h"
#include "kernels/lookup/lookup.h"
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

// Lookup's answer, changed by --set. Knobs that its family lacks lead to a family that has them.
Answer kernel_to_run(const Workload& workload, Options options) {
  Answer answer = answers_for({{workload}}, options)[0];
  const Config settings = parse_config(join(options.knobs, " "));
  if (settings.empty()) return answer;
  const Catalog catalog(answer.kernel.program.workload, answer.problem.target,
                        options.settings.family);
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
  return with_caveat(
      {.problem = answer.problem, .kernel = {candidate, catalog.generate(candidate)}});
}

// Gives what `run` says of any kernel in its JSON, and remarks on its note.
Json announce_run(const Answer& answer, const Path& output, const Options& options) {
  if (!answer.note.empty()) remark(answer.note);
  Json json = to_json(answer);
  if (!options.knobs.empty()) json["match"] = "set";
  json["output"] = output.string();
  return json;
}

int run_custom_kernel(const Workload& asked, const Options& options) {
  const auto is_given = [](const auto& entry) { return !entry.second.empty(); };
  const Path& path = options.output_arrays;
  if (path.empty() || !options.quant.empty() || std::ranges::any_of(options.tensors, is_given))
    reject(
        "a kernel of your own runs with --inputs X.npz --outputs Y.npz, and takes no other files");
  check_output(path, Output::arrays, options);
  Answer answer = kernel_to_run(asked, options);
  const KernelArrays arrays(answer.kernel.program.workload, options.input_arrays);
  DeviceLock cores = lock_cores();
  CompileCache cache;
  const TensorBytes results =
      CheckedKernel::or_default(answer, options.settings, cache).run(arrays.inputs());
  throw_if_stopped();
  cores.release();  // The output may be a pipe that nobody reads.
  write_file(path, arrays.to_npz(results));

  if (!arrays.defaulted().empty())
    remark(fmt::format("filled as the T1 file says: {}", join(arrays.defaulted(), ", ")));
  Json json = announce_run(answer, path, options);
  json.update({{"checked", asked.is_verified()}, {"outputs", Json::array()}});
  std::vector<std::string> listed;
  for (const auto& [name, shape] : arrays.outputs()) {
    json["outputs"].push_back({{"name", name}, {"shape", shape}});
    listed.push_back(fmt::format("{} {}", name, shape_text(shape)));
  }
  print(options.json ? json_text(json)
                     : fmt::format("wrote {} ({}) with {}\n", path.string(), join(listed, ", "),
                                   to_text(answer.kernel.candidate.config)));
  return 0;
}

}  // namespace

int run_command(const Options& options) {
  const bool has_archives = !options.input_arrays.empty() || !options.output_arrays.empty();
  if (std::ranges::any_of(options.inputs, is_model)) {
    if (!options.kernel_sizes.empty())
      reject("--size is for a kernel of your own; a model takes --dim");
    if (has_archives) return run_model_command(options);
    if (options.tensors.at(Role::output).empty())
      reject("a model runs with --inputs X.npz --outputs Y.npz");
  }
  const Workload asked = one_input(options);
  if (asked.custom() != nullptr) return run_custom_kernel(asked, options);
  if (has_archives) return run_model_command(options);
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

  Json json = announce_run(answer, path, options);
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
  check_destination(options.name, options.out, false);
  check_output(options.out, Output::library, options);
  std::vector<Answer> answers = answers_for(inputs.workloads, options);
  const Target target = answers.at(0).problem.target;
  for (const Answer& answer : answers) {
    if (answer.problem.target.backend == target.backend) continue;
    reject("a library is for one back end, but these kernels are for {} and {}; export them apart",
           name(target.backend), name(answer.problem.target.backend));
  }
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
  for (const Answer& answer : answers) {
    if (!answer.problem.workload.is_verified())
      remark(
          fmt::format("'{}' is unverified: it has no reference", to_text(answer.problem.workload)));
  }
  remark(fmt::format("wrote {0}.h, lib{0}.so and their sources to {1}{2}", options.name,
                     options.out.string(),
                     inputs.models.empty() ? "" : ", with the layers' weights"));
  return 0;
}

}  // namespace hone
