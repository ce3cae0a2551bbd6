// As kernels/layer.h.
#pragma once

#include "kernels/layer.h"

namespace hone::cuda {

std::unique_ptr<DeployedLayer> make_layer(const Program& program, const Path& binary,
                                          int gpu_number, const Addresses& constants, void* stream);

}  // namespace hone::cuda
