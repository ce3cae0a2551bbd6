#include "kernels/opencl/backend.h"

#include <dlpack/dlpack.h>

#include "kernels/gpu/backend.h"
#include "kernels/opencl/devices.h"
#include "kernels/opencl/enqueue.h"
#include "kernels/opencl/executable.h"
#include "kernels/opencl/export/host_code.h"
#include "kernels/opencl/kernel.h"
#include "kernels/opencl/queue.h"

namespace hone::opencl {
namespace {

constexpr const char* kFlatSource = "kernel.cl";

class OpenClBackend final : public gpu::GpuBackend {
 public:
  OpenClBackend() : GpuBackend(BackendId::opencl) {}

  std::vector<FoundDevice> find_devices() const override {
    std::vector<FoundDevice> found;
    for (const Listing& each : list_devices())
      found.push_back(
          {{BackendId::opencl, each.number, {}, each.address}, {each.target}, each.driver});
    return found;
  }

  // Its driver is its compiler.
  std::string toolchain(const FoundDevice& found, CompileCache&) const override {
    return found.driver;
  }
  bool has_portable_binaries() const override { return false; }

  std::vector<Component> components(CompileCache&) const override {
    return {{"opencl", [] { return list_devices()[0].driver; }}};
  }

  int dlpack_device_type() const override { return kDLOpenCL; }

  CompilerCommand compiler_for(const Code&, int device_number) const override {
    return {{own_program("hone-opencl"), std::to_string(device_number)}, true};
  }

  CompilerInput compiler_input(const Program& program, const std::string& binary) const override {
    const Code& code = program.code;
    CompilerInput input{{kFlatSource, binary}, {{kFlatSource, flattened(code)}}};
    input.arguments.insert(input.arguments.end(), code.options.begin(), code.options.end());
    return input;
  }

  std::unique_ptr<Executable> load(const Program& program, const Path& binary, const Device& device,
                                   void* stream) const override {
    return std::make_unique<OpenClExecutable>(program, binary, device.number,
                                              static_cast<cl_command_queue>(stream));
  }

  std::unique_ptr<Tensors> make_tensors(const Workload& workload,
                                        const Device& device) const override {
    return opencl::make_tensors(workload, device.number);
  }

  int64_t plan_alignment() const override { return hone_opencl::kPartAlignment; }
  bool has_addresses() const override { return false; }
  std::shared_ptr<void> open_stream(const Device& device) const override {
    const auto queue = std::make_shared<Queue>(device.number);
    return {queue, queue->get()};
  }

  HostCode host_code(const ExportedKernel& kernel, CompileCache&) const override {
    return opencl::host_code(kernel);
  }

  Architecture host_architecture(const Target& target,
                                 std::optional<Architecture> wish) const override {
    return wish.value_or(is_mali(target) ? Architecture::aarch64 : kHostArchitecture);
  }
};

}  // namespace

const Backend& backend() {
  static const OpenClBackend opencl;
  return opencl;
}

}  // namespace hone::opencl
