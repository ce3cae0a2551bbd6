#include "client/export/library.h"

#include "client/export/weights.h"
#include "kernels/export/exported_kernel.h"
#include "kernels/runtime/backend.h"

namespace hone {

namespace {

namespace fs = std::filesystem;
constexpr const char* kManifest = "manifest.json";

// A kernel's threads outlive a call, so the library must not take their code along on dlclose.
constexpr const char* kLinkFlags = "-Wl,--as-needed -Wl,-z,nodelete";

Json listed(const std::vector<Tensor>& tensors) {
  Json list = Json::array();
  for (const Tensor& tensor : tensors) {
    list.push_back({{"role", name(tensor.role)},
                    {"dtype", name(tensor.element)},
                    {"shape", tensor.shape},
                    {"bytes", tensor.bytes()}});
    if (tensor.element == Element::b1) list.back()["bit_axis"] = tensor.bit_axis;
    if (tensor.layout) list.back()["layout"] = name(*tensor.layout);
  }
  return list;
}

Json manifest_of(const Answer& answer, const ExportedKernel& kernel, const HostCode& code) {
  Json json = {{"prefix", kernel.prefix()}};
  json.update(to_json(answer));
  json.update({{"threads", kernel.target().threads},
               {"features", kernel.program().code.features},
               {"pack_id", "0x" + kernel.pack_id()},
               {"packed_bytes", code.packed_bytes},
               {"workspace_bytes", code.workspace_bytes},
               {"constants", listed(kernel.tensors(Use::constant))},
               {"inputs", listed(kernel.tensors(Use::input))},
               {"output", listed({tensor_of(kernel.program().workload, Role::output)})[0]}});
  return json;
}

Json manifest_in(const Path& folder) {
  return Json::parse(read_if_present(folder / kManifest).value_or(""), nullptr, false);
}

void install(const Path& staged, const std::string& name, const Path& folder) {
  const bool had_weights = manifest_in(folder).contains("models");
  // The manifest goes first, so that an export which fails half way can be run again.
  write_file(folder / kManifest, read_file(staged / kManifest, SIZE_MAX));
  fs::remove_all(folder / (name + "_kernels"));
  if (had_weights) fs::remove_all(folder / (name + "_weights"));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(staged)) {
    if (!entry.is_regular_file() || entry.path().extension() == ".o") continue;
    write_file(folder / entry.path().lexically_relative(staged), read_file(entry, SIZE_MAX));
  }
}

}  // namespace

std::vector<std::string> top_level_files(const std::string& name) {
  return {name + ".h",          name + ".cc",     name + "_kernels", name + "_weights",
          "lib" + name + ".so", "CMakeLists.txt", kManifest};
}

void check_destination(const std::string& name, const Path& folder) {
  if (!is_identifier(name) || name.size() > 100) {
    reject("--name {} must be a C identifier of at most 100 letters, digits and underscores",
           printable(name));
  }
  if (folder.empty() || (fs::exists(folder) && !fs::is_directory(folder))) {
    reject("--out '{}' is not a folder", folder.string());
  }
  const Json earlier = manifest_in(folder);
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

Export::Export(std::string name, const Inputs& inputs)
    : name_(std::move(name)), models_(write_weights(inputs, scratch_.path(), name_ + "_weights")) {}

Json Export::write(const std::vector<Answer>& answers, const Path& folder,
                   Architecture architecture, CompileCache& cache) const {
  const Compiler& compiler = cache.compiler(architecture);
  const std::string& name = name_;
  const Path& staged = scratch_.path();
  const BackendId backend = answers.at(0).kernel.program.backend;
  const auto fill = [&](const std::string& part, const Substitutions& substitutions) {
    return fill_template(fmt::format("{}/export/{}.in", hone::name(backend), part), substitutions);
  };

  Json manifest = {{"generator", "hone"},
                   {"name", name},
                   {"architecture", hone::name(architecture)},
                   {"kernels", Json::array()}};
  if (!models_.empty()) manifest["models"] = models_;
  Substitutions whole = {{"name", name}, {"link_flags", kLinkFlags}, {"kernels", ""}};
  whole["libraries"] = fill("cmake", whole);
  std::vector<std::string> link =
      split_words(fmt::format("-std=c++17 -O2 -fPIC -fno-exceptions -fvisibility=hidden {0} "
                              "-shared -Wl,-soname,lib{1}.so -o lib{1}.so {1}.cc",
                              kLinkFlags, name));

  HostCode code;
  for (size_t i = 0; i < answers.size(); ++i) {
    const Program& program = answers[i].kernel.program;
    const ExportedKernel kernel(program, answers[i].problem.target,
                                answers.size() == 1 ? name : fmt::format("{}_{}", name, i));
    const std::string home = fmt::format("{}_kernels/{}", name, i);
    code = backend_of(backend).host_code(kernel, cache);
    Substitutions& own = code.substitutions;
    own.insert({{"name", name},
                {"folder", home},
                {"packed_bytes", std::to_string(code.packed_bytes)},
                {"workspace_bytes", std::to_string(code.workspace_bytes)},
                {"flags", join(code.compile_flags, ";")}});
    const bool ranged = program.workload.quant == Quant::minmax;
    whole["declarations"] +=
        fill("declarations", own) + (ranged ? fill("declare_minmax", own) : "");
    whole["definitions"] += fill("definitions", own) + fill(ranged ? "run_minmax" : "run", own);
    manifest["kernels"].push_back(manifest_of(answers[i], kernel, code));

    write_files(sources_of(program.code), staged / home);
    write_files(code.files, staged / home);
    if (code.compile_flags.empty()) continue;
    whole["kernels"] += fill("cmake_kernel", own);
    std::vector<std::string> arguments = code.compile_flags;
    arguments.insert(arguments.end(), {"-I" + home, "-c", home + "/kernel.cc", "-o",
                                       link.emplace_back(home + ".o")});
    compiler.run(arguments, staged);
  }
  link.insert(link.end(), code.link_flags.begin(), code.link_flags.end());
  for (const std::string& header : code.headers)
    write_file(staged / (name + "_kernels") / header, export_source(header));
  write_file(staged / (name + ".h"), fill_template("export/header.in", whole));
  write_file(staged / (name + ".cc"), fill("interface", whole));
  write_file(staged / "CMakeLists.txt", fill_template("export/cmake.in", whole));
  write_file(staged / kManifest, json_text(manifest));
  compiler.run(link, staged);
  install(staged, name, folder);
  return manifest;
}

}  // namespace hone
