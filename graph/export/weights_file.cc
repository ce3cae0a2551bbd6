#include "graph/export/weights_file.h"

#include "base/numbers.h"
#include "graph/export/standalone/weights.h"

namespace hone::graph {

WeightsFile write_weights_file(const std::vector<LoadedPlan>& plans, const Path& path) {
  const int64_t alignment = block_alignment(plans.at(0).plan());
  WeightsFile file{.bytes = round_up(sizeof(hone_compiled::WeightsHeader), alignment)};
  std::map<std::string, std::pair<int64_t, View>> blocks;  // The key is a digest.
  std::string identity;
  for (const LoadedPlan& plan : plans) {
    std::vector<int64_t>& offsets = file.offsets.emplace_back();
    for (const LoadedPlan::Block& block : plan.weights()) {
      const View bytes = plan.contents(block);
      const auto [entry, is_new] = blocks.try_emplace(
          digest({reinterpret_cast<const char*>(bytes.data()), bytes.size()}), file.bytes, bytes);
      if (is_new) file.bytes += round_up(block.bytes, alignment);
      offsets.push_back(entry->second.first);
      identity += entry->first;
    }
    for (const auto& [workload, kernel] : plan.kernels())
      identity += kernel->answer.kernel.program.id();
  }
  file.build = digest(identity);
  std::string whole(file.bytes, 0);
  std::ranges::copy(hone_compiled::kMagic, whole.begin());
  std::ranges::copy(file.build, whole.begin() + offsetof(hone_compiled::WeightsHeader, build));
  for (const auto& [key, block] : blocks)
    std::ranges::copy(block.second, reinterpret_cast<std::byte*>(whole.data()) + block.first);
  file.checksum = hone_compiled::checksum(whole.data(), whole.size());
  write_file(path, whole);
  return file;
}

}  // namespace hone::graph
