// The host's own cores as a back end.
#pragma once

#include "kernels/runtime/backend.h"

namespace hone::cpu {

const Backend& backend();

}  // namespace hone::cpu
