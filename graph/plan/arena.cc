#include "graph/plan/arena.h"

#include <algorithm>

#include "base/numbers.h"
#include "kernels/runtime/backend.h"

namespace hone::graph {
namespace {

struct Tenant {
  int64_t bytes = 0;
  int64_t* offset = nullptr;
  size_t first = SIZE_MAX;  // It is alive from this step to the last.
  size_t last = 0;
};

// `placed` is sorted by offset.
int64_t best_gap(const Tenant& tenant, const std::vector<Tenant>& placed) {
  int64_t end = 0;
  int64_t best = -1;
  int64_t least = INT64_MAX;
  for (const Tenant& other : placed) {
    if (other.last < tenant.first || other.first > tenant.last) continue;
    if (const int64_t gap = *other.offset - end; gap >= tenant.bytes && gap < least) {
      best = end;
      least = gap;
    }
    end = std::max(end, *other.offset + other.bytes);
  }
  return best >= 0 ? best : end;
}

}  // namespace

int64_t block_alignment(const Plan& plan) {
  return std::max(kArenaAlignment, backend_of(plan.backend).plan_alignment());
}

Arena::Arena(const Plan& plan, const std::vector<int64_t>& scratch_bytes)
    : buffers(plan.buffers.size()), scratch(plan.steps.size()) {
  const int64_t alignment = block_alignment(plan);
  std::vector<Tenant> tenants(plan.buffers.size());
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const auto& [role, place] : plan.steps[step].operands) {
      const PlanBuffer& buffer = plan.buffers[place.buffer];
      if (buffer.home != Home::arena) continue;
      Tenant& tenant = tenants[place.buffer];
      // A GPU's indices are checked after the whole run.
      const bool is_kept =
          role == Role::indices && plan.steps[step].index_limit > 0 && !is_host(plan.backend);
      tenant = {round_up(buffer.bytes, alignment), &buffers[place.buffer],
                std::min(tenant.first, step),
                std::max(tenant.last, is_kept ? plan.steps.size() - 1 : step)};
    }
  }
  std::erase_if(tenants, [](const Tenant& tenant) { return tenant.offset == nullptr; });
  std::vector<int64_t> changes(plan.steps.size() + 1);
  for (const Tenant& tenant : tenants) {
    changes[tenant.first] += tenant.bytes;
    changes[tenant.last + 1] -= tenant.bytes;
  }
  int64_t live = 0;
  for (const int64_t change : changes) live_bytes = std::max(live_bytes, live += change);

  for (size_t step = 0; step < plan.steps.size(); ++step)
    tenants.push_back({round_up(scratch_bytes[step], alignment), &scratch[step], step, step});
  std::ranges::stable_sort(tenants, std::greater(), &Tenant::bytes);
  std::vector<Tenant> placed;
  for (const Tenant& tenant : tenants) {
    *tenant.offset = best_gap(tenant, placed);
    bytes = std::max(bytes, *tenant.offset + tenant.bytes);
    placed.insert(std::ranges::upper_bound(placed, *tenant.offset, {},
                                           [](const Tenant& each) { return *each.offset; }),
                  tenant);
  }
}

}  // namespace hone::graph
