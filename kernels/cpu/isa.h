// The instruction sets that CPU kernels are generated for. A port adds one here and its few
// primitives in device/vector.h.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hone::cpu {

struct Isa {
  std::string name;
  int64_t lanes;      // Floats in a vector.
  int64_t registers;  // Vector registers.
  std::vector<std::string> features;
};

// Widest first. The last one runs anywhere.
const std::vector<Isa>& all_isas();

const Isa& isa_named(const std::string& name);

// The compiler flags that every build of a kernel uses, at tuning and at export alike.
std::vector<std::string> compile_flags(const std::vector<std::string>& features);

}  // namespace hone::cpu
