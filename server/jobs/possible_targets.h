// A job waits for a worker that has its target, so a misspelt target would make it wait for ever.
#pragma once

#include "schema/target.h"

namespace hone {

// Rejects a choice that no worker could ever offer.
void require_possible(const TargetChoice& choice);

}  // namespace hone
