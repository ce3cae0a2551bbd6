#include "kernels/survey.h"

#include <algorithm>

#include "kernels/cpu/host.h"

namespace hone {
namespace {

void add_clusters(CompileCache& cache, Survey& found) {
  std::string toolchain;
  try {
    toolchain = cache.compiler().version();
  } catch (const Error& error) {
    found.obstacles.push_back(
        fmt::format("cpu, unless another worker builds for it: {}", error.what()));
  }
  for (const cpu::Cluster& cluster : cpu::host_chip().clusters) {
    const auto number = static_cast<int>(found.offers.size());
    found.offers.push_back(
        {{Backend::cpu, number, cluster.processors}, cluster.targets, toolchain});
  }
}

void add_gpus(Backend backend, CompileCache& cache, Survey& found) {
  for (Gpu& gpu : gpus_of(backend)) {
    if (cpu::host_chip().is_board) gpu.device.address.clear();
    if (backend == Backend::opencl) {
      found.offers.push_back({gpu.device, {gpu.target}, gpu.driver});
      continue;
    }
    const std::string& version = cache.compiler(backend).version();
    const std::string nvrtc = version.substr(0, version.find(" for "));
    if (std::ranges::count(split_words(version), gpu.target.isa) == 0) {
      found.obstacles.push_back(
          fmt::format("{}: {} cannot build for {}; name one that can in HONE_NVRTC",
                      gpu.target.name(), nvrtc, gpu.target.isa));
    } else {
      found.offers.push_back({gpu.device, {gpu.target}, nvrtc + ", " + gpu.driver});
    }
  }
}

}  // namespace

Survey survey(CompileCache& cache, const std::string& target) {
  Survey found;
  for (const Backend backend : {Backend::cpu, Backend::cuda, Backend::opencl}) {
    if (!target.empty() && TargetChoice{target}.backend() != backend) continue;
    try {
      backend == Backend::cpu ? add_clusters(cache, found) : add_gpus(backend, cache, found);
    } catch (const Error& error) {
      found.obstacles.push_back(fmt::format("{}: {}", name(backend), error.what()));
    }
  }
  return found;
}

std::vector<Offer> offers_for(const TargetChoice& choice, CompileCache& cache) {
  Survey found = survey(cache, choice.target);
  if (found.offers.empty()) fail("{}", join(found.obstacles, "; "));
  std::vector<Target> known;
  std::vector<Offer> offers;
  for (Offer& offer : found.offers) {
    known.insert(known.end(), offer.targets.begin(), offer.targets.end());
    const std::vector<Target> matches = matching_targets(choice, offer.targets);
    if (matches.empty()) continue;
    if (choice.target != name(offer.device.backend)) offer.targets = matches;
    offers.push_back(std::move(offer));
  }
  if (offers.empty()) reject("there is no {}; known: {}", describe(choice), describe(known));
  return offers;
}

}  // namespace hone
