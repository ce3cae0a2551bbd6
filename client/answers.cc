#include "client/answers.h"

#include "client/service.h"
#include "kernels/lookup.h"
#include "schema/workload_text.h"

namespace hone {

std::vector<Answer> answers_for(const std::vector<CountedWorkload>& workloads,
                                const Options& options) {
  validate_max_error(options.settings.max_error);
  const std::unique_ptr<Service> service = open_service(options, Need::records);
  std::vector<Answer> answers;
  for (const CountedWorkload& entry : workloads) {
    const Answer& answer = answers.emplace_back(service->best(
        entry.workload, options.choices(entry.workload.usual_backend())[0], options.settings));
    if (options.require_exact && answer.match != Match::exact) {
      fail("no exact match for '{}' on {} within max-error {:g}; `hone tune` makes one",
           to_text(entry.workload), answer.problem.target.name(),
           options.settings.max_error_for(entry.workload));
    }
  }
  return answers;
}

}  // namespace hone
