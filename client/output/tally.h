// How the counts of a database's records are shown.
#pragma once

#include "client/output/output.h"
#include "store/maintenance.h"

namespace hone {

inline Json tally_json(const Tally& tally) {
  return {{"jobs", tally.jobs}, {"trials", tally.trials}, {"finalists", tally.finalists}};
}

inline std::string tally_text(const Tally& tally) {
  return fmt::format("{} jobs, {} trials and {} finalists", tally.jobs, tally.trials,
                     tally.finalists);
}

}  // namespace hone
