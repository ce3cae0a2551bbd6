#include "client/import/kernel_file.h"

#include <cmath>
#include <set>

#include "base/base64.h"
#include "base/plain_text.h"
#include "client/import/kernel_data.h"
#include "client/import/kernel_source.h"
#include "client/import/t1_checks.h"
#include "schema/custom/definition.h"
#include "schema/custom/field.h"

namespace hone {
namespace {

using custom::Field;
using Json = nlohmann::json;

constexpr const char* kKernel = "KernelSpecification";
constexpr size_t kMostDataBytes =
    4 * custom::kMostDefinitionBytes;  // A .npy may have wider numbers.

enum class BudgetType { seconds, trials, share };
constexpr auto names_of(BudgetType) {
  return words("TuningDuration", "ConfigurationCount", "ConfigurationFraction");
}

// Kernel Tuner also looks one folder up, and published files rely on that.
Path locate(const Field& name, const Path& folder) {
  std::error_code ignored;
  const Path above = folder / ".." / name.text();
  const Path beside = folder / name.text();
  return !std::filesystem::exists(beside, ignored) && std::filesystem::exists(above, ignored)
             ? above
             : beside;
}

template <class Read>
auto at_place(const Field& field, const Read& read) try {
  return read();
} catch (const Error& error) {
  field.refuse("{}", error.what());
}

std::string read_source(const Field& kernel, const Path& folder) {
  std::vector<Path> folders;
  for (const Field& options : kernel.items("CompilerOptions", SIZE_MAX)) {
    for (const std::string& option : split_words(options.text())) {
      if (option.starts_with("-I")) folders.push_back(folder / option.substr(2));
    }
  }
  const Field name = kernel.at("KernelFile");
  const Path file = locate(name, folder);
  return at_place(name, [&] { return source_with_headers(file, folders); });
}

// Any other file holds the bytes as they are.
std::string read_data(const Path& file, const std::string& type_name) {
  std::string bytes = read_file(file, kMostDataBytes);
  const auto type = custom::type_named(type_name);
  if (!type || (!bytes.starts_with("\x93NUMPY") && file.extension() != ".npy")) return bytes;
  return bytes_as(type->first, parse_npy(bytes, file.string()), file.string());
}

void add_data(Json& json, const Field& kernel, const Path& folder) {
  std::map<std::string, std::string> types;
  for (const std::string list : {"Arguments", "ReferenceArguments"}) {
    size_t position = 0;
    for (const Field& item : kernel.items(list, SIZE_MAX)) {
      Json& entry = json[list][position++];
      const std::string type = list == "Arguments"
                                   ? types[item.text("Name", "")] = item.text("Type", "")
                                   : types[item.text("TargetName", "")];
      if (to_lower(item.text("FillType", "")) != "binaryraw" || item.find("Data")) continue;
      const Field name = item.at("DataSource");
      const Path file = locate(name, folder);
      entry["Data"] = to_base64(at_place(name, [&] { return read_data(file, type); }));
      entry.erase("DataSource");
    }
  }
}

void read_wishes(const Field& document, KernelFile& file) {
  std::set<BudgetType> seen;
  for (const Field& budget : document.items("Budget", 16)) {
    const Field field = budget.at("BudgetValue");
    const double value = field.json().is_number() ? field.json().get<double>() : 0;
    if (value <= 0 || value > 1e9) field.refuse("this must be a number above 0, and up to 1e9");
    const auto type = budget.at("Type").word<BudgetType>();
    if (!seen.insert(type).second) budget.refuse("{} is given twice", name(type));
    switch (type) {
      case BudgetType::seconds: file.seconds = value; break;
      case BudgetType::trials: file.trials = static_cast<int64_t>(std::ceil(value)); break;
      case BudgetType::share: file.share_of_configs = std::min(value, 1.0);
    }
  }
  const std::optional<Field> search = document.find("Search");
  const std::string name = search ? to_lower(search->text("Name", "")) : "";
  if (name == "brute_force" || name == "deterministic") file.strategy = Strategy::exhaustive;
  if (name == "random_sample" || name == "random") file.strategy = Strategy::random;
}

Json read_document(std::string_view bytes) {
  Json json = custom::parse_document(plain_text(bytes, "it"));
  check_t1_keys(Field(json));
  return json;
}

// A source's comments need not be UTF-8.
Workload define(const Json& json) {
  Workload workload =
      custom::define_kernel(json.dump(-1, ' ', false, Json::error_handler_t::replace));
  check_t1_defaults(Field(json), custom::definition_of(workload));
  return workload;
}

}  // namespace

bool is_kernel_file(std::string_view bytes, const Path& path) {
  const std::string text = plain_text(bytes, path);
  return text.find("\"ConfigurationSpace\"") != std::string::npos ||
         text.find("\"KernelSpecification\"") != std::string::npos;
}

KernelFile parse_kernel_file(std::string_view bytes, const Path& path) try {
  const Json given = read_document(bytes);
  const Field kernel = Field(given).at(kKernel);
  Json whole = given;
  if (!kernel.find("KernelSource"))
    whole[kKernel]["KernelSource"] = read_source(kernel, path.parent_path());
  whole[kKernel].erase("KernelFile");
  add_data(whole[kKernel], kernel, path.parent_path());
  KernelFile file{define(whole)};
  read_wishes(Field(given), file);
  return file;
} catch (const Error& error) {
  reject("{}: {}", path.string(), error.what());
}

Workload parse_kernel_space(std::string_view bytes, const Path& path) try {
  Json json = read_document(bytes);
  Field(json).at(kKernel).at("KernelName");
  Json& kernel = json[kKernel];
  kernel["KernelSource"] = "";
  kernel["Arguments"] = {{{"MemoryType", "Vector"}, {"Type", "int32"}, {"Size", 1}}};
  kernel.erase("ReferenceArguments");
  return define(json);
} catch (const Error& error) {
  reject("{}: {}", path.string(), error.what());
}

}  // namespace hone
