#include "kernels/cuda/backend.h"

#include <dlpack/dlpack.h>

#include <algorithm>

#include "kernels/compile/compile_cache.h"
#include "kernels/compile/sources.h"
#include "kernels/cuda/architecture.h"
#include "kernels/cuda/executable.h"
#include "kernels/cuda/export/host_code.h"
#include "kernels/cuda/kernel.h"
#include "kernels/cuda/queue.h"
#include "kernels/cuda/recording.h"
#include "kernels/cuda/vendor/call.h"
#include "kernels/gpu/backend.h"
#include "kernels/verify/referee.h"

namespace hone::cuda {
namespace {

class CudaBackend final : public gpu::GpuBackend {
 public:
  CudaBackend() : GpuBackend(BackendId::cuda) {}

  std::vector<FoundDevice> find_devices() const override {
    std::vector<FoundDevice> found;
    for (const Gpu& gpu : find_gpus()) {
      found.push_back({{BackendId::cuda, gpu.number, {}, to_lower(gpu.bus_address)},
                       {gpu.target},
                       "driver " + driver_version_text()});
    }
    return found;
  }

  std::string toolchain(const FoundDevice& found, CompileCache& cache) const override {
    const std::string& version = nvrtc_version(cache);
    const std::string nvrtc = version.substr(0, version.find(" for "));
    const std::string isa = found.targets[0].isa == "sm_90" ? kHopperOnly : found.targets[0].isa;
    if (std::ranges::count(split_words(version), isa) == 0)
      fail("{} cannot build for {}; name one that can in HONE_NVRTC", nvrtc, isa);
    return nvrtc + ", " + found.driver;
  }

  std::vector<Component> components(CompileCache& cache) const override {
    return {{"driver", [] { return "for CUDA " + driver_version_text(); }},
            {"nvrtc", [this, &cache] { return nvrtc_version(cache); }},
            {"cublas", cublas_version},
            {"cudnn", cudnn_version}};
  }

  int dlpack_device_type() const override { return kDLCUDA; }

  CompilerCommand compiler_for(const Code&, int) const override {
    return {{own_program("hone-nvrtc")}, true};
  }

  CompilerInput compiler_input(const Program& program, const std::string& binary) const override {
    const Code& code = program.code;
    CompilerInput input{{join(code.features, ","), code.main_file, binary}, sources_of(code)};
    input.arguments.insert(input.arguments.end(), code.options.begin(), code.options.end());
    return input;
  }

  std::unique_ptr<Executable> load(const Program& program, const Path& binary, const Device& device,
                                   void*) const override {
    return load_executable(program, binary, device.number);
  }

  std::unique_ptr<Tensors> make_tensors(const Workload& workload,
                                        const Device& device) const override {
    return cuda::make_tensors(workload, device.number);
  }

  // Opening a GPU is slow, so its context is kept from one workload to the next.
  std::shared_ptr<void> open_for_timing(const Device& device) const override {
    return std::make_shared<Queue>(device.number);
  }

  std::vector<Program> vendor_programs(const Workload& workload,
                                       const Target& target) const override {
    return cuda::vendor_programs(workload, target);
  }

  std::optional<Code> referee_code(const std::string& isa) const override {
    return code_of("kernels/cuda/referee/device.cc", {{"ITEM_THREADS", Referee::kBlockThreads}},
                   {fmt::format("sm_{}", capability_of(isa))});
  }

  int64_t plan_alignment() const override { return kLeastAlignment; }
  std::unique_ptr<Recording> record(const Device& device, size_t steps,
                                    const EnqueueStep& enqueue) const override {
    return record_steps(device.number, steps, enqueue);
  }

  HostCode host_code(const ExportedKernel& kernel, CompileCache& cache) const override {
    return cuda::host_code(kernel, read_file(cache.build(kernel.program()).value().path, SIZE_MAX));
  }

  Architecture host_architecture(const Target&, std::optional<Architecture> wish) const override {
    return wish.value_or(kHostArchitecture);
  }

 private:
  bool is_for(const std::string& feature, const std::string& isa) const override {
    return capability_of(feature) == capability_of(isa);
  }

  const std::string& nvrtc_version(CompileCache& cache) const {
    return cache.compiler(compiler_for({}, 0)).version();
  }
};

}  // namespace

const Backend& backend() {
  static const CudaBackend cuda;
  return cuda;
}

}  // namespace hone::cuda
