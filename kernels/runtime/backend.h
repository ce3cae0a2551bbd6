// A Backend is all that Hone knows of one kind of device apart from its families: how to find the
// devices, compile for them, launch and time on them, and write an export's host code. Shared code
// asks the Backend, and never which one it is. docs/architecture.md says how to add one.
#pragma once

#include <functional>
#include <optional>

#include "kernels/compile/compiler.h"
#include "kernels/runtime/recording.h"
#include "kernels/runtime/tensors.h"

namespace hone {

class CompileCache;
class ExportedKernel;
struct HostCode;

// This is the least that a core does in a second, even on a slow board.
constexpr double kSlowestHostRate = 1e8;

// `hone doctor` lists these. `describe` throws, with the reason, if this machine lacks the part.
struct Component {
  std::string name;
  std::function<std::string()> describe;
};

// A Backend has no state, and any thread may call it.
class Backend {
 public:
  virtual ~Backend() = default;

  // The list is never empty. Without a device it throws `unavailable`, with the reason.
  virtual std::vector<FoundDevice> find_devices() const = 0;
  // Gives the device here that can run the code, of the `preferred` target if there is one.
  virtual std::optional<Device> device_for(const Code& code, const Target& preferred) const = 0;
  // Names the compiler and the driver of a device. Throws if it has none that can build for it.
  virtual std::string toolchain(const FoundDevice& found, CompileCache& cache) const = 0;
  virtual std::vector<Component> components(CompileCache& cache) const = 0;
  // Gives the DLDeviceType of its memory.
  virtual int dlpack_device_type() const = 0;

  // Rejects an ISA that no target of this back end can have.
  virtual void require_isa(const std::string& isa) const = 0;
  // Among the ISAs that one device offers, a higher rank is preferred.
  virtual int64_t rank_of_isa(const std::string& /*isa*/) const { return 0; }
  // Tells whether code that was generated for another target runs on this one as it is.
  virtual bool runs(const Target& /*target*/, const Code& /*code*/) const { return false; }

  // Throws if this machine has no compiler for the code.
  virtual CompilerCommand compiler_for(const Code& code, int device_number) const = 0;
  // The compiler is to write the file `binary`.
  virtual CompilerInput compiler_input(const Program& program, const std::string& binary) const = 0;
  // Tells whether a binary serves on other machines with the same target.
  virtual bool has_portable_binaries() const { return true; }

  // Throws if the binary does not load, or the Program is over a limit of the device.
  virtual std::unique_ptr<Executable> load(const Program& program, const Path& binary,
                                           const Device& device, void* stream) const = 0;
  // Allocates the guarded tensors on which kernels are verified and timed.
  virtual std::unique_ptr<Tensors> make_tensors(const Workload& workload,
                                                const Device& device) const = 0;
  // Readies a process that will time kernels on this device alone. It keeps the result until it
  // ends.
  virtual std::shared_ptr<void> open_for_timing(const Device& /*device*/) const { return nullptr; }
  // Gives the calls of the vendor's library that the finalists are compared with. A second is the
  // first with TF32.
  virtual std::vector<Program> vendor_programs(const Workload& /*workload*/,
                                               const Target& /*target*/) const {
    return {};
  }
  // Gives the code of verify/referee.h, if the device can take over the reference's work.
  virtual std::optional<Code> referee_code(const std::string& /*isa*/) const {
    return std::nullopt;
  }
  // Even a poor config takes more steps than this in a second, or else it counts as hanging.
  virtual double slowest_rate(const Target& /*target*/) const { return kSlowestHostRate; }

  // In a plan, the operands of all but maps lie at multiples of so many bytes.
  virtual int64_t plan_alignment() const = 0;
  // Tells whether a buffer is an address that an offset can be added to. If not, plans run only in
  // a worker and in a compiled library.
  virtual bool has_addresses() const { return true; }
  // Gives a stream for a thread that times a plan, after open_for_timing().
  virtual std::shared_ptr<void> open_stream(const Device& /*device*/) const { return nullptr; }
  // The result is null if the device cannot record steps.
  virtual std::unique_ptr<Recording> record(const Device& /*device*/, size_t /*steps*/,
                                            const EnqueueStep& /*enqueue*/) const {
    return nullptr;
  }

  // Gives one kernel's part of an export, for the templates in the back end's folder export/.
  virtual HostCode host_code(const ExportedKernel& kernel, CompileCache& cache) const = 0;
  // Gives the architecture of the machine that has this target. Rejects a `wish` that cannot be.
  virtual Architecture host_architecture(const Target& target,
                                         std::optional<Architecture> wish) const = 0;
};

// kernels/backends.cc has the list.
const Backend& backend_of(BackendId id);
std::vector<BackendId> all_backends();

}  // namespace hone
