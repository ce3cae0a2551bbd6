// The instruction sets that CPU kernels are generated for. A port adds one here and its few
// primitives in device/vector.h and device/instructions.h.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/target.h"

namespace hone::cpu {

struct Isa {
  std::string name;
  Architecture architecture;
  int64_t lanes;                      // Floats in a vector.
  int64_t registers;                  // Vector registers.
  std::vector<std::string> features;  // Every kernel may use these.
  // These serve narrow types. A kernel asks only for the one that it uses, so an f32 kernel tuned
  // on the newest processor still runs on any of its vector width.
  std::vector<std::string> extensions;

  bool has(const std::string& extension) const;
  // Tells whether every processor of this set can run code that needs these features.
  bool runs(const std::vector<std::string>& needed) const;
};

// Widest first. The last of an architecture runs on all of its processors.
const std::vector<Isa>& all_isas();

const Isa& isa_named(const std::string& name);

// Gives the architecture of code with these features. Without any, it builds for every
// architecture.
Architecture architecture_of(const std::vector<std::string>& features,
                             Architecture if_none = kHostArchitecture);

// This is where a processor reports a feature, as cpuid.h asks. Compilers' own checks lag years
// behind.
struct CpuidBit {
  Architecture architecture;
  unsigned leaf;  // On Arm, an entry of the auxiliary vector.
  unsigned subleaf;
  unsigned word;  // It is 0 to 3 for EAX to EDX.
  unsigned bit;
  unsigned state;  // The registers that the operating system must save, as bits of XCR0.
};

// The result is null for a feature that this release does not know.
const CpuidBit* cpuid_bit(const std::string& feature);

// The compiler flags that every build of a kernel uses, at tuning and at export alike.
std::vector<std::string> compile_flags(const std::vector<std::string>& features);

}  // namespace hone::cpu
