// The dashboard's pages, and a job's report. They have no scripts, and load nothing.
#pragma once

#include <string>
#include <vector>

#include "kernels/space/family.h"
#include "store/store.h"

namespace hone {

constexpr const char* kContentPolicy =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri "
    "'none'";

struct Overview {
  std::vector<WorkerStatus> workers;
  std::vector<JobStatus> running;
  std::vector<JobStatus> recent;
};

std::string overview_page(const Store& store, const Overview& overview);
std::string bests_page(const Store& store, const std::string& words);
std::string job_page(const Store& store, const JobStatus& job, const Families& families);
std::string workload_page(const Store& store, const Workload& workload, const Families& families);

// The job's page, and its workloads' pages with the job's own trials, as one.
std::string job_report(const Store& store, const JobStatus& job,
                       const Families& families = all_families());

}  // namespace hone
