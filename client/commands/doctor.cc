#include <functional>

#include "client/commands/commands.h"
#include "client/output.h"
#include "client/table.h"
#include "kernels/cuda/gpus.h"
#include "kernels/cuda/vendor/call.h"
#include "kernels/survey.h"

namespace hone {
namespace {

Architecture other_architecture() {
  return cpu::kHostArchitecture == Architecture::x86_64 ? Architecture::aarch64
                                                        : Architecture::x86_64;
}

}  // namespace

int doctor_command(const Options& options) {
  CompileCache cache;
  const std::vector<std::pair<const char*, std::function<std::string()>>> parts = {
      {"compiler", [&] { return cache.compiler().version(); }},
      {"cross compiler", [&] { return cache.compiler(other_architecture()).version(); }},
      {"driver", [] { return "for CUDA " + cuda::driver_version_text(); }},
      {"nvrtc", [&] { return cache.compiler(Backend::cuda).version(); }},
      {"cublas", cuda::cublas_version},
      {"cudnn", cuda::cudnn_version},
      {"opencl", [] { return gpus_of(Backend::opencl)[0].driver; }}};
  Json json = {{"parts", Json::array()}, {"targets", Json::array()}};
  Table table({"part", "found", "details"});
  for (const auto& [part, look] : parts) {
    bool found = true;
    std::string details;
    try {
      details = look();
    } catch (const Error& error) {
      found = false;
      details = error.what();
    }
    json["parts"].push_back({{"part", part}, {"found", found}, {"details", details}});
    table.add({part, found ? "yes" : "no", details});
  }

  Survey found = survey(cache);
  std::erase_if(found.offers, [](const Offer& offer) { return offer.toolchain.empty(); });
  std::string text = table.text() + "\n";
  for (const Offer& offer : found.offers) {
    for (const Target& target : offer.targets) {
      json["targets"].push_back(target.name());
      text += fmt::format("can tune on {}\n", target.name());
    }
  }
  json["obstacles"] = found.obstacles;
  for (const std::string& obstacle : found.obstacles)
    text += fmt::format("cannot tune on {}\n", obstacle);
  print(options.json ? json_text(json) : text);
  return found.offers.empty() ? 1 : 0;
}

}  // namespace hone
