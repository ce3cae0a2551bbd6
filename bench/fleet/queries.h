// Best-config queries at a steady rate, whether or not the server keeps up.
#pragma once

#include <vector>

#include "base/files.h"
#include "hone/v1/tuner.pb.h"
#include "schema/address.h"

namespace hone::bench {

struct QueryLoad {
  int rate = 0;   // Queries a second.
  int batch = 1;  // For each call. With 1 it is GetBest, and else BatchGetBest.
  double seconds = 0;
};

// Has one for each workload that the database has tuned, on this machine's first target.
std::vector<v1::GetBestRequest> requests_for(const Path& database);

// Asks for random ones of `requests`, which must all have exact matches. Returns each call's
// seconds, sorted. They count from when it was due, so that a stall shows in all that it holds up.
std::vector<double> ask_steadily(const Endpoint& server,
                                 const std::vector<v1::GetBestRequest>& requests,
                                 const QueryLoad& load);

// One after another. Returns the mean seconds.
double ask_each(const Endpoint& server, const std::vector<v1::GetBestRequest>& requests);

}  // namespace hone::bench
