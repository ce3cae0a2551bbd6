// hone-check: verifies a kernel for libhone, in a process that can crash.
//
//   hone-check BINARY DEVICE_NUMBER MAX_ERROR HELPER_BINARY <PROGRAM.json
#include <csignal>

#include "base/process.h"
#include "kernels/verify/verifier.h"

int main(int argc, char** argv) try {
  using namespace hone;
  if (argc != 5)
    reject("takes BINARY DEVICE_NUMBER MAX_ERROR HELPER_BINARY, and a Program on standard input");
  end_with_parent(SIGKILL);
  const Program program = parse_program(read_file("/dev/stdin", SIZE_MAX));
  require_right(program, argv[1], {program.backend, std::stoi(argv[2])}, std::stod(argv[3]),
                argv[4]);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-check", error);
}
