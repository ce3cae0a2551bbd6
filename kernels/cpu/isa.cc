#include "kernels/cpu/isa.h"

#include <elf.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace hone::cpu {
namespace {

constexpr Architecture kX86 = Architecture::x86_64;
constexpr Architecture kArm = Architecture::aarch64;

}  // namespace

bool Isa::has(const std::string& extension) const {
  return std::find(extensions.begin(), extensions.end(), extension) != extensions.end();
}

bool Isa::runs(const std::vector<std::string>& needed) const {
  const auto offers = [&](const std::string& feature) {
    return std::ranges::count(features, feature) > 0;
  };
  return std::ranges::all_of(needed, [&](const std::string& feature) {
    // AVX-512 has conversions of its own, and so does not list the older ones.
    return offers(feature) || has(feature) || (feature == "f16c" && offers("avx512f"));
  });
}

const std::vector<Isa>& all_isas() {
  static const std::vector<std::string> avx2 = {"avx2", "fma"};
  static const std::vector<std::string> avx512 = {"avx2", "fma", "avx512f", "avx512bw", "avx512vl"};
  static const std::vector<Isa> isas = {
      {"avx512bf16", kX86, 16, 32, avx512, {"avx512vnni", "avx512vpopcntdq", "avx512bf16"}},
      {"avx512popcnt", kX86, 16, 32, avx512, {"avx512vnni", "avx512vpopcntdq"}},
      {"avx512vnni", kX86, 16, 32, avx512, {"avx512vnni"}},
      {"avx512", kX86, 16, 32, avx512, {}},
      {"avxvnni", kX86, 8, 16, avx2, {"f16c", "avxvnni"}},
      {"avx2", kX86, 8, 16, avx2, {"f16c"}},
      {"portable", kX86, 4, 16, {}, {}},
      {"i8mm", kArm, 4, 32, {"neon"}, {"dotprod", "fp16", "fp16fml", "i8mm", "bf16"}},
      {"dotprod", kArm, 4, 32, {"neon"}, {"dotprod", "fp16"}},
      {"neon", kArm, 4, 32, {"neon"}, {}},
  };
  return isas;
}

const CpuidBit* cpuid_bit(const std::string& feature) {
  constexpr unsigned kYmm = 0x06;
  constexpr unsigned kZmm = 0xe6;
  static const std::map<std::string, CpuidBit> bits = {
      {"fma", {kX86, 1, 0, 2, 12, kYmm}},
      {"f16c", {kX86, 1, 0, 2, 29, kYmm}},
      {"avx2", {kX86, 7, 0, 1, 5, kYmm}},
      {"clflushopt", {kX86, 7, 0, 1, 23, 0}},
      {"avx512f", {kX86, 7, 0, 1, 16, kZmm}},
      {"avx512bw", {kX86, 7, 0, 1, 30, kZmm}},
      {"avx512vl", {kX86, 7, 0, 1, 31, kZmm}},
      {"avx512vnni", {kX86, 7, 0, 2, 11, kZmm}},
      {"avx512vpopcntdq", {kX86, 7, 0, 2, 14, kZmm}},
      {"avxvnni", {kX86, 7, 1, 0, 4, kYmm}},
      {"avx512bf16", {kX86, 7, 1, 0, 5, kZmm}},
      {"neon", {kArm, AT_HWCAP, 0, 0, 1, 0}},
      {"dotprod", {kArm, AT_HWCAP, 0, 0, 20, 0}},
      {"fp16", {kArm, AT_HWCAP, 0, 0, 10, 0}},
      {"fp16fml", {kArm, AT_HWCAP, 0, 0, 23, 0}},
      {"i8mm", {kArm, AT_HWCAP2, 0, 0, 13, 0}},
      {"bf16", {kArm, AT_HWCAP2, 0, 0, 14, 0}},
  };
  const auto found = bits.find(feature);
  return found == bits.end() ? nullptr : &found->second;
}

Architecture architecture_of(const std::vector<std::string>& features, Architecture if_none) {
  const CpuidBit* first = features.empty() ? nullptr : cpuid_bit(features[0]);
  return first == nullptr ? if_none : first->architecture;
}

const Isa& isa_named(const std::string& name) {
  std::vector<std::string> names;
  for (const Isa& isa : all_isas()) {
    if (isa.name == name) return isa;
    names.push_back(isa.name);
  }
  reject("isa={} is not one of {}", printable(name), join(names, ", "));
}

std::vector<std::string> compile_flags(const std::vector<std::string>& features) {
  // There is no -march=native, since a compiler older than the processor takes it for another one.
  std::vector<std::string> flags = {
      "-std=c++17", "-O2", "-ffp-contract=fast", "-fPIC", "-fno-exceptions", "-fvisibility=hidden"};
  if (architecture_of(features, kX86) == kX86) {
    for (const std::string& feature : features) flags.push_back("-m" + feature);
    return flags;
  }
  // Scheduling before registers are allocated, GCC would hoist a tile's loads and spill its sums.
  flags.emplace_back("-fno-schedule-insns");
  flags.emplace_back(features.size() > 1 ? "-march=armv8.2-a" : "-march=armv8-a");
  for (size_t i = 1; i < features.size(); ++i) flags.back() += "+" + features[i];
  return flags;
}

}  // namespace hone::cpu
