#include "kernels/lookup/named_kernels.h"

#include <algorithm>

#include "schema/custom/definition.h"
#include "schema/custom/named_kernel.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

bool has_same_source(const Workload& one, const Workload& other) {
  Custom resized = one.get<Custom>();
  resized.size = other.get<Custom>().size;
  return resized == other.get<Custom>();
}

std::vector<Workload> in_one_language(const Bests& bests, const NamedKernel& named,
                                      const std::string& target) {
  std::optional<BackendId> backend = named.backend;
  if (!backend && !target.empty()) backend = TargetChoice{target}.backend();
  std::vector<Workload> tuned = bests.kernels_named(named.name);
  const auto is_other = [&](const Workload& each) { return each.usual_backend() != backend; };
  if (backend) std::erase_if(tuned, is_other);
  if (tuned.empty()) {
    fail(ErrorKind::not_found, "no kernel named {} is tuned here{}; `hone tune` takes its T1 file",
         named.name, backend ? " for " + name(*backend) : "");
  }
  backend = tuned[0].usual_backend();
  if (std::ranges::any_of(tuned, is_other))
    reject("kernels in several languages are named {}; add language=, or choose a target",
           named.name);
  return tuned;
}

}  // namespace

std::vector<Workload> kernels_for(const Bests& bests, const Workload& workload,
                                  const std::string& target) {
  const auto* named = workload.as<NamedKernel>();
  if (named == nullptr) return {workload};
  std::vector<Workload> tuned = in_one_language(bests, *named, target);
  const Workload latest = tuned[0];
  if (!named->size.empty()) return {custom::at_size(latest, named->size)};
  std::erase_if(tuned, [&](const Workload& each) { return !has_same_source(each, latest); });
  std::ranges::sort(tuned, {}, [](const Workload& each) { return each.custom()->size; });
  return tuned;
}

Workload one_kernel_for(const Bests& bests, const Workload& workload, const std::string& target) {
  const std::vector<Workload> kernels = kernels_for(bests, workload, target);
  if (kernels.size() == 1) return kernels[0];
  std::vector<std::string> sizes;
  sizes.reserve(kernels.size());
  for (const Workload& each : kernels) sizes.push_back(shape_text(each.custom()->size));
  reject("'{}' needs a size, since several are tuned: {}", to_text(workload),
         printable(join(sizes, ", "), 400));
}

Workload with_definition(const Bests& bests, const Workload& workload) {
  Workload stored = bests.defined(workload);
  const Custom* kernel = stored.custom();
  if (kernel == nullptr || kernel->definition) return stored;
  for (const Workload& other : bests.kernels_named(kernel->name)) {
    if (has_same_source(other, workload))
      return custom::at_size(bests.defined(other), kernel->size);
  }
  return stored;
}

}  // namespace hone
