#include "client/service/kernel_inputs.h"

#include "client/service/service.h"
#include "schema/custom/definition.h"
#include "schema/custom/named_kernel.h"
#include "schema/workload_rules.h"

namespace hone {

Inputs resolved_inputs(const Options& options) {
  Inputs inputs = read_inputs(options.inputs, options.model);
  const std::string target = options.targets.empty() ? "" : options.choices()[0].target;
  std::unique_ptr<Service> service;
  std::vector<CountedWorkload> resolved;
  bool has_kernel = false;
  for (const auto& [workload, count] : inputs.workloads) {
    std::vector<Workload> meant = {workload};
    if (workload.as<NamedKernel>() != nullptr) {
      if (!service) service = open_service(options, Need::records);
      meant = service->kernels(workload, target);
    }
    const Workload first = meant.at(0);
    if (first.custom() != nullptr && !options.kernel_sizes.empty()) {
      has_kernel = true;
      meant.clear();
      for (const Shape& size : options.kernel_sizes) meant.push_back(custom::at_size(first, size));
    }
    for (Workload& each : meant) resolved.push_back({std::move(each), count});
  }
  if (!has_kernel && !options.kernel_sizes.empty())
    reject("--size is for a kernel of your own, and no INPUT is one");
  inputs.workloads = merged(resolved);
  return inputs;
}

Workload one_input(const Options& options) {
  const std::vector<CountedWorkload> workloads = resolved_inputs(options).workloads;
  if (workloads.size() == 1) return workloads[0].workload;
  const bool has_sizes = !workloads.empty() && workloads[0].workload.custom() != nullptr;
  reject("this command takes one workload, not {}{}", workloads.size(),
         has_sizes ? "; give a kernel one --size" : "");
}

}  // namespace hone
