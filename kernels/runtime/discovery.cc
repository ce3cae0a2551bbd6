#include "kernels/runtime/discovery.h"

#include <algorithm>
#include <set>

namespace hone {
namespace {

void add_offers(BackendId id, CompileCache& cache, Discovery& discovery) {
  const Backend& backend = backend_of(id);
  for (FoundDevice& found : backend.find_devices()) {
    if (is_board()) found.device.address.clear();
    try {
      discovery.offers.push_back({found.device, found.targets, backend.toolchain(found, cache)});
    } catch (const Error& error) {
      if (is_host(id)) discovery.offers.push_back({found.device, found.targets});
      const std::string obstacle =
          fmt::format("{}: {}",
                      is_host(id) ? name(id) + ", unless another worker builds for it"
                                  : found.targets[0].name(),
                      error.what());
      if (std::ranges::count(discovery.obstacles, obstacle) == 0)
        discovery.obstacles.push_back(obstacle);
    }
  }
}

}  // namespace

std::vector<FoundDevice> devices_if_any(BackendId backend) try {
  return backend_of(backend).find_devices();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::unavailable) throw;
  return {};
}

std::vector<Target> local_targets(const TargetChoice& choice) {
  std::vector<Target> targets;
  for (const BackendId backend : std::set{kHostBackend, choice.backend()}) {
    for (const FoundDevice& found : devices_if_any(backend))
      targets.insert(targets.end(), found.targets.begin(), found.targets.end());
  }
  return targets;
}

std::optional<Device> device_for(const Program& program, const Target& preferred) {
  return backend_of(program.backend).device_for(program.code, preferred);
}

bool is_board() {
  static const bool on_board = backend_of(kHostBackend).find_devices()[0].is_on_board;
  return on_board;
}

Discovery discover_devices(CompileCache& cache, const std::string& target) {
  Discovery discovery;
  for (const BackendId backend : all_backends()) {
    if (!target.empty() && TargetChoice{target}.backend() != backend) continue;
    try {
      add_offers(backend, cache, discovery);
    } catch (const Error& error) {
      discovery.obstacles.push_back(fmt::format("{}: {}", name(backend), error.what()));
    }
  }
  return discovery;
}

std::vector<Offer> offers_for(const TargetChoice& choice, CompileCache& cache) {
  Discovery found = discover_devices(cache, choice.target);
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
