#include "client/import/t1_checks.h"

#include <algorithm>

#include "base/spelling.h"

namespace hone {
namespace {

using custom::Field;
using Keys = std::vector<std::string_view>;

// JSON has no comments, so files keep them in keys.
bool is_remark(const std::string& key) {
  static const Keys remarks = {"comment", "comments", "description", "note",
                               "notes",   "remark",   "remarks"};
  return key.starts_with('$') || key.starts_with('_') ||
         std::ranges::count(remarks, to_lower(key)) > 0;
}

void allow_only(const Field& object, const Keys& known) {
  if (!object.json().is_object())
    object.refuse("this must be an object, not {}", object.json().type_name());
  for (const auto& [key, value] : object.json().items()) {
    if (is_remark(key) || std::ranges::count(known, key) > 0) continue;
    object.refuse("unknown key '{}'; {}", printable(key), suggestion(key, known));
  }
}

void allow_one_of(const Field& object, const std::string& first, const std::string& second) {
  if (object.find(first) && object.find(second))
    object.refuse("it has both {} and {}; give one of them", first, second);
}

void check_space(const Field& space) {
  allow_only(space, {"TuningParameters", "Conditions"});
  for (const Field& knob : space.items("TuningParameters", SIZE_MAX))
    allow_only(knob, {"Name", "Type", "Values", "Default"});
  for (const Field& condition : space.items("Conditions", SIZE_MAX))
    allow_only(condition, {"Expression", "Parameters"});
}

void check_filled(const Field& array, Keys known) {
  known.insert(known.end(), {"Name", "FillType", "FillValue", "DataSource", "Data", "RandomSeed"});
  allow_only(array, known);
  allow_one_of(array, "Data", "DataSource");
}

void check_kernel(const Field& kernel) {
  allow_only(kernel, {"Language",        "KernelName",    "KernelFile", "KernelSource",
                      "CompilerOptions", "ProblemSize",   "LocalSize",  "GlobalSize",
                      "GlobalSizeType",  "GridDivX",      "GridDivY",   "GridDivZ",
                      "SharedMemory",    "RunSeconds",    "Arguments",  "ReferenceArguments",
                      "ReferenceConfig", "BenchmarkName", "Device",     "Profiling",
                      "SimulationInput", "Stream"});
  allow_one_of(kernel, "KernelFile", "KernelSource");
  for (const char* key : {"LocalSize", "GlobalSize"}) {
    if (const std::optional<Field> size = kernel.find(key)) allow_only(*size, {"X", "Y", "Z"});
  }
  for (const Field& argument : kernel.items("Arguments", SIZE_MAX)) {
    check_filled(argument,
                 {"Type", "TypeSize", "Size", "MemoryType", "MemType", "AccessType", "Output"});
    if (const std::string type = argument.text("MemType", "Global");
        type != "Global" && type != "Constant")
      argument.at("MemType").refuse("Hone takes Constant, Global here, not '{}'", printable(type));
  }
  for (const Field& reference : kernel.items("ReferenceArguments", SIZE_MAX))
    check_filled(reference, {"TargetName", "ValidationMethod", "ValidationThreshold"});
}

}  // namespace

void check_t1_keys(const Field& document) {
  allow_only(document,
             {"ConfigurationSpace", "KernelSpecification", "Budget", "Search", "General"});
  if (const std::optional<Field> space = document.find("ConfigurationSpace")) check_space(*space);
  if (const std::optional<Field> kernel = document.find("KernelSpecification"))
    check_kernel(*kernel);
  if (const std::optional<Field> search = document.find("Search"))
    allow_only(*search, {"Name", "Attributes"});
  for (const Field& budget : document.items("Budget", SIZE_MAX))
    allow_only(budget, {"Type", "BudgetValue"});
}

void check_t1_defaults(const Field& document, const custom::Definition& definition) {
  size_t position = 0;
  for (const Field& field : document.at("ConfigurationSpace").items("TuningParameters", SIZE_MAX)) {
    const custom::Parameter& knob = definition.knobs.at(position++);
    const std::optional<Field> given = field.find("Default");
    if (!given) continue;
    const bool is_wrapped = given->json().is_array() && given->json().size() == 1;
    const custom::Value wanted =
        Field(is_wrapped ? given->json()[0] : given->json(), given->place()).value();
    const custom::Value& taken = knob.values[knob.default_rank];
    // The closest number stands for one that is not among the values.
    if (!(wanted.is_number() && taken.is_number()) && to_text(wanted) != to_text(taken))
      given->refuse("'{}' is not among the knob's Values", printable(to_text(wanted)));
  }
}

}  // namespace hone
