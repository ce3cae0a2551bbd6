#include "tests/support/workload_generator.h"

#include "schema/ops/attention.h"
#include "schema/ops/block_gemm.h"
#include "schema/ops/conv.h"
#include "schema/ops/gather.h"
#include "schema/ops/gemm.h"
#include "schema/ops/map.h"
#include "schema/ops/max_pool.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone::test {
namespace {

std::string number(const char* key, int64_t value) { return fmt::format(" {}={}", key, value); }

}  // namespace

// Tiny, at or beside a multiple of a vector, or anything up to `most`.
int64_t WorkloadGenerator::size(int64_t most) {
  const int64_t kind = from(0, 3);
  if (kind == 0) return from(1, 4);
  if (kind > 1) return from(1, most);
  const int64_t whole = 16 * from(0, most / 16);
  return std::max<int64_t>(1, whole + from(-1, 1));
}

std::string WorkloadGenerator::axes(const std::string& key, int64_t rank, int64_t least,
                                    int64_t most) {
  Words values(rank);
  for (std::string& value : values) {
    value = std::to_string(from(least, most));
    if (key == "pad") value += ":" + std::to_string(from(least, most));
  }
  return fmt::format(" {}={}", key, join(values, "x"));
}

std::string WorkloadGenerator::gemm(const Words& dtypes) {
  std::string text = "gemm" + number("m", size(70));
  text += number("n", size(150));
  text += number("k", size(from(0, 5) == 0 ? 1200 : 300));
  text += number("batch", from(0, 2) == 0 ? from(2, 3) : 1);
  text += " a=" + pick({"mk", "km"});
  text += " b=" + pick({"kn", "nk"});
  text += product_types(dtypes);
  if (from(0, 2) > 0) return text;
  const Workload plain = parse_workload(text);
  const auto& own = plain.get<Gemm>();
  const bool is_nk = own.b == StorageB::nk;
  if (own.a == StorageA::mk) text += pitch("in_pitch", own.k, own.batch, own.m);
  if (plain.weights == Weights::dynamic)
    text += pitch("weights_pitch", is_nk ? own.k : own.n, own.batch, is_nk ? own.n : own.k);
  return text + pitch("out_pitch", own.n, own.batch, own.m);
}

// A batch's matrices lie one after another, or side by side as attention's heads do.
std::string WorkloadGenerator::pitch(const char* key, int64_t dense, int64_t batch, int64_t rows) {
  if (from(0, 2) == 0) return "";
  const int64_t wide = dense + size(20);
  if (batch == 1) return number(key, wide);
  if (from(0, 1) == 0) return fmt::format(" {}={}x{}", key, dense, batch * wide);
  return fmt::format(" {}={}x{}", key, rows * wide + from(0, 5), wide);
}

std::string WorkloadGenerator::layouts() {
  const std::string text = " layout=" + pick({"nhwc", "nchw"});
  return from(0, 3) == 0 ? text + " out_layout=" + pick({"nhwc", "nchw"}) : text;
}

std::string WorkloadGenerator::conv(const Words& dtypes) {
  const std::string sizes = conv_sizes();
  std::string text = sizes + product_types(dtypes);
  if (from(0, 2) > 0) return text;
  const Workload plain = parse_workload(text);
  const auto& own = plain.get<Conv>();
  if (own.is_pointwise() && plain.dtype == DataType::f32 && from(0, 1) == 0) text += " scale=input";
  if (own.layout == Layout::nhwc) text += pitch("in_pitch", own.c);
  return own.out_layout() == Layout::nhwc ? text + pitch("out_pitch", own.k) : text;
}

std::string WorkloadGenerator::conv_sizes() {
  const std::string kind =
      pick({"stride 1", "stride 1", "pointwise", "deconv", "general", "general"});
  const int64_t rank = from(1, 3);
  const bool narrow = kind != "pointwise" && from(0, 3) == 0;
  int64_t groups = kind != "pointwise" && from(0, 2) == 0 ? from(2, 5) : 1;
  if (narrow) groups = 1 + size(40);
  std::string text =
      (kind == "deconv" ? "deconv" : "conv") + number("n", from(1, 2)) + number("groups", groups);
  const bool depthwise = narrow && from(0, 2) == 0;
  text += number("c", groups * (depthwise ? 1 : size(narrow ? 9 : 130 / groups)));
  text += number("k", groups * (depthwise ? from(1, 2) : size(narrow ? 8 : 100 / groups)));
  text += axes("in", rank, 1, rank == 1 ? 150 : rank == 2 ? 36 : 9);
  text += layouts();
  if (kind == "pointwise") return text + " filter=1";
  if (from(0, 3) > 0) text += axes("pad", rank, 0, 3);
  if (kind == "stride 1")
    return text + (from(0, 1) == 0 ? " filter=3" : axes("filter", rank, 1, rank == 3 ? 4 : 7));
  text += axes("filter", rank, 1, rank == 1 ? 9 : rank == 2 ? 5 : 3);
  text += axes("stride", rank, 1, 3);
  if (from(0, 1) == 0) text += axes("dilation", rank, 1, 3);
  return kind == "deconv" && from(0, 1) == 0 ? text + axes("output_pad", rank, 0, 1) : text;
}

std::string WorkloadGenerator::product_types(const Words& dtypes) {
  const Words all = {"f32", "f32", "f32", "f16", "bf16", "s8s8", "u8s8", "u8u8", "b1", "b1"};
  const std::string dtype = pick(dtypes.empty() ? all : dtypes);
  std::string text = " dtype=" + dtype;
  if (dtype == "b1") text += " bits=" + pick({"xor", "and", "bipolar", "mixed"});
  if (dtype.ends_with('8')) {
    text += " quant=" + pick({"none", "tensor", "channel", dtype == "s8s8" ? "minmax" : "channel"});
    if (!text.ends_with("minmax")) text += " out=" + pick({"s32", "s32", "f32", "s8", "u8"});
  } else if (from(0, 3) == 0) {
    text += " out=f32";
  }
  text += " weights=" + pick({"const", "const", "dynamic"});
  return text + epilogue();
}

std::string WorkloadGenerator::epilogue() {
  Words steps;
  if (from(0, 1) == 0) steps.emplace_back("bias");
  if (from(0, 2) == 0) steps.emplace_back("add");
  if (from(0, 1) == 0)
    steps.push_back(pick({"relu", "relu6", "hardswish", "sigmoid", "silu", "gelu"}));
  return steps.empty() ? "" : " epilogue=" + join(steps, "+");
}

std::string WorkloadGenerator::max_pool(const Words& dtypes) {
  const int64_t rank = from(1, 3);
  std::string text = "maxpool" + number("n", from(1, 2));
  text += number("c", size(70));
  text += axes("in", rank, 1, rank == 1 ? 300 : rank == 2 ? 50 : 9);
  text += axes("filter", rank, 1, rank == 3 ? 3 : 5);
  text += axes("stride", rank, 1, 3);
  if (from(0, 2) > 0) text += axes("pad", rank, 0, 2);
  if (from(0, 3) == 0) text += axes("dilation", rank, 1, 3);
  text += " layout=" + pick({"nhwc", "nchw"});
  return text +
         " dtype=" + pick(dtypes.empty() ? Words{"f32", "f32", "f16", "bf16", "s8", "u8"} : dtypes);
}

std::string WorkloadGenerator::gather(const Words& dtypes) {
  std::string text = "gather" + number("outer", from(0, 1) == 0 ? 1 : size(20));
  text += number("size", size(50));
  text += number("picks", size(70));
  text += number("inner", from(0, 2) == 0 ? 1 : size(70));
  text += " index=" + pick({"s32", "s64"});
  if (from(0, 1) == 0) return text + number("taps", from(1, 5));
  return text +
         " dtype=" + pick(dtypes.empty() ? Words{"f32", "f16", "s64", "u8", "bool"} : dtypes);
}

std::string WorkloadGenerator::block_gemm(const Words&) {
  std::string text = "gemm" + number("m", size(50));
  text += number("n", size(150));
  text += number("k", size(from(0, 5) == 0 ? 2500 : 300));
  const std::string quant = pick({"none", "none", "dynamic", "dynamic", "dynamic_tensor"});
  text += " quant=" + quant;
  if (quant != "dynamic_tensor") text += number("block", 16 << from(0, 4));
  text += " dtype=" + pick({"f32i4", quant == "dynamic_tensor" ? "f32i8" : "f32i4", "f32i8"});
  text += " scales=" + pick({"f32", "f32", "f16"});
  text += " zero_point=" + pick({"none", "none", "u8", "f32"});
  return text + epilogue();
}

std::string WorkloadGenerator::attention(const Words&) {
  const int64_t kv_heads = from(1, 3);
  const int64_t heads = kv_heads * (from(0, 1) == 0 ? 1 : from(2, 4));
  std::string text = "attention" + number("heads", heads) + number("kv_heads", kv_heads);
  text += number("batch", from(1, 2));
  text += number("q", size(90));
  text += number("kv", size(200));
  text += number("dim", size(70));
  if (from(0, 2) == 0) text += number("value_dim", size(150));
  const std::string mask = pick({"none", "bool", "inverse", "float", "float"});
  text += " mask=" + (from(0, 2) == 0 ? "causal+" + mask : mask);
  if (mask != "none") text += " mask_axes=" + pick({"bq", "bhq", "b", "h", "q", "none"});
  if ((mask == "bool" || mask == "inverse") && from(0, 2) == 0) text += " fill=-10000";
  if (from(0, 4) == 0) text += " softcap=3 scale=0.3";
  if (from(0, 3) == 0) text += " empty=nan";
  for (const char* key : {"query_pitch", "key_pitch", "value_pitch", "out_pitch"}) {
    if (from(0, 2) == 0) text += number(key, heads * 150 + from(0, 9));
  }
  return text + " dtype=" + pick({"f32", "f32", "f32", "f16", "bf16"});
}

// Only a stride that is read becomes a range, and only beside a size.
Workload WorkloadGenerator::with_ranges(Workload workload) {
  const std::vector<Adjustable> all = workload.op().adjustables(workload.attributes);
  for (const auto& [name, value, period] : all) {
    const bool is_read = period == 0 && !name.starts_with("out") && workload.has_ranges();
    if (*value > 1 && (period > 0 || is_read) && from(0, period > 0 ? 1 : 3) == 0)
      workload.least[name] = from(0, 1) == 0 ? 1 : from(1, *value - 1);
  }
  validate(workload);
  return workload;
}

Workload WorkloadGenerator::workload(const Family& family, const Words& dtypes, std::string isa) {
  if (isa.empty())
    isa = family.runs_on(BackendId::cpu)      ? "avx512"
          : family.runs_on(BackendId::opencl) ? "valhall"
                                              : "sm_90";
  const BackendId backend = isa.starts_with("sm_") ? BackendId::cuda : BackendId::cpu;
  using Draw = std::string (WorkloadGenerator::*)(const Words&);
  // Each operator comes with how often it is drawn.
  static const std::map<const Operator*, std::pair<Draw, int>> operators = {
      {&Conv::op(), {&WorkloadGenerator::conv, 4}},
      {&Gemm::op(), {&WorkloadGenerator::gemm, 1}},
      {&BlockGemm::op(), {&WorkloadGenerator::block_gemm, 1}},
      {&Attention::op(), {&WorkloadGenerator::attention, 1}},
      {&MaxPool::op(), {&WorkloadGenerator::max_pool, 1}},
      {&Map::op(), {&WorkloadGenerator::map, 1}},
      {&Gather::op(), {&WorkloadGenerator::gather, 1}},
  };
  std::vector<Draw> draws;
  for (const Operator* op : all_operators()) {
    if (!family.is_for(*op)) continue;
    if (!operators.contains(op)) fail("no test draws workloads of {}", op->words().front());
    draws.insert(draws.end(), operators.at(op).second, operators.at(op).first);
  }
  while (true) {
    try {
      Workload workload = parse_workload((this->*draws.at(any() % draws.size()))(dtypes));
      if (from(0, 2) == 0) workload = with_ranges(workload);
      if (backend == BackendId::cuda && workload.op().product() != nullptr &&
          workload.dtype == DataType::f32 && from(0, 3) == 0)
        workload.dtype = DataType::tf32;
      if (workload.op().product() != nullptr && workload.dtype == DataType::f16 && from(0, 1) == 0)
        workload.dtype = DataType::f16acc16;
      if (!refusal_of(family, workload, {.backend = backend, .isa = isa})) return workload;
    } catch (const Error&) {
      // Its output is empty, say. Roll again.
    }
  }
}

}  // namespace hone::test
