#include "client/import/benchdnn_options.h"

#include <algorithm>
#include <set>

#include "schema/ops/conv.h"
#include "schema/ops/gemm.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

constexpr size_t kMostCombinations = 4096;

// A combination has one value of each option that is set.
using Combination = std::map<std::string, std::string>;

// These choose how benchdnn runs or which of oneDNN's implementations it takes, and leave the
// problem as it is.
bool is_about_running(const std::string& name) {
  static const std::set<std::string> names = {
      "alg",      "allow-enum-tags-only", "attr-scratchpad",   "canonical", "engine",
      "fast-ref", "fast-ref-gpu",         "fix-times-per-prb", "impl",      "max-ms-per-prb",
      "mode",     "perf-template",        "skip-impl",         "verbose"};
  return names.contains(name);
}

// Returns the option's name in today's benchdnn, or nothing if Hone does not read it.
std::optional<std::string> current_name(const std::string& name) {
  static const std::set<std::string> names = {
      "attr-post-ops", "attr-scales", "attr-zero-points", "bia-dt", "dir", "dt", "dtag", "mb",
      "stag",          "wtag"};
  static const std::map<std::string, std::string> older = {
      {"attr-oscale", "attr-scales"}, {"bia_dt", "bia-dt"}, {"cfg", "dt"}};
  if (older.contains(name)) return older.at(name);
  return names.contains(name) ? std::optional(name) : std::nullopt;
}

std::string value_of(const Combination& options, const std::string& name) {
  return options.contains(name) ? options.at(name) : "";
}

[[noreturn]] void refuse(const Combination& options, const std::string& name, const char* known) {
  reject("Hone has no workload for --{}={}; it takes {}", name, printable(value_of(options, name)),
         known);
}

// The types are those of the source, the weights and the destination, or one for all three.
void apply_types(const Combination& options, Workload& workload) {
  std::string types = value_of(options, "dt");
  if (types.empty()) return;
  std::erase(types, ':');
  for (const std::string dtype : {"f32", "f16", "bf16", "s8s8", "u8s8", "u8u8"}) {
    const bool is_float = dtype.find('f') != std::string::npos;
    const std::string inputs = is_float ? dtype + dtype : dtype;
    for (const std::string out : {"f32", "f16", "bf16", "s32", "s8", "u8"}) {
      if (types != inputs + out && (types != out || inputs != out + out)) continue;
      workload.dtype = parse_dtype("dtype", dtype);
      workload.out = parse_enum<Element>("out", out);
      return;
    }
  }
  refuse(options, "dt", "f32, f16, bf16, and 8-bit types such as u8:s8:f32");
}

void apply_quantisation(const Combination& options, Workload& workload) {
  for (const char* name : {"attr-zero-points", "attr-scales"}) {
    if (value_of(options, name).empty()) continue;
    for (const std::string& part : split(value_of(options, name), '+')) {
      if (part.starts_with("wei:per_oc") || part.starts_with("per_oc")) {
        if (part.find("per_ocic") != std::string::npos)
          refuse(options, name, "common and wei:per_oc");
        workload.quant = Quant::channel;
      } else if (part.find("common") == std::string::npos) {
        refuse(options, name, "common and wei:per_oc");
      } else if (workload.quant == Quant::none) {
        workload.quant = Quant::tensor;
      }
    }
  }
}

void apply_epilogue(const Combination& options, Epilogue& epilogue) {
  const std::string direction = value_of(options, "dir");
  if (!direction.empty() && direction != "fwd_b" && direction != "fwd_d" && direction != "fwd_i")
    refuse(options, "dir", "FWD_B, FWD_D and FWD_I");
  const std::string bias = value_of(options, "bia-dt");
  epilogue.bias = direction == "fwd_b" || (!bias.empty() && bias != "undef");

  std::string steps = value_of(options, "attr-post-ops");
  std::erase(steps, '\'');
  if (steps.empty()) return;
  static const std::map<std::string, std::string> activations = {
      {"relu", "relu"},        {"relu:0", "relu"},  {"clip:0:6", "relu6"},
      {"logistic", "sigmoid"}, {"swish:1", "silu"}, {"gelu_erf", "gelu"}};
  std::vector<std::string> rest = split(steps, '+');
  epilogue.add = rest[0] == "sum" || rest[0] == "sum:1";
  if (epilogue.add) rest.erase(rest.begin());
  if (rest.empty()) return;
  if (rest.size() > 1 || !activations.contains(rest[0]))
    refuse(options, "attr-post-ops", "sum, and then relu, clip:0:6, logistic, swish:1 or gelu_erf");
  epilogue.activation = parse_enum<Activation>("epilogue", activations.at(rest[0]));
}

bool is_among(const std::string& tag, std::initializer_list<const char*> tags) {
  return std::ranges::count(tags, tag) > 0;
}

// The result is empty if the option leaves the layout open.
std::optional<Layout> layout_of(const Combination& options, const std::string& name) {
  const std::string tag = value_of(options, name);
  if (is_among(tag, {"", "any"})) return std::nullopt;
  if (is_among(tag, {"abx", "abc", "abcd", "abcde", "ncw", "nchw", "ncdhw"})) return Layout::nchw;
  if (is_among(tag, {"axb", "acb", "acdb", "acdeb", "nwc", "nhwc", "ndhwc"})) return Layout::nhwc;
  refuse(options, name, "any, abx and axb");
}

// Tells whether a matrix is stored with its last two axes swapped.
bool is_transposed(const Combination& options, const std::string& name, bool is_matmul) {
  const std::string tag = value_of(options, name);
  if (is_among(tag, {"", "any", "abx", "ab", "abc", "abcd", "abcde", "nc", "oi"})) return false;
  // An inner product sums over all axes but the first, in whichever order they are.
  if (!is_matmul && is_among(tag, {"axb", "acb", "acdb", "acdeb"})) return false;
  if (is_among(tag, {"ba", "io", "acb", "abdc", "abced"})) return true;
  refuse(options, name, "any, ab and ba, and their forms with a batch");
}

// The layout of a convolution's weights makes no difference, since they are packed beforehand.
Workload shape_of(const BenchdnnDescriptor& descriptor, bool transposed,
                  const Combination& options) {
  const std::optional<int64_t> batch = options.contains("mb") ? parse_integer(options.at("mb")) : 0;
  if (!batch) refuse(options, "mb", "whole numbers");
  if (descriptor.has_filter()) {
    Conv conv = descriptor.layer(transposed).get<Conv>();
    if (*batch != 0) conv.n = *batch;
    const std::optional<Layout> input = layout_of(options, "stag");
    const std::optional<Layout> output = layout_of(options, "dtag");
    conv.layout = input.value_or(output.value_or(conv.layout));
    conv.changes_layout = output && output != conv.layout;
    return {conv};
  }
  const bool is_matmul = descriptor.is_matmul();
  const StorageA a = is_transposed(options, "stag", is_matmul) ? StorageA::km : StorageA::mk;
  Gemm gemm = (is_matmul ? descriptor.matmul(a) : descriptor.layer(false)).get<Gemm>();
  gemm.a = a;
  if (is_transposed(options, "wtag", is_matmul)) gemm.b = is_matmul ? StorageB::nk : StorageB::kn;
  if (is_transposed(options, "dtag", is_matmul)) refuse(options, "dtag", "a row-major output");
  if (*batch != 0 && is_matmul) refuse(options, "mb", "a matmul's batch from its shapes");
  if (*batch != 0) gemm.m = *batch;
  return {gemm};
}

}  // namespace

void BenchdnnOptions::set(const std::string& name, const std::string& values) {
  const std::optional<std::string> known = current_name(name);
  // No value restores an attribute's default, which is to have none.
  if (is_about_running(name) || (!known && name.starts_with("attr-") && values.empty())) return;
  if (!known) reject("Hone has no workload for benchdnn's option --{}", printable(name));
  if (values.empty()) {
    values_.erase(*known);
  } else {
    values_[*known] = split(to_lower(values), ',');
  }
}

std::vector<Workload> BenchdnnOptions::workloads(const BenchdnnDescriptor& descriptor,
                                                 bool transposed) const {
  size_t combinations = 1;
  for (const auto& [name, values] : values_) {
    if ((combinations *= values.size()) > kMostCombinations)
      reject("the options have over {} combinations", kMostCombinations);
  }
  std::vector<Workload> workloads;
  std::set<std::string> seen;
  for (size_t number = 0; number < combinations; ++number) {
    Combination options;
    size_t digits = number;
    for (const auto& [name, values] : values_) {
      options[name] = values[digits % values.size()];
      digits /= values.size();
    }
    Workload workload = shape_of(descriptor, transposed, options);
    apply_types(options, workload);
    apply_quantisation(options, workload);
    apply_epilogue(options, workload.epilogue);
    validate(workload);
    if (seen.insert(to_text(workload)).second) workloads.push_back(std::move(workload));
  }
  return workloads;
}

}  // namespace hone
