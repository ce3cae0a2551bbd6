#include "kernels/cuda/driver.h"

#include "base/shared_library.h"
#include "kernels/runtime/tensors.h"

namespace hone::cuda {
namespace {

constexpr int kOldestVersion = 11040;

SharedLibrary open_library() { return {"the NVIDIA driver", {"libcuda.so.1"}}; }

std::string name_of(const Driver& api, int result) {
  const char* name = nullptr;
  return api.error_name(result, &name) == 0 && name != nullptr
             ? name
             : fmt::format("CUDA error {}", result);
}

Driver start() {
  if (const int version = driver_version(); version < kOldestVersion) {
    fail(ErrorKind::unavailable,
         "the NVIDIA driver is for CUDA {}.{}, and Hone needs 11.4 or later", version / 1000,
         version % 1000 / 10);
  }
  const SharedLibrary library = open_library();
  Driver api;
#define HONE_BIND(member, name, suffix, ...) library.bind(api.member, #name #suffix);
  HONE_CUDA_FUNCTIONS(HONE_BIND)
  if (driver_version() >= 12000) {
    HONE_CUDA_12_FUNCTIONS(HONE_BIND)
  }
  if (const int result = api.init(0); result != 0) {
    fail(ErrorKind::unavailable, "the NVIDIA driver does not start: {}", name_of(api, result));
  }
  return api;
}

}  // namespace

int driver_version() {
  Driver api;
  open_library().bind(api.driver_version, "cuDriverGetVersion");
  int version = 0;
  if (api.driver_version(&version) != 0)
    fail(ErrorKind::unavailable, "libcuda.so.1 is a stub, not a driver");
  return version;
}

const Driver& driver() {
  static const Driver api = start();
  return api;
}

void check(int result, const char* doing) {
  if (result == 0) return;
  const std::string message = fmt::format("{} failed with {}", doing, name_of(driver(), result));
  for (const int passing :
       {kInvalidValue, kOutOfMemory, kInvalidImage, kNoBinaryForGpu, kNotFound, kOutOfResources}) {
    if (result == passing) fail("{}", message);
  }
  throw DeviceFault(message);
}

}  // namespace hone::cuda
