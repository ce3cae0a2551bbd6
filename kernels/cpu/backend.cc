#include "kernels/cpu/backend.h"

#include <dlpack/dlpack.h>

#include <algorithm>

#include "base/resources.h"
#include "kernels/compile/compile_cache.h"
#include "kernels/cpu/executable.h"
#include "kernels/cpu/export/host_code.h"
#include "kernels/cpu/host.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/kernel.h"

namespace hone::cpu {
namespace {

// -ffast-math itself would link in code that flushes denormals in whatever process loads it.
constexpr const char* kFastMath =
    "-fno-math-errno -fassociative-math -freciprocal-math -fno-signed-zeros -fno-trapping-math "
    "-ffinite-math-only";

class CpuBackend final : public Backend {
 public:
  std::vector<FoundDevice> find_devices() const override {
    Chip chip = chip_of_process();
    if (chip.all_cores) chip.clusters.push_back(*chip.all_cores);
    std::vector<FoundDevice> found;
    for (const Cluster& cluster : chip.clusters) {
      const auto number = static_cast<int>(found.size());
      found.push_back(
          {{BackendId::cpu, number, cluster.processors}, cluster.targets, "", chip.is_board});
    }
    return found;
  }

  std::optional<Device> device_for(const Code& code, const Target&) const override {
    return std::ranges::all_of(code.features, host_has) ? std::optional(Device{}) : std::nullopt;
  }

  std::string toolchain(const FoundDevice&, CompileCache& cache) const override {
    return cache.compiler().version();
  }

  std::vector<Component> components(CompileCache& cache) const override {
    constexpr Architecture kOther =
        kHostArchitecture == Architecture::x86_64 ? Architecture::aarch64 : Architecture::x86_64;
    return {{"compiler", [&cache] { return cache.compiler().version(); }},
            {"cross compiler", [&cache] { return cache.compiler(kOther).version(); }}};
  }

  int64_t plan_alignment() const override { return 1; }
  int dlpack_device_type() const override { return kDLCPU; }

  void require_isa(const std::string& isa) const override { isa_named(isa); }

  int64_t rank_of_isa(const std::string& isa) const override {
    return all_isas().end() - std::ranges::find(all_isas(), isa, &Isa::name);
  }

  bool runs(const Target& target, const Code& code) const override {
    return isa_named(target.isa).runs(code.features);
  }

  CompilerCommand compiler_for(const Code& code, int) const override {
    return cxx_compiler(architecture_of(code.features));
  }

  CompilerInput compiler_input(const Program& program, const std::string& binary) const override {
    const Code& code = program.code;
    std::vector<std::string> arguments = compile_flags(code.features);
    if (program.workload.custom() != nullptr) arguments.emplace_back("-fopenmp");
    for (const std::string& option : code.options) {
      for (std::string& each : split_words(option == "-ffast-math" ? kFastMath : option))
        arguments.push_back(std::move(each));
    }
    arguments.insert(arguments.end(),
                     {"-pipe", "-I.", "-shared", "-o", binary, "./" + code.main_file});
    // The linker would spend as long on the C++ library as on all else, and a built-in kernel needs
    // none of it.
    if (program.workload.custom() == nullptr)
      arguments.insert(arguments.end(), {"-nodefaultlibs", "-lc", "-lgcc"});
    return {arguments, sources_of(code)};
  }

  std::unique_ptr<Executable> load(const Program& program, const Path& binary, const Device&,
                                   void*) const override {
    return load_executable(program, binary);
  }

  std::unique_ptr<Tensors> make_tensors(const Workload& workload, const Device&) const override {
    return cpu::make_tensors(workload);
  }

  std::shared_ptr<void> open_for_timing(const Device& device) const override {
    pin_timed_threads(
        one_on_each_core({}, device.processors.empty() ? usable_processors() : device.processors));
    return nullptr;
  }

  std::shared_ptr<void> open_stream(const Device&) const override { return open_timed_threads(); }

  HostCode host_code(const ExportedKernel& kernel, CompileCache&) const override {
    return cpu::host_code(kernel);
  }

  Architecture host_architecture(const Target& target,
                                 std::optional<Architecture> wish) const override {
    const Architecture own = isa_named(target.isa).architecture;
    if (wish && wish != own)
      reject("--arch {} does not run the code of {}", name(*wish), target.name());
    return own;
  }
};

}  // namespace

const Backend& backend() {
  static const CpuBackend cpu;
  return cpu;
}

}  // namespace hone::cpu
