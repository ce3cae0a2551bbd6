#include "schema/custom/definition.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "schema/compiler_options.h"
#include "schema/custom/sections.h"
#include "schema/program.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone::custom {
namespace {

using Json = nlohmann::json;

constexpr const char* kSpace = "ConfigurationSpace";
constexpr const char* kKernel = "KernelSpecification";
constexpr size_t kMostOptions = 256;
constexpr size_t kMostTemplateBytes = 1024;
constexpr int64_t kMostRunSeconds = 600;

// These are in the order of BackendId.
enum class Language { cpp, cuda, opencl };
constexpr auto names_of(Language) { return words("C++", "CUDA", "OpenCL"); }

enum class Counting { groups, threads };
constexpr auto names_of(Counting) { return words("CUDA", "OpenCL"); }

BackendId backend_of(const Field& language) {
  return language.text() == "C" ? BackendId::cpu
                                : static_cast<BackendId>(language.word<Language>());
}

Shape read_problem_size(const Field& kernel) {
  const std::optional<Field> field = kernel.find("ProblemSize");
  if (!field) return {};
  Shape sizes;
  for (const Field& each :
       field->json().is_array() ? kernel.items("ProblemSize", kMostSizes) : std::vector{*field})
    sizes.push_back(each.expression({}).integer({}, 1, kMaxSize));
  return sizes;
}

// The arguments become part of a macro, so they may not end its line or open a comment.
void read_kernel_name(const Field& field, BackendId backend, Definition& definition) {
  const std::string whole = field.text();
  const size_t bracket = std::min(whole.find('<'), whole.size());
  const Json function = trim(std::string_view(whole).substr(0, bracket));
  definition.entry = Field(function, field.place()).identifier();
  const std::string& arguments = definition.template_arguments = trim(whole.substr(bracket));
  if (arguments.empty()) return;
  if (backend == BackendId::opencl) field.refuse("OpenCL C has no templates");
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '\\';
  };
  if (!arguments.ends_with('>') || arguments.size() > kMostTemplateBytes ||
      !std::ranges::all_of(arguments, is_plain) || arguments.find("//") != std::string::npos ||
      arguments.find("/*") != std::string::npos) {
    field.refuse(
        "a template's arguments are one line of up to {} letters between < and >, without comments",
        kMostTemplateBytes);
  }
}

void read_options(const Field& kernel, BackendId backend, Definition& definition) {
  for (const Field& field : kernel.items("CompilerOptions", kMostOptions)) {
    for (const std::string& option : split_words(field.text())) {
      if (option.starts_with("-I")) continue;  // What it would find is in the source by now.
      const size_t equals = std::min(option.find('='), option.size());
      if (option.starts_with("-D") && is_identifier(option.substr(2, equals - 2))) {
        definition.macros.push_back(option.substr(2, equals - 2) + " " +
                                    (equals < option.size() ? option.substr(equals + 1) : "1"));
      } else if (is_allowed_option(backend, option)) {
        definition.options.push_back(option);
      } else {
        field.refuse("Hone does not pass on '{}'; it takes -DNAME=VALUE, -IFOLDER, {}",
                     printable(option), allowed_options(backend));
      }
    }
  }
}

// With any GridDiv, the groups follow from ProblemSize as they do in Kernel Tuner, whose files have
// a GlobalSize that it never reads.
void read_extents(const Field& kernel, const Custom& key, Definition& definition) {
  const std::vector<std::string> names = variables_of(definition);
  const auto along = [&](const char* size, const std::string& axis) {
    const std::optional<Field> field = kernel.at(size).find(axis);
    return field ? field->expression(names) : Expression("1", size, names);
  };
  const std::vector<std::string> axes = {"X", "Y", "Z"};
  const bool divides = std::ranges::any_of(
      axes, [&](const std::string& axis) { return kernel.find("GridDiv" + axis).has_value(); });
  if (divides && key.size.empty())
    kernel.refuse("GridDivX, GridDivY and GridDivZ need ProblemSize");
  Counting counting = key.backend == BackendId::cuda ? Counting::groups : Counting::threads;
  if (const auto type = kernel.find("GlobalSizeType")) counting = type->word<Counting>();
  for (size_t i = 0; i < axes.size(); ++i) {
    const std::string size = std::to_string(i < key.size.size() ? key.size[i] : 1);
    Extent extent{along("LocalSize", axes[i]),
                  divides ? Expression(size, "ProblemSize", names) : along("GlobalSize", axes[i])};
    for (const Field& divisor : kernel.items("GridDiv" + axes[i], 16))
      extent.divisors.push_back(divisor.expression(names));
    if (extent.divisors.empty() && (divides || counting == Counting::threads))
      extent.divisors.push_back(extent.threads);
    definition.extents.push_back(std::move(extent));
  }
  if (const auto shared = kernel.find("SharedMemory"); shared && key.backend == BackendId::cuda)
    definition.shared_bytes = shared->expression(names);
}

// The name leaves out what bears on neither a kernel's results nor its times. The source's digest
// leaves out the size too, which stands beside it in the workload's text.
void name_by_content(const Json& document, Custom& key, Definition& definition) {
  Json kept = {{kSpace, document.at(kSpace)}, {kKernel, document.at(kKernel)}};
  for (const char* idle : {"BenchmarkName", "Device", "Profiling", "SimulationInput"})
    kept[kKernel].erase(idle);
  definition.text = kept.dump();
  definition.id = digest(definition.text);
  kept[kKernel].erase("ProblemSize");
  key.source = digest(kept.dump()).substr(0, kSourceDigits);
}

void check_size(std::string_view text) {
  if (text.size() > kMostDefinitionBytes)
    reject("with its source and its data, it is over the limit of {} MiB",
           kMostDefinitionBytes >> 20);
}

Custom read_kernel(std::string_view text) {
  check_size(text);
  const Json json = parse_document(text);
  const Field document(json);
  const Field kernel = document.at(kKernel);
  auto definition = std::make_shared<Definition>();
  const BackendId backend = backend_of(kernel.at("Language"));
  read_kernel_name(kernel.at("KernelName"), backend, *definition);
  Custom key{
      .name = to_lower(definition->entry), .backend = backend, .size = read_problem_size(kernel)};
  List sizes;
  for (const int64_t size : key.size) sizes.push_back({size});
  definition->problem_size = list_of(std::move(sizes));
  read_space(document.at(kSpace), kernel, *definition);
  read_options(kernel, key.backend, *definition);
  read_arguments(kernel, key.backend, *definition);
  if (key.backend != BackendId::cpu) read_extents(kernel, key, *definition);
  if (const auto seconds = kernel.find("RunSeconds"))
    definition->run_seconds = seconds->expression({}).integer({}, 1, kMostRunSeconds);
  definition->source = kernel.at("KernelSource").text();
  key.has_reference =
      definition->trusted || std::ranges::any_of(definition->arguments, [](const Argument& each) {
        return each.expected.has_value();
      });
  name_by_content(json, key, *definition);
  check_size(definition->text);
  key.definition = std::move(definition);
  return key;
}

}  // namespace

// Every Program of a lease or of a problem's finalists has the same definition, of up to megabytes.
Workload define_kernel(std::string_view text) {
  static std::mutex mutex;
  static std::map<std::string, std::pair<Custom, std::weak_ptr<const Definition>>> in_use;
  const std::string id = digest(text);
  std::unique_lock lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.second.expired(); });
  if (const auto known = in_use.find(id); known != in_use.end()) {
    Custom key = known->second.first;
    key.definition = known->second.second.lock();
    if (key.definition && key.definition->text == text) return {key};
  }
  lock.unlock();
  Custom key = read_kernel(text);
  Workload workload{key};
  const std::shared_ptr<const Definition> definition = std::move(key.definition);
  lock.lock();
  in_use[definition->id] = {key, definition};
  return workload;
}

Workload at_size(const Workload& workload, const Shape& size) {
  Custom key = workload.get<Custom>();
  if (size == key.size) return workload;
  if (key.size.empty()) reject("the kernel {} has no ProblemSize, so it takes no size", key.name);
  if (size.size() != key.size.size()) {
    reject("the kernel {} takes a size of the form {}, not '{}'", key.name, shape_text(key.size),
           shape_text(size));
  }
  key.size = size;
  if (!key.definition) return {key};
  Json document = Json::parse(key.definition->text);
  Json& field = document[kKernel]["ProblemSize"];
  field = field.is_array() ? Json(size) : Json(size[0]);
  try {
    return define_kernel(document.dump());
  } catch (const Error& error) {
    reject("the kernel {} at the size {}: {}", key.name, shape_text(size), error.what());
  }
}

const Definition& definition_of(const Workload& workload) {
  const Custom* key = workload.custom();
  if (key == nullptr || !key->definition) {
    fail(ErrorKind::not_found, "'{}' is not known here; `hone tune` takes its T1 file",
         to_text(workload));
  }
  return *key->definition;
}

}  // namespace hone::custom
