#include "client/output/model_report.h"

#include <algorithm>
#include <set>

#include "client/output/table.h"
#include "client/service/kernel_inputs.h"
#include "schema/ops/block_gemm.h"
#include "schema/ops/conv.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

// As "54 layers, layout nchw, type f32".
std::string summary(const Model& model) {
  std::set<std::string> layouts;
  std::set<std::string> types;
  for (const ModelLayer& layer : model.layers) {
    if (const Conv* conv = layer.workload.as<Conv>()) layouts.insert(name(conv->layout));
    const auto* blocks = layer.workload.as<BlockGemm>();
    types.insert(blocks != nullptr ? fmt::format("f32i{}", blocks->bits)
                                   : name(layer.workload.dtype));
  }
  std::string text =
      fmt::format("{} layer{}", model.layers.size(), model.layers.size() == 1 ? "" : "s");
  if (!layouts.empty()) text += ", layout " + *layouts.begin();
  if (!types.empty()) text += ", type " + join({types.begin(), types.end()}, " and ");
  return text;
}

void announce(const Model& model) {
  const auto say = [&](const std::string& text) { remark(model.name + ": " + text); };
  for (const std::string& note : model.notes) say(note);
  say(summary(model));
  for (const ModelLayer& layer : model.layers) {
    if (!layer.caveat.empty())
      say(fmt::format("for '{}', {}", printable(layer.name), layer.caveat));
    if (layer.unexported)
      say(fmt::format("'{}' can be tuned, but an export leaves it to the caller: {}",
                      printable(layer.name), layer.unexported->reason));
  }
  for (const UntunedNode& node : model.untuned)
    say(fmt::format("cannot tune the {} node '{}': {}", printable(node.op), printable(node.name),
                    node.reason));
  std::vector<std::string> others;
  others.reserve(model.others.size());
  for (const auto& [op, count] : model.others)
    others.push_back(fmt::format("{} {}", count, printable(op)));
  if (const std::string part = partial_note(model); !part.empty()) say(part);
  if (!others.empty()) say("other nodes, which are not tuned: " + join(others, ", "));
}

std::string target_table(const Model& model, const std::map<std::string, const Answer*>& answers) {
  const auto kernel_of = [&](const ModelLayer& layer) -> const Finalist& {
    return answers.at(to_text(layer.workload))->kernel;
  };
  double total = 0;
  double defaults = 0;
  size_t tuned = 0;
  bool is_doubted = false;
  for (const ModelLayer& layer : model.layers) {
    const Finalist& kernel = kernel_of(layer);
    total += kernel.time_us;
    defaults += kernel.default_time_us > 0 ? kernel.default_time_us : kernel.time_us;
    is_doubted |= kernel.doubt != Doubt::none;
    tuned += kernel.time_us > 0 ? 1 : 0;
  }
  Table table({"layer", "family", ">time", ">share", ">gain"});
  for (const ModelLayer& layer : model.layers) {
    const Finalist& kernel = kernel_of(layer);
    if (kernel.time_us == 0) {
      table.add({printable(layer.name), "not tuned"});
      continue;
    }
    table.add({printable(layer.name), kernel.candidate.family, time_text(kernel.time_us),
               fmt::format("{:.1f}%", 100 * kernel.time_us / total),
               kernel.default_time_us > 0
                   ? fmt::format("{:.2f}x", kernel.default_time_us / kernel.time_us)
                   : ""});
  }
  if (tuned == 0) return table.text();
  const std::string gain =
      is_doubted ? "not measured reliably" : fmt::format("{:.2f}x the defaults", defaults / total);
  return table.text() + fmt::format(
                            "total: {}, {}. It covers the {} tuned layers only, "
                            "and none of the model's other nodes\n",
                            time_text(total), gain, tuned);
}

}  // namespace

std::string partial_note(const Model& model) {
  if (model.untuned.empty() && model.unread_nodes == 0) return "";
  std::vector<std::string> lacks;
  if (!model.untuned.empty())
    lacks.push_back(
        fmt::format("{} of its nodes with products cannot be tuned", model.untuned.size()));
  if (model.unread_nodes > 0)
    lacks.push_back(fmt::format("{} of its nodes come after shapes are lost", model.unread_nodes));
  return "this is only a part of the model: " + join(lacks, ", and ");
}

Inputs announced_inputs(const Options& options) {
  Inputs inputs = resolved_inputs(options);
  for (const Model& model : inputs.models) announce(model);
  return inputs;
}

Inputs required_inputs(const Options& options) {
  Inputs inputs = announced_inputs(options);
  if (inputs.workloads.empty())
    reject("{} has no layer that Hone can tune", inputs.models.at(0).name);
  return inputs;
}

Json to_json(const Model& model) {
  Json json = {{"model", model.name},      {"layers", Json::array()},
               {"untuned", Json::array()}, {"other_nodes", model.others},
               {"notes", model.notes},     {"complete", partial_note(model).empty()}};
  for (const ModelLayer& layer : model.layers) {
    json["layers"].push_back(
        {{"name", layer.name}, {"nodes", layer.nodes}, {"workload", to_text(layer.workload)}});
    if (!layer.caveat.empty()) json["layers"].back()["note"] = layer.caveat;
    if (layer.unexported)
      json["layers"].back()["note"] =
          "an export leaves it to the caller: " + layer.unexported->reason;
  }
  for (const UntunedNode& node : model.untuned)
    json["untuned"].push_back({{"name", node.name}, {"op", node.op}, {"reason", node.reason}});
  return json;
}

void add_models(const std::vector<Model>& models, Json& json) {
  for (const Model& model : models) json["models"].push_back(to_json(model));
}

std::string layers_table(const Model& model, const std::vector<Answer>& results) {
  std::map<std::string, std::map<std::string, const Answer*>> by_target;
  for (const Answer& answer : results)
    by_target[answer.problem.target.name()][to_text(answer.problem.workload)] = &answer;
  std::string text;
  for (const auto& [target, answers] : by_target)
    text += fmt::format("\n{} on {}: {}\n{}", model.name, target, summary(model),
                        target_table(model, answers));
  return text;
}

}  // namespace hone
