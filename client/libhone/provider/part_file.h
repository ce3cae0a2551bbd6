// Writes a part as an ONNX model, which is how the tuner, libhone and ONNX Runtime all take it.
#pragma once

#include "client/libhone/provider/partition.h"

namespace hone::provider {

// Each size of an input that ONNX Runtime does not know is open, and has a name.
std::string onnx_bytes(const Listing& listing, const Part& part);

}  // namespace hone::provider
