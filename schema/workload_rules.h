// What makes a Workload valid. Text and typed messages both pass through here, so the rest of Hone
// can multiply a workload's sizes without fear of overflow.
#pragma once

#include <cstdint>
#include <functional>

#include "schema/workload.h"

namespace hone {

constexpr int64_t kMaxSize = (int64_t{1} << 31) - 1;
constexpr int64_t kMaxStep = 65536;  // This limits stride, dilation, pad and output_pad.
constexpr int64_t kMaxTensorBytes = int64_t{16} << 30;
constexpr int64_t kMaxCount = 1'000'000'000;
// These two concern custom kernels.
constexpr size_t kSourceDigits = 16;
constexpr size_t kMostSizes = 8;

// Rejects an invalid workload, naming the key and the cause.
void validate(const Workload& workload);
void validate_count(int64_t count);

// Joins equal workloads at the place of the first, and adds up their counts.
std::vector<CountedWorkload> merged(const std::vector<CountedWorkload>& workloads);

// These are for the operators' own rules.
void check_range(std::string_view key, int64_t value, int64_t least, int64_t most);
// `steps` is called only if the operands are within the limit on memory.
void check_memory_and_work(const Workload& workload, const std::function<double()>& steps);

}  // namespace hone
