// The side of an entrant in the protocol that entrants.py describes.
#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "base/files.h"
#include "bench/contender.h"

namespace hone::bench {

// Sends `about`, with the names of `ways`, and answers until standard input ends.
void serve(const std::vector<Contender>& ways, const Path& folder, nlohmann::json about);

}  // namespace hone::bench
