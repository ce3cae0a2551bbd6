// The stand-in for NVRTC. It has g++ build the source for the host, with the emulator's headers
// first.
#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <sstream>

#include "tests/cuda/emulator/stand_in.h"

namespace hone::emulator {
namespace {

constexpr std::array kArchitectures = {75, 80, 90};

struct Unit {
  std::string source;
  std::string log;
  std::string binary;
};

std::string contents_of(const char* path) {
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

int size_of(const std::string& text, size_t* size) {
  *size = text.size();
  return 0;
}

int copy_of(const std::string& text, char* to) {
  text.copy(to, text.size());
  return 0;
}

}  // namespace

extern "C" {

int nvrtcVersion(int* major, int* minor) {
  *major = 0;
  *minor = HONE_EMULATOR_STAMP;  // So that a change to the emulator renews the compile cache.
  return 0;
}
int nvrtcGetNumSupportedArchs(int* count) {
  *count = kArchitectures.size();
  return 0;
}
int nvrtcGetSupportedArchs(int* numbers) {
  std::copy(kArchitectures.begin(), kArchitectures.end(), numbers);
  return 0;
}

int nvrtcCreateProgram(Unit** unit, const char* source, const char*, int, const char* const*,
                       const char* const*) {
  *unit = new Unit{source};
  return 0;
}
int nvrtcDestroyProgram(Unit** unit) {
  delete *unit;
  return 0;
}

// A misaligned access traps, as it does on a GPU.
int nvrtcCompileProgram(Unit* unit, int, const char* const* options) {
  // An instance of a template keeps its symbol only while its address is taken.
  std::ofstream("emulated.cc") << unit->source << "\n#include \"postlude.h\"\n"
                               << "#ifdef HONE_KERNEL\nauto* hone_kept = HONE_KERNEL;\n#endif\n";
  const std::string architecture = std::strrchr(options[0], '_') + 1;
  const std::string command =
      "g++ -std=c++17 -O1 -march=native -ffp-contract=fast -fexpensive-optimizations "
      "-fno-strict-aliasing -fPIC -shared -Wl,-Bsymbolic "
      "-fvisibility=hidden -fno-gnu-unique -fsanitize=alignment -fsanitize-undefined-trap-on-error "
      "-iquote '" HONE_EMULATOR_DIR "' -include '" HONE_EMULATOR_DIR
      "/prelude.h' -iquote . -D__CUDA_ARCH__=" +
      std::to_string(10 * std::stoi(architecture)) +
      (architecture == "90a" ? " -D__CUDA_ARCH_FEAT_SM90_ALL" : "") +
      " emulated.cc -o emulated.so 2>emulated.log";
  const int status = std::system(command.c_str());
  unit->log = contents_of("emulated.log");
  unit->binary = contents_of("emulated.so");
  return status == 0 ? 0 : 6;
}

int nvrtcGetProgramLogSize(Unit* unit, size_t* size) { return size_of(unit->log, size); }
int nvrtcGetProgramLog(Unit* unit, char* log) { return copy_of(unit->log, log); }
int nvrtcGetCUBINSize(Unit* unit, size_t* size) { return size_of(unit->binary, size); }
int nvrtcGetCUBIN(Unit* unit, char* binary) { return copy_of(unit->binary, binary); }
}

}  // namespace hone::emulator
