// GPUs for tests: an emulated one, or the real toolkit.
#pragma once

#include <list>

#include "kernels/space/family.h"
#include "tests/support/support.h"

namespace hone::test {

// While it lives, this process and those that it starts find the stand-in driver and its libraries.
// A process keeps the driver that it loaded first, so real GPUs are tested in processes of their
// own.
class EmulatedGpu {
 public:
  explicit EmulatedGpu(int architecture = 80);

  // HONE_EMULATED_`name`, as tests/cuda/emulator/stand_in.h lists them.
  void set(const std::string& name, const std::string& value);

 private:
  std::list<std::string> names_;
  std::list<ScopedVariable> variables_;
};

// Not a real device, but as large as one.
Target made_up_gpu(int architecture);

// Tells whether a CUDA GPU of this architecture has the family's instructions.
bool is_on(const Family& family, const std::string& isa);

// Skips the test, or fails it under HONE_TEST_REQUIRE_TOOLKIT. The caller then returns.
void lack_toolkit(const std::string& reason);

}  // namespace hone::test
