// hone-fuzz-seeds FOLDER: writes valid inputs for the fuzzer to start from, in a folder for each of
// its targets.
#include <nlohmann/json.hpp>

#include "client/import/inputs.h"
#include "kernels/space/catalog.h"
#include "schema/address.h"
#include "schema/custom/definition.h"
#include "schema/rpc/convert.h"
#include "schema/workload_text.h"
#include "tests/support/arrays.h"
#include "tests/support/models.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

using Seeds = std::vector<std::string>;

Seeds lists() {
  return {"conv c=8 k=16 in=9x9 filter=3 pad=1 stride=2 groups=2 count=3 # a comment\n",
          "deconv c=4 k=4 in=3x5x5 filter=2 stride=2 dtype=f16\ngemm m=4 n=5 k=6 dtype=b1\n",
          "Layers\nname;c;k;h;w;filter_h;filter_w;pad\n\"a;b\";3;8;16;16;3;5;same\n",
          "kernel name=blur language=cuda source=0123456789abcdef size=4x5 reference=none\n",
          "m,n,k,trans_a,trans_b\r\n4,5,6,1,0\r\n",
          R"({"workloads": ["gemm m=1 n=2 k=3", {"c": 3, "k": 8, "in": [7, 7], "filter": 3}]})",
          "g2mb1ic4ih12oc4oh12kh3ph1dh0sh1n\"name*2\"\n12x8x4:12x4x8_n\"attention\"\n"};
}

Seeds arrays() {
  return {npy_file({2, 3}, {1, 2, 3, 4, 5, 6}), npy_file({2}, {1, 2}, Element::f16),
          npy_file({}, {7}, Element::u8), npz_file({{"scale", {0.5}}, {"bias", {1, 2}}})};
}

Seeds models() {
  Initializers constants = {{"w", {{2, 2, 3, 3}}}, {"b", {{2}}},
                            {"m", {{2, 2}}},       {"q", {{2, 2, 1, 1}, {}, Element::s8}},
                            {"s", {{}}},           {"z", {{}, {0}, Element::s8}}};
  Seeds seeds;
  for (const char* nodes :
       {"c = Conv <pads = [1, 1, 1, 1], strides = [1, 1], group = 1> (x, w, b) "
        "n = BatchNormalization(c, b, b, b, b) a = Add(n, x) y = Relu(a)",
        "c = ConvTranspose <auto_pad = \"SAME_UPPER\", dilations = [1, 2]> (x, w) y = Clip(c, s, "
        "s)",
        "p = GlobalAveragePool(x) f = Flatten <axis = 1> (p) y = Gemm <transB = 1> (f, m, b)",
        "u = QuantizeLinear(x, s, z) y = QLinearConv(u, s, z, q, s, z, s, z)",
        "u = QuantizeLinear(x, s, z) d = DequantizeLinear(u, s, z) e = DequantizeLinear(q, s, z) "
        "c = Conv(d, e) y = QuantizeLinear(c, s, z)",
        "p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x) "
        "t = Transpose <perm = [0, 1, 3, 2]> (p) j = Concat <axis = 1> (p, t) y = MatMul(j, m)",
        "h = Shape(x) i = Constant <value = int64[2] {0, 1}> () g = Gather(h, i) "
        "e = Slice(h, i, g) r = Reshape(x, h) k = Expand(r, h) y = Conv(k, w)"}) {
    seeds.push_back(
        onnx_model(fmt::format("(float[N,2,4,4] x) => (float y) {{ {} }}", nodes), constants));
  }
  return seeds;
}

Workload small_workload() { return parse_workload("conv c=4 k=8 in=6x6 filter=3 pad=1"); }

// Without its sources, which would take up nearly all of the fuzzer's changes.
Program short_program(const Target& target) {
  const Catalog catalog(small_workload(), target);
  Program program = catalog.generate(catalog.default_candidate());
  for (auto& [name, text] : program.code.files.edit()) text.resize(1);
  return program;
}

Target processor() { return {BackendId::cpu, "Made Up", "", "avx2", 4, false, 1 << 20}; }

// The examples, with few configs, small arrays and next to no source.
Seeds kernels() {
  Seeds seeds = {
      "[2**i // 3 for i in range(-1, a, 2) if i % 2 != 0 or not a]",
      "min(a, 1.5e0) < len('ab' * 2) <= max([a << 1, ~a]) if a in (1, 7) else math.ceil(a / 2)"};
  for (const Path& file : entries_of(test::source_path("examples/custom"))) {
    if (file.extension() != ".json") continue;
    auto json = nlohmann::json::parse(
        custom::definition_of(read_inputs({file}).workloads.at(0).workload).text);
    for (auto& knob : json["ConfigurationSpace"]["TuningParameters"]) knob["Values"] = "[0, 1]";
    json["ConfigurationSpace"]["Conditions"].erase(0);
    json["KernelSpecification"].update({{"KernelSource", "x"}, {"ProblemSize", {1, 2}}});
    for (auto& argument : json["KernelSpecification"]["Arguments"]) argument["Size"] = 2;
    seeds.push_back(json.dump());
  }
  return seeds;
}

Seeds programs() {
  return {to_json_text(short_program(processor())),
          to_json_text(short_program({.backend = BackendId::cuda, .isa = "sm_80", .units = 20}))};
}

Seeds options() {
  const std::string secret(64, 'a');
  return {"rows_per_tile=6 order=rows",
          "1.5m",
          "target=cuda device=1 cache=cold max_error=1e-4 require=exact",
          "[::1]:7400",
          "unix:/a/b",
          join_string({"localhost:7400", secret, secret}),
          "Basic dXNlcjpwYXNzd29yZA=="};
}

Seeds messages() {
  const Program program = short_program(processor());
  const JobRequest job{{{small_workload(), 2}}, {{"cpu"}}, {.max_error = 1e-4, .trials = 9}, "id"};
  const SyncRequest request{{"id", "name", {processor()}, "g++", {kProgramVersion}},
                            1,
                            {{0, {.time_us = 1, .error = 1e-6}}}};
  const SyncReply reply{
      true, Lease{1, processor(), Cache::warm, Phase::search, {{program}}, program, 1, 1}, {0}};
  return {rpc::to_message(job).SerializeAsString(), rpc::to_message(request).SerializeAsString(),
          rpc::to_message(reply).SerializeAsString()};
}

void write_seeds(const Path& folder) {
  const std::map<std::string, Seeds> targets = {{"lists", lists()},     {"arrays", arrays()},
                                                {"models", models()},   {"programs", programs()},
                                                {"options", options()}, {"messages", messages()},
                                                {"kernels", kernels()}};
  for (const auto& [target, seeds] : targets) {
    std::filesystem::create_directories(folder / target);
    for (size_t i = 0; i < seeds.size(); ++i)
      write_file(folder / target / fmt::format("seed-{}", i), seeds[i]);
  }
}

}  // namespace
}  // namespace hone::test

int main(int argc, char** argv) try {
  if (argc != 2) hone::reject("it takes one folder");
  hone::test::write_seeds(argv[1]);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-fuzz-seeds", error);
}
