#include "client/libhone/provider/source.h"

#include "base/process.h"
#include "client/libhone/growing_ranges.h"

namespace hone::provider {
namespace {

std::shared_ptr<const Deployment> as_snapshot(const Path& file) try {
  return std::make_shared<Deployment>(file);
} catch (const Error&) {
  return nullptr;
}

void run_hone(const Settings& settings, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), own_program("hone").string());
  arguments.push_back("--db=" + settings.source.string());
  const Finished finished = run_command({std::move(arguments)}, [] { return true; }).value();
  if (finished.exit.ok()) return;
  const size_t message = finished.output.rfind("hone: ");
  fail("hone {}: {}", finished.exit.describe(),
       printable(trim(finished.output.substr(message == std::string::npos ? 0 : message)), 1000));
}

}  // namespace

void tune(const Settings& settings, const Path& model, const InputSizes& sizes, double seconds) {
  if (as_snapshot(settings.source))
    reject("{} is a snapshot, and tuning needs a database", settings.source.string());
  const Request& request = settings.model.request;
  std::vector<std::string> arguments = {"compile", model.string(),
                                        fmt::format("--time={:.1f}s", seconds),
                                        fmt::format("--threads={}", settings.threads())};
  for (const std::string& size : dim_texts(sizes)) arguments.push_back("--dim=" + size);
  if (!request.choice.isa.empty()) arguments.push_back("--isa=" + request.choice.isa);
  if (request.settings.max_error)
    arguments.push_back(fmt::format("--max-error={}", *request.settings.max_error));
  if (request.settings.family == kPlainSums) arguments.emplace_back("--plain-sums");
  run_hone(settings, std::move(arguments));
}

std::shared_ptr<const Deployment> open_source(const Settings& settings) {
  if (!std::filesystem::exists(settings.source)) return std::make_shared<Deployment>();
  if (std::shared_ptr<const Deployment> snapshot = as_snapshot(settings.source)) return snapshot;
  const ScratchFolder folder;
  const Path file = folder.path() / "snapshot";
  run_hone(settings, {"db", "snapshot", "--out=" + file.string()});
  return std::make_shared<Deployment>(file);
}

}  // namespace hone::provider
