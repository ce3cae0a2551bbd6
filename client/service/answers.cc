#include "client/service/answers.h"

#include "kernels/lookup/lookup.h"
#include "schema/workload_text.h"

namespace hone {

std::vector<Answer> answers_for(const std::vector<CountedWorkload>& workloads,
                                const Options& options, bool with_programs, Need need) {
  validate_max_error(options.settings.max_error);
  const std::unique_ptr<Service> service = open_service(options, need);
  std::vector<Question> questions;
  questions.reserve(workloads.size());
  for (const CountedWorkload& entry : workloads)
    questions.push_back({entry.workload, options.choices(entry.workload.usual_backend())[0]});
  std::vector<Answer> answers = service->bests(questions, options.settings, with_programs);
  for (const Answer& answer : answers) {
    if (options.require_exact && answer.match != Match::exact) {
      fail("no exact match for '{}' on {} within max-error {:g}; `hone tune` makes one",
           to_text(answer.problem.workload), answer.problem.target.name(),
           options.settings.max_error_for(answer.problem.workload));
    }
  }
  return answers;
}

}  // namespace hone
