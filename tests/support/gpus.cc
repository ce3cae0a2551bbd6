#include "tests/support/gpus.h"

#include "base/process.h"
#include "base/shared_library.h"

namespace hone::test {

EmulatedGpu::EmulatedGpu(int architecture) {
  const Path folder = this_program().parent_path().parent_path() / "emulator";
  const SharedLibrary loaded("the stand-in driver", {folder / "libcuda.so.1"});
  variables_.emplace_back("LD_LIBRARY_PATH", folder);
  set("ARCHITECTURE", std::to_string(architecture));
}

void EmulatedGpu::set(const std::string& name, const std::string& value) {
  variables_.emplace_front(names_.emplace_back("HONE_EMULATED_" + name).c_str(), value);
}

Target made_up_gpu(int architecture) {
  return {.backend = BackendId::cuda,
          .model = "Test GPU",
          .isa = fmt::format("sm_{}", architecture),
          .l2_bytes = 32 << 20,
          .units = 80};
}

bool is_on(const Family& family, const std::string& isa) {
  const Workload workload = parse_workload("gemm m=1 n=1 k=1 dtype=f16");
  return !family.is_for(workload.op()) ||
         !family.refusal(workload, {.backend = BackendId::cuda, .isa = isa})
              .value_or("")
              .starts_with("sm_");
}

void lack_toolkit(const std::string& reason) {
  if (environment_variable("HONE_TEST_REQUIRE_TOOLKIT")) FAIL() << reason;
  GTEST_SKIP() << reason;
}

}  // namespace hone::test
