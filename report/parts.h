// What several pages show.
#pragma once

#include <map>

#include "kernels/lookup/roofline.h"
#include "report/chart.h"
#include "store/store.h"

namespace hone {

// A page of the dashboard, with the links to the others.
std::string linked_page(std::string_view title, const Html& body, bool live = false);
Html link_to(const Workload& workload);
Html link_to_job(int64_t job);

std::string utc_text(int64_t unix_ms);
// "1.25x", or empty if either time is not known.
std::string ratio_text(double time_us, double base_us);
Html state_html(const JobStatus& job);

// Says how the best so far has improved on the default, for as many of the job's items as have
// colours.
Chart convergence(const Store& store, const JobRecord& job);

// The sections on workloads, which keep what they have found out about each device.
class ProblemSections {
 public:
  ProblemSections(const Store& store, const Families& families)
      : store_(store), families_(families) {}

  // It shows the trials of `job`, or of all jobs if that is 0.
  Html of(const Problem& problem, int64_t job);

 private:
  struct Roof {
    Roofline line;
    Chart::Series others;
  };
  const Roof& roof_of(const Problem& problem);
  Chart roofline(const Problem& problem, const Finalist& best);

  const Store& store_;
  const Families& families_;
  std::map<std::tuple<std::string, Cache, DataType>, Roof> roofs_;
};

}  // namespace hone
