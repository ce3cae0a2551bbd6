#include "client/export/library.h"

#include "client/export/folder.h"
#include "client/export/weights.h"
#include "client/output/output.h"
#include "kernels/export/exported_kernel.h"
#include "kernels/runtime/backend.h"

namespace hone {

namespace {

Json listed(const std::vector<Tensor>& tensors) {
  Json list = Json::array();
  for (const Tensor& tensor : tensors) {
    list.push_back({{"role", name(tensor.role)},
                    {"dtype", name(tensor.element)},
                    {"shape", tensor.shape},
                    {"bytes", tensor.span_bytes()}});
    if (!tensor.strides.empty()) list.back()["strides"] = tensor.strides;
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
  if (kernel.program().workload.has_ranges())
    json["sizes"] = to_json(ranges_of(kernel.program().workload));
  return json;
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
  const auto fill = [&](const std::string& part, const Substitutions& substitutions) {
    return fill_template(fmt::format("{}/export/{}.in", hone::name(backend), part), substitutions);
  };

  Json manifest = {{"generator", "hone"},
                   {"name", name},
                   {"architecture", hone::name(architecture)},
                   {"kernels", Json::array()}};
  if (!models_.empty()) manifest["models"] = models_;
  Substitutions whole = {{"name", name},
                         {"link_flags", kExportLinkFlags},
                         {"kernels", ""},
                         {"thread_type", fill_template("export/threads.in", {})}};
  whole["libraries"] = fill("cmake", whole);
  std::vector<std::string> link = export_link_arguments(name);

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
  install_export(staged, name, folder);
  return manifest;
}

}  // namespace hone
