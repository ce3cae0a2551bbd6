#include "client/commands/commands.h"
#include "client/output/model_report.h"
#include "client/output/output.h"
#include "client/output/table.h"
#include "client/service/answers.h"
#include "client/service/kernel_inputs.h"
#include "kernels/lookup/lookup.h"
#include "kernels/space/catalog.h"
#include "schema/custom/definition.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

Json space_json(const Catalog::Entry& entry, const Config& default_config) {
  Json json = {{"family", entry.family->name()},
               {"configs", entry.space.size()},
               {"default", to_json(default_config)},
               {"knobs", Json::object()},
               {"constraints", Json::array()}};
  for (const Knob& knob : entry.space.knobs()) {
    for (const KnobValue& value : knob.values) json["knobs"][knob.name].push_back(knob_json(value));
  }
  for (const Constraint& rule : entry.space.constraints()) {
    json["constraints"].push_back({{"knobs", rule.knobs}, {"reason", rule.reason}});
  }
  return json;
}

std::string space_text(const Catalog::Entry& entry, const Config& default_config) {
  Table table({"  knob", "default", "values"});
  for (const Knob& knob : entry.space.knobs()) {
    std::string values;
    for (const KnobValue& value : knob.values) values += to_text(value) + " ";
    table.add({"  " + knob.name, to_text(default_config.at(knob.name)), values});
  }
  std::string text =
      fmt::format("\n{}: {} configs\n{}", entry.family->name(), entry.space.size(), table.text());
  for (const Constraint& rule : entry.space.constraints()) {
    text += fmt::format("  - {}: {}\n", join(rule.knobs, ", "), rule.reason);
  }
  return text;
}

// The options of a query are filters here.
int list_bests(const Options& options) {
  announced_inputs(options);  // It refuses the options that only an input can have.
  const JobSettings& settings = options.settings;
  validate_max_error(settings.max_error);
  std::vector<Answer> bests = open_service(options, Need::records)->winners();
  std::erase_if(bests, [&](const Answer& best) {
    const Problem& problem = best.problem;
    return !options.wants(problem.target) ||
           options.cache.value_or(problem.cache) != problem.cache ||
           best.kernel.error > settings.max_error.value_or(best.kernel.error) ||
           !(settings.family.empty() ||
             allows(settings.family, best.kernel.candidate.family, problem));
  });
  Json results = Json::array();
  for (Answer& best : bests) {
    results.push_back(to_json(best));
    if (best.problem.cache == Cache::cold) best.add_note("tuned with cold weights");
  }
  print(options.json ? json_text({{"results", results}}) : answers_table(bests));
  if (bests.empty() && !options.json) remark("no bests; `hone tune` finds them");
  return 0;
}

}  // namespace

int best_command(const Options& options) {
  if (options.inputs.empty()) return list_bests(options);
  const Inputs inputs = required_inputs(options);
  const std::vector<Answer> answers = answers_for(inputs.workloads, options, false);
  const bool is_one =
      answers.size() == 1 &&
      (is_one_text(options.inputs) || (options.inputs.size() == 1 && !inputs.kernels.empty()));
  Json results = Json::array();
  for (const Answer& answer : answers) results.push_back(to_json(answer));
  if (options.json) {
    print_json(is_one ? results[0] : Json{{"results", results}});
  } else {
    print(answers_table(answers));
  }
  return 0;
}

int workloads_command(const Options& options) {
  const Inputs inputs = announced_inputs(options);
  Json json = {{"workloads", Json::array()}};
  std::string text;
  for (const Model& model : inputs.models) {
    if (!partial_note(model).empty()) text += fmt::format("# {}\n", partial_note(model));
  }
  for (const auto& [workload, count] : inputs.workloads) {
    json["workloads"].push_back(
        {{"workload", to_text(workload)}, {"count", count}, {"macs", workload.macs()}});
    // What is printed is itself a workload file.
    const std::string line = to_text(workload) + (count > 1 ? fmt::format(" count={}", count) : "");
    text += workload.macs() == 0 ? line + "\n"
                                 : fmt::format("{:<72}  # {} MACs\n", line, workload.macs());
  }
  add_models(inputs.models, json);
  print(options.json ? json_text(json) : text);
  return 0;
}

int space_command(const Options& options) {
  // A T1 file's space is the same on every target, and whatever its other files hold.
  std::optional<Workload> own = read_kernel_space(options.inputs);
  if (options.kernel_sizes.size() > 1) reject("this command takes one --size");
  if (own && !options.kernel_sizes.empty()) own = custom::at_size(*own, options.kernel_sizes[0]);
  const Answer known = own ? Answer{} : answers_for({{one_input(options)}}, options)[0];
  const Workload workload = own.value_or(known.kernel.program.workload);
  const Target target = own ? Target{own->usual_backend()} : known.problem.target;
  const std::string title =
      own ? options.inputs[0] : fmt::format("{} on {}", to_text(workload), target.name());
  const Catalog catalog = options.settings.family.empty()
                              ? Catalog::of_every_family(workload, target)
                              : Catalog(workload, target, options.settings.family);
  Json json = {{"workload", own ? Json() : Json(to_text(workload))},
               {"target", own ? Json() : Json(target.name())},
               {"configs", 0},
               {"families", Json::array()}};
  std::string text;
  uint64_t total = 0;
  for (const Catalog::Entry& entry : catalog.entries()) {
    const Config config =
        Catalog(workload, target, entry.family->name()).default_candidate().config;
    json["families"].push_back(space_json(entry, config));
    text += space_text(entry, config);
    total += entry.space.size();
  }
  json["configs"] = total;
  print(options.json ? json_text(json) : fmt::format("{}: {} configs\n{}", title, total, text));
  return 0;
}

}  // namespace hone
