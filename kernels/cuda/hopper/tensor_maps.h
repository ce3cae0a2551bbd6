// Describes the two sides of a product to Hopper's copy engine, as tma.h reads them.
#pragma once

#include "kernels/gpu/blueprint.h"

namespace hone::cuda {

// Tells whether the engine can gather this convolution's windows.
bool has_tensor_maps(const gpu::Convolution& op);

// Gives the maps for the first two arguments of the kernel whose constants the blueprint has, and
// adds the constant WINDOW_AXES.
std::vector<TensorMap> tensor_maps_for(gpu::Blueprint& blueprint);

}  // namespace hone::cuda
