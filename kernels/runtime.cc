#include "kernels/runtime.h"

#include <algorithm>

#include "kernels/cpu/host.h"
#include "kernels/cpu/kernel.h"
#include "kernels/cuda/gpus.h"
#include "kernels/cuda/kernel.h"
#include "kernels/opencl/devices.h"
#include "kernels/opencl/kernel.h"

namespace hone {
namespace {

std::vector<Gpu> gpus_if_any(Backend backend) try {
  return gpus_of(backend);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::unavailable) throw;
  return {};
}

}  // namespace

void Tensors::fill(const TensorBytes& inputs, Placement placement) {
  fill(
      [&](Role role, std::span<std::byte> bytes) {
        std::copy_n(inputs.at(role).begin(), bytes.size(), bytes.begin());
      },
      placement);
}

void Tensors::fill(const Source& source, Placement placement) {
  for (const Tensor& tensor : tensors_) {
    reset(tensor.role, placement);
    if (!is_result(tensor.role) || is_argument(tensor.role)) {
      edit(tensor.role, false, [&](std::span<std::byte> bytes) { source(tensor.role, bytes); });
    } else if (placement == Placement::at_the_end) {
      // Any byte is a valid int8. One that stays unwritten differs between this run and the others.
      edit(tensor.role, false,
           [](std::span<std::byte> bytes) { std::memset(bytes.data(), 0xff, bytes.size()); });
    }
  }
}

void Tensors::edit(Role role, bool keeps, const Editor& editor) {
  Bytes bytes =
      keeps ? read(role) : Bytes(std::ranges::find(tensors_, role, &Tensor::role)->bytes());
  editor(bytes);
  write(role, bytes);
}

TensorViews Tensors::result_views() const {
  TensorViews results;
  for (const Tensor& tensor : tensors_) {
    if (is_result(tensor.role)) results[tensor.role] = view(tensor.role);
  }
  return results;
}

TensorBytes Tensors::results() const {
  TensorBytes results;
  for (const Tensor& tensor : tensors_) {
    if (is_result(tensor.role)) results[tensor.role] = read(tensor.role);
  }
  return results;
}

std::unique_ptr<Tensors> make_tensors(const Workload& workload, const Device& device) {
  switch (device.backend) {
    case Backend::cuda: return cuda::make_tensors(workload, device.number);
    case Backend::opencl: return opencl::make_tensors(workload, device.number);
    case Backend::cpu: break;
  }
  return std::make_unique<cpu::HostTensors>(workload);
}

std::vector<Gpu> gpus_of(Backend backend) {
  std::vector<Gpu> gpus;
  if (backend == Backend::cuda) {
    for (const cuda::Gpu& gpu : cuda::find_gpus()) {
      gpus.push_back({{backend, gpu.number, {}, to_lower(gpu.bus_address)},
                      gpu.target,
                      "driver " + cuda::driver_version_text()});
    }
  } else {
    for (const opencl::Listing& gpu : opencl::list_devices())
      gpus.push_back({{backend, gpu.number, {}, gpu.address}, gpu.target, gpu.driver});
  }
  return gpus;
}

std::optional<Device> device_for(const Program& program, const Target& preferred) {
  const std::vector<std::string>& features = program.code.features;
  if (program.backend == Backend::cpu)
    return std::ranges::all_of(features, cpu::host_has) ? std::optional(Device{}) : std::nullopt;
  std::optional<Device> device;
  for (const Gpu& gpu : gpus_if_any(program.backend)) {
    if (features != std::vector{gpu.target.isa}) continue;
    if (gpu.target.name() == preferred.name()) return gpu.device;
    if (!device) device = gpu.device;
  }
  return device;
}

std::vector<Target> gpu_targets(const TargetChoice& choice) {
  std::vector<Target> targets;
  if (choice.backend() == Backend::cpu) return targets;
  for (const Gpu& gpu : gpus_if_any(choice.backend())) targets.push_back(gpu.target);
  return targets;
}

}  // namespace hone
