#include "kernels/cpu/any_rows.h"

namespace hone::cpu {
namespace {

constexpr int64_t kMacsWorthOneMoreThread = 200'000;

}  // namespace

Knob threads_knob(const Target& target, int64_t macs) {
  const int64_t least =
      std::clamp<int64_t>(macs / (20 * kMacsWorthOneMoreThread), 1, target.threads / 2 + 1);
  return number_knob("threads", ladder(least, target.threads));
}

int64_t usual_threads(const Target& target, int64_t macs) {
  return std::clamp<int64_t>(macs / kMacsWorthOneMoreThread, 1, target.threads);
}

Knob split_rows_knob(const Target& target, const RowRange& rows) {
  std::vector<int64_t> values;
  for (const int64_t from : {1, 16, 32, 64, 128, 256}) {
    if (target.threads > 1 && from <= rows.most && (from == 1 || from > rows.least))
      values.push_back(from);
  }
  values.push_back(rows.most + 1);
  return number_knob("split_rows_from", values);
}

TaskGrid add_row_tasks(const RowRange& rows, const Config& config, Constants& constants) {
  const int64_t threads = number(config, "threads");
  const TaskGrid tasks({1, threads}, {}, threads, 1);
  constants.insert({{"LEAST_ROWS", rows.least}, {"MOST_ROWS", rows.most}});
  add_knobs(config, constants);
  tasks.add_to(constants);
  return tasks;
}

}  // namespace hone::cpu
