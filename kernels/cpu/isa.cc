#include "kernels/cpu/isa.h"

#include "base/error.h"
#include "base/text.h"

namespace hone::cpu {

const std::vector<Isa>& all_isas() {
  static const std::vector<Isa> isas = {
      {"avx512", 16, 32, {"avx2", "fma", "avx512f"}},
      {"avx2", 8, 16, {"avx2", "fma"}},
      {"portable", 4, 16, {}},
  };
  return isas;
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
  // Not -march=native: a compiler older than the processor takes it for another one.
  std::vector<std::string> flags = {"-std=c++17",      "-O2",      "-ffp-contract=fast", "-fPIC",
                                    "-fno-exceptions", "-fopenmp", "-fvisibility=hidden"};
  for (const std::string& feature : features) flags.push_back("-m" + feature);
  return flags;
}

}  // namespace hone::cpu
