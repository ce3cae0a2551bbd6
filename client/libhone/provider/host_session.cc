#include "client/libhone/provider/host_session.h"

#include <algorithm>

namespace hone::provider {
namespace {

Ort::SessionOptions options_with(int threads) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads);
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_ERROR);
  // Between its runs the cores are for the caller's pool.
  options.AddConfigEntry("session.force_spinning_stop", "1");
  return options;
}

std::vector<const char*> pointers_to(const std::vector<std::string>& names) {
  std::vector<const char*> pointers(names.size());
  std::ranges::transform(names, pointers.begin(), &std::string::c_str);
  return pointers;
}

}  // namespace

HostSession::HostSession(const FileBytes& model, int threads)
    : environment_(ORT_LOGGING_LEVEL_WARNING, "hone"),
      session_(environment_, model.view().data(), model.view().size(), options_with(threads)),
      inputs_(session_.GetInputNames()),
      outputs_(session_.GetOutputNames()) {
  model.release_pages();
}

std::vector<Ort::Value> HostSession::run(std::span<const OrtValue* const> inputs) {
  std::vector<OrtValue*> results(outputs_.size());
  Ort::ThrowOnError(Ort::GetApi().Run(session_, nullptr, pointers_to(inputs_).data(), inputs.data(),
                                      inputs.size(), pointers_to(outputs_).data(), results.size(),
                                      results.data()));
  std::vector<Ort::Value> outputs;
  outputs.reserve(results.size());
  for (OrtValue* result : results) outputs.emplace_back(result);
  return outputs;
}

}  // namespace hone::provider
