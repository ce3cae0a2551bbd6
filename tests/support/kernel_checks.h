// Holds real kernels, compiled and run here, to the reference. These serve every back end.
#pragma once

#include <map>

#include "kernels/runtime/discovery.h"
#include "kernels/space/catalog.h"
#include "schema/elements.h"
#include "tests/support/support.h"
#include "tests/support/workload_generator.h"
#include "worker/runner/runner.h"

namespace hone::test {

// HONE_TEST_SEED and HONE_TEST_CASES. Each `purpose` has rolls of its own.
WorkloadGenerator generator_for(const std::string& purpose);
int64_t test_cases(int64_t usual);
// HONE_TEST_EXHAUSTIVE asks for the cases that others nearly repeat.
bool is_exhaustive();

// Lists the families of every built-in operator.
Families families_of(BackendId backend);
// Lists those of the CPU that have kernels for an instruction set.
Families families_with(const std::string& isa);
// Gives this processor, or one with AVX-512 if the family has no kernels for this one.
Target host_for(const Family& family);
// Has portable code stand in for the instructions that this processor lacks.
Program runnable_here(Program program);

// While it lives, verified() works in runners of this hone-worker, which take the environment of
// the moment.
class InRunner {
 public:
  explicit InRunner(Path worker);
  InRunner(const InRunner&) = delete;
  InRunner& operator=(const InRunner&) = delete;
  ~InRunner();

  Outcome verify(const Program& program, const Device& device, double max_error);

 private:
  Path worker_;
  ReferenceFile reference_file_;
  std::optional<Runner> runner_;
};

// A GPU's Program takes the first device of its back end. On a CPU that lacks some of its features,
// the kernel takes portable forms of their instructions.
Outcome verified(Program program, double max_error);
// Of one run in this process.
Values output_of(const Program& program, const TensorValues& inputs);

void expect_default_right(const Workload& workload, const Target& target, const Family& family);
void expect_sample_right(const Workload& workload, const Target& target, const Family& family,
                         WorkloadGenerator& generator);
// Each line of suites/awkward.txt that the family serves, under the default and `samples` other
// configs. A default that is the same on the `covered` target is left to that target's test.
// A family whose source another back end runs on every line gets every `stride`th here.
void expect_awkward_right(const Target& target, const Family& family, int samples,
                          const std::optional<Target>& covered = {}, int stride = 1);

// TVM's mean absolute errors for Winograd with a 3x3 filter and pad 1, on data in [0, 1).
struct PublishedErrors {
  const char* sizes;
  std::map<int64_t, double> by_tile;
};
const std::vector<PublishedErrors>& published_errors();
// `alter` may change each Program first.
void expect_within_a_tenth(const PublishedErrors& published, const Target& target,
                           const std::function<void(Program&)>& alter = {});

}  // namespace hone::test
