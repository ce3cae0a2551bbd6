// As kernels/layer.h.
#pragma once

#include "kernels/layer.h"

namespace hone::opencl {

std::unique_ptr<DeployedLayer> make_layer(const Program& program, const Path& binary,
                                          int device_number, const Addresses& constants,
                                          void* queue);

}  // namespace hone::opencl
