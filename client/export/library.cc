#include "client/export/library.h"

#include "base/embedded.h"
#include "client/export/interface.h"
#include "client/export/weights.h"
#include "kernels/opencl/devices.h"

namespace hone {

const EmbeddedFiles& embedded_templates();

namespace {

namespace fs = std::filesystem;
constexpr const char* kManifest = "manifest.json";

// The OpenMP runtime's threads outlive a call, so the library must not take it along on dlclose.
const std::vector<std::string>& link_flags() {
  static const std::vector<std::string> flags = {"-Wl,--as-needed", "-Wl,-z,nodelete"};
  return flags;
}

// A template with each @key@ replaced.
std::string fill(const std::string& name, const Blanks& blanks) {
  const std::vector<std::string> pieces =
      split(embedded_templates().at("client/export/templates/" + name + ".in"), '@');
  std::string text;
  for (size_t i = 0; i < pieces.size(); ++i) text += i % 2 == 0 ? pieces[i] : blanks.at(pieces[i]);
  return text;
}

std::vector<Path> helpers_of(Backend backend) {
  const Path limits = "kernels/integer_limits.h";
  if (backend == Backend::cpu) return {limits, "kernels/cpu/cpuid.h", "kernels/cpu/fork.h"};
  if (backend == Backend::cuda) return {limits, "client/export/cuda_launcher.h"};
  return {limits, "client/export/opencl_launcher.h", "kernels/opencl/build_options.h"};
}

// Returns the object file.
std::string add_cpu_kernel(const Code& code, const Blanks& blanks, const Path& staged,
                           const Compiler& compiler) {
  const std::string& home = blanks.at("folder");
  write_file(staged / home / "kernel.cc", fill("cpu/kernel", blanks));
  std::vector<std::string> arguments = cpu::compile_flags(code.features);
  arguments.insert(arguments.end(), {"-I" + home, "-c", home + "/kernel.cc", "-o", home + ".o"});
  compiler.run(arguments, staged);
  return home + ".o";
}

// As the elements of an array.
void write_numbers(const Path& file, const std::string& bytes) {
  std::string numbers;
  for (size_t i = 0; i < bytes.size(); ++i) {
    numbers += fmt::format("{},{}", static_cast<unsigned char>(bytes[i]), i % 32 == 31 ? "\n" : "");
  }
  write_file(file, numbers + "\n");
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

Architecture architecture_for(const Target& target, std::optional<Architecture> wish) {
  if (target.backend != Backend::cpu)
    return wish.value_or(opencl::is_mali(target) ? Architecture::aarch64 : cpu::kHostArchitecture);
  const Architecture own = cpu::isa_named(target.isa).architecture;
  if (wish && wish != own)
    reject("--arch {} does not run the code of {}", name(*wish), target.name());
  return own;
}

Export::Export(std::string name, const Inputs& inputs)
    : name_(std::move(name)), models_(write_weights(inputs, scratch_.path(), name_ + "_weights")) {}

Json Export::write(const std::vector<Answer>& answers, const Path& folder,
                   Architecture architecture, CompileCache& cache) const {
  const Compiler& compiler = cache.compiler(architecture);
  const std::string& name = name_;
  const Path& staged = scratch_.path();
  const Backend backend = answers.at(0).kernel.program.backend;
  const auto fill_own = [&](const std::string& part, const Blanks& blanks) {
    return fill(hone::name(backend) + "/" + part, blanks);
  };
  Json manifest = {{"generator", "hone"},
                   {"name", name},
                   {"architecture", hone::name(architecture)},
                   {"kernels", Json::array()}};
  if (!models_.empty()) manifest["models"] = models_;
  Blanks whole = {{"name", name}, {"link_flags", join(link_flags(), " ")}, {"kernels", ""}};
  whole["libraries"] = fill_own("cmake", whole);
  std::vector<std::string> link = cpu::compile_flags({});
  link.insert(link.end(), link_flags().begin(), link_flags().end());
  link.insert(link.end(), {"-shared", "-Wl,-soname,lib" + name + ".so", "-o", "lib" + name + ".so",
                           name + ".cc"});
  // Before glibc 2.34, dlopen is there and nowhere else.
  if (backend != Backend::cpu) link.emplace_back("-Wl,--no-as-needed,-l:libdl.so.2,--as-needed");

  for (size_t i = 0; i < answers.size(); ++i) {
    const Program& program = answers[i].kernel.program;
    const Interface kernel(answers[i], answers.size() == 1 ? name : fmt::format("{}_{}", name, i));
    const std::string home = fmt::format("{}_kernels/{}", name, i);
    Blanks blanks = kernel.blanks();
    blanks.insert({{"name", name}, {"folder", home}});
    const bool ranged = program.workload.quant == Quant::minmax;
    whole["declarations"] +=
        fill_own("declarations", blanks) + (ranged ? fill_own("declare_minmax", blanks) : "");
    whole["definitions"] +=
        fill_own("definitions", blanks) + fill_own(ranged ? "run_minmax" : "run", blanks);
    manifest["kernels"].push_back(kernel.manifest());
    write_sources(program.code, staged / home);
    if (backend == Backend::cuda) {
      write_numbers(staged / home / "cubin.inc", read_file(cache.build(program)->path, SIZE_MAX));
    } else if (backend == Backend::opencl) {
      write_numbers(staged / home / "source.inc", flattened(program.code));
    } else {
      whole["kernels"] += fill("cpu/cmake_kernel", blanks);
      link.push_back(add_cpu_kernel(program.code, blanks, staged, compiler));
    }
  }
  for (const Path& helper : helpers_of(backend)) {
    write_file(staged / (name + "_kernels") / helper.filename(),
               embedded_templates().at(helper.string()));
  }
  write_file(staged / (name + ".h"), fill("header", whole));
  write_file(staged / (name + ".cc"), fill_own("interface", whole));
  write_file(staged / "CMakeLists.txt", fill("cmake", whole));
  write_file(staged / kManifest, json_text(manifest));
  compiler.run(link, staged);
  install(staged, name, folder);
  return manifest;
}

}  // namespace hone
