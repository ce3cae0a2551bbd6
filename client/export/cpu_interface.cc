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
