// The provider's database or snapshot. libhone reads only snapshots and tunes nothing, so the
// program `hone` does the rest.
#pragma once

#include "client/libhone/provider/settings.h"

namespace hone::provider {

// Tunes a model for so long, unless the database has it.
void tune(const Settings& settings, const Path& model, const InputSizes& sizes, double seconds);

// Gives what the source holds now.
std::shared_ptr<const Deployment> open_source(const Settings& settings);

}  // namespace hone::provider
