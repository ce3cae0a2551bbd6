#include "kernels/opencl/api.h"

#include <cstdlib>
#include <map>

#include "base/error.h"
#include "base/shared_library.h"
#include "base/text.h"

namespace hone::opencl {
namespace {

Api start() {
  setenv("RUSTICL_ENABLE", "panfrost", 0);  // Mesa shows no device unless it is asked to.
  std::vector<std::string> reasons;
  // The first is this program itself, for a checker such as Oclgrind that has been preloaded.
  for (const char* file : {"", "libOpenCL.so.1", "libOpenCL.so", "libGLES_mali.so", "libmali.so"}) {
    try {
      const SharedLibrary library(file, {file});
      Api loaded;
#define HONE_BIND(name) library.bind(loaded.name, #name);
      HONE_OPENCL_FUNCTIONS(HONE_BIND)
      cl_uint count = 0;
      if (loaded.clGetPlatformIDs(0, nullptr, &count) == CL_SUCCESS && count > 0) return loaded;
      if (*file != 0) reasons.push_back(fmt::format("{} has no platform", file));
    } catch (const Error& error) {
      const std::string reason = error.what();
      if (*file != 0 && reason.find("the loader finds no") == std::string::npos)
        reasons.push_back(reason);
    }
  }
  fail(ErrorKind::unavailable, "no OpenCL driver: {}",
       reasons.empty() ? "the loader finds no libOpenCL.so.1, libGLES_mali.so or libmali.so"
                       : join(reasons, "; "));
}

}  // namespace

const Api& api() {
  static const Api loaded = start();
  return loaded;
}

std::string status_name(cl_int status) {
#define HONE_NAMED(name) \
  { name, #name }
  static const std::map<cl_int, const char*> names = {
      HONE_NAMED(CL_DEVICE_NOT_AVAILABLE),    HONE_NAMED(CL_COMPILER_NOT_AVAILABLE),
      HONE_NAMED(CL_OUT_OF_RESOURCES),        HONE_NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
      HONE_NAMED(CL_OUT_OF_HOST_MEMORY),      HONE_NAMED(CL_BUILD_PROGRAM_FAILURE),
      HONE_NAMED(CL_INVALID_VALUE),           HONE_NAMED(CL_INVALID_BINARY),
      HONE_NAMED(CL_INVALID_KERNEL_NAME),     HONE_NAMED(CL_INVALID_KERNEL_ARGS),
      HONE_NAMED(CL_INVALID_WORK_GROUP_SIZE), HONE_NAMED(CL_INVALID_BUFFER_SIZE),
      HONE_NAMED(CL_INVALID_ARG_INDEX),       HONE_NAMED(CL_INVALID_ARG_SIZE),
      HONE_NAMED(CL_INVALID_ARG_VALUE),       HONE_NAMED(CL_INVALID_WORK_ITEM_SIZE)};
  const auto found = names.find(status);
  return found != names.end() ? found->second : fmt::format("OpenCL error {}", status);
}

void check(cl_int status, const std::string& doing) {
  if (status != CL_SUCCESS) fail("{} failed with {}", doing, status_name(status));
}

}  // namespace hone::opencl
