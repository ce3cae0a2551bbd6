#include "kernels/opencl/api.h"

#include <cstdlib>
#include <map>

#include "base/error.h"
#include "base/shared_library.h"
#include "base/text.h"
#include "kernels/opencl/libraries.h"

namespace hone::opencl {
namespace {

// Says for each library that there is why it does not serve.
std::string reasons() {
  std::vector<std::string> all;
  for (const char* file : hone_opencl::kLibraries) {
    try {
      const SharedLibrary library(file, {file});
      cl_uint count = 0;
      library.call("clGetPlatformIDs", 0U, static_cast<cl_platform_id*>(nullptr), &count);
      all.push_back(fmt::format(
          "{} {}", file,
          count == 0 ? "has no platform"
                     : "shows no device; this user may lack the group of /dev/mali0 or /dev/dri"));
    } catch (const Error& error) {
      const std::string reason = error.what();
      if (reason.find("the loader finds no") == std::string::npos) all.push_back(reason);
    }
  }
  return all.empty() ? "the loader finds no libOpenCL.so.1, libGLES_mali.so or libmali.so"
                     : join(all, "; ");
}

Api start() {
  setenv("RUSTICL_ENABLE", "panfrost", 0);  // Mesa shows no device unless it is asked to.
  const char* file = hone_opencl::choose_library();
  if (file == nullptr) fail(ErrorKind::unavailable, "no OpenCL driver: {}", reasons());
  const SharedLibrary library(file, {file});
  Api loaded;
#define HONE_BIND(name) library.bind(loaded.name, #name);
  HONE_OPENCL_FUNCTIONS(HONE_BIND)
  return loaded;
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
