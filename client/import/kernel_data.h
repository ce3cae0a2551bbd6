// NumPy's arrays as the data of a custom kernel's arguments.
#pragma once

#include "client/import/npy.h"
#include "schema/custom/definition.h"

namespace hone {

// Floats are rounded to the type. Rejects a value that it cannot hold; `name` is for that message.
std::string bytes_as(const custom::NumberType& type, const Array& array, const std::string& name);

}  // namespace hone
