#include "kernels/cuda/export/host_code.h"

#include <algorithm>

#include "base/numbers.h"
#include "kernels/cuda/architecture.h"
#include "kernels/gpu/backend.h"

namespace hone::cuda {

HostCode host_code(const ExportedKernel& kernel, const std::string& cubin) {
  const Program& program = kernel.program();
  const std::string& architecture = program.code.features.at(0);
  HostCode code = kernel.common_code();
  Substitutions& text = code.substitutions;
  text.insert({{"architecture", architecture},
               {"supported",
                fmt::format("hone_cuda::supported({}, {})", capability_of(architecture),
                            std::ranges::max(program.run, {}, &Launch::shared_bytes).shared_bytes)},
               {"range_at", std::to_string(code.workspace_bytes)},
               {"output_bytes", std::to_string(program.bytes(Role::output))}});
  code.workspace_bytes += 64;  // This is room for a range that nobody asked for.
  if (const std::string limits = kernel.limits(); !limits.empty())
    text["before_pack"] = fmt::format("  call.check({});\n", limits);

  // A tensor that kernels move in vectors takes a detour through the workspace if it is not
  // aligned.
  std::map<Role, std::string> aligned;
  for (const Tensor& tensor : tensors_of(program.workload)) {
    if (tensor.use == Use::constant || is_quantisation(tensor.role)) continue;
    const std::string& moved = aligned[tensor.role] = "aligned_" + name(tensor.role);
    const std::string given = kernel.pointer_to(tensor.role);
    text["before_run"] += fmt::format("  const void* {} = hone_cuda::aligned({}, workspace, {});\n",
                                      moved, given, code.workspace_bytes);
    // The gaps of an output with a pitch make the way there and back.
    if (tensor.use == Use::input || !tensor.strides.empty())
      text["before_run"] +=
          fmt::format("  call.copy({}, {}, {});\n", moved, given, tensor.span_bytes());
    code.workspace_bytes += round_up(tensor.span_bytes(), 64);
  }
  text["run_buffers"] = kernel.buffers(Stage::run, aligned);

  code.files["cubin.inc"] = array_elements(cubin);
  code.headers.insert(code.headers.end(), {"cuda/enqueue.h", "cuda/export/launcher.h"});
  code.link_flags = {gpu::kLinkDlopen};
  return code;
}

}  // namespace hone::cuda
