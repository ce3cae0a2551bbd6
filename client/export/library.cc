#include "client/export/library.h"

#include <algorithm>
#include <set>

#include "base/embedded.h"
#include "kernels/cpu/isa.h"
#include "schema/workload_text.h"

namespace hone {

const EmbeddedFiles& embedded_templates();

namespace {

namespace fs = std::filesystem;
using Values = std::map<std::string, std::string>;

constexpr const char* kManifest = "manifest.json";

// The OpenMP runtime's threads outlive a call, so the library must not take it along on dlclose.
const std::vector<std::string>& link_flags() {
  static const std::vector<std::string> flags = {"-Wl,--as-needed", "-Wl,-z,nodelete"};
  return flags;
}

// A template with each @key@ replaced.
std::string fill(const std::string& name, const Values& values) {
  const std::vector<std::string> pieces =
      split(embedded_templates().at("client/export/templates/" + name + ".in"), '@');
  std::string text;
  for (size_t i = 0; i < pieces.size(); ++i) text += i % 2 == 0 ? pieces[i] : values.at(pieces[i]);
  return text;
}

std::vector<std::string> top_level_files(const std::string& name) {
  return {name + ".h",          name + ".cc",     name + "_kernels",
          "lib" + name + ".so", "CMakeLists.txt", kManifest};
}

// One kernel, and how its tensors reach it through the C functions' two arrays.
class Export {
 public:
  Export(const Answer& answer, std::string prefix)
      : answer_(answer), program_(answer.kernel.program), prefix_(std::move(prefix)) {
    const bool dynamic = program_.workload.weights == Weights::dynamic;
    for (const Tensor& tensor : tensors_of(program_.workload)) {
      const bool constant = tensor.role == Role::bias || (tensor.role == Role::weights && !dynamic);
      (tensor.role == Role::output ? outputs_ : constant ? constants_ : inputs_).push_back(tensor);
    }
  }

  Values values() const {
    std::string supported = "1";
    for (const std::string& feature : program_.code.features) {
      supported += fmt::format(" && __builtin_cpu_supports(\"{}\")", feature);
    }
    std::set<std::string> entries;
    for (const std::vector<Launch>* launches : {&program_.pack, &program_.run}) {
      for (const Launch& launch : *launches) entries.insert(launch.entry);
    }
    Values values = {{"prefix", prefix_},
                     {"workload", to_text(program_.workload)},
                     {"threads", std::to_string(answer_.problem.target.threads)},
                     {"constants", described(constants_)},
                     {"inputs", described(inputs_)},
                     {"output", described(outputs_)},
                     {"supported", supported},
                     {"pack_id", pack_id()},
                     {"packed_bytes", std::to_string(program_.bytes(Role::packed))},
                     {"workspace_bytes", std::to_string(program_.bytes(Role::workspace))},
                     {"pack", calls(program_.pack)},
                     {"run", calls(program_.run)},
                     {"main_file", program_.code.main_file},
                     {"flags", join(cpu::compile_flags(program_.code.features), ";")}};
    for (const std::string& entry : entries) {
      values["entries"] += fmt::format("extern \"C\" void {}_{}(void* const*);\n", prefix_, entry);
      values["renames"] += fmt::format("#define {1} {0}_{1}\n", prefix_, entry);
    }
    return values;
  }

  Json manifest() const {
    const auto listed = [](const std::vector<Tensor>& tensors) {
      Json list = Json::array();
      for (const Tensor& tensor : tensors) {
        list.push_back({{"role", name(tensor.role)},
                        {"dtype", name(tensor.element)},
                        {"shape", tensor.shape}});
      }
      return list;
    };
    Json json = {{"prefix", prefix_}};
    json.update(to_json(answer_));
    json.update({{"threads", answer_.problem.target.threads},
                 {"features", program_.code.features},
                 {"pack_id", "0x" + pack_id()},
                 {"packed_bytes", program_.bytes(Role::packed)},
                 {"workspace_bytes", program_.bytes(Role::workspace)},
                 {"constants", listed(constants_)},
                 {"inputs", listed(inputs_)},
                 {"output", listed(outputs_)[0]}});
    return json;
  }

 private:
  std::string pack_id() const { return program_.id().substr(0, 16); }

  static std::string described(const std::vector<Tensor>& tensors) {
    std::vector<std::string> each(tensors.size());
    std::transform(tensors.begin(), tensors.end(), each.begin(), [](const Tensor& tensor) {
      return fmt::format("{} {} {}", name(tensor.role), name(tensor.element),
                         shape_text(tensor.shape));
    });
    return each.empty() ? "none" : join(each, ", ");
  }

  // The C expression for a buffer.
  std::string pointer_to(const std::string& buffer) const {
    if (buffer.empty()) return "nullptr";
    const Role role =
        std::find_if(program_.buffers.begin(), program_.buffers.end(), [&](const Buffer& each) {
          return each.name == buffer;
        })->role;
    for (const auto& [array, tensors] :
         {std::pair{"constants", &constants_}, {"inputs", &inputs_}}) {
      for (size_t i = 0; i < tensors->size(); ++i) {
        if ((*tensors)[i].role == role) return fmt::format("{}[{}]", array, i);
      }
    }
    return name(role);
  }

  std::string calls(const std::vector<Launch>& launches) const {
    std::string text;
    for (size_t i = 0; i < launches.size(); ++i) {
      std::vector<std::string> pointers;
      for (const std::string& buffer : launches[i].arguments)
        pointers.push_back(pointer_to(buffer));
      text += fmt::format(
          "  const void* const arguments{0}[] = {{{1}}};\n"
          "  {2}_{3}(const_cast<void* const*>(arguments{0}));\n",
          i, join(pointers, ", "), prefix_, launches[i].entry);
    }
    return text;
  }

  const Answer& answer_;
  const Program& program_;
  std::string prefix_;
  std::vector<Tensor> constants_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
};

void install(const Path& staged, const std::string& name, const Path& folder) {
  // The manifest goes first, so that an export which fails half way can be run again.
  write_file(folder / kManifest, read_file(staged / kManifest, SIZE_MAX));
  fs::remove_all(folder / (name + "_kernels"));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(staged)) {
    if (!entry.is_regular_file() || entry.path().extension() == ".o") continue;
    write_file(folder / entry.path().lexically_relative(staged), read_file(entry, SIZE_MAX));
  }
}

}  // namespace

void check_destination(const std::string& name, const Path& folder) {
  if (!is_identifier(name) || name.size() > 100) {
    reject("--name {} must be a C identifier of at most 100 letters, digits and underscores",
           printable(name));
  }
  if (folder.empty() || (fs::exists(folder) && !fs::is_directory(folder))) {
    reject("--out '{}' is not a folder", folder.string());
  }
  const Json earlier =
      Json::parse(read_if_present(folder / kManifest).value_or(""), nullptr, false);
  if (earlier.is_object() && earlier.value("generator", Json()) == "hone" &&
      earlier.value("name", Json()) == name) {
    return;
  }
  for (const std::string& file : top_level_files(name)) {
    if (fs::exists(folder / file)) {
      reject("{} exists and is not from an earlier export of {}; choose another --out",
             (folder / file).string(), name);
    }
  }
}

Json write_library(const std::vector<Answer>& answers, const std::string& name, const Path& folder,
                   const cpu::Compiler& compiler) {
  const ScratchFolder scratch;
  const Path& staged = scratch.path();
  Json manifest = {{"generator", "hone"}, {"name", name}, {"kernels", Json::array()}};
  Values whole = {{"name", name}, {"link_flags", join(link_flags(), " ")}};
  std::vector<std::string> link = cpu::compile_flags({});
  link.insert(link.end(), link_flags().begin(), link_flags().end());
  link.insert(link.end(), {"-shared", "-Wl,-soname,lib" + name + ".so", "-o", "lib" + name + ".so",
                           name + ".cc"});

  for (size_t i = 0; i < answers.size(); ++i) {
    const Code& code = answers[i].kernel.program.code;
    const Export kernel(answers[i], answers.size() == 1 ? name : fmt::format("{}_{}", name, i));
    const std::string home = fmt::format("{}_kernels/{}", name, i);
    Values values = kernel.values();
    values.insert({{"name", name}, {"folder", home}});
    cpu::write_sources(code, staged / home);
    write_file(staged / home / "kernel.cc", fill("kernel", values));
    whole["declarations"] += fill("declarations", values);
    whole["definitions"] += fill("definitions", values);
    whole["kernels"] += fill("cmake_kernel", values);
    manifest["kernels"].push_back(kernel.manifest());

    std::vector<std::string> arguments = cpu::compile_flags(code.features);
    arguments.insert(arguments.end(), {"-I" + home, "-c", home + "/kernel.cc", "-o", home + ".o"});
    compiler.run(arguments, staged);
    link.push_back(home + ".o");
  }
  write_file(staged / (name + ".h"), fill("header", whole));
  write_file(staged / (name + ".cc"), fill("interface", whole));
  write_file(staged / "CMakeLists.txt", fill("cmake", whole));
  write_file(staged / kManifest, json_text(manifest));
  compiler.run(link, staged);
  install(staged, name, folder);
  return manifest;
}

}  // namespace hone
