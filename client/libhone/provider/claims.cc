#include "client/libhone/provider/claims.h"

#include <malloc.h>

#include "base/clock.h"
#include "client/libhone/growing_ranges.h"
#include "client/libhone/provider/part_file.h"
#include "client/libhone/provider/race.h"
#include "client/libhone/provider/source.h"

namespace hone::provider {
namespace {

// A part with less of a model's products than this could not earn back its compiles.
constexpr int64_t kLeastShareDivisor = 200;
constexpr double kLeastTuningSeconds = 1;

struct Entry {
  const Part* part;
  std::string title;
  Path file;
  InputSizes sizes;

  std::vector<Shape> probed_shapes() const {
    std::vector<Shape> shapes;
    shapes.reserve(part->inputs.size());
    for (const PartInput& input : part->inputs) shapes.push_back(input.probed[0]);
    return shapes;
  }
};

// A size that both probes agree on is fixed, and the others get ranges if the part allows it.
InputSizes first_sizes(const Entry& entry, const InputSizes& given) {
  const FileBytes bytes = FileBytes::mapped(entry.file, kMaxModelBytes);
  const std::vector<StatedPort> ports = stated_ports(bytes.view(), entry.file, {}).inputs;
  InputSizes known{.ranges = given.ranges};
  InputSizes fixed;
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto& [first, second] = entry.part->inputs[i].probed;
    for (size_t axis = 0; axis < first.size(); ++axis) {
      if (ports[i].shape[axis] >= 0) continue;
      fixed.sizes[ports[i].symbols[axis]] = first[axis];
      if (first[axis] == second[axis]) known.sizes[ports[i].symbols[axis]] = first[axis];
    }
  }
  const std::optional<SizedModel> sized =
      first_that_plans(bytes, entry.file, sizes_to_try(ports, entry.probed_shapes(), known));
  if (sized) return sized->sizes;
  // This says why, if the part has no plan at all.
  graph::make_plan(graph::lower(onnx_reader(bytes, entry.file, fixed)({})));
  return fixed;
}

// Each part gets the share of the time that it has of the products.
void tune_all(const std::vector<Entry>& entries, const Settings& settings) {
  const double deadline = steady_seconds() + settings.seconds;
  int64_t macs = 0;
  for (const Entry& entry : entries) macs += entry.part->macs;
  for (const Entry& entry : entries) {
    const double own = (deadline - steady_seconds()) * static_cast<double>(entry.part->macs) /
                       static_cast<double>(std::exchange(macs, macs - entry.part->macs));
    if (own >= kLeastTuningSeconds) tune(settings, entry.file, entry.sizes, own);
  }
}

std::string kernels_text(const DeployedPlan& plan) {
  const auto tuned = std::ranges::count_if(plan.steps(), [&](const graph::PlanStep& step) {
    return plan.answer_for(step).match == Match::exact;
  });
  return fmt::format("{} steps, {} of them tuned", plan.steps().size(), tuned);
}

void enter(const Entry& entry, const Listing& listing, const Settings& settings,
           const std::shared_ptr<const Deployment>& deployment, Claims& claims) {
  ModelRequest request = settings.model;
  request.sizes = entry.sizes;
  Claim claim{.part = std::make_unique<CompiledPart>(deployment, entry.file, request)};
  std::string details = kernels_text(claim.part->first_plan());
  if (!entry.sizes.ranges.empty())
    details += ", for " + join(dim_texts({.ranges = entry.sizes.ranges}), " ");
  if (settings.races) {
    const auto [ours, theirs] =
        race(claim.part->first_plan(), *claim.part->open_on_host(), entry.probed_shapes());
    const std::string times =
        fmt::format("{:.3f} ms to ONNX Runtime's {:.3f}", 1e3 * ours, 1e3 * theirs);
    if (ours >= theirs)
      return claims.report.push_back(fmt::format("left {}: it takes {}", entry.title, times));
    details += "; " + times;
  }
  for (const size_t place : entry.part->nodes) claim.nodes.push_back(listing.nodes[place].handle);
  claims.taken.push_back(std::move(claim));
  claims.report.push_back(fmt::format("took {}: {}", entry.title, details));
}

void report_refusals(const Partition& found, Claims& claims) {
  for (const auto& [reason, operators] : found.refusals) {
    std::map<std::string, int> counts;
    for (const std::string& op : operators) ++counts[op];
    std::vector<std::string> pieces;
    pieces.reserve(counts.size());
    for (const auto& [op, count] : counts)
      pieces.push_back(fmt::format("{} {}", count, printable(op)));
    claims.report.push_back(fmt::format("left {}: {}", join(pieces, ", "), reason));
  }
}

void report_unknown_names(const Listing& listing, const InputSizes& given, Claims& claims) {
  for (const std::string& text : dim_texts(given)) {
    const std::string name = text.substr(0, text.rfind('='));
    if (std::ranges::none_of(listing.values, [&](const auto& entry) {
          return std::ranges::count(entry.second.symbols, name) > 0;
        })) {
      claims.report.push_back(
          fmt::format("dim names '{}', which this graph lacks", printable(name)));
      claims.has_faults = true;
    }
  }
}

}  // namespace

Claims claim_parts(const Listing& listing, const Settings& settings) {
  Claims claims;
  const auto attempt = [&](const std::string& title, const auto& action) {
    try {
      action();
    } catch (const std::exception& error) {
      claims.report.push_back(fmt::format("left {}: {}", title, error.what()));
      claims.has_faults = true;
    }
  };
  report_unknown_names(listing, settings.model.sizes, claims);
  Partition found;
  attempt("the whole graph", [&] { found = partition(listing, settings.model.sizes); });
  int64_t macs = 0;
  for (const Part& part : found.parts) macs += part.macs;

  const ScratchFolder folder;
  std::vector<Entry> entries;
  for (const Part& part : found.parts) {
    Entry entry = {
        &part,
        fmt::format("{} nodes up to '{}'", part.nodes.size(), printable(part.outputs.back())),
        folder.path() / fmt::format("part-{}.onnx", &part - found.parts.data())};
    if (settings.races && part.macs < macs / kLeastShareDivisor) {
      claims.report.push_back(fmt::format("left {}: it has few of the products", entry.title));
      continue;
    }
    attempt(entry.title, [&] {
      write_file(entry.file, onnx_bytes(listing, part));
      entry.sizes = first_sizes(entry, settings.model.sizes);
      entries.push_back(entry);
    });
  }
  tune_all(entries, settings);
  const std::shared_ptr<const Deployment> deployment = open_source(settings);
  for (const Entry& entry : entries)
    attempt(entry.title, [&] { enter(entry, listing, settings, deployment, claims); });
  report_refusals(found, claims);
  size_t nodes = 0;
  for (const Claim& claim : claims.taken) nodes += claim.nodes.size();
  claims.report.push_back(fmt::format("Hone runs {} of {} nodes, in {} parts", nodes,
                                      listing.nodes.size(), claims.taken.size()));
  malloc_trim(0);
  return claims;
}

}  // namespace hone::provider
