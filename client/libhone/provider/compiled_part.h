// A part that Hone has taken, as the node that ONNX Runtime calls in its place.
#pragma once

#include "client/libhone/model.h"
#include "client/libhone/provider/host_session.h"

namespace hone::provider {

// Several threads may run it at once.
class CompiledPart : public OrtNodeComputeInfo {
 public:
  // The file may be deleted afterwards.
  CompiledPart(std::shared_ptr<const Deployment> deployment, const Path& file,
               const ModelRequest& request);

  const DeployedPlan& first_plan() const { return *model_.first_plan(); }
  std::unique_ptr<HostSession> open_on_host() const;
  // Learns the order in which the node has the part's inputs and outputs.
  void stand_for(Ort::ConstNode node);

 private:
  void run(Ort::KernelContext context);
  void run_on_host(std::span<const OrtValue* const> inputs, Ort::KernelContext context);

  DeployedModel model_;
  FileBytes bytes_;
  int threads_;
  std::vector<size_t> input_places_;
  std::vector<size_t> output_places_;
  std::once_flag heap_trimmed_;
  std::once_flag host_opened_;
  std::unique_ptr<HostSession> host_;  // It is null until a run needs it.
};

// Does the action, and gives what it throws as a status, since no exception may reach ONNX Runtime.
template <class Action>
OrtStatus* status_of(const Action& action) noexcept try {
  action();
  return nullptr;
} catch (const std::exception& error) {
  const auto* own = dynamic_cast<const Error*>(&error);
  const bool is_bad_input = own != nullptr && own->kind() == ErrorKind::bad_input;
  return Ort::GetApi().CreateStatus(is_bad_input ? ORT_INVALID_ARGUMENT : ORT_EP_FAIL,
                                    error.what());
}

}  // namespace hone::provider
