// Hone as an entrant. It also sets the problem for the others, and judges its own output.
#include "base/command_line.h"
#include "bench/contest/serve.h"
#include "bench/exported.h"
#include "kernels/verify/seeded_reference.h"
#include "schema/ops/conv.h"
#include "schema/ops/gemm.h"
#include "schema/workload_text.h"

namespace hone::bench {
namespace {

using Json = nlohmann::json;

Json shape_of(const Workload& workload) {
  if (const Gemm* gemm = workload.as<Gemm>())
    return {{"a_transposed", gemm->a == StorageA::km}, {"b_transposed", gemm->b == StorageB::nk}};
  const Conv& conv = workload.get<Conv>();
  Json shape = {{"groups", conv.groups},
                {"channels_last", conv.layout == Layout::nhwc},
                {"transposed", conv.transposed}};
  for (const Axis& axis : conv.axes) {
    shape["strides"].push_back(axis.stride);
    shape["dilations"].push_back(axis.dilation);
    shape["output_pads"].push_back(axis.output_pad);
    shape["pads"].push_back({axis.pad_before, axis.pad_after});
  }
  return shape;
}

// As problem.py reads it.
void write_problem(const Workload& workload, const TensorBytes& inputs, const Path& folder) {
  Json problem = {{workload.as<Conv>() != nullptr ? "conv" : "gemm", shape_of(workload)},
                  {"constant", workload.weights == Weights::constant},
                  {"activation", name(workload.epilogue.activation)}};
  for (const Tensor& tensor : tensors_of(workload)) {
    problem["tensors"][name(tensor.role)] = {{"type", name(tensor.element)},
                                             {"shape", tensor.stored_shape()}};
  }
  for (const auto& [role, bytes] : inputs)
    write_file(folder / name(role), {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  write_file(folder / "problem.json", problem.dump());
}

Exported judged_export(const Workload& workload, const SeededReference& test,
                       const std::vector<std::string>& options) {
  Exported exported = export_kernel(workload, test.inputs(), options);
  exported.contender.output = [&workload, &test, written = exported.contender.output] {
    Bytes output = written();
    const Outcome outcome =
        test.judge({{Role::output, View(output)}}, default_max_error(workload.out));
    if (!outcome.ok()) fail("'{}': {}", to_text(workload), outcome.reason);
    return output;
  };
  return exported;
}

// It has a way for each database, and tells about the first.
void enter(const Workload& workload, const Path& folder, const std::vector<std::string>& databases,
           std::vector<std::string> options) {
  if (workload.quant != Quant::none || workload.epilogue.add || !workload.epilogue.keeps_integers())
    reject("the benchmark takes no quant, and of the epilogues only bias, relu and relu6");
  const SeededReference test(workload);
  write_problem(workload, test.inputs(), folder);
  std::vector<Contender> ways;
  Json about = {{"bytes", tensor_bytes(workload)}};
  options.insert(options.end(), {"--db", ""});
  for (const std::string& database : databases) {
    options.back() = database;
    const Exported exported = judged_export(workload, test, options);
    about.emplace("reported_us", exported.reported_us);
    about.emplace("match", exported.match);
    ways.push_back(exported.contender);
  }
  serve(ways, folder, about);
}

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) try {
  if (argc < 4)
    hone::reject("give a workload, a folder, databases joined by : and options of `hone export`");
  hone::bench::enter(hone::parse_workload(argv[1]), argv[2], hone::split(argv[3], ':'),
                     {argv + 4, argv + argc});
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-entrant", error);
}
