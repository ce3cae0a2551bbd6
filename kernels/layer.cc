#include "kernels/layer.h"

#include <algorithm>

#include "kernels/cpu/layer.h"
#include "kernels/cuda/layer.h"
#include "kernels/opencl/layer.h"

namespace hone {

std::vector<Step> steps_of(const Program& program, const std::vector<Launch>& launches) {
  std::vector<Step> steps;
  for (const Launch& launch : launches) {
    Step& step = steps.emplace_back(Step{launch});
    for (const std::string& name : launch.arguments) {
      const auto buffer = std::ranges::find(program.buffers, name, &Buffer::name);
      step.roles.push_back(name.empty() ? std::nullopt : std::optional(buffer->role));
    }
  }
  return steps;
}

std::unique_ptr<DeployedLayer> make_layer(const Program& program, const Path& binary,
                                          const Device& device, const Addresses& constants,
                                          void* stream) {
  switch (device.backend) {
    case Backend::cuda: return cuda::make_layer(program, binary, device.number, constants, stream);
    case Backend::opencl:
      return opencl::make_layer(program, binary, device.number, constants, stream);
    case Backend::cpu: break;
  }
  return cpu::make_layer(program, binary, constants);
}

}  // namespace hone
