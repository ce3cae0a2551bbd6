#include <functional>

#include "client/commands/commands.h"
#include "client/output/output.h"
#include "client/output/table.h"
#include "kernels/runtime/discovery.h"

namespace hone {

int doctor_command(const Options& options) {
  CompileCache cache;
  std::vector<Component> parts;
  for (const BackendId backend : all_backends())
    std::ranges::move(backend_of(backend).components(cache), std::back_inserter(parts));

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

  Discovery found = discover_devices(cache);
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
