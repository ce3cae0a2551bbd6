#include "client/export/library.h"

#include "client/export/folder.h"
#include "client/export/kernel_manifest.h"
#include "client/export/weights.h"
#include "client/output/output.h"
#include "kernels/custom/export/host_code.h"
#include "kernels/export/exported_kernel.h"
#include "kernels/runtime/backend.h"

namespace hone {

namespace {

std::string fill_for(BackendId backend, const std::string& part, const Substitutions& text) {
  return fill_template(fmt::format("{}/export/{}.in", name(backend), part), text);
}

void add_functions(const Program& program, const Substitutions& own, Substitutions& whole) {
  const auto fill = [&](const std::string& part) { return fill_for(program.backend, part, own); };
  whole["definitions"] += fill("loading");
  if (program.workload.custom() != nullptr) {
    const std::string stem = "custom/export/" + name(program.backend);
    whole["declarations"] += fill_template(stem + "_declarations.in", own);
    whole["definitions"] += fill_template(stem + "_run.in", own);
    return;
  }
  const bool ranged = program.workload.quant == Quant::minmax;
  whole["declarations"] += fill("declarations") + (ranged ? fill("declare_minmax") : "");
  whole["definitions"] += fill("definitions") + fill(ranged ? "run_minmax" : "run");
}

}  // namespace

Export::Export(std::string name, const Inputs& inputs)
    : name_(std::move(name)), models_(write_weights(inputs, scratch_.path(), name_ + "_weights")) {}

Json Export::write(const std::vector<Answer>& answers, const Path& folder,
                   Architecture architecture, CompileCache& cache) const {
  const Compiler& compiler = cache.compiler(architecture);
  const std::string& name = name_;
  const Path& staged = scratch_.path();
  const BackendId backend = answers.at(0).kernel.program.backend;

  Json manifest = {{"generator", "hone"},
                   {"name", name},
                   {"architecture", hone::name(architecture)},
                   {"kernels", Json::array()}};
  if (!models_.empty()) manifest["models"] = models_;
  Substitutions whole = {{"name", name},
                         {"link_flags", kExportLinkFlags},
                         {"kernels", ""},
                         {"thread_type", fill_template("export/threads.in", {})}};
  whole["libraries"] = fill_for(backend, "cmake", whole);
  std::vector<std::string> link = export_link_arguments(name);

  HostCode code;
  for (size_t i = 0; i < answers.size(); ++i) {
    const Program& program = answers[i].kernel.program;
    const ExportedKernel kernel(program, answers[i].problem.target,
                                answers.size() == 1 ? name : fmt::format("{}_{}", name, i));
    const std::string home = fmt::format("{}_kernels/{}", name, i);
    const bool is_custom = program.workload.custom() != nullptr;
    code =
        is_custom ? custom::host_code(kernel, cache) : backend_of(backend).host_code(kernel, cache);
    Substitutions& own = code.substitutions;
    own.insert({{"name", name},
                {"folder", home},
                {"packed_bytes", std::to_string(code.packed_bytes)},
                {"workspace_bytes", std::to_string(code.workspace_bytes)},
                {"flags", join(code.compile_flags, ";")}});
    add_functions(program, own, whole);
    manifest["kernels"].push_back(manifest_of(answers[i], kernel, code));

    write_files(sources_of(program.code), staged / home);
    write_files(code.files, staged / home);
    if (code.compile_flags.empty()) continue;
    std::vector<std::string> arguments = code.compile_flags;
    arguments.insert(arguments.end(), {"-I" + home, home + "/kernel.cc", "-o"});
    if (is_custom) {
      // Each is a library of its own. In one, two configs' functions of the same name would be
      // joined.
      const std::string file = fmt::format("lib{}_kernel.so", kernel.prefix());
      link.push_back(fmt::format("-Wl,-rpath,$ORIGIN/{}_kernels", name));
      arguments.insert(arguments.end(),
                       {link.emplace_back(fmt::format("{}_kernels/{}", name, file)), "-shared",
                        "-Wl,-Bsymbolic", "-Wl,-soname," + file});
      whole["kernels"] += fill_template("custom/export/cmake_kernel.in", own);
    } else {
      arguments.insert(arguments.end(), {link.emplace_back(home + ".o"), "-c"});
      whole["kernels"] += fill_for(backend, "cmake_kernel", own);
    }
    compiler.run(arguments, staged);
  }
  link.insert(link.end(), code.link_flags.begin(), code.link_flags.end());
  for (const std::string& header : code.headers)
    write_file(staged / (name + "_kernels") / header, export_source(header));
  write_file(staged / (name + ".h"), fill_template("export/header.in", whole));
  write_file(staged / (name + ".cc"), fill_for(backend, "interface", whole));
  write_file(staged / "CMakeLists.txt", fill_template("export/cmake.in", whole));
  write_file(staged / kManifest, json_text(manifest));
  compiler.run(link, staged);
  install_export(staged, name, folder);
  return manifest;
}

}  // namespace hone
