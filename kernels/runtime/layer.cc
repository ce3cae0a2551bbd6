#include "kernels/runtime/layer.h"

#include "kernels/runtime/backend.h"
#include "kernels/runtime/refusals.h"
#include "schema/ranges.h"

namespace hone {
namespace {

// All the layers that a thread runs on the host share one workspace, which so stays in the caches.
void* workspace_of_thread(const Executable& executable, int64_t bytes) {
  thread_local Memory workspace;
  thread_local int64_t capacity = -1;
  if (capacity < bytes) {
    workspace = executable.allocate(bytes);
    capacity = bytes;
  }
  return workspace.get();
}

}  // namespace

DeployedLayer::DeployedLayer(const Program& program, const Path& binary, const Device& device,
                             Addresses constants, void* stream)
    : executable_(backend_of(device.backend).load(program, binary, device, stream)),
      is_on_host_(is_host(device.backend)),
      packed_(executable_->allocate(program.bytes(Role::packed))),
      workspace_bytes_(program.bytes(Role::workspace)) {
  require_exact_results(program.workload, constants, [&](const void* from, void* to, size_t bytes) {
    executable_->download(from, to, bytes, stream);
  });
  Shape sizes = largest_sizes(ranges_of(program.workload));
  constants.set(Role::sizes, sizes.data());
  constants.set(Role::packed, packed_.get());
  executable_->launch(Stage::pack, constants, stream);
  executable_->wait(stream);
}

void DeployedLayer::run(Addresses tensors, void* stream) const {
  tensors.set(Role::packed, packed_.get());
  if (is_on_host_) {
    tensors.set(Role::workspace, workspace_of_thread(*executable_, workspace_bytes_));
    executable_->launch(Stage::run, tensors, stream);
    if (const void* range = tensors[Role::max_output]) require_accepted_run(range);
    return;
  }
  const std::lock_guard lock(mutex_);
  Memory& workspace = workspaces_[{
      stream, executable_->is_per_thread(stream) ? std::this_thread::get_id() : std::thread::id()}];
  if (!workspace) workspace = executable_->allocate(workspace_bytes_);
  tensors.set(Role::workspace, workspace.get());
  executable_->launch(Stage::run, tensors, stream);
}

}  // namespace hone
