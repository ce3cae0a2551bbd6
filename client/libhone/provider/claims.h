// Decides which parts of a graph Hone takes: it tunes, loads and races each.
#pragma once

#include "client/libhone/provider/compiled_part.h"
#include "client/libhone/provider/listing.h"
#include "client/libhone/provider/settings.h"

namespace hone::provider {

struct Claim {
  std::vector<const OrtNode*> nodes;
  std::unique_ptr<CompiledPart> part;
};

struct Claims {
  std::vector<Claim> taken;
  std::vector<std::string> report;  // It says what was taken, and why not the rest.
  bool has_faults = false;          // A part could not be loaded.
};

Claims claim_parts(const Listing& listing, const Settings& settings);

}  // namespace hone::provider
