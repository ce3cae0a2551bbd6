// As kernels/layer.h.
#pragma once

#include "kernels/layer.h"

namespace hone::cpu {

std::unique_ptr<DeployedLayer> make_layer(const Program& program, const Path& binary,
                                          const Addresses& constants);

}  // namespace hone::cpu
