#include "kernels/verify/referee.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/numbers.h"
#include "base/parallel.h"
#include "kernels/runtime/backend.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

// Below this the host is as quick as the way to the GPU and back.
constexpr int64_t kLeastRefereedBytes = 1 << 20;
constexpr int64_t kSummingBlocks = 1024;
constexpr int64_t kComparingBlocks = 64;
// The sums of one launch are at most so many, as are the pixels that its taps read.
constexpr int64_t kMostAtOnce = 1 << 22;
constexpr int64_t kSpotChecks = 2048;

// The code knows no shape, so one Program serves all workloads.
Program program_with(BackendId backend, Code code, const char* entry, int64_t blocks) {
  return {.backend = backend,
          .code = std::move(code),
          .buffers = {{"workspace", Role::workspace, sizeof(SumTask) + sizeof(GapTask)}},
          .run = {{entry, {"workspace"}, {blocks}, {Referee::kBlockThreads}}},
          .workload = parse_workload("gemm m=1 n=1 k=1")};
}

template <class T>
std::span<const std::byte> bytes_in(const std::vector<T>& values) {
  return std::as_bytes(std::span(values));
}

double zero_of(const Factor& factor, int64_t channel) {
  return factor.zeros[factor.zeros.size() == 1 ? 0 : channel];
}

// These are some rows of one batch.
struct SummedRows {
  int64_t first;
  int64_t count;
  Shape sources;
  Values sums;
};

void spot_check(const Windows& windows, const Factor& input, const Factor& weights,
                const SummedRows& rows) {
  std::mt19937_64 random(rows.first);
  for (int64_t left = ceil_div(kSpotChecks * rows.count, windows.rows()); left >= 0; --left) {
    // The last sum is always among them.
    const auto at =
        static_cast<int64_t>(left == 0 ? rows.sums.size() - 1 : random() % rows.sums.size());
    const int64_t channel = at % windows.out_channels();
    const int64_t filter = windows.filter_at(rows.first / windows.batch_rows(), channel);
    double sum = 0;
    double size = 0;
    for (int64_t term = 0; term < windows.length(); ++term) {
      const int64_t tap = term / windows.group_in;
      const int64_t own = term % windows.group_in;
      const int64_t source = rows.sources[at / windows.out_channels() * windows.taps + tap];
      if (source < 0) continue;
      const int64_t offset =
          (channel / windows.group_out * windows.group_in + own) * windows.input_step();
      const double x = load_element(input.element, input.bytes, source + offset);
      const double w =
          load_element(weights.element, weights.bytes, filter + own * windows.weight_step() + tap);
      const double product =
          (input.scale * x - input.zeros[0]) * (weights.scale * w - zero_of(weights, channel));
      sum += product;
      size += std::abs(product);
    }
    if (!(std::abs(rows.sums[at] - sum) <= 1e-9 * size))
      fail("the GPU gives {:.12g} for a plain sum in float64, which is {:.12g}", rows.sums[at],
           sum);
  }
}

}  // namespace

std::optional<Program> referee_for(const Program& kernel) {
  const Workload& workload = kernel.workload;
  if (is_host(kernel.backend) || workload.op().product() == nullptr || has_strides(workload) ||
      tensor_bytes(workload) <= kLeastRefereedBytes)
    return std::nullopt;
  std::optional<Code> code = backend_of(kernel.backend).referee_code(kernel.code.features.at(0));
  if (!code) return std::nullopt;
  return program_with(kernel.backend, *std::move(code), "sum_products", kSummingBlocks);
}

Library build_referee(const Program& kernel, const Device& device, CompileCache& cache) try {
  const std::optional<Program> referee = referee_for(kernel);
  return referee ? cache.build(*referee, {}, device.number).value() : Library();
} catch (const Error&) {
  return {};
}

Referee::Referee(const Device& device, const Path& binary) {
  const auto load = [&](const char* entry, int64_t blocks) {
    return backend_of(device.backend)
        .load(program_with(device.backend, {}, entry, blocks), binary, device, nullptr);
  };
  summing_ = load("sum_products", kSummingBlocks);
  comparing_ = load("find_gaps", kComparingBlocks);
  task_ = summing_->allocate(sizeof(SumTask) + sizeof(GapTask));
  gaps_ = summing_->allocate(kComparingBlocks * kBlockThreads * sizeof(Gaps));
}

template <class Task>
void Referee::run(const Executable& kernel, const Task& task) const {
  kernel.upload(task_.get(), &task, sizeof task, nullptr);
  Addresses addresses;
  addresses.set(Role::workspace, task_.get());
  kernel.launch(Stage::run, addresses, nullptr);
}

Memory Referee::keep(std::span<const std::byte> bytes) const {
  Memory kept = summing_->allocate(std::ssize(bytes));
  summing_->upload(kept.get(), bytes.data(), bytes.size(), nullptr);
  return kept;
}

void Referee::restore(void* tensor, const Memory& kept, int64_t bytes) const {
  summing_->upload(tensor, kept.get(), bytes, nullptr);
}

bool Referee::is_same(const void* tensor, const Memory& kept, int64_t bytes) const {
  const Element unit = bytes % 4 == 0 ? Element::s32 : Element::u8;
  const auto type = static_cast<int>(unit);
  return gaps({tensor, type}, {kept.get(), type}, bytes / element_bytes(unit), {}).wrong < 0;
}

// The count shows that this launch has seen every element, and no earlier one.
Gaps Referee::gaps(DeviceArray output, DeviceArray expected, int64_t count,
                   const Bounds& bounds) const {
  std::vector<Gaps> parts(kComparingBlocks * kBlockThreads);
  comparing_->upload(gaps_.get(), parts.data(), bytes_in(parts).size(), nullptr);
  run(*comparing_, GapTask{output, expected, count, bounds, static_cast<Gaps*>(gaps_.get())});
  comparing_->download(gaps_.get(), parts.data(), bytes_in(parts).size(), nullptr);
  Gaps all;
  for (const Gaps& part : parts) join_gaps(all, part);
  if (all.count != count) fail("the GPU has compared {} elements in place of {}", all.count, count);
  return all;
}

void Referee::sum_products(const Windows& windows, const Factor& input, const Factor& weights,
                           const TakeSums& take) const {
  const int64_t channels = windows.out_channels();
  const int64_t most_rows =
      std::clamp<int64_t>(kMostAtOnce / std::max(channels, windows.taps), 1, windows.batch_rows());
  Shape filters(channels);
  Values zeros(channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    filters[channel] = windows.filter_at(0, channel);
    zeros[channel] = zero_of(weights, channel);
  }
  const std::array kept = {keep(input.bytes),
                           keep(weights.bytes),
                           keep(bytes_in(zeros)),
                           keep(bytes_in(filters)),
                           summing_->allocate(most_rows * windows.taps * 8),
                           summing_->allocate(most_rows * channels * 8)};
  SumTask task{{kept[0].get(), static_cast<int>(input.element)},
               {nullptr, static_cast<int>(weights.element)},
               input.scale,
               input.zeros[0],
               weights.scale,
               static_cast<const double*>(kept[2].get()),
               static_cast<const long*>(kept[3].get()),
               static_cast<const long*>(kept[4].get()),
               0,
               channels,
               windows.taps,
               windows.group_in,
               windows.group_out,
               windows.input_step(),
               windows.weight_step(),
               static_cast<double*>(kept[5].get())};
  for (SummedRows rows{}; rows.first < windows.rows(); rows.first += rows.count) {
    const int64_t batch = rows.first / windows.batch_rows();
    task.rows = rows.count = std::min(most_rows, (batch + 1) * windows.batch_rows() - rows.first);
    task.weights.data = static_cast<char*>(kept[1].get()) +
                        windows.filter_at(batch, 0) * element_bytes(weights.element);
    rows.sources.resize(rows.count * windows.taps);
    rows.sums.resize(rows.count * channels);
    const auto sources_of = [&](int64_t row) {
      return std::span(rows.sources).subspan(row * windows.taps, windows.taps);
    };
    for (int64_t row = 0; row < rows.count; ++row)
      windows.sources_of(rows.first + row, sources_of(row));
    summing_->upload(kept[4].get(), rows.sources.data(), bytes_in(rows.sources).size(), nullptr);
    run(*summing_, task);
    summing_->download(task.sums, rows.sums.data(), bytes_in(rows.sums).size(), nullptr);
    spot_check(windows, input, weights, rows);
    parallel_for(rows.count, 16 * std::ssize(rows.sums), [&](int64_t row) {
      const int64_t taps =
          std::ranges::count_if(sources_of(row), [](int64_t at) { return at >= 0; });
      take({rows.first + row, 0, taps * windows.group_in,
            std::span(rows.sums).subspan(row * channels, channels)});
    });
  }
}

}  // namespace hone
