#include "kernels/opencl/export/host_code.h"

#include "kernels/gpu/backend.h"
#include "kernels/gpu/launches.h"

namespace hone::opencl {

HostCode host_code(const ExportedKernel& kernel) {
  HostCode code = kernel.common_code();
  code.substitutions["target"] = kernel.target().name();
  if (const std::string limits = kernel.limits(); !limits.empty())
    code.substitutions["before_pack"] = fmt::format("  call.check({});\n", limits);
  code.substitutions["supported"] = "hone_opencl::supported()";
  code.substitutions["device_type"] = kernel.target().isa == "cpu" ? "kCpus" : "kGpus";
  code.substitutions["takes_skips"] =
      kernel.program().code.constants.contains(gpu::kTakesSkips) ? "true" : "false";
  for (const Buffer& buffer : kernel.program().buffers)
    code.substitutions["buffer_bytes"] += fmt::format("{}, ", buffer.bytes);
  code.files["source.inc"] = array_elements(flattened(kernel.program().code));
  code.headers.insert(code.headers.end(), {"opencl/build_options.h", "opencl/enqueue.h",
                                           "opencl/libraries.h", "opencl/export/binary_cache.h",
                                           "opencl/export/driver.h", "opencl/export/launcher.h"});
  code.link_flags = {gpu::kLinkDlopen};
  return code;
}

}  // namespace hone::opencl
