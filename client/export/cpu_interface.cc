#include <set>

#include "client/export/interface.h"
#include "kernels/cpu/isa.h"

namespace hone {
namespace {

std::string feature_test(const std::vector<std::string>& features) {
  std::string test = "1";
  for (const std::string& feature : features) {
    const cpu::CpuidBit* at = cpu::cpuid_bit(feature);
    if (at == nullptr) fail("the kernel uses {}, which only a later release can export", feature);
    test += fmt::format("\n      && hone_cpu_has({}, {}, {}, {}, {:#x}) /* {} */", at->leaf,
                        at->subleaf, at->word, at->bit, at->state, feature);
  }
  return test;
}

}  // namespace

Blanks Interface::cpu_blanks() const {
  std::set<std::string> entries;
  for (const std::vector<Launch>* launches : {&program_.pack, &program_.run}) {
    for (const Launch& launch : *launches) entries.insert(launch.entry);
  }
  Blanks blanks = {{"threads", std::to_string(answer_.problem.target.threads)},
                   {"supported", feature_test(program_.code.features)},
                   {"pack", cpu_calls(program_.pack)},
                   {"run", cpu_calls(program_.run)},
                   {"main_file", program_.code.main_file},
                   {"flags", join(cpu::compile_flags(program_.code.features), ";")}};
  if (const std::string arguments = limits(); !arguments.empty()) {
    const int64_t status_at = program_.bytes(Role::packed) / 4;
    blanks["pack"].insert(
        0, fmt::format("  const int status = hone_limits::check({}, hone_limits::read_host);\n"
                       "  static_cast<int*>(packed)[{}] = status;\n"
                       "  if (status != 0) return status;\n",
                       arguments, status_at));
    // For a caller that did not look at that status, all bits are set, which is NaN in a float.
    blanks["run"].insert(
        0, fmt::format("  if (const int status = static_cast<const int*>(packed)[{}]) {{\n"
                       "    memset(output, 0xff, {});\n{}"
                       "    return status;\n"
                       "  }}\n",
                       status_at, output_.bytes(),
                       program_.workload.quant == Quant::minmax
                           ? "    *min_output = *max_output = __builtin_nanf(\"\");\n"
                           : ""));
  }
  // The two ends of a range come last.
  if (program_.workload.quant == Quant::minmax)
    blanks["range_at"] = std::to_string(inputs_.size() - 2);
  for (const std::string& entry : entries) {
    blanks["entries"] += fmt::format("extern \"C\" void {}_{}(void* const*);\n", prefix_, entry);
    blanks["renames"] += fmt::format("#define {1} {0}_{1}\n", prefix_, entry);
  }
  return blanks;
}

std::string Interface::cpu_calls(const std::vector<Launch>& launches) const {
  std::string text;
  for (size_t i = 0; i < launches.size(); ++i) {
    text += fmt::format(
        "  const void* const arguments{0}[] = {{{1}}};\n"
        "  {2}_{3}(const_cast<void* const*>(arguments{0}));\n",
        i, pointers_for(launches[i]), prefix_, launches[i].entry);
  }
  return text;
}

}  // namespace hone
