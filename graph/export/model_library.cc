#include "graph/export/model_library.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/embedded.h"
#include "base/parallel.h"
#include "graph/export/weights_file.h"
#include "kernels/export/exported_kernel.h"
#include "kernels/runtime/backend.h"

namespace hone {
const EmbeddedFiles& embedded_model_sources();
}

namespace hone::graph {
namespace {

using Files = std::map<std::string, std::string>;

std::string fill(const std::string& part, const Substitutions& substitutions) {
  return filled(embedded_model_sources().at(fmt::format("graph/export/{}.in", part)),
                substitutions);
}

// A model's names must not end a comment, or carry it over to the next line.
std::string commented(const std::string& name) {
  std::string text = printable(name, 200);
  std::ranges::replace_if(
      text, [](char c) { return c == '\\' || c == '?' || c == '\n'; }, '_');
  for (size_t at = 1; at < text.size(); ++at) {
    if (const std::string pair = text.substr(at - 1, 2); pair == "*/" || pair == "/*")
      text[at] = '_';
  }
  return text;
}

std::string ports_text(const Lowered& model) {
  std::string text;
  const SizeRanges dims = model.dims();
  for (size_t i = 0; i < dims.size(); ++i)
    text += fmt::format(" *   dims[{}]  {}  from {} to {}\n", i, commented(dims[i].name),
                        dims[i].least, dims[i].most);
  for (const auto& [list, ports] :
       {std::pair{"inputs", &model.inputs}, {"outputs", &model.outputs}}) {
    for (size_t i = 0; i < ports->size(); ++i) {
      const auto& [name, tensor, slots] = (*ports)[i];
      std::vector<std::string> sizes(slots.size());
      std::ranges::transform(slots, sizes.begin(),
                             [&](int slot) { return model.samples->formulas.text(slot); });
      const std::string shape = slots.empty() ? shape_text(tensor.shape)
                                              : fmt::format("[{}]", commented(join(sizes, ", ")));
      text += fmt::format(" *   {}[{}]  {}  {} {}\n", list, i, commented(name),
                          type_text(type_of(tensor.element)), shape);
    }
  }
  return text;
}

std::string formulas_text(const Formulas& formulas) {
  std::string text;
  for (const auto& [constant, terms, divisor] : formulas.all()) {
    text += fmt::format("    {{{}, {{{{{}, {{{}}}}}, {{{}, {{{}}}}}}}, {}}},\n", constant,
                        terms[0].factor, fmt::join(terms[0].slots, ", "), terms[1].factor,
                        fmt::join(terms[1].slots, ", "), divisor);
  }
  return text;
}

class ModelLibrary {
 public:
  ModelLibrary(std::string name, Path folder, Architecture architecture, CompileCache& cache)
      : name_(std::move(name)),
        home_(name_ + "_kernels"),
        folder_(std::move(folder)),
        architecture_(architecture),
        cache_(cache) {}

  void write(const std::vector<LoadedPlan>& plans) {
    backend_ = name(plans.at(0).device().backend);
    const WeightsFile weights = write_weights_file(plans, folder_ / (name_ + ".weights"));
    whole_ = {{"name", name_},
              {"kernels", ""},
              {"build", weights.build},
              {"bytes", std::to_string(weights.bytes)},
              {"checksum", std::to_string(weights.checksum)},
              {"plan_count", std::to_string(plans.size())},
              {"ports", ports_text(*plans.at(0).plan().model)},
              {"threads", fill_template("export/threads.in", {})}};
    const SizeRanges dims = plans[0].plan().model->dims();
    whole_.insert({{"dims", ""}, {"dim_count", std::to_string(dims.size())}});
    for (const auto& [dim, least, most] : dims)
      whole_["dims"] += fmt::format("{{{}, {}}}, ", least, most);
    for (size_t i = 0; i < plans.size(); ++i) add_plan(plans[i], i, weights.offsets[i]);
    const Lowered& model = *plans[0].plan().model;
    for (const std::vector<Port>* ports : {&model.inputs, &model.outputs}) {
      for (const Port& port : *ports)
        whole_["port_bytes"] += fmt::format("{}, ", port.tensor.bytes());
    }
    whole_.insert({{"input_count", std::to_string(model.inputs.size())},
                   {"output_count", std::to_string(model.outputs.size())},
                   {"kernel_count", std::to_string(numbers_.size())},
                   {"declarations", fill(backend_ + "/declarations", whole_)},
                   {"definitions", fill(backend_ + "/definitions", whole_)}});
    write_sources();
    build();
  }

 private:
  struct Unit {
    std::string file;
    std::string text;
    size_t sources = 0;
    std::vector<std::string> flags;
  };

  std::string sources_folder(size_t set) const { return fmt::format("{}/sources_{}", home_, set); }

  // Kernels share their sources, but for those that an earlier release generated.
  size_t add_sources(const Files& files) {
    const auto agrees = [&](const Files& set) {
      return std::ranges::all_of(files, [&](const auto& file) {
        return !set.contains(file.first) || set.at(file.first) == file.second;
      });
    };
    const size_t set = std::ranges::find_if(sources_, agrees) - sources_.begin();
    if (set == sources_.size())
      sources_.push_back({{"constants.h", "// Each kernel's file defines its constants.\n"}});
    sources_[set].insert(files.begin(), files.end());
    return set;
  }

  size_t add_kernel(const Answer& answer) {
    const Program& program = answer.kernel.program;
    const auto [known, is_new] = numbers_.try_emplace(program.id(), numbers_.size());
    if (!is_new) return known->second;
    const ExportedKernel kernel(program, answer.problem.target,
                                fmt::format("{}_{}", name_, known->first.substr(0, 16)));
    code_ = backend_of(program.backend).host_code(kernel, cache_);
    code_.substitutions.insert({{"number", std::to_string(known->second)}, {"home", home_}});
    whole_["kernels"] += fill(backend_ + "/kernel", code_.substitutions);
    tests_.push_back(code_.substitutions.at("supported"));
    const std::string constants = constants_header(program.code);
    const std::string defines = constants.substr(constants.find("#define"));
    const std::string stem = fmt::format("{}/{}", home_, known->second);
    const size_t sources = add_sources(program.code.files.texts());
    if (!code_.compile_flags.empty()) {
      units_.push_back(
          {stem + ".cc", defines + code_.files.at("kernel.cc"), sources, code_.compile_flags});
    } else {
      // The kernel comes built, and its source is only there to be read.
      built_[stem + ".cc"] = fmt::format("{}#include \"{}\"\n", defines, program.code.main_file);
      for (const auto& [file, text] : code_.files) built_[fmt::format("{}.{}", stem, file)] = text;
    }
    return known->second;
  }

  void add_plan(const LoadedPlan& loaded, size_t number, const std::vector<int64_t>& offsets) {
    constexpr auto kHomes =
        words("kNowhere", "kWorkspace", "kWeights", "kInput", "kOutput", "kSlots");
    Substitutions own = {{"number", std::to_string(number)}, {"places", ""}, {"steps", ""}};
    std::set<std::string> tests = {"1"};
    Target target{.isa = "any"};
    size_t places = 0;
    for (size_t i = 0; i < loaded.plan().steps.size(); ++i) {
      const PlanStep& step = loaded.plan().steps[i];
      const Answer& answer = loaded.kernels().at(step.text)->answer;
      const size_t kernel = add_kernel(answer);
      tests.insert(tests_[kernel]);
      target = answer.problem.target;
      for (const auto& [space, index, offset, slot] : loaded.locations(i)) {
        const bool is_weights = space == Location::Space::weights;
        own["places"] += fmt::format("    {{hone_compiled::{}, {}, {}, {}}},\n",
                                     kHomes[static_cast<size_t>(space)], is_weights ? 0 : index,
                                     offset + (is_weights ? offsets[index] : 0), slot);
      }
      const std::vector<Buffer>& buffers = answer.kernel.program.buffers;
      const auto [limit, count, is_wide, limit_slot, count_slot] = loaded.index_check(i);
      const int64_t indices =
          count > 0 ? std::ranges::find(buffers, Role::indices, &Buffer::role) - buffers.begin()
                    : 0;
      own["steps"] +=
          fmt::format("    {{&kernel_{}, {}, {}, {}, {{{}, {}, {}, {}, {}}}}},  // {}\n", kernel,
                      places, buffers.size(), indices, limit, count, is_wide, limit_slot,
                      count_slot, commented(step.name));
      places += buffers.size();
    }
    own.insert({{"target", commented(target.name())},
                {"formulas", formulas_text(loaded.plan().formulas)},
                {"supported", join({tests.begin(), tests.end()}, "\n      && ")}});
    whole_["plans"] += fill("plan", own);
    whole_["plan_list"] += fmt::format(
        "    {{supports_{0}, \"{1}\", steps_{0}, {2}, places_{0}, {3}, {4}, formulas_{0}, {5}}},\n",
        number, target.isa, loaded.plan().steps.size(), loaded.arena().bytes, target.threads,
        loaded.plan().formulas.all().size());
  }

  void write_sources() {
    Substitutions cmake = {{"name", name_}, {"link_flags", kExportLinkFlags}, {"kernels", ""}};
    cmake["libraries"] = fill_template(backend_ + "/export/cmake.in", cmake);
    Files files = {{name_ + ".h", fill("header", whole_)},
                   {name_ + ".cc", fill("interface", whole_)}};
    files.merge(built_);
    for (const Unit& unit : units_) {
      files[unit.file] = unit.text;
      cmake["kernels"] += fill("cmake_kernel", {{"name", name_},
                                                {"file", unit.file},
                                                {"folder", sources_folder(unit.sources)},
                                                {"flags", join(unit.flags, ";")}});
    }
    files["CMakeLists.txt"] = fill_template("export/cmake.in", cmake);
    code_.headers.emplace_back("runtime/indices.h");
    for (const std::string& header : code_.headers)
      files[fmt::format("{}/{}", home_, header)] = export_source(header);
    for (const auto& [path, text] : embedded_model_sources()) {
      const std::string folder = Path(path).parent_path().filename();
      if (path.ends_with(".h") && (folder == "standalone" || folder == backend_))
        files[fmt::format("{}/{}", home_, Path(path).filename().string())] = text;
    }
    write_files(files, folder_);
    for (size_t set = 0; set < sources_.size(); ++set)
      write_files(sources_[set], folder_ / sources_folder(set));
  }

  // Each object is kept in the cache under its text, which has its Program's id.
  void build() {
    const Compiler& compiler = cache_.compiler(architecture_);
    const ScratchFolder objects;
    std::vector<std::string> link = export_link_arguments(name_);
    for (size_t i = 0; i < units_.size(); ++i)
      link.push_back(objects.path() / fmt::format("{}.o", i));
    const size_t first = link.size() - units_.size();
    parallel_for(std::ssize(units_), INT64_MAX, [&](int64_t i) {
      const Unit& unit = units_[i];
      const std::string& object = link[first + i];
      const std::string key =
          fmt::format("object {} {} {}", compiler.version(), join(unit.flags, " "), unit.text);
      write_file(object, cache_.recall(key, [&] {
        std::vector<std::string> arguments = unit.flags;
        arguments.insert(arguments.end(), {"-pipe", "-I", sources_folder(unit.sources), "-c",
                                           unit.file, "-o", object});
        compiler.run(arguments, folder_);
        return read_file(object, SIZE_MAX);
      }));
    });
    link.insert(link.end(), code_.link_flags.begin(), code_.link_flags.end());
    compiler.run(link, folder_);
  }

  std::string name_;
  std::string home_;
  Path folder_;
  Architecture architecture_;
  CompileCache& cache_;
  std::string backend_;  // This names the folder of its templates.
  Substitutions whole_;
  HostCode code_;  // This is the last kernel's, whose headers and link flags are those of all.
  std::map<std::string, size_t> numbers_;  // The key is a Program's id.
  std::vector<std::string> tests_;  // Each kernel has an expression for whether it runs here.
  std::vector<Unit> units_;
  Files built_;
  std::vector<Files> sources_;
};

}  // namespace

void write_model_library(const std::string& name, const std::vector<LoadedPlan>& plans,
                         const Path& folder, Architecture architecture, CompileCache& cache) {
  if (plans.at(0).plan().steps.empty()) reject("the model's outputs have no elements");
  ModelLibrary(name, folder, architecture, cache).write(plans);
}

}  // namespace hone::graph
