#include "server/jobs/shares.h"

#include <algorithm>
#include <cmath>

#include "schema/tensor.h"

namespace hone {
namespace {

// Each roofline needs so many, since its probes take about one.
constexpr double kSecondsWorthProbing = 30;
// A default usually takes so many times the least time.
constexpr double kUsualDistance = 1.5;
// This is a share of the time, since the probes fall short of the limits.
constexpr double kLeastGap = 0.1;

// Enough for a few trials and the finals. Up to half of the time is shared out equally for this.
constexpr double kLeastSeconds = 3;

bool is_served(const Workload& workload, const Target& target, const Families& families) {
  return std::ranges::any_of(families, [&](const Family* family) {
    return family->is_for(workload.op()) && family->runs_on(target.backend) &&
           !refusal_of(*family, workload, target);
  });
}

}  // namespace

Shares::Shares(const JobRecord& job, const Families& families) {
  std::map<std::string, int> on_target;
  for (const JobItem& item : job.items)
    on_target[item.target.name()] += item.workload.custom() == nullptr ? 1 : 0;
  for (const JobItem& item : job.items) {
    const auto [roof, is_new] =
        roof_numbers_.try_emplace({item.target.name(), item.workload.dtype}, roof_numbers_.size());
    items_.push_back({roof->second, Demand::of(item.workload, item.target, families),
                      static_cast<double>(item.count)});
    if (!is_new || on_target[item.target.name()] < 2) continue;
    for (const Workload& probe : Roofline::probes(item.target, item.workload.dtype)) {
      if (is_served(probe, item.target, families))
        probes_.push_back({probe, item.target, job.settings.cache});
    }
  }
  roofs_.resize(roof_numbers_.size());
  if (job.settings.seconds < kSecondsWorthProbing * static_cast<double>(roofs_.size()))
    probes_.clear();
}

void Shares::note_probe(const Problem& probe, double time_us) {
  Roof& roof = roofs_[roof_numbers_.at({probe.target.name(), probe.workload.dtype})];
  roof.line.note({static_cast<double>(probe.workload.macs()),
                  static_cast<double>(tensor_bytes(probe.workload))},
                 time_us);
  ++roof.probes_timed;
}

void Shares::note_time(size_t item, double time_us) { items_[item].time_us = time_us; }

// A layer with four times as much to win does not need four times the trials, hence the root.
std::vector<double> Shares::weights() const {
  const auto least_us = [&](const Item& item) {
    const Roof& roof = roofs_[item.roof];
    return (roof.is_measured() ? roof.line : Roofline()).least_us(item.demand);
  };
  const auto is_placed = [&](const Item& item) {
    return item.time_us > 0 && roofs_[item.roof].is_measured();
  };
  double logs = std::log(kUsualDistance);
  double placed = 1;
  for (const Item& item : items_) {
    if (!is_placed(item)) continue;
    logs += std::log(item.time_us / least_us(item));
    ++placed;
  }
  std::vector<double> weights;
  for (const Item& item : items_) {
    const double least = least_us(item);
    const double time = is_placed(item) ? item.time_us : least * std::exp(logs / placed);
    weights.push_back(std::sqrt(item.count * std::max(time - least, kLeastGap * time)));
  }
  return weights;
}

size_t Shares::heaviest(const std::vector<size_t>& items) const {
  const std::vector<double> all = weights();
  return std::ranges::max(items, {}, [&](size_t item) { return all[item]; });
}

double Shares::seconds_for(size_t item, const std::vector<size_t>& others, double seconds) const {
  if (std::isinf(seconds)) return seconds;
  const std::vector<double> all = weights();
  double sum = all[item];
  for (const size_t other : others) sum += all[other];
  const auto count = static_cast<double>(others.size() + 1);
  const double least = std::min(kLeastSeconds, seconds / count / 2);
  return least + (seconds - count * least) * all[item] / sum;
}

}  // namespace hone
