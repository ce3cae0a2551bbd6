#include <algorithm>

#include "base/signals.h"
#include "client/answers.h"
#include "client/checked_kernel.h"
#include "client/commands/commands.h"
#include "client/export/library.h"
#include "client/inputs.h"
#include "client/npy.h"
#include "client/output.h"
#include "kernels/catalog.h"
#include "kernels/cpu/device_lock.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

std::string flag_of(Role role) { return role == Role::residual ? "--add" : "--" + name(role); }

// A batch of one may be written or left out.
Shape without_leading_ones(Shape shape) {
  shape.erase(shape.begin(),
              std::find_if(shape.begin(), shape.end(), [](int64_t size) { return size != 1; }));
  return shape;
}

TensorData read_tensors(const Workload& workload, std::map<Role, Path> paths) {
  TensorData data;
  for (const Tensor& tensor : tensors_of(workload)) {
    const Path path = std::exchange(paths[tensor.role], {});
    const std::string flag = flag_of(tensor.role);
    if (path.empty()) reject("this workload needs {}, of shape {}", flag, shape_text(tensor.shape));
    if (tensor.role == Role::output) continue;
    Array array = parse_npy(read_file(path, 2 * kMaxTensorBytes), path);
    if (without_leading_ones(array.shape) != without_leading_ones(tensor.shape)) {
      reject("{} {} has the shape {}, but '{}' needs {}", flag, path.string(),
             shape_text(array.shape), to_text(workload), shape_text(tensor.shape));
    }
    data[tensor.role] = std::move(array.values);
  }
  for (const auto& [role, path] : paths) {
    if (!path.empty())
      reject("{} was given, but the workload's epilogue does not use it", flag_of(role));
  }
  return data;
}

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

// Compiling and running here would spoil the timings of a job on the same cores. From here on there
// are also compilers and scratch folders that Ctrl-C must not leave behind.
cpu::DeviceLock take_turn() {
  catch_stop_signals();
  cpu::DeviceLock lock;
  lock.acquire(cpu::DeviceLock::Use::building, [] { return !stop_requested(); });
  throw_if_stopped();
  return lock;
}

}  // namespace

int run_command(const Options& options) {
  const Workload workload = read_one_workload(options.inputs);
  const Answer answer = kernel_to_run(workload, options);
  const TensorData inputs = read_tensors(workload, options.tensors);
  const cpu::DeviceLock turn = take_turn();
  cpu::CompileCache cache;
  const std::vector<float> output =
      CheckedKernel(answer, options.settings.max_error, cache).run(inputs);
  const Shape shape = tensors_of(workload).back().shape;
  const Path& path = options.tensors.at(Role::output);
  throw_if_stopped();
  write_file(path, to_npy(shape, output));

  if (!answer.note.empty()) remark(answer.note);
  Json json = to_json(answer);
  if (!options.knobs.empty()) json["match"] = "set";
  json["output"] = path.string();
  json["shape"] = shape;
  const Candidate& ran = answer.kernel.candidate;
  print(options.json ? json_text(json)
                     : fmt::format("wrote {} ({}) with {} {}\n", path.string(), shape_text(shape),
                                   ran.family, to_text(ran.config)));
  return 0;
}

int export_command(const Options& options) {
  const std::vector<CountedWorkload> workloads = read_inputs(options.inputs);
  check_destination(options.name, options.out);
  const std::vector<Answer> answers = answers_for(workloads, options);
  const cpu::DeviceLock turn = take_turn();
  cpu::CompileCache cache;
  for (const Answer& answer : answers) {
    // Another machine's best was verified there, and cannot be again here.
    const bool vouched_for = answer.match == Match::exact && !answer.stale;
    if (runs_here(answer.kernel.program) || !vouched_for) {
      const CheckedKernel checked(answer, options.settings.max_error, cache);
    }
  }
  const Json manifest = write_library(answers, options.name, options.out, cache.compiler());
  print(options.json ? json_text(manifest) : answers_table(answers));
  remark(fmt::format("wrote {0}.h, lib{0}.so and their sources to {1}", options.name,
                     options.out.string()));
  return 0;
}

}  // namespace hone
